"""The seal stage: which files belong to this study, and which an earlier config left."""

from referee_lab.family.questions import passes
from referee_lab.pipeline.job import Job
from referee_lab.pipeline.stages import OPTIONAL, basis, router_path
from referee_lab.provenance.seal import seal
from referee_lab.routing.router_file import read_router


def _is_current(job: Job, stage: str) -> bool:
    recorded = job.paths.basis(stage)
    present = recorded.is_file() and all((job.results / name).is_file() for name in OPTIONAL[stage])
    return present and recorded.read_text() == basis(job.study, stage)


def seal_results(job: Job) -> str:
    current = [stage for stage in OPTIONAL if _is_current(job, stage)]
    stale = [name for stage, names in OPTIONAL.items() if stage not in current for name in names]
    job.also_covers = [job.results / name for stage in current for name in OPTIONAL[stage]]
    stages, extra_samples = ["truth", "referee", "candidates", "escalate"], 0
    if "route" in current:
        stages += ["route_referee", "route_escalate"]
        extra_samples = read_router(router_path(job.study)).extra_samples
    asked = [(one.task, one.model) for stage in stages for one in passes(job.study, stage, extra_samples)]
    return seal(job.study, asked, stale, {clip.source_file: clip.source_hash for clip in job.clips})
