"""Reads a pair's runs back, and writes down what it was."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from referee_lab.family.content_id import SplitContent, pair_id
from referee_lab.family.design import Design, Omission, omit
from referee_lab.family.evals import GOLD_ANSWERS
from referee_lab.family.gold import Gold, derive_gold
from referee_lab.family.p_easy import derive_p_easy
from referee_lab.family.study_record import RESULTS_FORMAT, FootageRecord, PairRecord, QuestionRecord
from referee_lab.footage.clips.clip import Clip, ClipFolder, Summary
from referee_lab.questions.queries import Query
from referee_lab.questions.runs import Run, lost_clips, not_run, read_exchanges, read_runs, runs_by_model
from referee_lab.storage.files import read_json
from referee_lab.storage.paths import Results


@dataclass(frozen=True)
class Split:
    """One split's clips, and how the referee did on them."""

    folder: ClipFolder
    clips: Mapping[str, Clip]
    referee: Sequence[Run]
    gold: Sequence[Gold]
    p_easy: Mapping[str, float | None]

    @classmethod
    def read(cls, results: Results[Path], asked: Query, folder: ClipFolder) -> "Split":
        clips, file = {clip.id: clip for clip in folder}, results.runs(asked.task, asked.model)
        truth = {clip.id: str(clip.answer) for clip in clips.values()}
        referee = list(read_runs(file))
        p_easy = derive_p_easy(read_exchanges(file), asked.answers, truth)
        return cls(folder, clips, referee, derive_gold(referee), p_easy)

    @property
    def footage(self) -> FootageRecord:
        summary = self.folder.summary
        return {"dataset": summary.dataset, "revision": summary.revision, "attribution": summary.attribution}

    @property
    def content(self) -> SplitContent:
        return SplitContent((clip.row() for clip in self.clips.values()), self.referee, self.gold)


@dataclass(frozen=True)
class PairReplies:
    """What one pair's models said, from which its evals are written."""

    record: PairRecord
    dev: Split
    train: Split | None
    candidates: Mapping[str, Sequence[Run]]

    @property
    def id(self) -> str:
        return pair_id(self.dev.content, self.candidates, self.train.content if self.train else None)


def read_pair(results: Results[Path], design: Design, folders: Mapping[str, ClipFolder]) -> PairReplies:
    """Read a pair's replies back. Its record still lacks the study's content id, and the list of evals."""
    asked, pair = design.dev.referee, design.pair
    dev = Split.read(results, asked, folders[asked.footage])
    labellers = [split.labeller for split in (design.train, design.dev) if split and split.labeller]
    record = PairRecord(
        format=RESULTS_FORMAT,
        content_id="",
        tasks={"question": pair.question_task, "router": pair.router_task},
        family=[],
        question=cast(QuestionRecord, pair.question.model_dump()),
        evals={
            "question": {"prompt": asked.prompt, "answers": asked.answers},
            "router": {"prompt": design.candidate_prompt, "answers": GOLD_ANSWERS},
        },
        referee={"model": asked.model, "repeats": len(asked.repeats), "temperature": asked.temperature},
        candidates=[query.model for query in design.candidates],
        not_run=not_run(results, design.candidates),
        precision=design.precision,
        footage=dev.footage,
        label_source=design.dev.label_source,
        labelled_by=design.labelled_by,
        models={
            query.model: read_json(results.asked(query.task, query.model))["identity"]
            for query in [asked, *design.candidates, *labellers]
        },
    )
    train = None
    if design.train:
        train = Split.read(results, design.train.referee, folders[design.train.referee.footage])
        record["train"] = {
            "task": design.train.referee.task,
            "footage": train.footage,
            "label_source": design.train.label_source,
        }
    return PairReplies(record, dev, train, runs_by_model(results, design.candidates))


def lost_to_failed_calls(dev: Split) -> Iterator[Omission]:
    """Yield a row of left_out.csv for each clip that has no gold."""
    for clip, error in lost_clips(dev.referee).items():
        yield omit("gold", dev.clips[clip], f"it has no gold, because a referee call failed: {error}")


def lost_in_cutting(footage: Summary) -> Iterator[Omission]:
    """Yield a row of left_out.csv for each episode or stretch that gave no clip."""
    for row in footage.left_out:
        yield Omission("keyframes", row.episode, None, row.reason, row.start, row.end)
