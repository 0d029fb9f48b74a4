"""`referee-lab score`: curves and a certified threshold for anyone's table of scores."""

import argparse
import json
from pathlib import Path

from referee_lab.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, help="columns: score, weak_correct, [strong_correct], [group]")
    parser.add_argument("--max-error", type=float, default=0.05)
    parser.add_argument("--confidence", type=float, default=0.95)
    parser.add_argument("--json", action="store_true")
    parser.set_defaults(command=run)


def run(options: argparse.Namespace) -> int:
    """Print the curves' figures and the certified threshold for a table."""
    from referee_lab.routing.outside_scores import describe_scores, score_table

    for flag, value in (("--max-error", options.max_error), ("--confidence", options.confidence)):
        if not 0 < value < 1:
            raise UserError(f"{flag} is {value:g}. Give a share between 0 and 1, such as 0.05 or 0.95.")
    if options.confidence < 0.5:
        raise UserError(f"--confidence is {options.confidence:g}. Give 0.5 or more, such as 0.95.")
    result = score_table(options.table, options.max_error, options.confidence)
    print(json.dumps(result, indent=2) if options.json else describe_scores(result))
    return 0
