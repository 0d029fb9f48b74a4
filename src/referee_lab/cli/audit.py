"""Defines `referee-lab audit`: from a folder of footage to a report, a certificate or an export."""

import argparse
import sys
import webbrowser
from pathlib import Path
from typing import Any

from referee_lab.errors import UserError
from referee_lab.storage.files import stat_signature


class _InOrder(argparse.Action):
    """Collects --question, --answers and --passing in one list, since their order says what goes together."""

    def __call__(self, _: Any, options: argparse.Namespace, values: Any, flag: str | None = None) -> None:
        options.asked = [*options.asked, (self.dest, values)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments, but for those of the labelling app."""
    parser.description = (
        "It checks each episode's rows and pictures, and lists what to train on. That needs no model."
    )
    parser.add_argument("folder", metavar="FOLDER", help="a folder of videos, a LeRobot folder or a Hub id")
    parser.add_argument(
        "--camera", help="the one that a question is about; with no question, the only one checked"
    )
    parser.add_argument(
        "--skip", action="append", metavar="NAME", help="leave out a default check, such as idle"
    )
    parser.add_argument("--name", help="the results go to audits/NAME (main)")
    parser.add_argument("--seconds", type=float, help="the length of a clip (2)")
    parser.add_argument("--cache", metavar="FOLDER", help="where keyframes are kept (.cache/referee-lab)")

    asking = parser.add_argument_group("questions")
    about = "hands, gripper, gripper-closed, succeeded, no_task or the text of your own; once for each"
    asking.add_argument("--question", action=_InOrder, help=about)
    for flag, about in (
        ("--answers", "to the --question before it (yes no)"),
        ("--passing", "the good answers to the --question before it"),
    ):
        asking.add_argument(flag, nargs="+", action=_InOrder, metavar="ANSWER", help=about)
    asking.add_argument("--judge", help="people (the default), a file of answers, or MODEL@URL of a server")
    asking.add_argument(
        "--keyframes", type=int, help="frames of a clip to learn from (1; 4 if a model judges)"
    )
    asking.add_argument("--max-error", type=float, help="the share of clips that may end up wrong (0.05)")
    asking.add_argument("--max-missed", type=float, help="the share of failing clips that may pass (a third)")
    asking.add_argument(
        "--max-bad-episodes", type=float, help="the share of the kept episodes that may be bad (no promise)"
    )
    asking.add_argument("--confidence", type=float, help="with which those promises hold (0.95)")
    asking.add_argument("--budget", type=int, help="the most answers that the judge gives (no limit)")

    series = parser.add_argument_group("day after day")
    series.add_argument("--after", action="append", metavar="NAME", help="an earlier audit to learn from")
    series.add_argument(
        "--only-new", action="store_true", help="look only at the episodes that it did not decide"
    )

    export = parser.add_argument_group("what to train on")
    export.add_argument("--export", metavar="FOLDER", help="write the passing episodes as a LeRobot dataset")
    export.add_argument("--trim", action="store_true", help="with --export, cut off their failing ends")
    export.add_argument(
        "--split", type=float, metavar="SECONDS", help="keep each good stretch this long as an episode"
    )
    export.add_argument("--min-share", type=float, help="the share of good clips that an episode needs (1)")
    export.add_argument(
        "--drop", action="append", metavar="NAME", help="a column, camera or file to export without"
    )
    parser.set_defaults(command=_audit, asked=[])


def _audit(options: argparse.Namespace) -> int:
    from referee_lab.audit.settings import audit_root
    from referee_lab.audit.store.folder import AuditFolder
    from referee_lab.cli import console
    from referee_lab.cli.audit_request import AuditRequest, group_questions, split_words
    from referee_lab.cli.audit_study import write_study
    from referee_lab.models.readiness import require_torch
    from referee_lab.pipeline.settings.audit_footage import has_nothing_to_cut
    from referee_lab.pipeline.study_file import read_study
    from referee_lab.storage.paths import Paths

    if options.trim and not options.export:
        raise UserError("--trim cuts the episodes of an export. Add --export FOLDER.")
    request = AuditRequest(
        vars(options) | {"skip": split_words(options.skip or [])}, group_questions(options.asked)
    )
    if request.has_questions:
        require_torch("`referee-lab audit --question`, which learns its referee,")
    config = write_study(request, ask=input if sys.stdin.isatty() else None)
    study = read_study(config)
    folder = AuditFolder(audit_root(study))
    assert study.audit

    has_judge = not (study.audit.only_measures or has_nothing_to_cut(study))
    if has_judge and study.audit.judge == "people":
        from referee_lab.cli.label import LabellingSession

        status = LabellingSession(config, options.host, options.port, not options.no_browser).judge()
    else:
        status = _run_audit(config, Paths(study.results).audit_input(study.audit.name), has_judge)
    is_waiting = folder.certificate.exists() and folder.stated()["status"] == "waiting"
    if not status and options.export and not is_waiting:
        status = console.run(["export", "--configfile", str(config)])
    if (
        not (status or has_judge)
        and folder.report.exists()
        and sys.stdout.isatty()
        and not options.no_browser
    ):
        webbrowser.open(folder.report.resolve().as_uri())
    return status


def _run_audit(config: Path, stored_input: Path, with_next_step: bool) -> int:
    """Run the audit. Where it was up to date, and so says nothing itself, print its results."""
    from referee_lab.cli import console

    before = stat_signature(stored_input)
    status = console.run(["audit", "--configfile", str(config)], with_next_step)
    if not status and stat_signature(stored_input) == before:
        from referee_lab.audit.console import conclude
        from referee_lab.audit.inputs import AuditInput

        print(*conclude(AuditInput.load(stored_input)), sep="\n")
    return status
