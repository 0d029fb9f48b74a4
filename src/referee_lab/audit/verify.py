"""Sealing an audit, and checking it against its seal and against a replay by the rules of its format."""

import csv
import itertools
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from referee_lab.audit.formats.sealed_files import covered_hashes
from referee_lab.audit.formats.v1.derive import replay_format_1
from referee_lab.audit.formats.v2.derive import replay_format_2
from referee_lab.audit.results.decisions import Decider
from referee_lab.audit.results.derive import StoredEvidence
from referee_lab.audit.state import State
from referee_lab.audit.steps.derive import derive_results
from referee_lab.audit.steps.plan import plan_round
from referee_lab.audit.store.attempts import read_attempts, read_scored
from referee_lab.audit.store.certificate import Certificate, read_certificate
from referee_lab.audit.store.clip_lists import ClipLists
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.ledger import read_ledger
from referee_lab.audit.store.replay import Replay
from referee_lab.errors import UserError
from referee_lab.messages.plurals import counted
from referee_lab.storage.checksums import SUMS, compare_sums, read_sums, write_sums
from referee_lab.storage.differences import json_differences, table_differences
from referee_lab.storage.files import read_json

_DAMAGE = (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, csv.Error, UserError)
_PROBLEMS_SHOWN, _SOURCE = 10, "the replay gives"
_STATES = {"done": "done", "waiting": "waits for its judge", "out_of_budget": "its budget ran out"}


def seal_audit(path: Path) -> None:
    """Write SHA256SUMS, once the report is there. Files that others put into the folder stay out of it."""
    write_sums(path, covered_hashes(AuditFolder(path)))


def is_audit(path: Path) -> bool:
    """Tell whether a folder holds an audit, even one that has no certificate yet."""
    folder = AuditFolder(path)
    return folder.certificate.is_file() or folder.ledger.is_file()


class AuditVerification(NamedTuple):
    """What `verify` found: files that differ from the seal, and results that do not follow."""

    certificate: Certificate | None
    """None if the audit could not be replayed."""
    unsealed: list[str]
    unfounded: list[str]
    """What does not follow from the frozen scores, the seed and the ledger."""

    @property
    def ok(self) -> bool:
        return not self.unsealed + self.unfounded

    def describe(self, path: Path) -> str:
        if not (self.ok and self.certificate):
            advice = (
                "If answers were added since the seal, run the audit again. Otherwise restore these files."
            )
            return "\n".join([*self.unsealed, *self.unfounded, f"{path} does not verify. {advice}"])
        state = _STATES["out_of_budget" if self.certificate.out_of_budget else self.certificate.status]
        verdict = (
            f"{path} is intact, and {state}. Its files match the seal, and its decisions follow from the "
            "scores, the seed and the ledger."
        )
        attempts = [
            f"Attempt {attempt.number} ({attempt.why}), opened {attempt.at} with seed {attempt.seed}: "
            f"{counted(attempt.answers, 'answer')} from {attempt.judge}, {attempt.accepted:,} accepted, "
            f"error bound {attempt.error_bound:.2%}."
            for attempt in self.certificate.attempts
        ]
        return "\n".join([verdict, self.certificate.statement, *attempts])


def verify_audit(path: Path) -> AuditVerification:
    """Compare an audit's files with its seal, and its results with a replay of its evidence."""
    folder = AuditFolder(path)
    replay = {1: replay_format_1, 2: replay_format_2}.get(folder.stated()["format"], _replay)
    if not (path / SUMS).is_file():
        raise UserError(f"{path} has no {SUMS}. The `audit` target seals it.")
    unsealed = compare_sums(read_sums(path / SUMS), covered_hashes(folder))
    unfounded: list[str] = []
    try:
        certificate = read_certificate(folder)
        documents, tables, problems = replay(folder)
        unfounded += problems
        differences = [
            *(
                json_differences(file.name, read_json(file), derived, _SOURCE)
                for file, derived in documents.items()
            ),
            *(table_differences(table.path, table.rows, _SOURCE, table.columns) for table in tables),
        ]
        for found in differences:
            unfounded += itertools.islice(found, _PROBLEMS_SHOWN)
    except _DAMAGE as error:
        cause = " ".join(str(error).split())[:200]
        unfounded.append(f"the audit cannot be replayed, since a file is damaged: {cause}")
        return AuditVerification(None, unsealed, unfounded)
    return AuditVerification(certificate, unsealed, unfounded)


def _replay(folder: AuditFolder) -> Replay:
    """Replay every attempt of an audit in today's format, and derive its results from the current one."""
    stated = read_certificate(folder)
    subject, current = stated.subject, stated.checks[0].attempt if stated.checks else 0
    lists, entries, records = ClipLists.read(folder), read_ledger(folder.ledger), read_attempts(folder)
    problems, state = [], None
    if subject.settings.questions and not len(records) <= current <= len(records) + subject.settings.learn:
        problems.append(f"audit.json is about attempt {current}, but the folder holds {len(records)}")
    for number, record in enumerate(records, start=1):
        scored, terms = read_scored(folder, record), subject if number == current else record
        replayed = State(
            terms.settings, terms.judge.identity, scored, entries, record.ledger_lines, record.draw_key
        )
        if (
            (replayed.queue_seed, number) != (record.queue_seed, record.number)
            or {terms.settings.seed, record.settings.seed} - {None, record.seed}
            or (record.seed_mixed_with != [record.settings.name, number] and record.format > 1)
            or terms.settings.second_looks != record.settings.second_looks
            or terms.settings.max_bad_episodes != record.settings.max_bad_episodes
        ):
            problems.append(
                f"the draw of attempt {number} does not follow from its scores, promises and seed"
            )
        if number == current:
            state = replayed
            if any(scored[name].contents != items.contents for name, items in lists.pool.items()):
                problems.append(f"pool.json does not list the clips of attempt {number}")
    decider = Decider(lists, subject)
    evidence = StoredEvidence(folder, entries, read_ledger(folder.escalated), records, current)
    results = derive_results(evidence, decider, plan_round(state, decider) if state else None)
    # A later version may word advice, or a measurement's description, differently.
    unchecked: Any = {
        "subject": True,
        "warnings": {"__all__": {"text"}},
        "measured": {"__all__": {"measurement"}},
    }
    documents = {folder.certificate: results.certificate.model_dump(exclude=unchecked)}
    if kept := results.lists_of_kept():
        documents |= kept
    elif folder.keep.exists():
        problems.append("keep.json says what to keep, but the audit still waits")
    return Replay(documents, results.tables(), problems)
