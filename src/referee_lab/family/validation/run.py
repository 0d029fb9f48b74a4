"""Running every check on a family. Broken integrity fails; the rest are findings."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypedDict

from referee_lab.family.splits import DEV
from referee_lab.family.study_record import RESULTS_FORMAT
from referee_lab.family.validation import errors as integrity
from referee_lab.family.validation.family import DAMAGE, Family
from referee_lab.family.validation.warnings import Soundness

_SHOWN = 5


class ValidationCheck(TypedDict):
    name: str
    status: str
    detail: str


class Validation(TypedDict):
    format: int
    content_id: str | None
    checks: list[ValidationCheck]


def _cause(error: Exception) -> str:
    file = getattr(error, "filename", None)
    return f"{'/'.join(str(file).split('/')[-3:])} cannot be read" if file else "a file is damaged"


def _in_split(check: Callable[[Family], Iterator[str]], family: Family) -> Iterator[str]:
    place = "" if family.question.split == DEV else f"in {family.question.split}, "
    return (place + problem for problem in check(family))


def validate(family: Family) -> Validation:
    """Run every check. A file that cannot be read is a finding, and no crash."""
    checks: list[ValidationCheck] = []
    for check in integrity.CHECKS:
        try:
            problems = list(
                dict.fromkeys(problem for split in family.splits for problem in _in_split(check, split))
            )
        except DAMAGE as error:
            problems = [f"it cannot be checked, because {_cause(error)}"]
        more = f"; and {len(problems) - _SHOWN} more" if len(problems) > _SHOWN else ""
        detail = "; ".join(problems[:_SHOWN]) + more + "." if problems else str(check.__doc__)
        checks.append({"name": check.__name__, "status": "fail" if problems else "pass", "detail": detail})
    broken, soundness = bool(failed(checks)), None
    for name in Soundness.NAMES:
        try:
            soundness = soundness or Soundness(family)
            sound, detail = getattr(soundness, name)()
        except (*DAMAGE, ZeroDivisionError) as error:
            sound, detail = (
                False,
                f"Not checked, because {'the family is broken' if broken else _cause(error)}.",
            )
        checks.append({"name": name, "status": "pass" if sound else "warn", "detail": detail})
    return {"format": RESULTS_FORMAT, "content_id": family.study.get("content_id"), "checks": checks}


def failed(checks: Sequence[ValidationCheck]) -> list[str]:
    return [check["name"] for check in checks if check["status"] == "fail"]


def describe(checks: Sequence[ValidationCheck]) -> str:
    return "\n".join(f"{check['status']:4}  {check['name']}: {check['detail']}" for check in checks)
