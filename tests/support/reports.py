"""Audits with their report, from clips whose frames are real pictures."""

import io

from PIL import Image

from referee_lab.audit.run import run_audit
from referee_lab.audit.session import AuditSession
from referee_lab.report.audit.page import publish_audit
from tests.support.audits import QUESTION, chance

CHECKS = [
    QUESTION.model_dump() | {"passing": ["yes"]},
    "hands",
    {"name": "done", "text": "Was it done?", "per": "episode", "passing": ["yes"]},
]


def picture(*place):
    colour = tuple(int(256 * chance(place, channel)) for channel in range(3))
    Image.new("RGB", (32, 18), colour).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def published(day, judge="file", **settings):
    with AuditSession(day.given(judge, **{"seed": 0} | settings)) as session:
        run_audit(session)
        return publish_audit(session)
