"""Sealing an audit, and checking it against its seal and against a replay of its draws."""

import csv
import itertools
import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from referee_lab.audit.items import read_pool
from referee_lab.audit.results.derive import AuditResults, Table
from referee_lab.audit.state import State
from referee_lab.audit.store.attempts import Scored, read_openings, read_scored
from referee_lab.audit.store.certificate import Certificate, read_certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.ledger import read_ledger
from referee_lab.errors import UserError
from referee_lab.storage.checksums import SUMS, read_sums, write_sums
from referee_lab.storage.files import cell_text, csv_cell, file_sha256, read_csv

_DAMAGE = (OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile, csv.Error, UserError)
_PROBLEMS_SHOWN = 10


def _hashes(folder: AuditFolder) -> dict[str, str]:
    return {
        path.relative_to(folder.root).as_posix(): file_sha256(path)
        for path in folder.ours()
        if path.is_file()
    }


def seal_audit(path: Path) -> None:
    """After the report is written. Files that others put into the folder stay out of the seal."""
    write_sums(path, _hashes(AuditFolder(path)))


def is_audit(path: Path) -> bool:
    folder = AuditFolder(path)
    return folder.certificate.is_file() or folder.ledger.is_file()


class AuditVerification(NamedTuple):
    certificate: Certificate | None
    """As the replay derived it."""
    unsealed: list[str]
    unfounded: list[str]
    """What does not follow from the frozen scores, the seed and the ledger."""

    @property
    def ok(self) -> bool:
        return not self.unsealed + self.unfounded

    def describe(self, path: Path) -> str:
        lines = [
            f"Attempt {one.number} ({one.why}), opened {one.at} with seed {one.seed}: "
            f"{one.answers:,} answers from {one.judge}, {one.accepted:,} accepted, "
            f"error bound {one.error_bound:.2%}."
            for one in (self.certificate.attempts if self.certificate else [])
        ]
        if self.ok and self.certificate:
            verdict = (
                f"{path} is intact, and {self.certificate.status}. Its files match the seal, and its "
                "decisions follow from the scores, the seed and the ledger."
            )
            return "\n".join([verdict, self.certificate.statement, *lines])
        advice = (
            "If answers were added since it was sealed, run the audit again. Otherwise restore these files."
        )
        return "\n".join([*lines, *self.unsealed, *self.unfounded, f"{path} does not verify. {advice}"])


def verify_audit(path: Path) -> AuditVerification:
    folder = AuditFolder(path)
    folder.check_format()
    if not (path / SUMS).is_file():
        raise UserError(f"{path} has no {SUMS}. The `audit` target seals it.")
    sealed, found = read_sums(path / SUMS), _hashes(folder)
    unsealed = [
        f"{'extra' if name not in sealed else 'changed' if name in found else 'missing'}: {name!a}"
        for name in sorted({name for name, _ in sealed.items() ^ found.items()})
    ]
    unfounded: list[str] = []
    try:
        stated = read_certificate(folder)
        outcome = _replay(folder, stated, unfounded)
        differences = [_json_differences("audit.json", _claims(stated), _claims(outcome.certificate))]
        for problems in [*differences, *map(_table_differences, outcome.tables())]:
            unfounded += itertools.islice(problems, _PROBLEMS_SHOWN)
    except _DAMAGE as error:
        cause = " ".join(str(error).split())[:200]
        unfounded.append(f"the audit cannot be replayed, since a file is damaged: {cause}")
        return AuditVerification(None, unsealed, unfounded)
    return AuditVerification(outcome.certificate, unsealed, unfounded)


def _replay(folder: AuditFolder, stated: Certificate, problems: list[str]) -> AuditResults:
    subject, attempt = stated.subject, stated.checks[0].attempt
    pool, entries, openings = read_pool(folder.pool), read_ledger(folder.ledger), read_openings(folder)
    if not len(openings) <= attempt <= len(openings) + subject.settings.learn:
        problems.append(f"audit.json is about attempt {attempt}, but the folder holds {len(openings)}")
    state = None
    for number, opening in enumerate(openings, start=1):
        scored, terms = read_scored(folder, opening), subject if number == attempt else opening
        replayed = State(terms.settings, terms.judge.identity, scored, entries, opening.ledger_lines)
        seeds = (replayed.queue_seed, terms.settings.seed, number)
        if seeds != (opening.queue_seed, opening.settings.seed, opening.number):
            problems.append(
                f"the draw of attempt {number} does not follow from its scores, promises and seed"
            )
        if number == attempt:
            state = replayed
            if any(scored[name].contents != items.contents for name, items in pool.items()):
                problems.append(f"pool.json does not list the clips of attempt {number}")
    if state is None:
        blank = {name: Scored.blank(items.contents) for name, items in pool.items()}
        state = State(subject.settings, subject.judge.identity, blank, entries, len(entries))
    escalations = read_ledger(folder.escalated)
    return AuditResults(folder, subject, pool, entries, escalations, openings, attempt, state.checks())


def _claims(certificate: Certificate) -> object:
    """Advice may be worded differently by a later version. That it is given must not change."""
    return certificate.model_dump(exclude={"subject": True, "warnings": {"__all__": {"text"}}})


def _same(stated: object, derived: object) -> bool:
    if isinstance(stated, float) and isinstance(derived, float):
        return math.isclose(stated, derived, rel_tol=1e-9, abs_tol=1e-9)
    return stated == derived


def _json_differences(place: str, stated: object, derived: object) -> Iterator[str]:
    if isinstance(stated, dict) and isinstance(derived, dict):
        for key in derived:
            yield from _json_differences(f"{place}, {key}", stated[key], derived[key])
    elif isinstance(stated, list) and isinstance(derived, list):
        if len(stated) != len(derived):
            yield f"{place} has {len(stated)} entries, but the replay gives {len(derived)}"
        for number, pair in enumerate(zip(stated, derived, strict=False), start=1):
            yield from _json_differences(f"{place} {number}", *pair)
    elif not _same(stated, derived):
        yield f"{place} is {stated!r}, but the replay gives {derived!r}"


def _table_differences(table: Table) -> Iterator[str]:
    path, columns, rows = table
    for number, (stated, derived) in enumerate(itertools.zip_longest(read_csv(path), rows), start=2):
        if stated is None or derived is None:
            yield f"{path.name} has {'fewer' if derived else 'more'} rows than the replay gives"
            return
        for column in columns:
            cell, value = stated[column], derived[column]
            right = cell_text(csv_cell(value))
            if cell != right and not (cell and isinstance(value, float) and _same(float(cell), value)):
                yield f"{path.name}, row {number}: {column} is {cell!r}, but the replay gives {right!r}"
