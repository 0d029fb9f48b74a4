"""Putting an audit's results into its folder."""

import json

from referee_lab.audit.results.derive import AuditResults
from referee_lab.storage.files import write_csv, write_text


def write_results(results: AuditResults) -> None:
    """Replace each file whole, and audit.json last."""
    folder = results.folder
    results.decider.lists.write(folder)
    for path, columns, rows in results.tables():
        write_csv(path, columns, rows)
    lists = results.lists_of_kept()
    for path in (folder.verdicts, folder.keep):
        if path in lists:
            write_text(path, json.dumps(lists[path], indent=2 if path == folder.keep else None) + "\n")
        else:
            path.unlink(missing_ok=True)
    write_text(folder.certificate, results.certificate.model_dump_json(indent=2) + "\n")
