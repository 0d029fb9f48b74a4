import json

import pytest

from referee_lab.errors import UserError
from referee_lab.footage.export.folder import RECORD, check_destination, write_record
from referee_lab.storage.files import write_text


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(
    "name", ["README.md", ".git/HEAD", "meta/notes.json", "videos/cam/chunk-000/mine.mp4"]
)
def test_an_earlier_export_is_replaced_only_while_it_holds_nothing_else(tmp_path, version, name):
    folder = tmp_path / "exported"
    for ours in ["meta/info.json", "data/chunk-000/file-000.parquet", "videos/cam/chunk-000/file-001.mp4"]:
        write_text(folder / ours, "ours")
    write_record(folder, [(3, None)], {}, {})
    if version < 3:
        files = {"files": json.loads((folder / RECORD).read_text())["files"]} if version == 2 else {}
        write_text(folder / RECORD, json.dumps({"format": version, "source_episodes": [3], **files}))
    check_destination(folder, tmp_path / "source")
    write_text(folder / name, "the user's")
    with pytest.raises(UserError, match=f"holds {name}, which"):
        check_destination(folder, tmp_path / "source")


def test_a_folder_of_other_files_and_one_that_overlaps_the_source_are_refused(tmp_path):
    write_text(tmp_path / "mine/notes.txt", "the user's")
    with pytest.raises(UserError, match="no earlier export"):
        check_destination(tmp_path / "mine", tmp_path / "source")
    with pytest.raises(UserError, match="overlaps the source"):
        check_destination(tmp_path / "source/inside", tmp_path / "source")
