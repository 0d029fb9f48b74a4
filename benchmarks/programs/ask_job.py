"""The job of the `ask` rule, without Snakemake around it."""

import sys
from pathlib import Path

from referee_lab.config import Study
from referee_lab.paths import Paths
from referee_lab.pipeline.asking import ask_batch
from referee_lab.pipeline.job import Job

if __name__ == "__main__":
    study = Study.model_validate_json(Path(sys.argv[1]).read_bytes())
    ask_batch(Job(study, Paths(study.results), "referee"), "ref", Path("replies.jsonl"), Path("server.log"))
