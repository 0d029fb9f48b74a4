"""Running every check on a family. Broken integrity fails; the rest are findings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypedDict

from referee_lab.config import DEV
from referee_lab.family.study_record import RESULTS_FORMAT
from referee_lab.family.validation import errors as integrity
from referee_lab.family.validation.folders import DAMAGE, EvalPair
from referee_lab.family.validation.warnings import Soundness

_SHOWN = 5


class ValidationCheck(TypedDict):
    """How one check came out for one pair."""

    name: str
    status: str
    detail: str
    question: str
    referee: str


class Validation(TypedDict):
    """validation.json."""

    format: int
    content_id: str | None
    checks: list[ValidationCheck]


def _cause(error: Exception) -> str:
    file = getattr(error, "filename", None)
    return f"{'/'.join(str(file).split('/')[-3:])} cannot be read" if file else "a file is damaged"


def _in_split(check: Callable[[EvalPair], Iterator[str]], pair: EvalPair) -> Iterator[str]:
    place = "" if pair.question.split == DEV else f"in {pair.question.split}, "
    return (place + problem for problem in check(pair))


def validate(pairs: Iterable[EvalPair]) -> Validation:
    """Run every check on every pair. A file that cannot be read is a finding, and no crash."""
    checks: list[ValidationCheck] = []
    content_id = None
    for pair in pairs:
        content_id, (question, referee) = pair.study.get("content_id"), pair.key
        checks += [
            {"name": name, "status": status, "detail": detail, "question": question, "referee": referee}
            for name, status, detail in _outcomes(pair)
        ]
    return {"format": RESULTS_FORMAT, "content_id": content_id, "checks": checks}


def _outcomes(pair: EvalPair) -> Iterator[tuple[str, str, str]]:
    """Yield each check's name, status and detail."""
    is_broken = False
    for check in integrity.CHECKS:
        try:
            problems = list(
                dict.fromkeys(found for split in pair.splits for found in _in_split(check, split))
            )
        except DAMAGE as error:
            problems = [f"it cannot be checked, because {_cause(error)}"]
        more = f"; and {len(problems) - _SHOWN} more" if len(problems) > _SHOWN else ""
        detail = "; ".join(problems[:_SHOWN]) + more + "." if problems else str(check.__doc__)
        is_broken |= bool(problems)
        yield check.__name__, "fail" if problems else "pass", detail
    soundness = None
    for name in Soundness.NAMES:
        try:
            soundness = soundness or Soundness(pair)
            sound, detail = getattr(soundness, name)()
        except (*DAMAGE, ZeroDivisionError) as error:
            sound, detail = (
                False,
                f"Not checked, because {'the family is broken' if is_broken else _cause(error)}.",
            )
        yield name, "pass" if sound else "warn", detail


def failed(checks: Sequence[ValidationCheck]) -> list[str]:
    """Name the checks that fail for some pair."""
    return list(dict.fromkeys(check["name"] for check in checks if check["status"] == "fail"))


def describe(checks: Sequence[ValidationCheck]) -> str:
    """Write a line for each check, under its pair's name where there are several."""
    by_pair = defaultdict(list)
    for check in checks:
        line = f"{check['status']:4}  {check['name']}: {check['detail']}"
        by_pair[f"{check['question']}, with {check['referee']}:"].append(line)
    return "\n\n".join(
        "\n".join([pair, *lines] if len(by_pair) > 1 else lines) for pair, lines in by_pair.items()
    )
