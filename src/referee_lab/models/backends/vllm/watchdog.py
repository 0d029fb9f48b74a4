"""Runs a server for as long as its own standard input stays open.

The job holds the other end of that pipe, and the kernel closes it however the job ends, kill -9 included.
"""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress

import psutil

GRACE_SECONDS = 15


def supervise(command: list[str]) -> int:
    """Run the command until it ends or our input closes, and return its exit status."""
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(1))
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        while server.poll() is None and not select.select([sys.stdin], [], [], 0.2)[0]:
            pass
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _stop(server)
    return server.wait()


def _stop(server: "subprocess.Popen[bytes]") -> None:
    """Stop the whole process group, and any child that left it: vLLM's workers outlive their parent."""
    children: list[psutil.Process] = []
    with suppress(psutil.Error):
        children = psutil.Process(server.pid).children(recursive=True)
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(server.pid, signal.SIGTERM)
        server.wait(GRACE_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)
    for child in children:
        with suppress(psutil.Error):
            child.kill()


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1:]))
