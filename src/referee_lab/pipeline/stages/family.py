"""The study's stages, from its clips to the two evals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from referee_lab import events
from referee_lab.config import HANDS_VISIBLE, WORDINGS, Study
from referee_lab.errors import UserError
from referee_lab.family.design import Design, Omission
from referee_lab.family.evals import HARD, router_task
from referee_lab.family.gold import Gold, derive_gold, gold_answers, read_gold
from referee_lab.family.truth import label_with
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.clips.selections import Constructed, Labelled, RandomSample, Selection
from referee_lab.pipeline.sealing import note_shards
from referee_lab.pipeline.stage import Before, Job, stage
from referee_lab.pipeline.stages import settings as pick
from referee_lab.pipeline.stages.asking import Asking, asking_stage, by_model
from referee_lab.pipeline.stages.footage import FootageSettings, footage_settings, footage_stages
from referee_lab.questions.ask import Round
from referee_lab.questions.queries import Query
from referee_lab.questions.runs import not_run, read_runs, runs_by_model
from referee_lab.storage.files import write_json
from referee_lab.storage.paths import FRAMES
from referee_lab.storage.records import read_records, write_records


def _selection(study: Study) -> Selection:
    if isinstance(study.labels, Path):
        return Labelled(study.labels, study.question.answers)
    if study.labeller:
        return RandomSample()
    if study.question.name != HANDS_VISIBLE or study.question.text == WORDINGS["hands"]["text"]:
        raise UserError(
            "constructed labels only say whether a gripper is visible. For this question, set `labels` to "
            "a CSV file (which the `label` target helps you write) or to {model: NAME}."
        )
    return Constructed()


def study_footage(study: Study) -> FootageSettings:
    label_file = study.labels if isinstance(study.labels, Path) else None
    return footage_settings(study, study.dataset, study.clips, _selection(study), label_file)


fetch, keyframes = footage_stages("fetch", "keyframes", study_footage)


def asked_of_the_sample(
    study: Study, passes: Sequence[Query], essential: bool = True, while_loaded: Sequence[Query] = ()
) -> Asking:
    max_lost = pick.referee_of(study).max_lost if essential else None
    return Asking(
        passes, max_lost, study.clips, study_footage(study).expected_clips, while_loaded=while_loaded
    )


def _before_labels(job: Job, settings: Asking) -> list[Round]:
    return by_model(settings.passes, ClipFolder(job.folder_of(keyframes)))


def _label(job: Job, settings: Asking) -> None:
    [one], folder = settings.passes, job.folder_of(keyframes)
    runs = read_runs(job.out.runs(one.task, one.model))
    labelled, omitted = label_with(runs, ClipFolder(folder), settings.max_lost or 0)
    ClipFolder(folder, job.folder / "clips.jsonl").write_table(labelled)
    write_records(job.folder / "left_out.csv", Omission, omitted)


truth = asking_stage(
    "truth",
    lambda s: asked_of_the_sample(s, pick.labelling_passes(s)),
    [keyframes],
    _before_labels,
    then=_label,
)
LABELLED: Before = [keyframes, truth]


def labelled_clips(job: Job) -> ClipFolder:
    """For a stage that comes after `LABELLED`."""
    table = job.folder_of(truth) / "clips.jsonl" if job.follows(truth) else None
    return ClipFolder(job.folder_of(keyframes), table)


def unlabelled(job: Job) -> list[Omission]:
    """The sampled clips that the labelling model gave no answer."""
    return list(read_records(job.folder_of(truth) / "left_out.csv", Omission)) if job.follows(truth) else []


def about_every_clip(job: Job, settings: Asking) -> list[Round]:
    return by_model(settings.passes, labelled_clips(job))


def _referee_settings(study: Study) -> Asking:
    passes = [pick.repeats_for_gold(study), *pick.passes_for_routers(study)]
    return asked_of_the_sample(study, passes, while_loaded=pick.candidate_passes(study))


referee = asking_stage("referee", _referee_settings, LABELLED, about_every_clip)


@stage(pick.repeats_for_gold, after=[referee], writes=["gold.csv"])
def gold(job: Job, repeats: Query) -> None:
    derived = derive_gold(read_runs(job.results.runs(repeats.task, repeats.model)))
    write_records(job.out / "gold.csv", Gold, derived)
    hard = sum(clip.gold == HARD for clip in derived)
    events.summary(f"{len(derived) - hard:,} easy, {hard:,} hard")


def _candidate_settings(study: Study) -> Asking:
    """Whatever keeps a candidate from running, it is just shown as not run."""
    asked = asked_of_the_sample(study, pick.candidate_passes(study), essential=False)
    return replace(asked, stops_if_turned_away=False)


def _about_clips_with_gold(job: Job, settings: Asking) -> list[Round]:
    return by_model(settings.passes, labelled_clips(job), gold_answers(read_gold(job.results / "gold.csv")))


candidates = asking_stage(
    "candidates",
    _candidate_settings,
    [*LABELLED, gold],
    _about_clips_with_gold,
)


@dataclass(frozen=True)
class BaselineSettings:
    candidates: Sequence[Query]
    precision: float


@stage(
    lambda study: BaselineSettings(pick.candidate_passes(study), study.precision),
    after=[*LABELLED, gold, candidates],
    writes=["baselines.csv"],
)
def baselines(job: Job, settings: BaselineSettings) -> None:
    from referee_lab.family.baselines import Baseline, baselines_table, derive_baselines

    known, passes = read_gold(job.results / "gold.csv"), settings.candidates
    episodes = {clip.id: clip.episode for clip in labelled_clips(job)}
    runs, absent = runs_by_model(job.results, passes), not_run(job.results, passes)
    derived = derive_baselines(runs, absent, known, episodes, settings.precision)
    write_records(job.out / "baselines.csv", Baseline, derived)
    events.finding(baselines_table(derived, known))


def _design(study: Study) -> Design:
    return Design(
        question=study.question,
        referee=pick.repeats_for_gold(study),
        candidates=pick.candidate_passes(study),
        candidate_prompt=pick.prompt_for_candidates(study),
        labeller=next(iter(pick.labelling_passes(study)), None),
        label_source=pick.label_source(study),
        labelled_by=study.labelled_by,
        precision=study.precision,
    )


def _eval_files(design: Design) -> list[str]:
    names = ["/README.md", "/ATTRIBUTION.md", "/pyproject.toml", "/assets/dev/manifest.jsonl", FRAMES]
    tasks = design.referee.task, router_task(design.question)
    return ["study.json", "left_out.csv", *(f"environments/{task}{name}" for task in tasks for name in names)]


@stage(_design, after=[*LABELLED, referee, gold, candidates, baselines], writes=_eval_files)
def environments(job: Job, design: Design) -> None:
    from referee_lab.family.findings import gather_findings, omissions
    from referee_lab.family.packaging import write_environments

    clips = labelled_clips(job)
    findings = gather_findings(job.results, design, clips)
    write_environments(job.out / "environments", findings, clips)
    write_records(job.out / "left_out.csv", Omission, omissions(clips.summary, unlabelled(job), findings))
    write_json(job.out / "study.json", findings.study)
    note_shards(job.folder, {clip.source_file: clip.source_hash for clip in findings.clips.values()})
    events.summary(f"study {findings.study['content_id']}")
