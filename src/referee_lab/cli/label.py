"""`referee-lab label`: runs the pipeline, has people answer in the app, and writes the results."""

import os
import shlex
import signal
import socket
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from referee_lab.audit.console import conclude
from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.nights import NothingNew
from referee_lab.audit.results.findings import state_line
from referee_lab.audit.session import AuditSession
from referee_lab.audit.settings import audit_settings
from referee_lab.audit.store.certificate import read_certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.cli import console
from referee_lab.config import Study
from referee_lab.config.labels import label_file
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.clips.preview import Player
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.labelling.app import Routes
from referee_lab.labelling.audit_task import AuditWork
from referee_lab.labelling.queue import WorkQueue
from referee_lab.labelling.sample_task import SampleWork
from referee_lab.labelling.server import listen, serving
from referee_lab.labelling.work import Ending, Work
from referee_lab.pipeline.settings.footage import label_footage, question_to_label
from referee_lab.pipeline.study_file import DEFAULT_CONFIG, read_study
from referee_lab.report.audit.page import publish_audit
from referee_lab.storage.files import stat_signature
from referee_lab.storage.paths import Paths

# Pages ask once a second, and each should get the last word before the server goes.
_LAST_WORD_SECONDS = 2.5
_FAILED = Ending("Every answer is saved", ["The results could not be written. The terminal says why."])
_STDOUT, _STDERR = 1, 2


class _StopSignals:
    """Turns Ctrl-C, `kill` and a closed terminal into a request to stop, so that the results are written."""

    def __init__(self) -> None:
        self.received = False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._receive)

    def _receive(self, number: int, _: object) -> None:
        if number == signal.SIGHUP:  # Writing to a terminal that is gone would fail.
            with Path(os.devnull).open("wb") as nowhere:
                for stream in (_STDOUT, _STDERR):
                    os.dup2(nowhere.fileno(), stream)
        elif self.received:
            with suppress(OSError):
                os.write(_STDERR, b"\nOne moment: the results are being written.\n")
        self.received = True


@dataclass(frozen=True)
class LabellingSession:
    """One run of the app, for the study in a config."""

    config: Path
    host: str
    port: int
    opens_browser: bool
    question: str | None = None

    def label(self) -> int:
        """Open the app for the study's audit, or else for its sample. Return the exit status."""
        study = read_study(self.config)
        people_judge = study.audit and study.audit.judge == "people" and not study.audit.only_measures
        if people_judge and not self.question:
            return self.judge(even_if_done=True)
        has_label_file = any(label_file(study.labels_of(question.name)) for question in study.questions)
        if study.audit and not (has_label_file or self.question):
            raise UserError(
                f"{self.config}: this audit has no question that people judge. Run `referee-lab run audit`, "
                "or give it a question and set audit.judge to people."
            )
        return self._label_sample(study)

    def judge(self, even_if_done: bool = False) -> int:
        """Run the audit, and open the app if it waits for people. Return the exit status."""
        study = read_study(self.config)
        stored_input = Paths(study.results).audit_input(audit_settings(study).name)
        with listen(self.host, self.port) as listener, ExitStack() as lock:
            before = stat_signature(stored_input)
            if status := self._run("audit"):
                return status
            audit_input = AuditInput.load(stored_input)
            folder = AuditFolder(audit_input.root)
            if NothingNew.read(folder) or not (even_if_done or read_certificate(folder).status == "waiting"):
                if stat_signature(stored_input) == before:  # No job ran, so none has said how it stands.
                    print(*conclude(audit_input), sep="\n")
                return 0
            session = lock.enter_context(AuditSession(audit_input))
            with self._answering(AuditWork(session), study, listener) as routes:
                is_waiting = publish_audit(session).status == "waiting"
                lock.close()
                if audit_input.escalate_to and not is_waiting and (status := self._run("audit")):
                    return status
                routes.report = session.folder.report
                routes.ending = self._audit_ending(audit_input)
        return 0

    def _audit_ending(self, audit_input: AuditInput) -> Ending:
        certificate = read_certificate(AuditFolder(audit_input.root))
        state, again = state_line(certificate), self._command("label")
        if certificate.status == "waiting":
            step = f"To go on, run: `{again}`"
        elif certificate.out_of_budget:
            step = f"To go on, raise audit.budget in {self.config}, and run: `{again}`"
        else:
            step = f"To correct an answer or revisit an unsure clip, run: `{again}`"
        warnings = [f"Warning: {warning.text}" for warning in certificate.warnings]
        return Ending(
            state, [*warnings, *(line for line in conclude(audit_input) if line != state), step], True
        )

    def _label_sample(self, study: Study) -> int:
        question = question_to_label(study, self.question)
        stated = label_file(study.labels_of(question.name))
        path = stated.file if stated else Path("labels.csv")
        with listen(self.host, self.port) as listener:
            table = Paths(study.results).clips(label_footage(question))
            if status := self._run(str(table)):
                return status
            catalogue = Catalogue.open(open_source(study.dataset, study.cache))
            work = SampleWork(
                question, ClipFolder(table.parent), stated or path, catalogue, study.dataset.camera
            )
            with self._answering(work, study, listener) as routes:
                first = "" if stated else f"set `labels: {path}` in {self.config}, and "
                step = f"Next: {first}run `{self._command('run')}`."
                routes.ending = Ending(f"The labels are in {path}", [work.progress().count, step])
        return 0

    def _command(self, name: str) -> str:
        flag = [] if self.config == DEFAULT_CONFIG else ["--configfile", str(self.config)]
        return shlex.join(["referee-lab", name, *flag])

    def _run(self, target: str) -> int:
        return console.run([target, "--configfile", str(self.config)], with_next_step=False)

    @contextmanager
    def _answering(self, work: Work, study: Study, listener: socket.socket) -> Iterator[Routes]:
        """Serve the app until the answering is over, and then yield. The block sets the pages' `ending`."""
        with Player(study.dataset, study.cache) as player:
            routes, stop = Routes(WorkQueue(work), player), _StopSignals()
            with serving(routes, listener) as address:
                print(f"\nThe labelling app is at {address}")
                print(
                    "Stop it there, or with Ctrl-C. Every answer is kept, and the same command goes on.",
                    flush=True,
                )
                if self.opens_browser:  # In a thread, since some browsers return only when closed.
                    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
                routes.wait(lambda: stop.received)
                with suppress(OSError):
                    print("\nEvery answer is saved.", flush=True)
                try:
                    yield routes
                    if ending := routes.ending:
                        print(ending.heading, *ending.lines, sep="\n", flush=True)
                finally:
                    routes.ending = routes.ending or _FAILED
                    time.sleep(_LAST_WORD_SECONDS)
