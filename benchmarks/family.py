"""A family of evals in one study, beside a study for each of its pairs."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.datasets import labelled
from benchmarks.measuring import verdict
from benchmarks.studies import EARLIER_RELEASE, earlier_release, fresh, serving, snakemake

_SIDE, _CLIPS = 5, 1000


def _question(number: int, labels: Path, folder: Path) -> tuple[dict[str, str], str]:
    """Return a question, and a label file of its own about the shared clips."""
    name, own = f"question-{number}", folder / f"labels-{number}.csv"
    header, *rows = csv.reader(labels.read_text().splitlines())
    with own.open("w", newline="") as file:
        csv.writer(file).writerows([[*header, "check"], *([*row, name] for row in rows)])
    return {"name": name, "text": f"Is object {number} in view?"}, str(own)


def five_by_five(scratch: Path) -> Iterator[str]:
    """Five questions by five referees on 1,000 shared clips, with one candidate, through the seal.

    The separate studies run at the earlier release, and share one cache, so they too cut each clip once.
    """
    footage = labelled(scratch / f"footage-{_CLIPS}", "droid-wrist-100", _CLIPS)
    together, apart = fresh(scratch / "family"), fresh(scratch / "family-apart")
    questions = [_question(number, Path(footage["labels"]), together) for number in range(_SIDE)]
    referees = [f"ref{number}" for number in range(_SIDE)]
    with serving(0) as server:
        model = server.models()["models"]["ref"]
        common: dict[str, Any] = {
            "dataset": footage["dataset"] | {"decoder": "pyav"},
            "candidates": ["cand"],
            "models": dict.fromkeys([*referees, "cand"], model),
        }
        entries = [question | {"labels": labels} for question, labels in questions]
        family = snakemake(together, common | {"question": entries, "referee": {"model": referees}})
        calls = server.take()["calls"]
        yield f"one family: {family}, {calls:,} requests"
        cpu = 0.0
        for question, labels in questions:
            for referee in referees:
                own = {"question": question, "labels": labels, "referee": {"model": referee}}
                config = common | own | {"results": f"results-{question['name']}-{referee}"}
                cpu += snakemake(apart, config, checkout=earlier_release(scratch)).cpu
        yield f"25 studies at {EARLIER_RELEASE}: {cpu:.2f} CPU s, {server.take()['calls']:,} requests"
    yield verdict(f"{family.cpu / cpu:.2f} of their CPU, against 0.5", family.cpu <= cpu / 2)


BENCHMARKS = {"family": five_by_five}
