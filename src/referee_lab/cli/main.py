"""The `referee-lab` command."""

import argparse
import sys
from pathlib import Path

from referee_lab.cli import audit, init, results, score, status
from referee_lab.errors import exit_on_user_error, require_posix


def _run(arguments: list[str]) -> int:
    from referee_lab.cli.console import run

    return run(arguments)


def _label(options: argparse.Namespace) -> int:
    from referee_lab.cli.label import LabellingSession

    opens_browser = not options.no_browser
    return LabellingSession(
        options.configfile, options.host, options.port, opens_browser, options.question
    ).label()


def _app_arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    app = parser.add_argument_group("the labelling app")
    app.add_argument("--port", type=int, default=0, help="any free one by default")
    app.add_argument("--host", default="127.0.0.1", help="0.0.0.0 lets a phone or a colleague reach it")
    app.add_argument("--no-browser", action="store_true", help="only print its address")
    return parser


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("referee-lab", description="Find where a cheap model fails on video QA.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    app = [_app_arguments()]
    about = "find bad footage, and say what to train on"
    audit.add_arguments(commands.add_parser("audit", parents=app, help=about))

    label = commands.add_parser("label", parents=app, help="open the labelling app for a study")
    label.add_argument("--configfile", type=Path, default=Path("config/config.yaml"))
    label.add_argument("--question", metavar="NAME", help="which to label, where the study has several")
    label.set_defaults(command=_label)

    init.add_arguments(commands.add_parser("init", help="write a study to config/config.yaml"))

    commands.add_parser("run", help="run the workflow; but for --verbose, its arguments are Snakemake's")

    estimate = commands.add_parser("estimate", help="count the clips and calls, and price them, with no call")
    estimate.add_argument("--configfile", type=Path)

    status.add_arguments(commands.add_parser("status", help="say whether an audit is done, for cron and CI"))

    results.add_commands(commands)
    score.add_arguments(
        commands.add_parser("score", help="curves and a certified threshold for a table of scores")
    )
    return parser


def main(arguments: list[str] | None = None) -> int:
    """Run the command that the arguments name, and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    with exit_on_user_error():
        require_posix()
        if arguments[:1] == ["run"]:
            return _run(arguments[1:])
        if arguments[:1] == ["estimate"] and not {"-h", "--help"} & set(arguments):
            return _run(arguments)
        options = _parser().parse_args(arguments)
        return int(options.command(options))
