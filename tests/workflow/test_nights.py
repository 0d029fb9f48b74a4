"""One list over all nights, on a dataset that grows, is recorded again and is numbered anew."""

import shutil

import numpy as np

from referee_lab import load_audit
from referee_lab.cli.main import main
from referee_lab.storage.files import read_csv, read_json
from tests.support.recordings import CAMERAS, not_finite, takes, wall_clock, write_recordings
from tests.support.robot_datasets import read_meta


def test_the_list_and_the_export_hold_every_nights_episodes_by_their_content(study):
    a, dark, b, c, late, nan, again = takes(0, 7)
    dark.frames[CAMERAS[0]] = [frame // 20 for frame in dark.frames[CAMERAS[0]]]
    wall_clock(late, np.random.default_rng(0))
    not_finite(nan, np.random.default_rng(0))
    nights = []

    def night(episodes, checks=("dark", "duplicate"), target="audit"):
        """Return what the console said, the episodes that were cut into clips, and the list."""
        shutil.rmtree(study.folder / "robot", ignore_errors=True)
        write_recordings(study.folder / "robot", episodes)
        name, series = f"night-{len(nights)}", {"after": nights[-1], "only_new": True} if nights else {}
        study.config = {
            "dataset": {"source": "robot", "camera": "top"},
            "export": {"audit": name},
            "batches": 1,
        }
        study.config["audit"] = {"name": name, "checks": list(checks), **series}
        said, folder = study.build(target), study.folder / "audits" / name
        nights.append(name)
        cut = load_audit(folder).episodes.episode.tolist() if (folder / "audit.json").exists() else None
        return said, cut, read_json(study.folder / "audits/keep.json")["episodes"]

    assert night([a, dark, b])[1:] == ([0, 1, 2], [0, 2])

    # The old ones under new numbers, two new ones, and a copy of an old one.
    said, cut, listed = night([b, a, c, dark, late, a], target="export")
    assert (cut, listed) == ([2, 4], [0, 1, 2])
    assert "Over all the footage, 3 of 6 episodes pass." in said
    assert "would mend and keep 1 more episode" in said
    assert "--dataset.episodes='[0,1,2]'" in said
    assert read_meta(study.folder / "exported", "referee-lab.json")["source_episodes"] == [0, 1, 2, 4]

    (study.folder / "overrides.csv").write_text("episode,keep,reason\n3,yes,dim on purpose\n0,no,\n")
    said, cut, listed = night([b, a, c, dark, late, a, nan], target="export")
    assert (cut, listed) == (None, [1, 2, 3])
    assert "The one new episode is broken." in said
    assert read_meta(study.folder / "exported", "referee-lab.json")["source_episodes"] == [1, 2, 3, 4]
    reasons = [row["reason"] for row in read_csv(study.folder / "audits/episodes.csv")]
    assert reasons[3].startswith("overrides.csv keeps it: dim on purpose; dark fails")
    folder = str(study.folder / "audits" / nights[-1])
    assert (main(["status", folder]), main(["status", folder, "--min-good", "0.5"])) == (0, 4)

    said, cut, listed = night([again, a, c, dark])
    assert (cut, listed) == ([0], [0, 1, 2, 3])
    assert "overrides.csv, row 3: episode 0 has changed" in said

    assert night([again, a, c, dark], ["dark", "blank"])[1] == [0, 1, 2, 3]
