"""Check every eval of a study: python validate_family.py [RESULTS] [--output validation.json]

It exits with 1 if a check fails, and with 0 if there are only warnings. It is also the `validate` rule.
"""

import argparse
import logging
import sys
from collections import Counter
from pathlib import Path

from referee_lab.errors import UserError, exit_on_user_error
from referee_lab.family.validation.folders import open_pairs
from referee_lab.family.validation.run import Validation, describe, failed, validate
from referee_lab.messages import events
from referee_lab.pipeline.job import Job, running
from referee_lab.pipeline.lineage import require_current_evals
from referee_lab.storage.files import write_json, write_text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=Path("results"), help="or its environments/")
    parser.add_argument("--output", type=Path, help="also write the checks to this JSON file")
    options = parser.parse_args()
    with exit_on_user_error():
        require_current_evals(options.results)
        validation = validate(open_pairs(options.results))
        if options.output:
            write_json(options.output, validation)
    print(describe(validation["checks"]))
    sys.exit(1 if failed(validation["checks"]) else 0)


def run_rule(job: Job) -> None:
    validation = validate(open_pairs(job.results.root))
    logging.getLogger("referee_lab").info("%s", describe(validation["checks"]))
    if broken := failed(validation["checks"]):
        explain(job, validation)
        raise UserError(
            f"the family fails {', '.join(broken)}: see {job.results / 'report.html'}. "
            "If its files were changed, `--forcerun environments` writes them again."
        )
    write_json(job.output.validation, validation)
    counts = Counter(check["status"] for check in validation["checks"])
    events.summary(f"{counts['pass']} checks pass, {counts['warn']} warn")


def explain(job: Job, validation: Validation) -> None:
    """Leave the checks and a report for the results, which a failed job cannot write to."""
    from referee_lab.report.study.page import study_report

    page = study_report(job.results, job.params.report, job.input.summaries, validation["checks"])
    write_json(job.paths.explanation / "validate/validation.json", validation)
    write_text(job.paths.explanation / "report/report.html", page.html)


if "snakemake" in globals():
    with running(globals()["snakemake"]) as started:
        run_rule(started)
elif __name__ == "__main__":
    main()
