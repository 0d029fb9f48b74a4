"""`referee-lab status`: an audit's state as a few lines or as JSON, and as an exit status for cron and CI."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from referee_lab.errors import UserError
from referee_lab.storage.checksums import SUMS, read_sums
from referee_lab.storage.files import file_sha256

if TYPE_CHECKING:
    from referee_lab.audit.results.load import LoadedAudit

DONE, UNFINISHED, TOO_LITTLE_GOOD = 0, 3, 4
_ROUNDING = 1e-9
_NOTHING_NEW: dict[str, Any] = {
    **dict.fromkeys(["hours", "good_hours", "good_hours_low", "good_hours_high", "open", "judge_answers"], 0),
    "passing_episodes": 0,
    "unconfirmed_drops": 0,
    "good_share_low": None,
    "updated": None,
    "outdated": False,
    "statement": "",
    "warnings": [],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="an audit's folder, such as audits/main")
    parser.add_argument(
        "--min-good",
        type=float,
        metavar="SHARE",
        help="exit with 4 if the low end of the good hours' approximate interval is under this share",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.epilog = "It exits with 0 if the audit is done, and with 3 if it waits or its budget ran out."
    parser.set_defaults(command=_status)


def _status(options: argparse.Namespace) -> int:
    from referee_lab.audit.nights import NothingNew
    from referee_lab.audit.results.findings import summary_lines
    from referee_lab.audit.results.load import load_audit
    from referee_lab.audit.store.folder import AuditFolder

    if options.min_good is not None and not 0 <= options.min_good <= 1:
        raise UserError(f"--min-good is {options.min_good:g}. Give a share from 0 to 1, such as 0.8.")
    root = options.path.parent if options.path.name == "audit.json" else options.path
    if record := NothingNew.read(AuditFolder(root)):
        exit_status = TOO_LITTLE_GOOD if record.broken and options.min_good else DONE
        facts = {"name": root.name, "status": "done", "exit_status": exit_status, "episodes": record.broken}
        print(json.dumps(_NOTHING_NEW | facts, indent=2) if options.json else record.describe())
        return exit_status
    audit = load_audit(root)
    report = _report(audit, options.min_good)
    if options.json:
        print(json.dumps(report, indent=2))
    elif report["outdated"]:
        print(f"{audit.folder.root} has answers that its results do not yet show. Run the audit again.")
    else:
        print(*summary_lines(audit), sep="\n")
        for text in report["warnings"]:
            print(f"Warning: {text}")
        if report["exit_status"] == TOO_LITTLE_GOOD:
            print(
                f"The low end of the approximate interval of good hours is {report['good_share_low']:.1%}, "
                f"and --min-good is {options.min_good:g}."
            )
    return int(report["exit_status"])


def _is_outdated(audit: "LoadedAudit") -> bool:
    """Tell whether the ledger has changed since the seal. A correction may have withdrawn the certificate."""
    seal, ledger = audit.folder.root / SUMS, audit.folder.ledger
    return seal.is_file() and ledger.is_file() and read_sums(seal).get(ledger.name) != file_sha256(ledger)


def _report(audit: "LoadedAudit", min_good: float | None) -> dict[str, Any]:
    """Gather the JSON object. What an audit that waits cannot say yet is None."""
    certificate, outdated = audit.certificate, _is_outdated(audit)
    status = "waiting" if outdated else "out_of_budget" if certificate.out_of_budget else certificate.status
    footage, episodes = certificate.groups[0], certificate.episodes
    good_share_low = footage.good_hours_low / footage.hours
    exit_status = DONE if status == "done" else UNFINISHED
    if status == "done" and min_good is not None and good_share_low < min_good - _ROUNDING:
        exit_status = TOO_LITTLE_GOOD
    verdicts = {
        "good_hours": footage.good_hours,
        "good_hours_low": footage.good_hours_low,
        "good_hours_high": footage.good_hours_high,
        "good_share_low": good_share_low,
        "passing_episodes": sum(row.passed for row in audit.episode_records),
        "unconfirmed_drops": episodes.unconfirmed_drops if episodes else None,
    }
    return {
        "name": certificate.name,
        "status": status,
        "exit_status": exit_status,
        "outdated": outdated,
        "updated": certificate.updated,
        "hours": footage.hours,
        "episodes": len(audit.episode_records),
        "open": sum(check.open for check in certificate.checks),
        "judge_answers": certificate.cost.judge_answers,
        **(dict.fromkeys(verdicts) if status == "waiting" else verdicts),
        "statement": certificate.statement,
        "warnings": [warning.text for warning in certificate.warnings],
    }
