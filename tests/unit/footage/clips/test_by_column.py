"""Labels from a dataset's own rows, checked against the numbers that were written into them."""

import ast
import json
import os
import random
import subprocess
import sys
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from referee_lab.config import Clips, Condition, Dataset
from referee_lab.errors import UserError
from referee_lab.family.sampling import draw_sample
from referee_lab.footage.clips.by_column import ByColumn
from referee_lab.footage.clips.extract import Footage, cut_batch, fetch
from referee_lab.footage.clips.selections import RandomSample
from referee_lab.footage.clips.some_episodes import WithTask
from referee_lab.footage.conditions import FAILS, HOLDS, UNKNOWN, ColumnTest
from tests.support.hub_server import HubServer
from tests.support.robot_datasets import write_robot_dataset
from tests.support.sampling import catalogue_of
from tests.support.studies import ROOT, shared_data
from tests.support.videos import numbered, write_video

LENGTHS = [[20, 14, 25], [9, 30, 17]]
HIGH = {"column": "state", "index": "height", "above": 0.5, "margin": 0.1}


def with_heights(root, version, rng):
    """Write a dataset whose second state dimension steps among four levels. Return it by episode."""
    write_robot_dataset(root, LENGTHS, version)
    levels = [0.0, 0.0, 1.0, 1.0, 0.55, np.nan]
    heights = [np.repeat(rng.choices(levels, k=9), 4)[:length] for shard in LENGTHS for length in shard]
    for file in root.glob("data/*/*.parquet"):
        rows = pq.read_table(file)
        own = np.concatenate([heights[episode] for episode in rows["episode_index"].unique().to_pylist()])
        pq.write_table(rows.append_column("state", pa.array([[9.0, height] for height in own])), file)
    info = json.loads((root / "meta/info.json").read_text())
    info["features"]["state"] = {"dtype": "float32", "shape": [2], "names": {"motors": ["x", "height"]}}
    (root / "meta/info.json").write_text(json.dumps(info))
    return heights


def drawn(source, folder, count, condition=HIGH, whole=False, batches=0, camera=None, seconds=0.3):
    dataset, cache = Dataset(source=str(source), camera=camera), folder / "cache"
    selection = ByColumn(Condition(**condition), whole, "labels", dataset, cache)
    footage = Footage(dataset, Clips(count=count, seconds=seconds, keyframes=1), selection, cache)
    fetch(footage, folder)
    parts = [folder / f"part-{batch}" for batch in range(batches)]
    for batch, part in enumerate(parts):
        cut_batch(footage, folder, batch, batches, part)
    return list(draw_sample(footage, folder, parts))


@pytest.mark.parametrize("seed", range(4))
def test_a_clip_has_the_answer_of_all_its_rows_and_the_sample_is_balanced_spread_and_only_grows(
    tmp_path, seed
):
    heights = with_heights(tmp_path / "source", ["v3.0", "v2.1"][seed % 2], random.Random(seed))
    every = drawn(tmp_path / "source", tmp_path, 1000)
    expected = {}
    for episode, own in enumerate(heights):
        count = max(1, int(len(own) / 3 + 0.5))
        for first in range(0, 3 * count, 3):
            rows = own[first : first + 3 if first < 3 * (count - 1) else None]
            if (rows == 1).all() or (rows == 0).all():
                expected[episode, first] = "yes" if rows[0] else "no"
    assert {(clip.episode, clip.first_frame): clip.answer for clip in every} == expected
    few = drawn(tmp_path / "source", tmp_path, 6, batches=2)
    assert [clip.id for clip in few] == [clip.id for clip in every[:6]]
    assert Counter(clip.answer for clip in few) == {"yes": 3, "no": 3}
    for answer in ("yes", "no"):
        episodes = {episode for (episode, _), its in expected.items() if its == answer}
        assert len({clip.episode for clip in few if clip.answer == answer}) == min(3, len(episodes))


def test_any_row_is_enough_where_the_condition_says_so(tmp_path):
    write_robot_dataset(tmp_path / "source", LENGTHS)
    frame_30 = {"column": "action", "index": 0, "equals": 30, "any_row": True}
    clips = drawn(tmp_path / "source", tmp_path, 6, frame_30, whole=True)
    assert {clip.episode: clip.answer for clip in clips} == {n: "yes" if n == 1 else "no" for n in range(6)}


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({"column": "acton", "above": 1}, 'no column "acton". The nearest is "action"'),
        ({"column": "action", "above": 1}, "has 2 values in each row. Set `index` to a place from 0 to 1"),
        ({"column": "action", "index": "z", "above": 1}, 'has no value "z"'),
        ({"column": "action", "index": 0, "equals": "up"}, "holds numbers"),
        ({"column": "action", "index": 0, "above": 1000}, r'no clip meets "action\[0\] above 1000"'),
        ({"column": "action", "index": 0, "below": 1000}, "every clip with a clear answer meets"),
    ],
)
def test_a_condition_that_cannot_label_is_refused(tmp_path, condition, message):
    write_robot_dataset(tmp_path / "source", [[9, 9]])
    with pytest.raises(UserError, match=message):
        drawn(tmp_path / "source", tmp_path, 4, condition)


def test_plain_videos_have_no_columns_and_no_tasks(tmp_path):
    write_video(tmp_path / "videos/a.mp4", [numbered(0)] * 5)
    catalogue = catalogue_of(tmp_path / "videos", tmp_path / "cache")
    with pytest.raises(UserError, match="plain videos, which has no columns"):
        ColumnTest(Condition(**HIGH), catalogue, "labels")
    with pytest.raises(UserError, match="stands for an episode's instruction, but videos is a folder"):
        WithTask(RandomSample(), "succeeded").check(catalogue)


def test_a_stored_float32_is_not_above_the_number_that_it_stands_for(tmp_path):
    catalogue = catalogue_of(write_robot_dataset(tmp_path / "source", [[4]]), tmp_path / "cache")
    column = pa.chunked_array([pa.array([[0.1, 0], [0.11, 0], [np.inf, 0]], pa.list_(pa.float32()))])
    test = ColumnTest(Condition(column="action", index=0, above=0.1), catalogue, "labels")
    assert test.outcomes(column).tolist() == [FAILS, HOLDS, UNKNOWN]


def test_on_the_hub_only_the_needed_data_files_are_read(tmp_path):
    """The real client reads the endpoint when it is imported, so this runs in a process of its own."""
    source = shared_data("droid-17")
    program = (
        "import sys; from pathlib import Path; from tests.unit.footage.clips.test_by_column import drawn;"
        "flag = {'column': 'is_episode_successful', 'equals': True};"
        "clips = drawn('a/b', Path(sys.argv[1]), 2, flag, True, 0, 'wrist_left');"
        "print([[clip.episode, clip.answer] for clip in clips])"
    )
    with HubServer({"a/b": source}) as hub:
        environment = os.environ | hub.environment | {"HF_HOME": str(tmp_path / "hf")}
        output = subprocess.check_output([sys.executable, "-c", program, tmp_path], env=environment, cwd=ROOT)
    rows = pq.read_table(source / "data", columns=["episode_index", "is_episode_successful"]).to_pydict()
    flags = dict(zip(*rows.values(), strict=True))
    [(first, yes), (second, no)] = ast.literal_eval(output.decode())
    assert (flags[first], yes, flags[second], no) == (True, "yes", False, "no")
    assert (
        0 < len([name for name in hub.sent if name.startswith("data/")]) < len(list(source.glob("data/*/*")))
    )
