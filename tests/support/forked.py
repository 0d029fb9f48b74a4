"""The real Snakemake, and its jobs, in forks of a process that has its libraries loaded.

Starting Python is most of what a small job costs. Nothing else differs from a user's run.
"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

from tests.support.decoders import FORKS

FORKS.set_forkserver_preload(["tests.support.preloaded"])


def run_forked(arguments, folder, environment, missing=()):
    """Return Snakemake's exit status, its output, and the jobs that ended well."""
    with tempfile.TemporaryDirectory() as scratch:
        output, events = Path(scratch, "output"), Path(scratch, "events")
        events.touch()
        environment = os.environ | environment | {"REFEREE_LAB_EVENTS": str(events)}
        process = FORKS.Process(target=_snakemake, args=(arguments, folder, environment, missing, output))
        process.start()
        process.join()
        told = map(json.loads, events.read_text().splitlines())
        return process.exitcode, output.read_text(), [job for kind, job, *_ in told if kind == "done"]


def _snakemake(arguments, folder, environment, missing, output):
    from snakemake.cli import main
    from snakemake.script import PythonScript

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.modules.update(dict.fromkeys(missing))
    descriptor = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(descriptor, stream)
    PythonScript.execute_script = _fork_job
    sys.argv = ["snakemake", *arguments]
    main(arguments)


def _fork_job(script, file, edit=False):
    began = time.monotonic()
    if job := os.fork():
        status = os.waitpid(job, 0)[1]
        if script.bench_record:
            script.bench_record.running_time = time.monotonic() - began
        if status:
            raise subprocess.CalledProcessError(status, file)
        return
    status = 1
    try:
        # A stream's lock may have been held by another thread at the fork.
        sys.stdout, sys.stderr = (os.fdopen(stream, "w", buffering=1, closefd=False) for stream in (1, 2))
        runpy.run_path(file, run_name="__main__")
        status = 0
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)
