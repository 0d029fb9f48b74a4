"""The job of the `ask` rule, without Snakemake around it."""

import sys
from pathlib import Path

from referee_lab.config import Study
from referee_lab.pipeline.job import run_batch
from referee_lab.pipeline.plan import Plan

if __name__ == "__main__":
    plan = Plan.of_running(Study.model_validate_json(Path(sys.argv[1]).read_bytes()))
    [part] = plan.batches("referee")
    run_batch(plan, "referee", part)
