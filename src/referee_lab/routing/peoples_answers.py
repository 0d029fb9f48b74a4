"""Which routed clips a person has answered, in the study's label file or on review."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from referee_lab.config import Dataset
from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.labels.read import Label, read_labels
from referee_lab.routing.decision import RouteDecision

# A span typed in whole seconds starts up to a frame before its clip does.
_SLACK = 0.1


@dataclass(frozen=True)
class PeoplesAnswers:
    dataset: Dataset
    answers: Sequence[str]
    labels: Path | None
    """Only where it is about the routed footage."""
    label_camera: str | None
    reviewed: Path | None
    cache: Path = field(compare=False)

    @property
    def files(self) -> list[Path]:
        """A study that borrows its router needs no labels, and a review comes after the first run."""
        return [path for path in (self.labels, self.reviewed) if path and path.exists()]

    def by_clip(self, decisions: Iterable[RouteDecision]) -> dict[str, str]:
        """A review overrides a label."""
        routed: dict[tuple[str, str], list[RouteDecision]] = defaultdict(list)
        for one in decisions:
            routed[str(one.episode), one.camera].append(one)
        answers = {}
        for path in self.files:
            is_review = path == self.reviewed
            catalogue = Catalogue.open(open_source(self.dataset, self.cache))
            camera = self.dataset.camera if is_review else self.label_camera
            for label in read_labels(path, catalogue, camera, self.answers):
                clips = routed[str(label.episode.episode), label.episode.camera]
                if clip := _same_span(label, clips, end_is_optional=is_review):
                    answers[clip.id] = label.answer
                elif is_review:
                    raise UserError(
                        f"{path}, row {label.row}: no routed clip has that episode, camera and span. "
                        "Use the download of review.html."
                    )
        return answers


def _same_span(label: Label, clips: Sequence[RouteDecision], end_is_optional: bool) -> RouteDecision | None:
    """`clips` are in the order in which they play."""
    start = label.start or 0.0
    after = bisect_left(clips, start, key=lambda clip: clip.start)
    for clip in clips[max(0, after - 1) : after + 1]:
        slack, is_last = min(_SLACK, (clip.end - clip.start) / 4), clip is clips[-1]
        if label.end is None:
            ends_alike = end_is_optional or is_last
        else:  # People round the end of a video up to the next second.
            ends_alike = -slack <= label.end - clip.end <= (1 if is_last else slack)
        if abs(clip.start - start) <= slack and ends_alike:
            return clip
    return None
