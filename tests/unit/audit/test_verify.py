"""What `verify` can tell about an audit."""

import json
import shutil

import numpy as np
import pytest

from referee_lab.audit.results.load import load_audit
from referee_lab.audit.verify import seal_audit, verify_audit
from referee_lab.errors import UserError
from tests.support.audits import Day, other, rows_of, write_rows


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    day = Day(tmp_path_factory.mktemp("sealed"))
    day.run()
    return day.folder


@pytest.fixture
def folder(sealed, tmp_path):
    return shutil.copytree(sealed, tmp_path / "audits/main")


def edit_table(name, column, change):
    def edit(folder):
        first, *rest = rows_of(folder / name)
        write_rows(folder / name, [first | {column: change(first[column])}, *rest])

    return edit


def edit_text(names, old, new):
    def edit(folder):
        for name in names:
            text = (folder / name).read_text()
            assert old in text
            (folder / name).write_text(text.replace(old, new, 1 if name.endswith("l") else -1))

    return edit


def edit_frozen_scores(folder):
    with np.load(folder / "attempts/1.npz") as stored:
        arrays = dict(stored)
    arrays["lit.scores"][0] *= 1 + 1e-12
    np.savez(folder / "attempts/1.npz", **arrays)


EDITS = {
    "frozen score": edit_frozen_scores,
    "decision": edit_table("decisions.csv", "final_answer", other),
    "score": edit_table("decisions.csv", "score", lambda score: float(score) / 2),
    "episode": edit_table("episodes.csv", "passed", lambda _: "True"),
    "hours": edit_table("groups.csv", "good_hours_low", lambda hours: float(hours) + 0.001),
    "answer": edit_text(["judged.jsonl"], '"answer":"no"', '"answer":"yes"'),
    "seed": edit_text(["audit.json"], '"seed": 0', '"seed": 1'),
    "every seed": edit_text(["audit.json", "attempts/1.json"], '"seed": 0', '"seed": 1'),
    "promise": edit_text(["audit.json"], '"max_error": 0.05', '"max_error": 0.01'),
    "sentence": edit_text(["audit.json"], "With 95%", "With 99%"),
    "mixed name": edit_text(["attempts/1.json"], '"main",\n    1', '"other",\n    1'),
    "confirmation": edit_table("episodes.csv", "confirmed", lambda _: "False"),
    "stretch": edit_table("stretches.csv", "end", lambda end: float(end) + 1),
    "kept episode": edit_text(["keep.json"], '"episodes": []', '"episodes": [3]'),
    "lost attempt": lambda folder: (folder / "attempts/1.json").unlink(),
    "damaged scores": lambda folder: (folder / "attempts/1.npz").write_bytes(b"PK"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_verify_finds_an_edit_even_under_fresh_hashes(folder, edit):
    EDITS[edit](folder)
    assert verify_audit(folder).unsealed
    seal_audit(folder)
    found = verify_audit(folder)
    assert found.unfounded
    assert not found.unsealed
    assert "does not verify" in found.describe(folder)


def test_an_audit_verifies_elsewhere_and_holds_no_path(tmp_path):
    day = Day(tmp_path)
    day.run()
    assert not any(str(tmp_path).encode() in content for content in day.stored().values())
    for folder in (day.work, day.source):
        shutil.rmtree(folder)
    assert verify_audit(day.folder.rename(tmp_path / "sold")).ok


def test_a_later_format_is_refused(folder, tmp_path):
    (folder / "audit.json").write_text(json.dumps({"format": 4}))
    for read in (verify_audit, load_audit, lambda _: Day(tmp_path).run()):
        with pytest.raises(UserError, match="audit format 4"):
            read(folder)
