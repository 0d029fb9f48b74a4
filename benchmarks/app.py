"""Times the labelling app in Chromium, with a person who answers from known labels."""

import resource
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.measuring import verdict
from benchmarks.studies import fresh
from referee_lab.audit.inputs import AuditInput, CheckInput
from referee_lab.config import Audit, Dataset, Question
from referee_lab.config.question import WORDINGS
from referee_lab.storage.files import read_csv
from tests.support.app import Person, app_for, command
from tests.support.sampling import drawn
from tests.support.studies import shared_data

_ANSWERS, _LOOKING_MS, _FEATURES = 300, 400, 256
_TARGET_MS = 100
_YES_BEFORE = 50
"""The made-up truth: the clips that start before this second."""
# From the key going down until the page shows another clip, whose frames have loaded by then.
_STOPWATCH = """() => {
  let pressed; window.waits = [];
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  new MutationObserver(() => pressed && waits.push(performance.now() - pressed))
    .observe(document.getElementById("frames"), { childList: true });
}"""


@contextmanager
def _page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(300_000)
        yield page


def _pool(scratch: Path, clips: int) -> AuditInput:
    """List real clips over and over, with random features in which the answer shows."""
    root, videos = fresh(scratch / f"app-{clips}"), shared_data("egohands-400/videos")
    folder = drawn(videos, scratch, seconds=2, keyframes=1)
    real = list(folder)
    pool = [replace(real[number % len(real)], id=str(number)) for number in range(clips)]
    folder.write_table(pool)
    signs = np.array([[1 if clip.start < _YES_BEFORE else -1] for clip in pool], np.float32)
    np.save(root / "x.npy", np.random.default_rng(0).standard_normal((clips, _FEATURES), "f4") + signs / 3)
    return AuditInput(
        settings=Audit(learn=True, seed=0).completed(Question(**WORDINGS["hands"]), None),
        audits=root / "audits",
        dataset=Dataset(source=str(videos)),
        cache=scratch / ".cache",
        checks={"hands": CheckInput(clips=folder.table.parent, features=root / "x.npy")},
    )


def next_clip(scratch: Path) -> Iterator[str]:
    """Time the wait from an answer to the next clip on the screen, through training and the draw."""
    for clips in (1000, 100_000):
        with app_for(_pool(scratch, clips)) as address, _page() as page:
            person = Person(page, address, "benchmark")
            page.evaluate(_STOPWATCH)
            for _ in range(_ANSWERS):
                page.wait_for_timeout(_LOOKING_MS)
                if not (clip := person.clip()):
                    break
                page.keyboard.press("y" if clip[1] < _YES_BEFORE else "n")
            waits = np.array(page.evaluate("waits"))
        median, most, longest = np.percentile(waits, [50, 99, 100])
        yield f"{clips:,} clips: median {median:.0f} ms, 99% within {most:.0f} ms, longest {longest:.0f} ms"
        slow = waits > _TARGET_MS
        yield verdict(f"{slow.sum()} of {len(waits)} took over {_TARGET_MS} ms", slow.mean() <= 0.01)


def one_command(scratch: Path) -> Iterator[str]:
    """Run `referee-lab audit` on egohands-400 from an empty cache, and answer from its labels."""
    data, root, began = shared_data("egohands-400"), fresh(scratch / "one-command"), time.monotonic()
    truth = {(row["episode"], float(row["start"])): row["answer"] for row in read_csv(data / "labels.csv")}
    flags = "--question", "hands", "--seconds", "1", "--keyframes", "1"
    with _page() as page, command(root, "audit", str(data / "videos"), *flags) as (process, address):
        person, answers = Person(page, address, "labels.csv"), 0
        yield f"the first clip after {time.monotonic() - began:.0f} s"
        while clip := person.clip():
            person.press(truth[clip][0])
            answers += 1
        yield from filter(None, process.communicate()[0].splitlines())
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
    decisions = list(read_csv(root / "audits/main/decisions.csv"))
    wrong = sum(row["final_answer"] != truth[row["episode"], float(row["start"])] for row in decisions)
    yield f"{answers} answers for {len(decisions)} clips, {used.ru_utime + used.ru_stime:.0f} CPU s in all"
    yield verdict(f"a true error of {wrong / len(decisions):.2%}, against 5%", wrong <= 0.05 * len(decisions))


BENCHMARKS = {"next-clip": next_clip, "one-command": one_command}
