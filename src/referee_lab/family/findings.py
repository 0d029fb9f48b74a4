"""Reading a study's runs back, and writing down what it was."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from referee_lab.family.baselines import Baseline
from referee_lab.family.content_id import content_id
from referee_lab.family.design import Design, Omission, omit
from referee_lab.family.evals import GOLD_ANSWERS, router_task
from referee_lab.family.gold import Gold, read_gold
from referee_lab.family.study_record import RESULTS_FORMAT, QuestionRecord, StudyRecord
from referee_lab.footage.clips.clip import Clip, ClipFolder, Summary
from referee_lab.questions.runs import Run, lost_clips, not_run, runs_by_model
from referee_lab.storage.files import read_json
from referee_lab.storage.paths import Results
from referee_lab.storage.records import read_records


@dataclass(frozen=True)
class Findings:
    """What a study found, from which both evals are written."""

    study: StudyRecord
    clips: Mapping[str, Clip]
    referee: Sequence[Run]
    candidates: Mapping[str, Sequence[Run]]
    gold: Sequence[Gold]
    baselines: Sequence[Baseline]


def gather_findings(results: Results[Path], design: Design, folder: ClipFolder) -> Findings:
    asked, footage, clips = design.referee, folder.summary, {clip.id: clip for clip in folder}
    referee, candidates = (
        runs_by_model(results, [asked])[asked.model],
        runs_by_model(results, design.candidates),
    )
    gold, baselines = read_gold(results / "gold.csv"), list(read_records(results / "baselines.csv", Baseline))
    passes = [asked, *design.candidates, *filter(None, [design.labeller])]
    record = StudyRecord(
        format=RESULTS_FORMAT,
        content_id=content_id((clip.row() for clip in clips.values()), referee, candidates, gold, baselines),
        tasks={"question": asked.task, "router": router_task(design.question)},
        question=cast(QuestionRecord, design.question.model_dump()),
        evals={
            "question": {"prompt": asked.prompt, "answers": asked.answers},
            "router": {"prompt": design.candidate_prompt, "answers": GOLD_ANSWERS},
        },
        referee={"model": asked.model, "repeats": len(asked.repeats), "temperature": asked.temperature},
        candidates=list(candidates),
        not_run=not_run(results, design.candidates),
        precision=design.precision,
        footage={
            "dataset": footage.dataset,
            "revision": footage.revision,
            "attribution": footage.attribution,
        },
        label_source=design.label_source,
        labelled_by=design.labelled_by,
        models={one.model: read_json(results.asked(one.task, one.model))["identity"] for one in passes},
    )
    return Findings(record, clips, referee, candidates, gold, baselines)


def omissions(footage: Summary, unlabelled: Sequence[Omission], findings: Findings) -> Iterator[Omission]:
    yield from (Omission("keyframes", x.episode, None, x.reason, x.start, x.end) for x in footage.left_out)
    yield from unlabelled
    for clip, error in lost_clips(findings.referee).items():
        yield omit("gold", findings.clips[clip], f"it has no gold, because a referee call failed: {error}")
