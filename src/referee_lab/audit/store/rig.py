"""What a pool's footage looks like, to compare with a later audit's. No promise rests on it."""

from collections.abc import Sequence

import numpy as np

from referee_lab.audit.store.records import Record
from referee_lab.footage.clips.clip import Clip

_QUANTILES = [0.05, 0.5, 0.95]
_SMALLEST_CHANGE = 0.1


class Rig(Record):
    """A pool's camera, with the low, median and high values of its brightness and sharpness."""

    camera: str
    keyframes: int
    brightness: list[float]
    sharpness: list[float]

    @classmethod
    def of(cls, clips: Sequence[Clip]) -> "Rig":
        pictures = np.fromiter(((clip.brightness, clip.sharpness) for clip in clips), (float, 2))
        brightness, sharpness = np.quantile(pictures, _QUANTILES, axis=0).round(4).T.tolist()
        first = next(iter(clips))
        return cls(
            camera=first.camera, keyframes=len(first.sha256), brightness=brightness, sharpness=sharpness
        )

    def changes_since(self, earlier: "Rig") -> list[str]:
        """Describe each setting that differs, and each median that has left the earlier pool's range."""
        changes = [
            f"{name} was {was} and is {now}"
            for name, was, now in [
                ("the camera", earlier.camera, self.camera),
                ("the number of keyframes", earlier.keyframes, self.keyframes),
            ]
            if was != now
        ]
        for name, (low, usual, high), (_, today, _) in [
            ("brightness", earlier.brightness, self.brightness),
            ("sharpness", earlier.sharpness, self.sharpness),
        ]:
            if not low <= today <= high and abs(today - usual) > _SMALLEST_CHANGE * abs(usual):
                changes.append(f"the median {name} was {usual:.3g} and is {today:.3g}")
        return changes
