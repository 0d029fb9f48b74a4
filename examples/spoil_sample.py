"""Copies the simulated sample with five faults of the kinds that real recordings have.

python examples/spoil_sample.py recordings
"""

import os
import shutil
import sys
from pathlib import Path

import av
import numpy as np
import pandas as pd

SAMPLE = Path(__file__).parent / "simulated-wrist"
FPS = 5


def spoil_rows(path: Path) -> None:
    """Put a NaN into episode 3, a sensor's error code into episode 8, and a wall clock into episode 20."""
    rows = pd.read_parquet(path)
    episodes, frames = rows["episode_index"], rows["frame_index"]
    actions, states = np.stack(list(rows["action"])), np.stack(list(rows["observation.state"]))
    actions[(episodes == 3) & (frames == 7), 1] = np.nan
    states[(episodes == 8) & (frames == 12), 0] = 65535
    rows["action"], rows["observation.state"] = list(actions), list(states)
    rows.loc[episodes == 20, "timestamp"] += np.float32(0.03)
    rows.to_parquet(path)


def spoil_video(path: Path, starts: "pd.Series[int]") -> None:
    """Turn the light off for the first two seconds of episode 11, and in the middle of episode 15."""
    with av.open(str(path)) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    for first in (starts[11], starts[15] + 2 * FPS):
        frames[first : first + 2 * FPS] = [frame // 20 for frame in frames[first : first + 2 * FPS]]
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libsvtav1", FPS, {"g": "2", "crf": "30", "preset": "12"})
        stream.height, stream.width = frames[0].shape[:2]
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        video.mux(stream.encode())


if __name__ == "__main__":
    os.environ.setdefault("SVT_LOG", "1")  # Or the encoder prints its settings.
    root = Path(shutil.copytree(SAMPLE, sys.argv[1]))
    spoil_rows(next(root.glob("data/*/*.parquet")))
    spoil_video(
        next(root.glob("videos/*/*/*.mp4")), pd.read_parquet(root / "meta/episodes")["dataset_from_index"]
    )
