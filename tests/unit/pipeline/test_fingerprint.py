import os
import time

import pytest

from referee_lab.pipeline import fingerprint
from referee_lab.pipeline.fingerprint import FileHashes
from referee_lab.storage.cache import remembered_sha256


@pytest.mark.parametrize("files_hashed", [2000, 0])
def test_a_fingerprint_follows_the_content_and_not_the_date_or_the_mode(tmp_path, monkeypatch, files_hashed):
    monkeypatch.setattr(fingerprint, "_MOST_FILES_HASHED", files_hashed)
    video = tmp_path / "a.mp4"

    def in_a_new_run():
        hashes = FileHashes(tmp_path / "memo.json", tmp_path / "cache")
        found = hashes.fingerprint([video])
        hashes.save()
        return found

    video.write_text("one")
    os.utime(video, (0, 0))
    first = in_a_new_run()
    remembered_sha256(video, tmp_path / "cache")  # As the job that cuts it does.
    time.sleep(0.02)
    video.chmod(0o600)
    assert in_a_new_run() == first
    video.write_text("two")
    os.utime(video, (0, 0))
    assert in_a_new_run() != first


def test_an_untouched_file_is_not_read_again(tmp_path, monkeypatch):
    (tmp_path / "gold.csv").write_text("id,gold")
    hashes = FileHashes(tmp_path / "memo.json", tmp_path)
    known = hashes.sha256(tmp_path / "gold.csv")
    hashes.save()
    monkeypatch.setattr(fingerprint, "file_sha256", lambda path: pytest.fail(f"{path} was read"))
    assert FileHashes(tmp_path / "memo.json", tmp_path).sha256(tmp_path / "gold.csv") == known
