# What happens around a run: the lock, the checks before anything is spent, and the closing seal.
# No job depends on these, so `--no-hooks` and `module` are safe.

import atexit
import shutil
import signal

from referee_lab import events
from referee_lab.pipeline import lifetime
from referee_lab.pipeline.preflight import check_jobs
from referee_lab.pipeline.sealing import close_run
from referee_lab.provenance.safekeeping import archive_before_change
from referee_lab.provenance.seal_record import SEAL_FILES

held_locks = []


def start_run():
    held_locks.append(lifetime.lock_results(paths))
    shutil.rmtree(paths.explanation, ignore_errors=True)
    jobs = list(workflow.dag.needrun_jobs())
    outputs = [Path(output) for job in jobs for output in job.output]
    Ownership(paths).recover()
    if names := [
        str(path.relative_to(study.results)) for path in outputs if path.is_relative_to(study.results)
    ]:
        Ownership(paths).refuse_to_replace([*names, *SEAL_FILES])
    check_jobs(study, [(job.rule.name, dict(job.params.items())) for job in jobs], workflow.local_exec)
    if study.train_share and "train_clips" not in records.all() and (study.results / "gold.csv").exists():
        events.log.warning(
            "`train` sets episodes aside, so the scored clips change, and their gold with them."
        )
    keep_sealed_results(leaving_alone=current() - {job.rule.name for job in jobs})
    events.emit("planned")


def keep_sealed_results(leaving_alone):
    if archive := archive_before_change(study, leaving_alone, records.hashes.sha256):
        events.notice(
            f"The earlier results are in {archive}. `referee-lab compare` takes that and {results}."
        )


def close_idle_run():
    """Renew the seal after a run with nothing to do, for which Snakemake calls no hook."""
    if not workflow.scheduler or held_locks or len(workflow.dag):
        return
    if not (workflow.dryrun or workflow.touch or workflow.execution_settings.no_hooks):
        events.emit("idle")
        with suppress(UserError, OSError), lifetime.lock_results(paths):
            Ownership(paths).recover()
            keep_sealed_results(leaving_alone=current())
            close_run(study, records, current())


if workflow.is_main_process:
    lifetime.end_with_the_run(signal.SIGINT)
    os.environ.update(lifetime.owned_by_this_process())
    atexit.register(close_idle_run)


onstart:
    if not workflow.touch:
        with reporting():
            start_run()


onsuccess:
    if not workflow.touch:
        with reporting():
            close_run(study, records, current())


onerror:
    # Snakemake has put back the failed job's earlier outputs, so what explains the failure comes now.
    with reporting():
        for folder in paths.explanation.glob("*"):
            Ownership(paths).publish(folder.name, folder)
