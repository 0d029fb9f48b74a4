"""Counts the planted faults that the checks on whole episodes find, and the sound episodes that they fail."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import verdict
from benchmarks.studies import fresh
from referee_lab.config import Audit, Dataset
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import LocalSource
from referee_lab.footage.quality.applicable import motion_columns
from referee_lab.footage.quality.inspection import inspect
from referee_lab.footage.quality.signals import is_action
from referee_lab.storage.files import read_jsonl, write_jsonl
from tests.support.studies import shared_data

# cr5 is lerobot_data/ of github.com/HuangJunkai2023/CR5_TCP_test at f4783b2, and g1 is
# github.com/YifanTian07/G1-policy-train at d1d3bb4. They are left out where they are absent.
TUNING, HELD_OUT = ["cr5"], ["g1", "droid-wrist-100", "droid-17"]
CHECKS = Audit(checks=["failed", "jumps", "stuck", "duplicate"]).measures
_ROUNDS, _SHARE_PLANTED = 6, 0.2
Rng = np.random.Generator
Plant = Callable[[pd.DataFrame, Sequence[str], Rng], pd.DataFrame]


def _with_values(
    rows: pd.DataFrame, columns: Sequence[str], rng: Rng, value: float, count: int
) -> pd.DataFrame:
    """Set one dimension that moves in this episode to a value, for so many rows."""
    name = str(rng.choice([name for name in columns if np.ndim(rows[name].iloc[0])]))
    values, row = np.stack(list(rows[name])), int(rng.integers(len(rows)))
    moving = np.flatnonzero(np.ptp(values, axis=0) > 0)
    values[row : row + count, rng.choice(moving) if len(moving) else 0] = value
    return rows.assign(**{name: list(values)})


def _dead(rows: pd.DataFrame, columns: Sequence[str], rng: Rng, share: float) -> pd.DataFrame:
    """Hold the actions, or the states, from this share of the episode on."""
    of_actions, held = rng.random() < 0.5, np.minimum(np.arange(len(rows)), int(share * len(rows)))
    return rows.assign(
        **{name: rows[name].to_numpy()[held] for name in columns if is_action(name) == of_actions}
    )


PLANTS: dict[str, tuple[str, Plant]] = {
    "a NaN": ("broken", lambda rows, columns, rng: _with_values(rows, columns, rng, np.nan, 1)),
    "a lost row": ("broken", lambda rows, _, rng: rows.drop(rng.choice(rows.index))),
    "no success": ("failed", lambda rows, *_: rows.assign(is_episode_successful=False)),
    "65535 for a row or two": (
        "jumps",
        lambda r, c, rng: _with_values(r, c, rng, 65535, int(rng.integers(1, 3))),
    ),
    "0 for a row or two": ("jumps", lambda r, c, rng: _with_values(r, c, rng, 0, int(rng.integers(1, 3)))),
    "a stream dead throughout": ("stuck", lambda rows, columns, rng: _dead(rows, columns, rng, 0)),
    "a stream dead from the middle": ("stuck", lambda rows, columns, rng: _dead(rows, columns, rng, 0.5)),
}
COPY = "a copy of an episode"


def _failing(root: Path, scratch: Path) -> dict[int | str, set[str]]:
    """Name the checks that fail each episode, past what an export mends."""
    faults = inspect(Dataset(source=str(root)), scratch / "faults-cache", CHECKS).by_episode()
    return {name: checks for name, own in faults.items() if (checks := {f.check for f in own if not f.mend})}


def _plant(source: Path, root: Path, sound: Sequence[int | str], rng: Rng) -> dict[int | str, str]:
    """Copy a dataset with a fault in a fifth of its sound episodes. Return the fault of each."""
    shutil.copytree(source, root, copy_function=os.symlink, dirs_exist_ok=True)
    catalogue = Catalogue.open(LocalSource(source, root.parent / "faults-cache"))
    columns, files = motion_columns(catalogue), catalogue.data_files()
    has = {
        "failed": "is_episode_successful" in catalogue.info["features"],
        "stuck": any(map(is_action, columns)),
    }
    kinds = [kind for kind, (check, _) in PLANTS.items() if has.get(check, True)]
    chosen = [sound[place] for place in rng.permutation(len(sound))]
    planted = {name: str(rng.choice(kinds)) for name in chosen[: int(_SHARE_PLANTED * len(sound))]}
    for episode, kind in planted.items():
        rows = pd.read_parquet(path := root / files[episode])
        own = rows["episode_index"] == episode
        changed = pd.concat([rows[~own], PLANTS[kind][1](rows[own], columns, rng)]).sort_index()
        path.unlink()
        changed.to_parquet(path, index=False)
    if catalogue.version != "v3.0":
        planted |= {_append_copy(root, int(episode)): COPY for episode in chosen[-3:]}
    return planted


def _append_copy(root: Path, episode: int) -> int:
    listed = list(read_jsonl(root / "meta/episodes.jsonl"))
    for path in [*root.rglob(f"episode_{episode:06d}.*")]:
        copy = path.with_stem(f"episode_{len(listed):06d}")
        if path.suffix == ".parquet":
            pd.read_parquet(path).assign(episode_index=len(listed)).to_parquet(copy)
        else:
            copy.symlink_to(path.resolve())
    write_jsonl(root / "meta/episodes.jsonl", [*listed, listed[episode] | {"episode_index": len(listed)}])
    return len(listed)


def _report(names: Sequence[str], scratch: Path) -> Iterator[str]:
    found, planted, sound_count, wrongly = Counter[str](), Counter[str](), 0, 0
    for name in names:
        if not (source := shared_data(".") / name).exists():
            yield f"{name} is absent"
            continue
        catalogue, failing = (
            Catalogue.open(LocalSource(source, scratch / "faults-cache")),
            _failing(source, scratch),
        )
        views = catalogue.episodes(catalogue.cameras()[0])
        whole = [view.episode for view in views if catalogue.source.exists(view.file)]
        false = {episode: failing[episode] for episode in whole if failing.get(episode, set()) - {"failed"}}
        yield f"{name}: of {len(whole)} untouched episodes, these fail, `failed` apart: {false}"
        sound_count, wrongly = sound_count + len(whole), wrongly + len(false)
        sound = [episode for episode in whole if episode not in failing]
        for seed in range(_ROUNDS):
            truth = _plant(source, root := fresh(scratch / "faults"), sound, np.random.default_rng(seed))
            now = _failing(root, scratch)
            planted.update(truth.values())
            found.update(
                k for e, k in truth.items() if ("duplicate" if k == COPY else PLANTS[k][0]) in now.get(e, ())
            )
            if others := {
                episode: now[episode] for episode in sound if episode in now and episode not in truth
            }:
                yield f"{name}, round {seed}: beside the planted faults, these fail: {others}"
    yield from (f"{kind}: {found[kind]} of {planted[kind]} found" for kind in [*PLANTS, COPY])
    yield verdict(f"{wrongly} of {sound_count} untouched episodes fail, against none", not wrongly)


def planted_faults(scratch: Path) -> Iterator[str]:
    """Faults planted in the rows of real datasets on which no threshold was set."""
    return _report(HELD_OUT, scratch)


def planted_faults_in_tuning(scratch: Path) -> Iterator[str]:
    """The same on the dataset on which the thresholds were set. Change them by this one alone."""
    return _report(TUNING, scratch)


BENCHMARKS = {"faults": planted_faults, "faults-tuning": planted_faults_in_tuning}
