import subprocess

import psutil

from tests.support.slurm import WITHOUT_ACCOUNTING, cluster
from tests.support.studies import wait_until


def test_slurm_gives_the_local_content_id_although_a_job_is_cancelled_midway(finished, study, server):
    release = server.stall_after(10)
    study.config |= {"clips": finished.config["clips"], "batches": 2}
    study.config["models"]["ref"]["concurrency"] = 1
    study.build("keyframes")  # Each job on the cluster starts Snakemake twice more.
    with cluster() as environment:
        daemons = [p for p in psutil.Process().children() if p.name().startswith("slurm")]
        listening = {c.laddr.ip for p in daemons for c in p.net_connections() if c.status == "LISTEN"}
        assert listening == {"127.0.0.1"}
        study.environment = environment
        run = study.start("referee", "--workflow-profile", "slurm", *WITHOUT_ACCOUNTING)
        try:
            wait_until(
                lambda: run.poll() is not None or (len(server.samples) >= 10 and server.in_flight), 300
            )
            subprocess.run(["scancel", "--user=root"], env=environment, check=True)
            wait_until(lambda: not subprocess.check_output(["squeue", "--noheader"], env=environment))
            release.set()
            output = run.communicate(timeout=600)[0]
        finally:
            release.set()
            run.kill()
    assert run.returncode == 0, output
    assert "CANCELLED" in output, output
    study.build("environments")
    assert "referee" not in study.ran
    assert study.json("study.json")["content_id"] == finished.json("study.json")["content_id"]
    assert 60 <= len(server.take()) <= 62
