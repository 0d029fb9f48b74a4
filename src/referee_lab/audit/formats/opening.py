"""What opening an audit of an earlier format has to say about the rules under which it was judged."""

import logging
from collections.abc import Mapping

import numpy as np

from referee_lab.audit.formats.v2.draw import Tally
from referee_lab.audit.method.attempt import UNASKED
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.judge_answers import JudgeAnswers
from referee_lab.plurals import counted

log = logging.getLogger(__name__)
_NAMED = 3


def report_ignored_corrections(folder: AuditFolder, tallies: Mapping[str, JudgeAnswers]) -> bool:
    """Name the corrections that did not count before format 3, and tell whether there are any."""
    if not folder.certificate.exists() or folder.stated()["format"] > 2:
        return False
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
