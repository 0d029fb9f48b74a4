"""Writing the two evals as installable folders that depend on nothing of ours."""

import re
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import jinja2

from referee_lab.family.baselines import baselines_table, best_constant, ceilings, markdown_text, percent
from referee_lab.family.manifest import frame_paths, manifest_order, manifest_row
from referee_lab.family.runs import Run
from referee_lab.files import Row, write_json, write_jsonl, write_text
from referee_lab.footage.clips import Clip, ClipFolder

_HERE = Path(__file__).parent
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"), trim_blocks=True, keep_trailing_newline=True
)
_TEMPLATES.filters |= {"text": markdown_text, "percent": percent}


@dataclass
class Findings:
    """What a study found, from which both evals are written."""

    study: Row
    clips: Mapping[str, Clip]
    referee: Sequence[Run]
    candidates: Mapping[str, Sequence[Run]]
    gold: Sequence[Row]
    baselines: Sequence[Row]


def write_environments(folder: Path, findings: Findings, keyframes: ClipFolder) -> None:
    tasks = findings.study["tasks"]
    for earlier in folder.glob("*/evidence/study.json"):
        if earlier.parents[1].name not in tasks.values():
            shutil.rmtree(earlier.parents[1])
    truth = {clip.id: str(clip.answer) for clip in findings.clips.values()}
    gold = {row["id"]: row["gold"] for row in findings.gold}
    for role, answers in (("question", truth), ("router", gold)):
        root = folder / tasks[role]
        for generated in ("assets", "evidence", tasks[role]):
            shutil.rmtree(root / generated, ignore_errors=True)
        _write_assets(root / "assets" / "dev", role, answers, findings, keyframes)
        _write_evidence(root / "evidence", role, findings)
        _write_package(root, role, answers, findings)


def _write_assets(
    folder: Path, role: str, answers: dict[str, str], findings: Findings, keyframes: ClipFolder
) -> None:
    study = findings.study
    source = study["label_source"]
    if role == "router":
        source = f"referee:{study['referee']['model']}, against {source}"
    clips = [findings.clips[clip] for clip in manifest_order(answers)]
    for parent in {(folder / frame_paths(clip)[0]).parent for clip in clips}:
        parent.mkdir(parents=True, exist_ok=True)
    for clip in clips:
        for path, frame in zip(frame_paths(clip), keyframes.frames(clip), strict=True):
            (folder / path).write_bytes(frame)
    write_json(folder / "eval.json", {**study["evals"][role], "temperature": 0})
    write_jsonl(
        folder / "manifest.jsonl", (manifest_row(c, answers[c.id], source, study["footage"]) for c in clips)
    )


def _write_evidence(folder: Path, role: str, findings: Findings) -> None:
    write_json(folder / "study.json", findings.study)
    replies = (
        {findings.study["referee"]["model"]: findings.referee} if role == "question" else findings.candidates
    )
    write_jsonl(
        folder / "replies.jsonl", ({"model": m, **asdict(run)} for m, runs in replies.items() for run in runs)
    )


def _write_package(root: Path, role: str, answers: dict[str, str], findings: Findings) -> None:
    task = root.name
    for module in [*(_HERE / "package").glob("*.py"), _HERE.parent / "questions" / "answers.py"]:
        write_text(root / task / module.name, module.read_text(encoding="utf-8"))
    scored = [bool(run.correct) for run in findings.referee if run.error is None]
    context = {
        "task": task,
        "name": task.replace("_", "-"),
        "is_router": role == "router",
        "study": findings.study,
        "counts": Counter(answers.values()),
        "constant": best_constant(answers.values()),
        "ceilings": ceilings(findings.gold),
        "baselines": baselines_table(findings.baselines, findings.gold),
        "referee": {
            "accuracy": sum(scored) / len(scored),
            "scored": len(scored),
            "errors": len(findings.referee) - len(scored),
        },
        "named_like_droid": re.search(r"(?<![a-z])droid", findings.study["footage"]["dataset"].lower()),
    }
    for name in ("README.md", "ATTRIBUTION.md", "pyproject.toml"):
        write_text(root / name, _TEMPLATES.get_template(f"{name}.j2").render(context))
