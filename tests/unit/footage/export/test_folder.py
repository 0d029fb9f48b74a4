import json

import pytest

from referee_lab.errors import UserError
from referee_lab.footage.datasets.export import unexportable
from referee_lab.footage.datasets.export_folder import RECORD, check_destination, write_record
from referee_lab.footage.video.decoder import Decoder
from referee_lab.storage.files import write_text
from tests.support.sampling import catalogue_of
from tests.support.videos import CAMERA, shard_path, write_dataset


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "name", ["README.md", ".git/HEAD", "meta/notes.json", "videos/cam/chunk-000/mine.mp4"]
)
def test_an_earlier_export_is_replaced_only_while_it_holds_nothing_else(tmp_path, version, name):
    folder = tmp_path / "exported"
    for ours in ["meta/info.json", "data/chunk-000/file-000.parquet", "videos/cam/chunk-000/file-001.mp4"]:
        write_text(folder / ours, "ours")
    write_record(folder, [3], {})
    if version == 1:
        write_text(folder / RECORD, json.dumps({"format": 1, "source_episodes": [3]}))
    check_destination(folder, tmp_path / "source")
    write_text(folder / name, "the user's")
    with pytest.raises(UserError, match=f"holds {name}, which"):
        check_destination(folder, tmp_path / "source")


def test_episodes_whose_video_does_not_fit_their_rows_cannot_be_exported(tmp_path):
    def edit(rows):
        rows[1]["length"], rows[2]["length"] = 4, 6

    root = write_dataset(tmp_path / "d", [[5, 5, 5], [5]], edit=edit)
    shard_path(root, 1).unlink()
    catalogue = catalogue_of(root, tmp_path)
    with Decoder(catalogue.source) as decoder:
        reasons = dict(unexportable(catalogue, decoder, catalogue.episodes(CAMERA)))
    assert reasons.keys() == {1, 2, 3}
    assert "4 rows but 5 frames" in reasons[1] and "is missing" in reasons[3]
