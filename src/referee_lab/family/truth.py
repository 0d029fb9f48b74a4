"""Labels from a stronger model's answers."""

from collections.abc import Iterable
from dataclasses import replace

from referee_lab.family.design import Omission, omit
from referee_lab.footage.clips.clip import Clip
from referee_lab.questions.runs import Run, check_losses


def label_with(
    runs: Iterable[Run], clips: Iterable[Clip], max_lost: float
) -> tuple[list[Clip], list[Omission]]:
    """Give each clip the labelling model's answer, and list those that got none."""
    labelled, omitted, lost = [], [], {}
    for clip, run in zip(clips, runs, strict=True):
        if run.answer:
            labelled.append(replace(clip, answer=run.answer))
        else:
            lost[clip.id] = run.error or "the reply names no answer"
            omitted.append(omit("truth", clip, f"its label failed: {lost[clip.id]}"))
    check_losses(lost, len(labelled) + len(lost), max_lost)
    return labelled, omitted
