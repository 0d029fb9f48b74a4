"""Check both evals from their folders: python validate_family.py [RESULTS] [--output validation.json]

It exits with 1 if a check fails, and with 0 if there are only warnings. It is also the `validate` rule.
"""

import argparse
import sys
from pathlib import Path

from referee_lab.errors import exit_on_user_error
from referee_lab.family.validation.family import Family
from referee_lab.family.validation.run import describe, failed, validate
from referee_lab.storage.files import write_json


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=Path("results"), help="or its environments/")
    parser.add_argument("--output", type=Path, help="also write the checks to this JSON file")
    options = parser.parse_args()
    with exit_on_user_error():
        validation = validate(Family.open(options.results))
        if options.output:
            write_json(options.output, validation)
    print(describe(validation["checks"]))
    sys.exit(1 if failed(validation["checks"]) else 0)


if "snakemake" in globals():
    from referee_lab.pipeline.job import run_stage
    from referee_lab.pipeline.script import running

    with running(globals()["snakemake"]) as plan:
        run_stage(plan, "validate")
elif __name__ == "__main__":
    main()
