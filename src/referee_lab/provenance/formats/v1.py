"""Results of format 1 did not record who wrote what. There, ours are the paths that its manual listed."""

from contextlib import suppress

from referee_lab.provenance.seal_record import SEALING
from referee_lab.storage.files import read_json
from referee_lab.storage.paths import Paths

_IN_AN_EVAL = [
    "README.md", "ATTRIBUTION.md", "pyproject.toml", "evidence/study.json", "evidence/replies.jsonl",
    "assets/dev/eval.json", "assets/dev/manifest.jsonl", "assets/dev/frames/??/c*-*.jpg",
    *(f"{{task}}/{module}.py" for module in ("__init__", "answers", "items", "single_turn", "taskset")),
]  # fmt: skip
_RULES = ["ask", "family", "footage", "lerobot", "plan", "report", "route", "routers", "seal"]


def _runs(*tasks: str) -> list[str]:
    return [pattern for task in tasks for pattern in (f"runs/{task}/*.jsonl", f"asked/{task}/*.json")]


def patterns_by_rule(paths: Paths) -> dict[str, list[str]]:
    """Empty unless the folder shows that it is of that format."""
    results = paths.results
    is_ours = any(paths.work.glob("*/receipt.json"))
    for name, key in (("study.json", "content_id"), ("route.json", "share_escalated")):
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = read_json(results / name)
            is_ours |= record["format"] == 1 and key in record
    if not is_ours:
        return {}
    referee, candidates = set[str](), set[str]()
    for file in results.root.glob("asked/*/*.json"):
        with suppress(ValueError, LookupError, TypeError):
            if (task := read_json(file)["task"]) == file.parent.name:
                (candidates if task.endswith("escalation_router") else referee).add(task)
    referee -= {"truth", "strong_answers", *(task for task in referee if task.startswith("unlabelled_"))}
    evals = [file.parents[1].name for file in results.root.glob("environments/*/evidence/study.json")]
    patterns = {
        "truth": _runs("truth"),
        "referee": _runs(*referee),
        "gold": ["gold.csv"],
        "candidates": _runs(*candidates),
        "baselines": ["baselines.csv"],
        "environments": ["study.json", "left_out.csv"]
        + [f"environments/{task}/{name.format(task=task)}" for task in evals for name in _IN_AN_EVAL],
        "escalate": _runs("strong_answers"),
        "routers": ["routers.csv", "router.json"],
        "validate": ["validation.json"],
        "report": ["report.html"],
        "label": ["label.html"],
        "route_referee": _runs("unlabelled_route_call", "unlabelled_extra_samples"),
        "route_escalate": _runs("unlabelled_strong_answers"),
        "route": ["decisions.csv", "route.json", "review.html"],
        "verdicts": ["failed_episodes.csv"],
        SEALING: ["SHA256SUMS", "ro-crate-metadata.json", "config.json", "README.md", "workflow/Snakefile"]
        + [f"workflow/rules/{name}.smk" for name in _RULES],
    }
    return {stage: names for stage, names in patterns.items() if names}
