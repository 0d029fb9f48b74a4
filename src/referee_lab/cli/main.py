"""The `referee-lab` command."""

import argparse
import json
import shutil
import sys
from pathlib import Path

from referee_lab.cli import audit, status
from referee_lab.errors import UserError, exit_on_user_error, require_posix
from referee_lab.storage.paths import workflow_root

_SAMPLE, _TRUTH = "examples/simulated-wrist", "examples/simulated-wrist-closed.csv"


def _init(options: argparse.Namespace) -> int:
    config, bundled = options.folder / "config" / "config.yaml", workflow_root()
    if config.exists():
        raise UserError(f"{config} already exists. Edit it, or give `init` another folder.")
    text = (bundled / "config" / ("demo.yaml" if options.demo else "starter.yaml")).read_text()
    if options.source:
        source = Path(options.source).expanduser()
        stated = str(source.resolve()) if source.exists() else options.source
        text = text.replace("source: videos", f"source: {json.dumps(stated, ensure_ascii=False)}")
    config.parent.mkdir(parents=True, exist_ok=True)
    if options.demo and not (options.folder / _SAMPLE).exists():
        shutil.copytree(bundled / _SAMPLE, options.folder / _SAMPLE)
    if options.demo and not (options.folder / _TRUTH).exists():
        shutil.copyfile(bundled / _TRUTH, options.folder / _TRUTH)
    if not config.with_name("README.md").exists():
        shutil.copyfile(bundled / "config" / "README.md", config.with_name("README.md"))
    config.write_text(text, encoding="utf-8")
    if options.demo:
        print(f"Wrote {config}. Run `referee-lab run` in {options.folder.resolve()}.")
    else:
        print(
            f"Wrote {config}. Edit it. Then, in {options.folder.resolve()}, "
            "`referee-lab label` makes labels if you have none, and `referee-lab run` runs the study."
        )
    return 0


def _run(arguments: list[str]) -> int:
    from referee_lab.cli.console import run

    return run(arguments)


def _label(options: argparse.Namespace) -> int:
    from referee_lab.cli.label import LabellingSession

    return LabellingSession(options.configfile, options.host, options.port, not options.no_browser).label()


def _verify(options: argparse.Namespace) -> int:
    from referee_lab.audit.verify import is_audit, verify_audit
    from referee_lab.provenance.verify import verify

    outcome = verify_audit(options.path) if is_audit(options.path) else verify(options.path)
    print(outcome.describe(options.path))
    return 0 if outcome.ok else 1


def _seed(options: argparse.Namespace) -> int:
    from referee_lab.provenance.seeding import seed_cache

    print(f"Added {seed_cache(options.path, options.cache):,} replies to {options.cache}.")
    return 0


def _score(options: argparse.Namespace) -> int:
    from referee_lab.routing.score import describe_scores, score_table

    for flag, value in (("--max-error", options.max_error), ("--confidence", options.confidence)):
        if not 0 < value < 1:
            raise UserError(f"{flag} is {value:g}. Give a share between 0 and 1, such as 0.05 or 0.95.")
    if options.confidence < 0.5:
        raise UserError(f"--confidence is {options.confidence:g}. Give 0.5 or more, such as 0.95.")
    result = score_table(options.table, options.max_error, options.confidence)
    print(json.dumps(result, indent=2) if options.json else describe_scores(result))
    return 0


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
    label.set_defaults(command=_label)

    init = commands.add_parser("init", help="write a commented study to config/config.yaml")
    init.add_argument("folder", nargs="?", type=Path, default=Path())
    kind = init.add_mutually_exclusive_group()
    kind.add_argument("--demo", action="store_true", help="the CPU demo, with its simulated sample")
    kind.add_argument("--source", help="a folder of videos, a LeRobot folder or a Hub id")
    init.set_defaults(command=_init)

    commands.add_parser("run", help="run the workflow; but for --verbose, its arguments are Snakemake's")

    estimate = commands.add_parser("estimate", help="count the clips and calls, and price them, with no call")
    estimate.add_argument("--configfile", type=Path)

    status.add_arguments(commands.add_parser("status", help="say whether an audit is done, for cron and CI"))

    verify = commands.add_parser("verify", help="check an archive, a results folder or an audit")
    verify.add_argument("path", type=Path)
    verify.set_defaults(command=_verify)

    seed = commands.add_parser("seed", help="add the replies of an archive or a results folder to a cache")
    seed.add_argument("path", type=Path)
    seed.add_argument("--cache", type=Path, default=Path(".cache/referee-lab"))
    seed.set_defaults(command=_seed)

    score = commands.add_parser("score", help="curves and a certified threshold for a table of scores")
    score.add_argument("table", type=Path, help="columns: score, weak_correct, [strong_correct], [group]")
    score.add_argument("--max-error", type=float, default=0.05)
    score.add_argument("--confidence", type=float, default=0.95)
    score.add_argument("--json", action="store_true")
    score.set_defaults(command=_score)
    return parser


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    with exit_on_user_error():
        require_posix()
        if arguments[:1] == ["run"]:
            return _run(arguments[1:])
        if arguments[:1] == ["estimate"] and not {"-h", "--help"} & set(arguments):
            return _run(arguments)
        options = _parser().parse_args(arguments)
        return int(options.command(options))
