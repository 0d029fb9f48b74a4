"""Writing the two evals as installable folders that depend on nothing of ours."""

import re
from collections import Counter
from pathlib import Path

import jinja2

from referee_lab.family.baselines import baselines_table, best_constant, ceilings, markdown_text, percent
from referee_lab.family.findings import Findings
from referee_lab.family.gold import gold_answers
from referee_lab.family.manifest import frame_paths, manifest_order, manifest_row
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.storage.files import write_json, write_jsonl, write_text
from referee_lab.storage.records import as_row

_HERE = Path(__file__).parent
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"), trim_blocks=True, keep_trailing_newline=True
)
_TEMPLATES.filters |= {"text": markdown_text, "percent": percent}


def write_environments(folder: Path, findings: Findings, keyframes: ClipFolder) -> None:
    truth = {clip.id: str(clip.answer) for clip in findings.clips.values()}
    for role, answers in (("question", truth), ("router", gold_answers(findings.gold))):
        root = folder / findings.study["tasks"][role]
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
        folder / "replies.jsonl", ({"model": m, **as_row(run)} for m, runs in replies.items() for run in runs)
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
    # prime's source archive leaves out the one at the root.
    write_text(root / task / "ATTRIBUTION.md", (root / "ATTRIBUTION.md").read_text(encoding="utf-8"))
