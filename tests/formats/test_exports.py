"""An export that a release wrote is still known as ours, and so may be replaced."""

import shutil
from pathlib import Path

from tests.support.robot_datasets import exported, read_meta, write_robot_dataset


def test_an_export_of_format_3_is_replaced_by_the_next(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "export-3/export.zip", tmp_path / "exported")
    assert read_meta(tmp_path / "exported", "referee-lab.json")["source_episodes"] == [0]
    root = exported(write_robot_dataset(tmp_path / "d", [[3, 3]]), tmp_path, [1])
    assert read_meta(root, "referee-lab.json")["source_episodes"] == [1]
