"""Cuts every clip of a folder of videos, as the stages do, with that many keyframes."""

import sys
from pathlib import Path

from referee_lab.config import Clips, Dataset
from referee_lab.footage.clips.extract import Footage, cut_batch, fetch, gather_clips
from referee_lab.footage.clips.selections import EveryClip

if __name__ == "__main__":
    footage = Footage(
        Dataset(source=sys.argv[1]), Clips(keyframes=int(sys.argv[2])), EveryClip(), Path("cache")
    )
    fetch(footage, Path("fetch"))
    cut_batch(footage, Path("fetch"), 0, 1, Path("batch.json"))
    gather_clips(footage, Path("fetch"), [Path("batch.json")], Path("clips"))
