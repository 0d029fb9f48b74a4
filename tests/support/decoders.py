"""Decoders that are forked with their libraries loaded, since the tests start hundreds."""

import multiprocessing
import os

from referee_lab.footage.video.worker import serve

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload([__name__, "decord"])


class Forked(FORKS.Process):
    def wait(self):
        self.join()
        return self.exitcode

    def run(self):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        super().run()


def fork_decoder(connection, library):
    (process := Forked(target=serve, args=(connection, library), daemon=True)).start()
    return process
