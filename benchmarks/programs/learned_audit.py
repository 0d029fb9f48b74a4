"""learned_audit.py make CLIPS | audit: a pool with no footage in the working folder, and its audit."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import scipy.optimize
import scipy.stats  # noqa: F401 - a round is timed without the imports

from referee_lab.audit.inputs import AuditInput, CheckInput
from referee_lab.audit.session import AuditSession
from referee_lab.audit.wanted import Answer
from referee_lab.config import Audit, Dataset, Question
from referee_lab.footage.clips.clip import Clip, ClipFolder, Summary
from referee_lab.storage.files import sha256

WIDTH, CHUNK, PER_EPISODE = 256, 10_000, 100


def make(clips: int) -> None:
    rng, folder = np.random.default_rng(0), ClipFolder(Path())
    features = np.lib.format.open_memmap("features.npy", "w+", np.float16, (clips, WIDTH))
    for start in range(0, clips, CHUNK):
        features[start : start + CHUNK] = (
            rng.standard_normal((CHUNK, WIDTH), np.float32) / np.arange(1, WIDTH + 1) ** 0.5
        )
    np.save("truth.npy", features[:, :20].sum(axis=1, dtype=float) + rng.normal(0, 0.3, clips) > 0)
    with folder.table.open("w") as table:
        for row in range(clips):
            content, (number, second) = sha256(str(row).encode()), divmod(row, PER_EPISODE)
            episode = f"operator/recording-{number:05d}.mp4"
            place = content[:16], episode, "video", float(second), second + 1.0
            frames = [30 * second], None, [content], [20_000 + second], 100 + rng.random(), 5 + rng.random()
            fields: list[Any] = [*place, *frames, PER_EPISODE, PER_EPISODE, episode, sha256(episode.encode())]
            clip = Clip(*fields)
            table.write(json.dumps(clip.row()) + "\n")
    Summary("made-up").write(folder.summary_file)


def audit() -> None:
    audit_input = AuditInput(
        settings=Audit(learn=True).completed(Question(name="lit", text="Is the lamp on?"), None),
        audits=Path("audits"),
        dataset=Dataset(source="."),
        cache=Path("cache"),
        checks={"lit": CheckInput(clips=Path(), features=Path("features.npy"))},
    )
    truth, rounds = np.load("truth.npy"), []
    with AuditSession(audit_input) as opened:
        while True:
            began = time.process_time()
            if opened.progress().phase == "training":
                rounds.append(time.process_time() - began)
            if not (places := [wanted.positions["lit"] for wanted in opened.wanted()]):
                break
            opened.record([Answer("lit", place, "yes" if truth[place] else "no") for place in places])
        share = opened.write().cost.judge_share
    print(f"{max(rounds):.2f} the judge answered {share:.1%}, in {len(rounds)} training rounds and a draw")


if __name__ == "__main__":
    make(int(sys.argv[2])) if sys.argv[1] == "make" else audit()
