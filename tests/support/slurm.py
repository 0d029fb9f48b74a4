"""A one-node Slurm cluster of its own, on loopback, from Debian's packages."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.studies import needs, wait_until

WITHOUT_ACCOUNTING = [
    *("--slurm-no-account", "--slurm-status-command", "squeue"),
    *("--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"),
]
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={root}/munge.socket
SlurmUser=root
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/ctld.pid
SlurmdPidFile={root}/d.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES State=UP
"""


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def cluster():
    """Yields the environment in which Slurm's commands reach it."""
    if os.geteuid() or not all(map(shutil.which, ["munged", "slurmctld", "slurmd", "sbatch"])):
        needs("a test cluster needs root and Debian's munge, slurmctld, slurmd and slurm-client")
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (root / "munge.key").write_bytes(os.urandom(128))
        (root / "munge.key").chmod(0o600)
        # Slurm binds to whatever this name resolves to.
        (root / "slurm.conf").write_text(
            CONFIG.format(host="localhost", root=root, ports=[_free_port(), _free_port()])
        )
        # Snakemake's executor clears SLURM_CONF before it calls srun, which would then search the DNS.
        (root / "srun").write_text(
            f'#!/bin/sh\nSLURM_CONF={root}/slurm.conf exec {shutil.which("srun")} "$@"\n'
        )
        (root / "srun").chmod(0o755)
        environment = os.environ | {
            "SLURM_CONF": str(root / "slurm.conf"),
            "PATH": f"{root}:{os.environ['PATH']}",
        }
        munge = [
            f"--{option}={root}/munge.{name}"
            for option, name in [
                ("socket", "socket"),
                ("key-file", "key"),
                ("pid-file", "pid"),
                ("seed-file", "seed"),
            ]
        ]
        for command in (
            ["munged", "--foreground", "--force", *munge],
            ["slurmctld", "-D", "-i"],
            ["slurmd", "-D", "-N", "localhost"],
        ):
            daemon = subprocess.Popen(
                command,
                env=environment,
                stdout=subprocess.DEVNULL,
                stderr=stack.enter_context((root / f"{command[0]}.log").open("w")),
            )
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)
            wait_until((root / "munge.socket").exists, 20)
        stack.callback(subprocess.run, ["scancel", "--user=root"], env=environment, check=False)
        wait_until(
            lambda: (
                "idle"
                in subprocess.run(
                    ["sinfo"], env=environment, capture_output=True, text=True, check=False
                ).stdout
            ),
            60,
        )
        yield environment
