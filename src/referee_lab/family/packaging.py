"""Writes the family's evals as installable folders that depend on nothing of ours."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from referee_lab.config import DEV, TRAIN
from referee_lab.config.question import TASK_FIELD
from referee_lab.family.baselines import baselines_table, markdown_text, percent
from referee_lab.family.content_id import content_id
from referee_lab.family.gold import gold_answers
from referee_lab.family.manifest import ManifestRow, frame_paths, manifest_order, manifest_row
from referee_lab.family.replies import PairReplies, Split
from referee_lab.family.scoring import Baseline, best_constant, ceilings
from referee_lab.family.study_record import RESULTS_FORMAT, LostPair, PairRecord, StudyRecord, pair_key
from referee_lab.footage.clips.clip import Clip
from referee_lab.models import answers as answers_module
from referee_lab.questions.runs import Run
from referee_lab.storage.files import write_json, write_jsonl, write_text
from referee_lab.storage.records import PairKey, as_row

_HERE = Path(__file__).parent
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"), trim_blocks=True, keep_trailing_newline=True
)
_TEMPLATES.filters |= {"text": markdown_text, "percent": percent}


@dataclass
class _Eval:
    """An eval whose clips are written, with what its README says of them."""

    role: str
    record: PairRecord
    context: dict[str, Any]


class FamilyWriter:
    """Writes the evals a pair at a time, and then what cites the whole study's content id."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._evals: dict[str, _Eval] = {}
        self._pair_ids: dict[PairKey, str] = {}

    def add(self, pair: PairReplies, baselines: Sequence[Baseline]) -> None:
        """Write the pair's router eval, and its question's eval unless another referee's pair has."""
        record, referee = pair.record, pair.record["referee"]["model"]
        self._pair_ids[pair_key(record)] = pair.id
        for role, task in record["tasks"].items():
            if task not in self._evals:
                self._evals[task] = _Eval(role, record, _write_clips(self._folder / task, role, pair))
        question, router = (record["tasks"][role] for role in ("question", "router"))
        _add_replies(self._folder / question, "replies.jsonl", {referee: pair.dev.referee})
        if pair.train:
            _add_replies(self._folder / question, "train_replies.jsonl", {referee: pair.train.referee})
        _add_replies(self._folder / router, "replies.jsonl", pair.candidates)
        scored = [bool(run.correct) for run in pair.dev.referee if run.error is None]
        outcome = {
            "model": referee,
            "accuracy": sum(scored) / len(scored),
            "scored": len(scored),
            "errors": len(pair.dev.referee) - len(scored),
        }
        self._evals[question].context["referees"].append(outcome)
        self._evals[question].context["models"] |= record["models"]
        self._evals[router].context["referees"].append(outcome)
        self._evals[router].context |= {
            "ceilings": ceilings(pair.dev.gold),
            "baselines": baselines_table(baselines, pair.dev.gold),
        }

    def finish(self, lost: list[LostPair]) -> StudyRecord:
        """Write each eval's code, record and README, and the family's README. Return the study's record."""
        pairs = [written.record for written in self._evals.values() if written.role == "router"]
        study = StudyRecord(
            format=RESULTS_FORMAT,
            content_id=content_id(self._pair_ids),
            footage=pairs[0]["footage"],
            models={name: identity for pair in pairs for name, identity in pair["models"].items()},
            pairs=pairs,
            not_run=lost,
        )
        for pair in pairs:
            pair["content_id"], pair["family"] = study["content_id"], list(self._evals)
        for task, written in self._evals.items():
            _write_package(self._folder / task, written)
        listed = [written.context for written in self._evals.values()]
        page = _TEMPLATES.get_template("family.md.j2").render(study=study, evals=listed)
        write_text(self._folder / "README.md", page)
        return study


def _answers(role: str, split: Split) -> dict[str, str]:
    if role == "router":
        return gold_answers(split.gold)
    return {clip.id: str(clip.answer) for clip in split.clips.values()}


def _write_clips(root: Path, role: str, pair: PairReplies) -> dict[str, Any]:
    """Write an eval's splits, and return what its README says of them."""
    record, answers = pair.record, _answers(role, pair.dev)
    _write_split(root / "assets" / DEV, role, pair.dev, record["label_source"], record)
    if pair.train:
        _write_split(root / "assets" / TRAIN, role, pair.train, record["train"]["label_source"], record)
    return {
        "task": root.name,
        "name": root.name.replace("_", "-"),
        "is_router": role == "router",
        "study": record,
        "models": dict(record["models"]),
        "referees": [],
        "counts": Counter(answers.values()),
        "train_clips": len(_answers(role, pair.train)) if pair.train else 0,
        "constant": best_constant(answers.values()),
        "names_the_task": _names_the_task(role, record),
        "named_like_droid": re.search(r"(?<![a-z])droid", record["footage"]["dataset"].lower()),
    }


def _names_the_task(role: str, record: PairRecord) -> bool:
    return TASK_FIELD in "".join(record["evals"][role]["prompt"])


def _write_split(folder: Path, role: str, split: Split, label_source: str, record: PairRecord) -> None:
    answers, footage = _answers(role, split), split.footage
    clips = [split.clips[clip] for clip in manifest_order(answers)]
    for parent in {frame_paths(clip)[0].rpartition("/")[0] for clip in clips}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for clip in clips:
        for path, frame in zip(frame_paths(clip), split.folder.frames(clip), strict=True):
            (folder / path).write_bytes(frame)
    write_json(folder / "eval.json", {**record["evals"][role], "temperature": 0})
    if role == "router":
        label_source = f"referee:{record['referee']['model']}, against {label_source}"
    correct, names_the_task = {gold.id: gold.correct for gold in split.gold}, _names_the_task(role, record)

    def row(clip: Clip) -> ManifestRow:
        described = manifest_row(clip, answers[clip.id], label_source, footage)
        if names_the_task and clip.task:
            described["task"] = clip.task
        if role == "router":
            described["repeats_correct"], described["p_easy"] = correct[clip.id], split.p_easy[clip.id]
        return described

    write_jsonl(folder / "manifest.jsonl", map(row, clips))


def _add_replies(root: Path, name: str, replies: Mapping[str, Sequence[Run]]) -> None:
    (root / "evidence").mkdir(exist_ok=True)
    with (root / "evidence" / name).open("a", encoding="utf-8") as file:
        for model, runs in replies.items():
            file.writelines(json.dumps({"model": model, **as_row(run)}) + "\n" for run in runs)


def _write_package(root: Path, written: _Eval) -> None:
    write_json(root / "evidence/study.json", written.record)
    for module in [*(_HERE / "package").glob("*.py"), Path(answers_module.__file__)]:
        write_text(root / root.name / module.name, module.read_text(encoding="utf-8"))
    for name in ("README.md", "ATTRIBUTION.md", "pyproject.toml"):
        write_text(root / name, _TEMPLATES.get_template(f"{name}.j2").render(written.context))
    # prime's source archive leaves out the one at the root.
    write_text(root / root.name / "ATTRIBUTION.md", (root / "ATTRIBUTION.md").read_text(encoding="utf-8"))
