"""A sitting: run the pipeline, have people answer in the app, and run it again on their answers."""

import shlex
import signal
import socket
import threading
import time
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.certificate import read_certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.cli import console
from referee_lab.config import Study
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.video.preview import Player
from referee_lab.labelling.app import Routes
from referee_lab.labelling.audit_task import AuditWork, audit_ending
from referee_lab.labelling.queue import WorkQueue
from referee_lab.labelling.sample_task import SampleWork
from referee_lab.labelling.server import listen, serving
from referee_lab.labelling.work import Ending, Work
from referee_lab.pipeline.settings.footage import LABEL, audit_of
from referee_lab.pipeline.study_file import DEFAULT_CONFIG, read_study
from referee_lab.storage.paths import Paths

# Pages ask once a second, and each should get the last word before the server goes.
_LAST_WORD_SECONDS = 2.5
_FAILED = Ending("Every answer is saved", "The results could not be written. The terminal says why.")


@dataclass(frozen=True)
class Sitting:
    config: Path
    host: str
    port: int
    opens_browser: bool

    def label(self) -> int:
        study = read_study(self.config)
        if study.audit and study.audit.judge == "people":
            return self.judge(even_if_done=True)
        if study.audit and not isinstance(study.labels, Path):
            raise UserError(
                f"{self.config}: people are not this audit's judge. Run `referee-lab run audit`, "
                "or set audit.judge to people."
            )
        return self._label_sample(study)

    def judge(self, even_if_done: bool = False) -> int:
        study = read_study(self.config)
        with listen(self.host, self.port) as listener, ExitStack() as held:
            if status := self._run("audit"):
                return status
            given = AuditInput.load(Paths(study.results).audit_input(audit_of(study).name))
            folder, again = AuditFolder(given.audits / given.settings.name), self._command("label")
            if (certificate := read_certificate(folder)).status == "done" and not even_if_done:
                ending = audit_ending(certificate, folder, again)
                print(f"{ending.heading}. {ending.statement}", *ending.notes, sep="\n")
                return 0
            with self._answering(AuditWork(held.enter_context(AuditSession(given))), study, listener) as end:
                held.close()
                status = self._run("audit")
                ending = _FAILED if status else audit_ending(read_certificate(folder), folder, again)
                print(f"{ending.heading}.", *ending.notes[-1:])
                end(ending)
        return status

    def _label_sample(self, study: Study) -> int:
        path = study.labels if isinstance(study.labels, Path) else Path("labels.csv")
        with listen(self.host, self.port) as listener:
            table = Paths(study.results).clips(LABEL)
            if status := self._run(str(table)):
                return status
            clips = ClipFolder(table.parent)
            catalogue = Catalogue.open(open_source(study.dataset, study.cache))
            work = SampleWork(study.question, clips, path, catalogue, study.dataset.camera)
            with self._answering(work, study, listener) as end:
                first = "" if path == study.labels else f"set `labels: {path}` in {self.config}, and "
                step = f"Next: {first}run `{self._command('run')}`."
                ending = Ending(f"The labels are in {path}", work.headway().count, notes=[step])
                print(f"{ending.heading}: {ending.statement}\n{step}")
                end(ending)
        return 0

    def _command(self, name: str) -> str:
        flag = [] if self.config == DEFAULT_CONFIG else ["--configfile", str(self.config)]
        return shlex.join(["referee-lab", name, *flag])

    def _run(self, target: str) -> int:
        status = console.run([target, "--configfile", str(self.config)], with_next_step=False)
        for stop in (signal.SIGINT, signal.SIGTERM):  # Both end the answering as Ctrl-C does.
            signal.signal(stop, signal.default_int_handler)
        return status

    @contextmanager
    def _answering(
        self, work: Work, study: Study, listener: socket.socket
    ) -> Iterator[Callable[[Ending], None]]:
        """Entered once the answering is over. It gives the way to put a last word on the open pages."""

        def end(ending: Ending) -> None:
            routes.ending = ending
            time.sleep(_LAST_WORD_SECONDS)

        with Player(study.dataset, study.cache) as player:
            routes = Routes(WorkQueue(work), player)
            with serving(routes, listener) as address:
                with suppress(KeyboardInterrupt):
                    print(f"\nThe labelling app is at {address}")
                    print("Ctrl-C stops it. Every answer is kept, and the same command goes on.", flush=True)
                    if self.opens_browser:  # In a thread, since some browsers return only when closed.
                        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
                    routes.closing.wait()
                routes.close_desk()
                print("\nEvery answer is saved.", flush=True)
                yield end
