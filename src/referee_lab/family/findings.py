"""Reading a study's runs back, and writing down what it was."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from referee_lab.family.baselines import Baseline
from referee_lab.family.content_id import SplitContent, content_id
from referee_lab.family.design import Candidates, Design, Omission, SplitDesign, omit
from referee_lab.family.evals import GOLD_ANSWERS, router_task
from referee_lab.family.gold import Gold, derive_gold
from referee_lab.family.learned import learned_runs
from referee_lab.family.p_easy import derive_p_easy
from referee_lab.family.study_record import RESULTS_FORMAT, FootageRecord, QuestionRecord, StudyRecord
from referee_lab.footage.clips.clip import Clip, ClipFolder, Summary
from referee_lab.questions.queries import Query
from referee_lab.questions.runs import Run, lost_clips, not_run, read_exchanges, read_runs, runs_by_model
from referee_lab.storage.files import read_json
from referee_lab.storage.paths import Results
from referee_lab.storage.records import read_records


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
class Findings:
    """What a study found, from which both evals are written."""

    study: StudyRecord
    dev: Split
    train: Split | None
    candidates: Mapping[str, Sequence[Run]]
    baselines: Sequence[Baseline]


def candidate_runs(
    results: Results[Path], candidates: Candidates, gold: Mapping[str, str]
) -> dict[str, list[Run]]:
    """Return each candidate's predictions, in the config's order."""
    runs = runs_by_model(results, candidates.prompted)
    runs |= {name: learned_runs(results, name, gold) for name in candidates.learned}
    return {name: runs[name] for name in candidates.names}


def gather_findings(
    results: Results[Path], design: Design, dev_clips: ClipFolder, train_clips: ClipFolder | None
) -> Findings:
    """Read the replies and tables that the evals are made of, and give the study its record."""
    asked = design.dev.referee
    dev = Split.read(results, asked, dev_clips)
    train = Split.read(results, design.train.referee, train_clips) if design.train and train_clips else None
    candidates = candidate_runs(results, design.candidates, {clip.id: clip.gold for clip in dev.gold})
    baselines = list(read_records(results / "baselines.csv", Baseline))
    labellers = [split.labeller for split in (design.train, design.dev) if split and split.labeller]
    record = StudyRecord(
        format=RESULTS_FORMAT,
        content_id=content_id(dev.content, candidates, baselines, train.content if train else None),
        tasks={"question": asked.task, "router": router_task(design.question)},
        question=cast(QuestionRecord, design.question.model_dump()),
        evals={
            "question": {"prompt": asked.prompt, "answers": asked.answers},
            "router": {"prompt": design.candidate_prompt, "answers": GOLD_ANSWERS},
        },
        referee={"model": asked.model, "repeats": len(asked.repeats), "temperature": asked.temperature},
        candidates=list(candidates),
        not_run=not_run(results, design.candidates.prompted),
        precision=design.precision,
        footage=dev.footage,
        label_source=design.dev.label_source,
        labelled_by=design.labelled_by,
        models={
            query.model: read_json(results.asked(query.task, query.model))["identity"]
            for query in [asked, *design.candidates.prompted, *labellers]
        },
    )
    if train and design.train:
        _note_training(record, design.train, train, design.candidates)
    return Findings(record, dev, train, candidates, baselines)


def _note_training(record: StudyRecord, design: SplitDesign, train: Split, candidates: Candidates) -> None:
    record["train"] = {
        "task": design.referee.task,
        "footage": train.footage,
        "label_source": design.label_source,
        "learned": list(candidates.learned),
    }


def omissions(footage: Summary, unlabelled: Sequence[Omission], dev: Split) -> Iterator[Omission]:
    """Yield the rows of left_out.csv."""
    for row in footage.left_out:
        yield Omission("keyframes", row.episode, None, row.reason, row.start, row.end)
    yield from unlabelled
    for clip, error in lost_clips(dev.referee).items():
        yield omit("gold", dev.clips[clip], f"it has no gold, because a referee call failed: {error}")
