# What happens around a run: the lock, and the checks before anything is spent.
# No job depends on these, so `--no-hooks` and `module` are safe.

import shutil
import signal

from referee_lab.messages import events
from referee_lab.pipeline import lifetime
from referee_lab.pipeline.preflight import check_jobs
from referee_lab.provenance.ownership import Ownership

held_locks = []


onstart:
    with reporting():
        paths, jobs = plan().paths, plan().changed
        held_locks.append(lifetime.lock_results(paths))
        lifetime.end_with_the_run(signal.SIGINT)
        os.environ.update(lifetime.owned_by_this_process())
        plan().start()
        shutil.rmtree(paths.explanation, ignore_errors=True)
        outputs = [Path(file) for job in jobs for file in getattr(rules, job.rule).output]
        Ownership(paths).require_free(outputs)
        check_jobs(jobs, runs_here=workflow.local_exec)
        events.emit("planned")


onerror:
    # Snakemake has put back the failed job's earlier outputs, so what explains the failure comes now.
    with reporting():
        for folder in plan().paths.explanation.glob("*"):
            Ownership(plan().paths).publish(folder.name, folder)
