"""Putting an audit's results into its folder."""

import json

from referee_lab.audit.results.derive import AuditResults
from referee_lab.audit.store.certificate import AuditMetadata, Certificate, read_certificate
from referee_lab.audit.store.clip_lists import read_measured, read_pool
from referee_lab.audit.store.folder import FORMAT
from referee_lab.errors import UserError
from referee_lab.storage.checksums import SUMS, read_sums
from referee_lab.storage.files import write_csv, write_text


def write_results(results: AuditResults) -> None:
    """Replace each file whole, and audit.json last."""
    folder = results.folder
    # The timeline is written first, so without it the other new files cannot be ours.
    taken = [path for path in folder.added_by_format_2() if path.exists()]
    if (
        taken
        and not folder.timeline.exists()
        and folder.certificate.exists()
        and folder.stated()["format"] < FORMAT
    ):
        raise UserError(f"{taken[0]} is not the audit's own, and it now writes such a file. Move yours.")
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


def sealed_result(results: AuditResults, needs_spans: bool) -> Certificate | None:
    """Return the certificate of a finished audit of an earlier format, if nothing has been added to it.

    Its seal may have been handed on, so it keeps its bytes.
    """
    folder, lists = results.folder, results.decider.lists
    if not (folder.certificate.exists() and (folder.root / SUMS).exists()):
        return None
    if folder.stated()["format"] == FORMAT or (stored := read_certificate(folder)).status == "waiting":
        return None
    is_unchanged = (
        all(check.attempt == results.evidence.attempt for check in stored.checks)
        and _terms(stored.subject) == _terms(results.subject)
        and read_sums(folder.root / SUMS) == folder.hashes()
        and (read_pool(folder), read_measured(folder)) == (lists.pool, lists.measured)
    )
    return stored if is_unchanged and (stored.episodes or not needs_spans) else None


def _terms(subject: AuditMetadata) -> tuple[object, ...]:
    """Gather what could change the results without opening an attempt or adding to a ledger."""
    settings = subject.settings.model_dump(exclude={"seed", "clips"})
    gaps = {str(gap.episode) for gap in subject.outside}
    groups = {episode: group for episode, group in (subject.groups or {}).items() if episode not in gaps}
    keeping = subject.min_share, subject.split, subject.inspection.faults
    return settings, groups, gaps, keeping, subject.judge, subject.referee, subject.escalate_to
