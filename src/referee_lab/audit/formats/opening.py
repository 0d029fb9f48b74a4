"""Opens an audit of format 1 or 2, which stays as it is until it is first written in today's format."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from referee_lab.audit.formats.sealed_files import added_by_later_formats, covered_hashes
from referee_lab.audit.formats.v2.draw import Tally
from referee_lab.audit.method.attempt import UNASKED
from referee_lab.audit.results.derive import AuditResults
from referee_lab.audit.results.episodes import VERDICTS
from referee_lab.audit.store.certificate import AuditMetadata, Certificate, read_certificate
from referee_lab.audit.store.clip_lists import read_measured, read_pool
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.judge_answers import JudgeAnswers
from referee_lab.errors import UserError
from referee_lab.messages.plurals import counted
from referee_lab.storage.checksums import SUMS, read_sums

log = logging.getLogger(__name__)
_NAMED = 3


class EarlierFormat:
    """What a folder's earlier format means for its session. For any other folder it does nothing."""

    def __init__(self, folder: AuditFolder, tallies: Mapping[str, JudgeAnswers]) -> None:
        self._folder = folder
        self._has_ignored_corrections = self._is_earlier() and _report_ignored_corrections(folder, tallies)

    def _is_earlier(self) -> bool:
        return self._folder.certificate.exists() and self._folder.stated()["format"] <= 2

    def sealed_result(self, results: AuditResults, needs_spans: bool) -> Certificate | None:
        """Return the certificate of a finished audit to which nothing has been added.

        Its seal may have been handed on, so it keeps its bytes. With None, the folder may be written anew.
        """
        if not self._is_earlier():
            return None
        folder, lists, stored = self._folder, results.decider.lists, read_certificate(self._folder)
        if (
            stored.status != "waiting"
            and (stored.episodes or not needs_spans)
            and not self._has_ignored_corrections
            and all(check.attempt == results.evidence.attempt for check in stored.checks)
            and _terms(stored.subject) == _terms(results.subject)
            and (folder.root / SUMS).exists()
            and read_sums(folder.root / SUMS) == covered_hashes(folder)
            and (read_pool(folder), read_measured(folder)) == (lists.pool, lists.measured)
        ):
            return stored
        for path in added_by_later_formats(folder):
            if path.exists() and not _is_from_a_stopped_upgrade(path, folder):
                raise UserError(f"{path} is not the audit's own, and it now writes such a file. Move yours.")
        return None


def _is_from_a_stopped_upgrade(path: Path, folder: AuditFolder) -> bool:
    if path != folder.verdicts:
        return folder.timeline.exists()  # It is written before the others.
    try:
        VERDICTS.validate_json(path.read_bytes())
    except ValueError:
        return False
    return True


def _terms(subject: AuditMetadata) -> tuple[object, ...]:
    """Gather what could change the results without opening an attempt or adding to a ledger."""
    settings = subject.settings.model_dump(exclude={"seed", "clips"})
    gaps = {str(gap.episode) for gap in subject.outside}
    groups = {episode: group for episode, group in (subject.groups or {}).items() if episode not in gaps}
    keeping = subject.min_share, subject.split, subject.inspection.faults
    return settings, groups, gaps, keeping, subject.judge, subject.referee, subject.escalate_to


def _report_ignored_corrections(folder: AuditFolder, tallies: Mapping[str, JudgeAnswers]) -> bool:
    """Name the corrections that did not count before format 3, and tell whether there are any."""
    ignored = []
    for tally in tallies.values():
        for position in np.flatnonzero(tally.correction != UNASKED).tolist():
            entries = tally.history[position].entries
            then = Tally(entries, tally.judge, tally.question, [entries[0].content], tally.answers)
            if then.verdicts[0] != tally.correction[position]:
                ignored.append(f"{entries[0].check} at {entries[0].start:g} s of {entries[0].episode}")
    if ignored:
        log.warning(
            "%s holds %s that an earlier version ignored, such as %s. Each now counts.",
            folder.ledger,
            counted(len(ignored), "correction"),
            "; ".join(ignored[:_NAMED]),
        )
    elif folder.stated()["subject"]["settings"].get("second_looks"):
        log.warning(
            "%s was judged when only drawn clips got a second look, so its statement may claim too much. "
            "`referee-lab label` asks for the looks that it lacks, and certifies it again.",
            folder.root,
        )
    return bool(ignored)
