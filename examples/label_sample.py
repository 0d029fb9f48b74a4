"""The simulator's own answer to "is the gripper closed?", as a judge's file for the demo's audit.

python examples/label_sample.py examples/simulated-wrist examples/simulated-wrist-closed.csv
"""

import sys
from pathlib import Path

import pandas as pd

# Half of a finger's travel, in metres.
CLOSED_BELOW = 0.016


def main(root: Path, destination: Path) -> None:
    frames = pd.read_parquet(root / "data").rename(columns={"episode_index": "episode"})
    closed = frames["observation.state"].str[-1] < CLOSED_BELOW
    half_a_frame = frames["timestamp"].diff().median() / 2
    stretch = (closed.ne(closed.shift()) | frames["episode"].ne(frames["episode"].shift())).cumsum()
    spans = (
        frames.assign(answer=closed.map({True: "yes", False: "no"}))
        .groupby(stretch)
        .agg(
            episode=("episode", "first"),
            start=("timestamp", lambda times: max(0, times.min() - half_a_frame)),
            end=("timestamp", lambda times: times.max() + half_a_frame),
            answer=("answer", "first"),
        )
    )
    spans.to_csv(destination, index=False, float_format="%.1f")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
