"""Makes router.json: a certified threshold, or the router that ranked best with a share to escalate."""

from collections.abc import Sequence
from typing import Any

from referee_lab.config.labels import CONSTRUCTED
from referee_lab.family.predictors.learned import LearnedFolder
from referee_lab.family.scores import CANDIDATE, GoldClips
from referee_lab.footage.clips.clip import Clip
from referee_lab.models.calls import Identity
from referee_lab.routing.certify import choose_and_certify, routing_scores
from referee_lab.routing.drift import drift_reference
from referee_lab.routing.escalation import Escalation
from referee_lab.routing.labelling_design import (
    Labelling,
    is_like_a_routed_clip,
    merge_copies,
    rows_without_answer,
)
from referee_lab.routing.router_file import RouterFile
from referee_lab.routing.router_inputs import RouterGoal
from referee_lab.routing.router_table import APPLICABLE, RouterTable
from referee_lab.routing.routers import KINDS, Fitted
from referee_lab.routing.sample import RouterSample
from referee_lab.stats import group_numbers

_UNLIKE_ROUTED = {
    CONSTRUCTED: "The study's clips are crops and `route` sees whole frames, so its accuracy may differ.",
    "column": "The study's clips are balanced and clear-cut, so the accuracy on all footage may differ.",
}


def blank_router(goal: RouterGoal, note: str) -> RouterFile:
    """Return a router that escalates every clip, with a note that says why."""
    return RouterFile(
        max_error=goal.route.max_error,
        confidence=goal.route.confidence,
        note=note,
        label_source=goal.label_source,
        made_for=goal.purpose.stated(),
    )


def _built_in(fitted: Fitted, sample: RouterSample, encoder: Identity | None) -> dict[str, Any]:
    """Return the fields of router.json that hold a built-in router, and say what it needs."""
    needs = KINDS[fitted.kind].needs
    samples = len({run.repeat for run in sample.replies.extra_samples})
    return {
        "router": fitted.kind,
        "fitted": fitted,
        "encoder": encoder if "embedding" in needs else None,
        "extra_samples": samples if "dissent" in needs else 0,
    }


def certified_router(
    goal: RouterGoal,
    sample: RouterSample,
    clips: Sequence[Clip],
    unlabelled: Sequence[int | str],
    encoder: Identity | None,
) -> RouterFile:
    """Choose a built-in router, and certify its threshold.

    Args:
        unlabelled: The episode of each sampled clip that the labelling model gave no answer.
        encoder: That of the sample's image features, if the study has a probe.
    """
    skipped = rows_without_answer(goal.label_file) if goal.label_file else unlabelled
    unlike = sum(not is_like_a_routed_clip(clip, goal.purpose.seconds) for clip in clips)
    choice = choose_and_certify(
        sample.signals,
        sample.truth,
        merge_copies(clips),
        sample.labelled.episode_clips,
        goal.route,
        Labelling(goal.label_source, skipped or [], unlike, hides_skips=skipped is None),
    )
    return blank_router(goal, "").model_copy(update=vars(choice) | _built_in(choice.fitted, sample, encoder))


def router_for_share(
    goal: RouterGoal,
    sample: RouterSample,
    table: RouterTable,
    learned: LearnedFolder,
    encoder: Identity | None,
) -> RouterFile:
    """Take the named router, or else the best that `route` can apply, to escalate a share of the footage."""
    share, name = goal.route.share, goal.route.router_name
    assert share
    chosen, tried = (table.named(name), 1) if name else table.best(APPLICABLE)
    if name and not chosen:
        return blank_router(
            goal, f'route.router_name is "{name}", which scored no clip. The report says why.'
        )
    router = chosen.row.router if chosen else "constant"
    parts: dict[str, Any] = {"router": router}
    if router in KINDS:
        parts = _built_in(sample.fitted_on_gold(router), sample, encoder)
    elif chosen and chosen.kind == "learned":
        file = learned.file(router.removeprefix(CANDIDATE))
        parts |= {"learned": file.router(goal.pair), "encoder": file.encoder, "precision": file.precision}
    parts |= {
        "share": share,
        "expected": table.escalation(router, share, tried),
        "note": _UNLIKE_ROUTED.get(goal.label_source.partition(":")[0]),
        "reference": drift_reference(sample.signals, None, group_numbers(sample.labelled.episodes)),
    }
    return blank_router(goal, "").model_copy(update=parts)


def what_it_buys(
    router: RouterFile, sample: RouterSample, clips: GoldClips, table: RouterTable
) -> Escalation | None:
    """Estimate the accuracy under a router. Return None if it escalates every clip."""
    if router.threshold is None:
        return router.expected
    accepted = routing_scores(router.fitted, sample.signals) <= router.threshold
    share, rows = 1 - router.share_accepted, clips.rows_in(sample.labelled.ids)
    return table.escalation(router.router, share, accepted=accepted[rows])
