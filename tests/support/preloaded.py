"""What the tests' fork server loads once, for every run of Snakemake, job and decoder that it starts."""

import contextlib
import gc
import importlib
import os
import pkgutil
import signal
import sys

from snakemake.cli import get_argument_parser

import referee_lab
from referee_lab.footage.video import decoder, worker

# These take long to load, or need packages that the tests install elsewhere.
_LEFT_OUT = ("__main__", "torch", "transformers_engine", "dinov2_int8", "family.package")


class ForkedDecoder:
    def __init__(self, connection, library):
        self.pid, self.returncode = os.fork(), None
        if not self.pid:
            try:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                os.closerange(3, connection.fileno())
                os.closerange(connection.fileno() + 1, 1024)
                worker.serve(connection, library)
            finally:
                os._exit(0)

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)

    def wait(self):
        with contextlib.suppress(ChildProcessError):
            os.waitpid(self.pid, 0)


for name in (
    "decord",
    "pandas",
    "snakemake.workflow",
    "snakemake.script",
    "aiohttp",
    "sklearn.linear_model",
    "sklearn.pipeline",
    "sklearn.metrics",
):
    importlib.import_module(name)
for module in pkgutil.walk_packages(referee_lab.__path__, "referee_lab.", onerror=lambda name: None):
    if not any(part in module.name for part in _LEFT_OUT):
        importlib.import_module(module.name)
get_argument_parser()  # It loads the plugins.
assert "torch" not in sys.modules
decoder.start_decoder = ForkedDecoder
gc.freeze()
