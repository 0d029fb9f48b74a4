"""Brings the JSON records of earlier formats to today's keys, so that live code knows one format.

Each function takes one step, and never changes. A record keeps the `format` in which it is stored.
Nothing here needs NumPy, so the Snakefile may import it.
"""

from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]
_AUDIT_IN_FORMAT_1: Mapping[str, Any] = {"max_missed": 1.0, "confirm_drops": False, "second_looks": False}
_CLIPS_IN_FORMAT_1 = {"keyframes": 4, "sync_frames": False, "clock": "first_frame", "colours": "decoder"}


def upgraded_certificate(stored: Json) -> Json:
    """Return audit.json in today's keys, with every figure and sentence as it was stated."""
    for step in (_certificate_in_format_2, _certificate_in_format_3)[stored["format"] - 1 :]:
        stored = step(stored)
    return stored


def subject_of_attempt(stored: Json) -> Json:
    """Return what an attempt's record says of the audit's settings, in the keys of a certificate."""
    record = attempt_in_format_2(stored)
    return {
        "defaults": _defaults(record["format"], record["settings"]),
        "settings": record["settings"],
        "cut": None,
    }


def _defaults(first_format: int, settings: Json) -> Json:
    """Return what an audit that began in this format did, where today's config has another default."""
    defaults: Json = {}
    if first_format <= 2 and any("text" in check for check in settings["checks"]):
        defaults["default_checks"] = False
    if first_format == 1:
        defaults |= {"audit": _AUDIT_IN_FORMAT_1, "clips": _CLIPS_IN_FORMAT_1, "first_shard_only": True}
    return defaults


def _certificate_in_format_3(stored: Json) -> Json:
    subject = dict(stored["subject"])
    subject["defaults"] = _defaults(subject.pop("first_format"), subject["settings"])
    is_short = any(check["open"] - check["cannot_tell"] > check["escalated"] for check in stored["checks"])
    return stored | {
        "status": "out_of_budget" if stored["status"] == "done" and is_short else stored["status"],
        "subject": subject,
        "kept_episodes": None,
        "checks": [check | {"unsettled": 0} for check in stored["checks"]],
        "cost": stored["cost"] | {"watching_answers": 0},
    }


def _settings_in_format_2(stored: Json) -> Json:
    def promised(part: Json) -> Json:
        return {"max_missed": part["max_missed"] or _AUDIT_IN_FORMAT_1["max_missed"]}

    checks = [
        check | promised(check) | {"camera": None, "without_task": "fail"} for check in stored["checks"]
    ]
    return stored | dict(_AUDIT_IN_FORMAT_1) | promised(stored) | {"checks": checks, "only_new": False}


def attempt_in_format_2(stored: Json) -> Json:
    """Return an attempt's record in the keys that it has had since format 2, with the same draw."""
    if "format" in stored:
        return stored
    return stored | {
        "format": 1,
        "settings": _settings_in_format_2(stored["settings"]),
        "recipe": {part: key for part, key in stored["recipe"].items() if part != "the seed"},
        "seed": stored["settings"]["seed"],
        "seed_mixed_with": [],
    }


def _check_in_format_2(stored: Json) -> Json:
    """Leave the clips that the judge could not tell out of `judged`, since `open` counts them."""
    absent = dict.fromkeys(["camera", "failing", "training", "disputed", "dispute_cost"])
    none_asked = {"confirming": 0, "second_looks": 0, "overturned": 0, "slips": {"shared": 0, "differing": 0}}
    judged = stored["judged"] - stored["cannot_tell"]
    return stored | absent | none_asked | {"judged": judged, "default_missed": False}


def _certificate_in_format_2(stored: Json) -> Json:
    """Keep every stated figure and sentence. What format 1 did not count is None."""
    began = min(filter(None, [stored["date"], *(a["at"] for a in stored["attempts"])]), default=None)
    updated = max(filter(None, [stored["date"], *(a["at"] for a in stored["attempts"])]), default=None)
    subject = stored["subject"]
    kinds_of_answer = dict.fromkeys(["earlier_answers", "attempt_answers", "repeated_answers"])
    return stored | {
        "updated": updated,
        "seed_chosen": True,
        "promises": [stored["statement"]],
        "checks": list(map(_check_in_format_2, stored["checks"])),
        "measured": [],
        "episodes": None,
        "cost": stored["cost"] | kinds_of_answer | {"confirming_answers": 0},
        "subject": subject
        | {
            "settings": _settings_in_format_2(subject["settings"]),
            "first_format": 1,
            "began": began,
            "cut": None,
        },
    }
