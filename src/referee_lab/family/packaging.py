"""Writing the two evals as installable folders that depend on nothing of ours."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from referee_lab.family.baselines import baselines_table, best_constant, ceilings, markdown_text, percent
from referee_lab.family.findings import Findings, Split
from referee_lab.family.gold import gold_answers
from referee_lab.family.manifest import ManifestRow, frame_paths, manifest_order, manifest_row
from referee_lab.family.splits import DEV, TRAIN
from referee_lab.family.study_record import StudyRecord
from referee_lab.footage.clips.clip import Clip
from referee_lab.questions.runs import Run
from referee_lab.storage.files import write_json, write_jsonl, write_text
from referee_lab.storage.records import as_row

_HERE = Path(__file__).parent
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"), trim_blocks=True, keep_trailing_newline=True
)
_TEMPLATES.filters |= {"text": markdown_text, "percent": percent}


def write_environments(folder: Path, findings: Findings) -> None:
    """Write both evals into `folder`, each with its clips, the evidence for its figures, and its code."""
    study, train = findings.study, findings.train
    for role in ("question", "router"):
        root = folder / study["tasks"][role]
        _write_split(root / "assets" / DEV, role, findings.dev, study["label_source"], study)
        if train:
            _write_split(root / "assets" / TRAIN, role, train, study["train"]["label_source"], study)
        _write_evidence(root / "evidence", role, findings)
        _write_package(root, role, findings)


def _answers(role: str, split: Split) -> dict[str, str]:
    if role == "router":
        return gold_answers(split.gold)
    return {clip.id: str(clip.answer) for clip in split.clips.values()}


def _write_split(folder: Path, role: str, split: Split, label_source: str, study: StudyRecord) -> None:
    answers, footage = _answers(role, split), split.footage
    clips = [split.clips[clip] for clip in manifest_order(answers)]
    for parent in {(folder / frame_paths(clip)[0]).parent for clip in clips}:
        parent.mkdir(parents=True, exist_ok=True)
    for clip in clips:
        for path, frame in zip(frame_paths(clip), split.folder.frames(clip), strict=True):
            (folder / path).write_bytes(frame)
    write_json(folder / "eval.json", {**study["evals"][role], "temperature": 0})
    if role == "router":
        label_source = f"referee:{study['referee']['model']}, against {label_source}"
    correct = {gold.id: gold.correct for gold in split.gold}

    def row(clip: Clip) -> ManifestRow:
        described = manifest_row(clip, answers[clip.id], label_source, footage)
        if role == "router":
            described["repeats_correct"], described["p_easy"] = correct[clip.id], split.p_easy[clip.id]
        return described

    write_jsonl(folder / "manifest.jsonl", map(row, clips))


def _write_evidence(folder: Path, role: str, findings: Findings) -> None:
    def write_replies(name: str, replies: Mapping[str, Sequence[Run]]) -> None:
        write_jsonl(
            folder / name, ({"model": model, **as_row(run)} for model in replies for run in replies[model])
        )

    write_json(folder / "study.json", findings.study)
    referee = findings.study["referee"]["model"]
    write_replies(
        "replies.jsonl", {referee: findings.dev.referee} if role == "question" else findings.candidates
    )
    if findings.train and role == "question":
        write_replies("train_replies.jsonl", {referee: findings.train.referee})


def _write_package(root: Path, role: str, findings: Findings) -> None:
    task, answers = root.name, _answers(role, findings.dev)
    for module in [*(_HERE / "package").glob("*.py"), _HERE.parent / "models" / "answers.py"]:
        write_text(root / task / module.name, module.read_text(encoding="utf-8"))
    scored = [bool(run.correct) for run in findings.dev.referee if run.error is None]
    context = {
        "task": task,
        "name": task.replace("_", "-"),
        "is_router": role == "router",
        "study": findings.study,
        "counts": Counter(answers.values()),
        "train_clips": len(_answers(role, findings.train)) if findings.train else 0,
        "constant": best_constant(answers.values()),
        "ceilings": ceilings(findings.dev.gold),
        "baselines": baselines_table(findings.baselines, findings.dev.gold),
        "referee": {
            "accuracy": sum(scored) / len(scored),
            "scored": len(scored),
            "errors": len(findings.dev.referee) - len(scored),
        },
        "named_like_droid": re.search(r"(?<![a-z])droid", findings.study["footage"]["dataset"].lower()),
    }
    for name in ("README.md", "ATTRIBUTION.md", "pyproject.toml"):
        write_text(root / name, _TEMPLATES.get_template(f"{name}.j2").render(context))
    # prime's source archive leaves out the one at the root.
    write_text(root / task / "ATTRIBUTION.md", (root / "ATTRIBUTION.md").read_text(encoding="utf-8"))
