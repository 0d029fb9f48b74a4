"""The stages that say what a run will cost, and which model would be the cheapest referee."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from referee_lab import events
from referee_lab.config import Audit, Clips, Study
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.backends import Backend
from referee_lab.pipeline.stage import STAGES, Job, Start, stage
from referee_lab.pipeline.stages import family, route
from referee_lab.pipeline.stages import settings as pick
from referee_lab.pipeline.stages.asking import check_model, client_for, largest_needs
from referee_lab.pipeline.stages.audit import STORED_INPUT, audit, party, pass_for
from referee_lab.pipeline.stages.audit_input import audit_input
from referee_lab.pipeline.stages.pool import POOL, audit_of, cut_for
from referee_lab.questions.ask import Round, readings_of, uncached_calls
from referee_lab.questions.queries import ROUTE_CALL, Query
from referee_lab.storage.records import write_records


@dataclass(frozen=True)
class EstimateSettings:
    calls: Sequence[tuple[str, Query]]
    """Each pass that is certain, with the stage that cuts its clips."""
    cuts: Sequence[str]
    audit: Audit | None
    judge: Backend | None
    routed_to: Backend | None


def _estimate_settings(study: Study) -> EstimateSettings:
    calls: list[tuple[str, Query]] = []
    audit = audit_of(study) if study.audit else None
    if "seal" in study.default_targets:
        passes = [
            *pick.labelling_passes(study),
            pick.repeats_for_gold(study),
            *pick.passes_for_routers(study),
        ]
        passes += [*pick.candidate_passes(study), *pick.escalation_passes(study)]
        calls += [(family.keyframes.name, one) for one in passes]
    routes = "route" in study.default_targets or (not audit and study.route is not None)
    if routes:
        once = pick.asked_once(study, ROUTE_CALL, pick.referee_of(study).model)
        calls += [(route.route_keyframes.name, one) for one in once]
    if audit and study.audit_referee:
        referee = pick.backend_of(study, study.audit_referee.model)
        calls += [(cut_for(check).name, pass_for(check, referee)) for check in audit.questions]
    cuts = [
        *(cut for cut, _ in calls),
        *(cut_for(check).name for check in (audit.questions if audit else [])),
    ]
    judge = pick.backend_of(study, audit.judge_model) if audit and audit.judge_model else None
    strong = pick.backend_of(study, study.escalate_to) if routes and study.escalate_to else None
    return EstimateSettings(calls, list(dict.fromkeys(cuts)), audit, judge, strong)


_CUT_FOR = {
    "keyframes": "the study",
    "route_keyframes": "`route`",
    "audit_keyframes": "the audit",
    "audit_episodes": "the audit, one for each episode",
}


def _priced(backend: Backend | None, *counts: int) -> str:
    if backend is None or (price := backend.model.cost) is None:
        return ""
    return f", which cost {' to '.join(f'{count * price:,.6g}' for count in counts)}"


def _estimate(folders: Mapping[str, ClipFolder], settings: EstimateSettings) -> Iterator[str]:
    yield from (f"{len(folder):,} clips for {_CUT_FOR[cut]}." for cut, folder in folders.items())
    rounds = [Round([one], folders[cut]) for cut, one in settings.calls]
    for name, backend in {one.model: one.backend for _, one in settings.calls}.items():
        missing = uncached_calls(backend, [one for one in rounds if one.passes[0].model == name])
        yield f"{name}: {missing:,} calls are not yet cached{_priced(backend, missing)}."
    if strong := settings.routed_to:
        most = len(folders[route.route_keyframes.name])
        yield f"{strong.name}, for what `route` escalates: 0 to {most:,} calls{_priced(strong, 0, most)}."
    if settings.audit:
        yield _judges_share(folders, settings.audit, settings.judge)


def _judges_share(folders: Mapping[str, ClipFolder], audit: Audit, judge: Backend | None) -> str:
    from referee_lab.audit.items import clips_for
    from referee_lab.audit.method.minimum_sample import fewest_for_every_clip

    least = every = 0
    for check in audit.questions:
        clips = sum(1 for _ in clips_for(check, folders[cut_for(check).name]))
        least, every = least + fewest_for_every_clip(clips, check, audit), every + clips
    low, high = (min(count, audit.budget or count) for count in (least, every))
    return (
        f"The judge{f', {judge.name}' if judge else ''}: {low:,} to {high:,} answers in all "
        f"({low / every:.0%} to {high / every:.0%}){_priced(judge, low, high)}. The low end is for a "
        f"referee that is never wrong{', and leaves out training' if audit.learn else ''}."
    )


@stage(
    _estimate_settings, waits_for=[audit_input], after=lambda settings: [STAGES[cut] for cut in settings.cuts]
)
def estimate(job: Job, settings: EstimateSettings) -> None:
    job.retry = True  # It reads the cache, which any run changes.
    folders = {cut: ClipFolder(job.folder_of(STAGES[cut])) for cut in settings.cuts}
    events.finding("\n".join(_estimate(folders, settings)))
    events.next_step("set `max_cost` to cap what is spent, and run `referee-lab run`.")


@dataclass(frozen=True)
class RefereeChoice:
    audit: Audit
    models: Sequence[Backend]
    costs: Sequence[float | None]
    clips: Clips = field(compare=False)


def _choice(study: Study) -> RefereeChoice:
    audit = audit_of(study)
    models = [pick.backend_of(study, name) for name in study.models if name != audit.judge_model]
    if not models:
        raise UserError("`referees` compares the entries under `models`, but for the judge. Add some.")
    return RefereeChoice(audit, models, [one.model.cost for one in models], study.audit_clips)


def _check_models(choice: RefereeChoice, start: Start) -> None:
    for backend in choice.models:
        check_model(backend, choice.clips, start)


@stage(
    _choice,
    after=[*POOL, audit],
    writes=["referees.csv"],
    watches=lambda choice: [file for backend in choice.models for file in backend.named_files()],
    check=_check_models,
    needs=lambda choice, gpus: largest_needs(choice.models, gpus),
)
def referees(job: Job, choice: RefereeChoice) -> None:
    from referee_lab.audit.compare_referees import RefereeEstimate, compare_referees, judged_sample
    from referee_lab.audit.inputs import AuditInput
    from referee_lab.audit.session import AuditSession

    with AuditSession(AuditInput.load(job.folder_of(audit) / STORED_INPUT)) as opened:
        sample, read = judged_sample(opened), []
        for backend in choice.models:
            with client_for(job, backend, choice.clips) as client:
                readings = {
                    name: readings_of(client, Round([pass_for(one.check, backend)], one.folder), sample[name])
                    for name, one in opened.pools.items()
                }
            read.append((party(backend), readings))
        estimates = compare_referees(opened, read)
    write_records(job.out / "referees.csv", RefereeEstimate, estimates)
    lines = [
        f"{one.model} differs from the judge on {one.error:.1%} of the sample. The judge would answer about "
        f"{one.judge_share:.0%} ({one.judge_share_low:.0%} to {one.judge_share_high:.0%})"
        + ("." if one.cost is None else f", and all calls would cost {one.cost:,.6g}.")
        for one in estimates
    ]
    events.finding("\n".join(lines))
    events.next_step(
        f"set referee.model to {estimates[0].model}, and run `audit`: a fresh draw certifies it."
    )
