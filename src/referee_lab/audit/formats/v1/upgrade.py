"""Format 1's records in the keys of format 2. Nothing here needs NumPy, so the Snakefile may import it."""

from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]
DEFAULTS: Mapping[str, Any] = {"max_missed": 1.0, "confirm_drops": False, "second_looks": False}
"""What format 1 did where today's config has a default. An audit that began in it keeps them."""


def _upgraded_settings(stored: Json) -> Json:
    def promised(part: Json) -> Json:
        return {"max_missed": part["max_missed"] or DEFAULTS["max_missed"]}

    checks = [
        check | promised(check) | {"camera": None, "without_task": "fail"} for check in stored["checks"]
    ]
    return stored | dict(DEFAULTS) | promised(stored) | {"checks": checks, "only_new": False}


def upgraded_attempt(stored: Json) -> Json:
    """Keep the attempt's draw: format 1 mixed nothing into its seed."""
    return stored | {
        "format": 1,
        "settings": _upgraded_settings(stored["settings"]),
        "recipe": {part: key for part, key in stored["recipe"].items() if part != "the seed"},
        "seed": stored["settings"]["seed"],
        "seed_mixed_with": [],
    }


def _upgraded_check(stored: Json) -> Json:
    """Leave the clips that the judge could not tell out of `judged`, since `open` counts them."""
    absent = dict.fromkeys(["camera", "failing", "training", "disputed", "dispute_cost"])
    none_asked = {"confirming": 0, "second_looks": 0, "overturned": 0, "slips": {"shared": 0, "differing": 0}}
    judged = stored["judged"] - stored["cannot_tell"]
    return stored | absent | none_asked | {"judged": judged, "default_missed": False}


def upgraded_certificate(stored: Json) -> Json:
    """Keep every stated figure and sentence. What format 1 did not count is None."""
    began = min(filter(None, [stored["date"], *(a["at"] for a in stored["attempts"])]), default=None)
    updated = max(filter(None, [stored["date"], *(a["at"] for a in stored["attempts"])]), default=None)
    subject = stored["subject"]
    kinds_of_answer = dict.fromkeys(["earlier_answers", "attempt_answers", "repeated_answers"])
    return stored | {
        "updated": updated,
        "seed_chosen": True,
        "promises": [stored["statement"]],
        "checks": list(map(_upgraded_check, stored["checks"])),
        "measured": [],
        "episodes": None,
        "cost": stored["cost"] | kinds_of_answer | {"confirming_answers": 0},
        "subject": subject
        | {
            "settings": _upgraded_settings(subject["settings"]),
            "first_format": 1,
            "began": began,
            "cut": None,
        },
    }
