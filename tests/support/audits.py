"""An audit's input, put together as the pipeline does, from footage whose truth the test knows."""

import csv
import hashlib
from dataclasses import replace

import numpy as np

from referee_lab.audit.checks import cuts_of
from referee_lab.audit.inputs import AuditInput, CheckInput, MeasureInput
from referee_lab.audit.items import clips_for
from referee_lab.audit.readings import Readings, save_readings
from referee_lab.audit.run import run_audit
from referee_lab.audit.session import AuditSession
from referee_lab.audit.settings import settings_in
from referee_lab.audit.store.records import Annotator
from referee_lab.audit.verify import seal_audit
from referee_lab.audit.wanted import Answer
from referee_lab.config import Audit, Dataset, Question
from referee_lab.footage.clips.clip import Clip, ClipFolder, Summary
from referee_lab.questions.reading import Reading

QUESTION = Question(name="lit", text="Is the lamp on?")
# One draw in twenty may pass a promise of 5%, but not by this much. The referee alone errs on 10%.
UNLUCKY = 0.075
FPS = 10
ENCODER = {"weights": "tiny/encoder", "revision": "a" * 40}


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def other(answer):
    return "no" if answer == "yes" else "yes"


def chance(*key):
    return int(hashlib.sha256(repr(key).encode()).hexdigest()[:12], 16) / 16**12


def _cut(episode, start, end, frame):
    hashed = hashlib.sha256(frame).hexdigest()
    fields = [0], None, [hashed], [len(frame)], 100.0, 5.0, 0.0, 0, episode, hashed
    frames = {"first_frame": round(FPS * start), "last_frame": round(FPS * end) - 1}
    return Clip(f"{episode}@{start}", episode, "video", start, end, *fields, **frames), [frame]


class Day:
    """Clips of one second that were never decoded. A clip's truth and doubt follow from its place."""

    def __init__(self, root, name="main", episodes=20, length=30, footage="monday", frame=None):
        self.root, self.name, self.folder = root, name, root / "audits" / name
        self.source, self.work, self.file = root / footage, root / "work" / name, root / f"{name}.csv"
        self.episodes = [f"{'ann' if n % 2 else 'bob'}/{footage}-{n:03d}.mp4" for n in range(episodes)]
        for episode in self.episodes:
            (self.source / episode).parent.mkdir(parents=True, exist_ok=True)
            (self.source / episode).touch()
        frame = frame or (lambda *place: repr(place).encode())
        self.cuts = {
            "clip": [
                _cut(e, s, s + 1, frame(e, s)) for e in self.episodes for s in map(float, range(length))
            ],
            "episode": [_cut(e, 0.0, float(length), frame(e, "all")) for e in self.episodes],
        }
        self.left_out = []

    def change_clips(self, **changes):
        """Each change is a function of the clip."""
        for cuts in self.cuts.values():
            cuts[:] = [(replace(c, **{k: change(c) for k, change in changes.items()}), f) for c, f in cuts]

    def truth(self, check, episode, start):
        return "yes" if chance("truth", check, episode, start) < 0.7 else "no"

    def reading(self, check, clip):
        doubt, truth = chance("doubt", check, clip.id), self.truth(check, clip.episode, clip.start)
        answer = other(truth) if chance("error", check, clip.id) < doubt**4 / 2 else truth
        return Reading(answer, {answer: 1 - doubt / 2, other(answer): doubt / 2})

    def features(self, clips):
        """Among much noise, the truth of "lit" shows in a direction that takes many answers to find."""
        signs = [1 if self.truth("lit", clip.episode, clip.start) == "yes" else -1 for clip in clips]
        noise = np.random.default_rng(int(chance(clips[0].id) * 1e9)).normal(size=(len(clips), 24))
        return (noise + 0.5 * np.array(signs)[:, None]).astype(np.float32)

    def measured(self, check, clip):
        """No measured check finds its defect."""
        return 1.0

    def given(self, judge="file", referee=True, extras=None, **settings):
        """The seed is fixed, unless it is given as None."""
        judge = {"file": self.file} if judge == "file" else judge
        stated = Audit(name=self.name, judge=judge, **{"seed": 0} | settings)
        audit = settings_in(self.folder, stated, QUESTION, ["yes"])
        checks, labels = {}, []
        for per in {cut.per for cut in cuts_of(audit, None)}:
            ClipFolder(self.work / per).write(self.cuts[per])
            Summary(self.source.name, left_out=self.left_out).write(ClipFolder(self.work / per).summary_file)
            if audit.learn:
                np.save(self.work / f"{per}.npy", self.features([clip for clip, _ in self.cuts[per]]))
        for check in audit.questions:
            clips = list(clips_for(check, (clip for clip, _ in self.cuts[check.per])))
            readings = self.work / f"{check.name}.npz" if referee else None
            if readings:
                said = Readings.of((self.reading(check.name, clip) for clip in clips), check.answers)
                save_readings(readings, {check.name: said})
            features = self.work / f"{check.per}.npy" if audit.learn else None
            checks[check.name] = CheckInput(clips=self.work / check.per, readings=readings, features=features)
            labels += [self.label(check.name, clip.episode, clip.start, clip.end) for clip in clips]
        values = {
            c.name: [self.measured(c.name, clip) for clip, _ in self.cuts["clip"]] for c in audit.measures
        }
        np.savez(self.work / "measures.npz", **values)
        if labels and not self.file.exists():
            write_rows(self.file, labels)
        fields = {
            "referee": Annotator(name="cheap", identity="cheap", cost=0.01) if referee else None,
            "encoder": ENCODER if audit.learn else None,
        }
        return AuditInput(
            settings=audit,
            audits=self.root / "audits",
            dataset=Dataset(source=str(self.source)),
            cache=self.root / "cache",
            checks=checks,
            measures=[MeasureInput(clips=self.work / "clip", values=self.work / "measures.npz")]
            * len(values),
            **fields | (extras or {}),
        )

    def label(self, check, episode, start, end):
        answer = self.truth(check, episode, start)
        return {"episode": episode, "start": start, "end": end, "check": check, "answer": answer}

    def run(self, judge="file", clients=(), **settings):
        with AuditSession(self.given(judge, **settings)) as audit:
            certificate = run_audit(audit, *clients)
        seal_audit(self.folder)
        return certificate

    def answers(self, wanted):
        clip = wanted.clip
        return [Answer(c, p, self.truth(c, clip.episode, clip.start)) for c, p in wanted.positions.items()]

    def decisions(self):
        return rows_of(self.folder / "decisions.csv")

    def true_error(self):
        decided = [row for row in self.decisions() if row["final_answer"]]
        truths = (self.truth(row["check"], row["episode"], float(row["start"])) for row in decided)
        return np.mean([row["final_answer"] != truth for row, truth in zip(decided, truths, strict=True)])

    def stored(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}
