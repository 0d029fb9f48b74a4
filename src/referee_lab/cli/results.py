"""The commands that read sealed results: `verify`, `compare` and `seed`."""

import argparse
import json
from pathlib import Path
from typing import Any


def add_commands(commands: Any) -> None:
    verify = commands.add_parser("verify", help="check an archive, a results folder or an audit")
    verify.add_argument("path", type=Path)
    verify.set_defaults(command=_verify)

    compare = commands.add_parser("compare", help="say what changed between two results folders or archives")
    compare.add_argument("a", type=Path, metavar="A")
    compare.add_argument("b", type=Path, metavar="B")
    compare.add_argument("--json", action="store_true")
    compare.set_defaults(command=_compare)

    seed = commands.add_parser("seed", help="add the replies of an archive or a results folder to a cache")
    seed.add_argument("path", type=Path)
    seed.add_argument("--cache", type=Path, default=Path(".cache/referee-lab"))
    seed.set_defaults(command=_seed)


def _verify(options: argparse.Namespace) -> int:
    from referee_lab.audit.verify import is_audit, verify_audit
    from referee_lab.provenance.verify import verify

    outcome = verify_audit(options.path) if is_audit(options.path) else verify(options.path)
    print(outcome.describe(options.path))
    return 0 if outcome.ok else 1


def _compare(options: argparse.Namespace) -> int:
    from referee_lab.provenance.compare import compare_studies, describe_comparison

    comparison = compare_studies(options.a, options.b)
    print(json.dumps(comparison.as_json(), indent=2) if options.json else describe_comparison(comparison))
    return 0


def _seed(options: argparse.Namespace) -> int:
    from referee_lab.provenance.seeding import seed_cache

    print(f"Added {seed_cache(options.path, options.cache):,} replies to {options.cache}.")
    return 0
