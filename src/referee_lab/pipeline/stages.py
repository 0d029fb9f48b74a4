"""Every stage, what it reads from other stages, and the settings that decide its output."""

from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path

from referee_lab.config import Dataset, Model, Study, local_folder
from referee_lab.family.questions import passes
from referee_lab.files import digest, file_sha256, files_under, stat_signature
from referee_lab.footage.clips import ClipFolder
from referee_lab.models.identity import named_files, settings
from referee_lab.paths import Paths

# A run can finish without the models of these stages.
DISPENSABLE = ("candidates", "escalate", "route_escalate")
# Stages outside `all`. The seal covers their files while they are current, and removes them afterwards.
OPTIONAL = {
    "label": ("label.html",),
    "route": ("decisions.csv", "review.html", "route.json"),
    "verdicts": ("failed_episodes.csv",),
}


@dataclass(frozen=True)
class Stage:
    upstream: tuple[str, ...]
    settings: object = None


def role_of(stage: str) -> str:
    """Whose footage a stage works on: the study's, the label page's or the route's."""
    role = stage.partition("_")[0]
    return role if role in ("label", "route") else "study"


def named(role: str, stage: str) -> str:
    return stage if role == "study" else f"{role}_{stage}"


def dataset_of(study: Study, role: str) -> Dataset:
    return (study.routing.dataset if role == "route" else None) or study.dataset


def clip_stage(study: Study, stage: str) -> str:
    """The stage whose table of clips this one works on."""
    if stage == "route_escalate":
        return "route_scores"
    role = role_of(stage)
    return "truth" if role == "study" and study.labeller and stage != "truth" else named(role, "keyframes")


def clips_for(study: Study, paths: Paths, stage: str) -> ClipFolder:
    keyframes = paths.stage(named(role_of(stage), "keyframes"))
    return ClipFolder(keyframes, paths.stage(clip_stage(study, stage)) / "clips.jsonl")


def router_path(study: Study) -> Path:
    return study.routing.router or study.results / "router.json"


def _content(path: object) -> str | None:
    return file_sha256(path) if isinstance(path, Path) and path.is_file() else None


def stages(study: Study) -> dict[str, Stage]:
    """In an order in which each comes after all that it reads."""
    ours = [path.resolve() for path in (study.results, study.export.path, study.cache)]

    @cache
    def folder_state(source: str) -> str | None:
        if (folder := local_folder(source)) is None:
            return None
        return digest([(name, stat_signature(f"{folder}/{name}")) for name in files_under(folder, ours)])

    def source(role: str) -> object:
        dataset = dataset_of(study, role)
        return dataset.model_dump(), folder_state(dataset.source), str(study.cache)

    @cache
    def model_state(name: str) -> object:
        model: Model = study.models[name]
        return settings(name, model), [stat_signature(file) for file in named_files(model)]

    def asked(stage: str) -> object:
        return [(repr(astuple(one)), model_state(one.model)) for one in passes(study, stage)]

    clips, route, labelled = study.clips.model_dump(), study.routing, clip_stage(study, "referee")
    labels = (
        str(study.labels) if not study.labeller else "a model",
        _content(study.labels),
        study.question.answers,
    )
    encoder = study.probe.model_dump(), folder_state(study.probe.encoder)
    router = () if route.router else ("routers",)
    escalating = bool(study.escalate_to)
    table = {
        "fetch": Stage((), (source("study"), labels)),
        "keyframes": Stage(("fetch",), clips),
        "truth": Stage(("keyframes",), (asked("truth"), study.referee.max_lost)),
        "referee": Stage((labelled,), asked("referee")),
        "gold": Stage(("referee",), study.referee.max_lost),
        "candidates": Stage(("gold",), asked("candidates")),
        "baselines": Stage(("candidates",), study.precision),
        "environments": Stage(("baselines",), (study.question.model_dump(), study.labelled_by)),
        # After the candidates, so that a model with both parts is never asked by two stages at once.
        "escalate": Stage(("candidates",), asked("escalate")),
        "routers": Stage(
            ("candidates", *["escalate"] * escalating),
            (study.routers, encoder, route.max_error, route.confidence, route.clips_per_episode),
        ),
        "validate": Stage(("environments", "routers")),
        "report": Stage(("validate",)),
        "label_fetch": Stage((), source("label")),
        "label_keyframes": Stage(("label_fetch",), clips),
        "label": Stage(("label_keyframes",), study.question.model_dump()),
        "route_fetch": Stage((), (source("route"), route.clips_per_episode)),
        "route_keyframes": Stage(("route_fetch",), clips | {"count": None}),
        "route_referee": Stage(
            ("route_keyframes", *router),
            (asked("route_referee"), study.referee.temperature, _content(route.router)),
        ),
        "route_scores": Stage(("route_referee",), encoder),
        "route_escalate": Stage(("route_scores",), asked("route_escalate")),
        "route": Stage(
            ("route_scores", *["route_escalate"] * escalating),
            [model.cost for model in study.models.values()],
        ),
        "verdicts": Stage(
            ("route",), (study.export.passing, study.export.min_share, _content(study.export.reviewed))
        ),
    }
    # The seal removes an optional stage's files when their settings change, so it depends on them all.
    return table | {
        "seal": Stage(("report",), (study.model_dump(mode="json"), [s.settings for s in table.values()]))
    }


def basis(study: Study, optional: str) -> str:
    """What an optional stage's files stand on. They outlive a rerun of the study that changes none of it."""
    table = stages(study)
    role = role_of("route" if optional == "verdicts" else optional)
    settings = [stage.settings for name, stage in table.items() if role_of(name) == role or name == optional]
    return digest(settings, role == "route" and _content(router_path(study)))
