"""Says in sentences what the measured checks found. A check that found nothing gets none."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from referee_lab.audit.store.certificate import Certificate
from referee_lab.config.checks import BROKEN, IDLE, MeasuredCheck
from referee_lab.footage.quality.faults import Fault
from referee_lab.messages.plurals import counted

_FEWEST_FOR_A_HABIT = 3


class Finding(NamedTuple):
    """A sentence, with the check whose evidence bears it out. One about a check starts with "NAME: "."""

    check: str | None
    text: str


def _faults(certificate: Certificate, check: str) -> list[Fault]:
    """List the first fault of each episode that a check on whole episodes fails."""
    first: dict[int | str, Fault] = {}
    for fault in certificate.subject.inspection.faults:
        if fault.check == check:
            first.setdefault(fault.episode, fault)
    return list(first.values())


def _episode_checks(certificate: Certificate) -> list[MeasuredCheck]:
    listed = {check.name: check for check in certificate.subject.settings.measures if check.is_of_episodes}
    return list(({BROKEN: MeasuredCheck(name=BROKEN)} | listed).values())


def _example(faults: list[Fault]) -> str:
    """Describe the first fault of the commonest kind."""
    kind = Counter((fault.column, fault.mend) for fault in faults).most_common(1)[0][0]
    fault = next(fault for fault in faults if (fault.column, fault.mend) == kind)
    mend = f" An export {fault.mend}." if fault.mend else ""
    return f"Episode {fault.episode}: {fault.reason.rstrip('.')}.{mend}"


def _named(certificate: Certificate, name: str, camera: str) -> str:
    cameras = {result.camera for result in certificate.measured if result.name == name}
    return f"{name} on {camera.rpartition('.')[2]}" if len(cameras) > 1 else name


def habits(certificate: Certificate) -> Iterator[str]:
    """Yield a sentence for each check that fails most of the footage, with the likely cause."""
    total = len(certificate.subject.inspection.contents)

    def is_most(failing: int, among: int) -> bool:
        return failing >= _FEWEST_FOR_A_HABIT and 2 * failing > among

    def advice(check: MeasuredCheck) -> str:
        is_default = check.name != BROKEN and check.measurement.is_default
        skip = f" If so, leave it out with --skip {check.name} (audit.skip)." if is_default else ""
        return f"The likely cause is {check.measurement.likely_cause}.{skip}"

    for check in _episode_checks(certificate):
        if is_most(failing := len(_faults(certificate, check.name)), total):
            yield f"{check.name} fails {failing:,} of {total:,} episodes. {advice(check)}"
    for result in certificate.measured:
        check = next(check for check in certificate.subject.settings.measures if check.name == result.name)
        if not check.is_of_episodes and is_most(result.failing, result.clips):
            named = _named(certificate, result.name, result.camera)
            yield f"{named} fails {result.failing:,} of {result.clips:,} clips. {advice(check)}"


def measured_findings(certificate: Certificate) -> Iterator[Finding]:
    """Yield a line for each check that found something, and then one that names the others."""
    checks, silent = certificate.subject.settings.measures, []
    of_episodes = {check.name for check in _episode_checks(certificate)}
    for check in _episode_checks(certificate):
        if faults := _faults(certificate, check.name):
            yield Finding(check.name, f"{check.name}: {counted(len(faults), 'episode')}. {_example(faults)}")
        elif check in checks:
            silent.append(check.name)
    by_clip = [result for result in certificate.measured if result.name not in of_episodes]
    for result in (result for result in by_clip if result.failing):
        named, what = (
            _named(certificate, result.name, result.camera),
            f"{result.failing:,} of {counted(result.clips, 'clip')}",
        )
        where = ", at the ends of episodes" if result.name == IDLE else ""
        yield Finding(result.name, f"{named}: {what}{where}.")
    failing = {result.name for result in by_clip if result.failing}
    silent += dict.fromkeys(result.name for result in by_clip if result.name not in failing)
    if silent:
        yield Finding(None, f"Nothing found by: {', '.join(silent)}.")
