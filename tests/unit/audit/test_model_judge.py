"""A model as the judge of real videos, through the scripted server."""

import io
import shutil

import pytest
from PIL import Image

from referee_lab.audit.compare_referees import compare_referees, judged_sample
from referee_lab.audit.results.load import load_audit
from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.ledger import read_ledger
from referee_lab.audit.store.records import Annotator
from referee_lab.audit.verify import verify_audit
from referee_lab.config import Clips, Dataset, OpenAIModel
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.clips.extract import Footage, fetch, gather_clips
from referee_lab.footage.clips.selections import EveryClip
from referee_lab.models.cost import CostLimitError, Meter
from referee_lab.questions.reading import Reading
from tests.support.asking import client_for
from tests.support.audits import UNLUCKY, Day, other
from tests.support.model_server import Refusal
from tests.support.videos import number_on, numbered, write_video

STRONG = Annotator(name="strong", identity="strong", cost=1)


def number_in(frame):
    return number_on(Image.open(io.BytesIO(frame)))


def sees(call, seed):
    return "Yes." if number_in(call.frames[0]) % 3 else "No."


@pytest.fixture(scope="module")
def cuts(tmp_path_factory):
    root = tmp_path_factory.mktemp("videos")
    for video in range(2):
        write_video(root / f"monday/{video}.mp4", [numbered(150 * video + n) for n in range(150)])
    footage = Footage(
        Dataset(source=str(root / "monday")), Clips(seconds=0.1, keyframes=1), EveryClip(), root / "cache"
    )
    fetch(footage, root / "fetched")
    gather_clips(footage, root / "fetched", [], root / "clips")
    folder = ClipFolder(root / "clips")
    return root / "monday", [(clip, folder.frames(clip)) for clip in folder]


@pytest.fixture
def day(tmp_path, cuts, server):
    day = Day(tmp_path, episodes=0)
    shutil.copytree(cuts[0], day.source)
    day.cuts["clip"], server.script = cuts[1], sees
    day.truth = lambda check, episode, start: "yes" if round(10 * start) % 3 else "no"
    return day


def judge(day, server, meter=None, escalate=False, **settings):
    model = OpenAIModel(backend="openai", url=server.url, retries=0, cost=1)
    best = model.model_copy(update={"name": "best"})
    extras = {
        "judge_model": STRONG,
        "escalate_to": Annotator(name="best", identity="best", cost=5) if escalate else None,
    }
    with (
        client_for(model, day.root / "cache", meter) as strong,
        client_for(best, day.root / "cache") as escalation,
    ):
        return day.run(
            {"model": "strong"}, [strong, escalation if escalate else None], extras=extras, **settings
        )


def test_a_model_is_asked_once_about_each_judged_clip_and_the_bill_is_right(day, server):
    certificate = judge(day, server)
    calls, cost = [call.clip for call, _ in server.take()], certificate.cost
    assert len(calls) == len(set(calls)) == certificate.checks[0].judged < 300
    assert (cost.spent, cost.judging_everything) == (300 * 0.01 + len(calls), 300)
    assert day.true_error() <= UNLUCKY
    assert judge(day, server) == certificate
    assert not server.take()


def test_an_unreadable_reply_or_a_refusal_counts_and_a_failed_call_waits(day, server):
    replies = {0: "Who knows?", 1: Refusal(400, "content_policy_violation"), 2: Refusal(500)}
    server.script = lambda call, seed: replies.get(number_in(call.frames[0])) or sees(call, seed)
    assert judge(day, server, max_error=0.001).status == "waiting"
    assert [entry.answer for entry in read_ledger(day.folder / "judged.jsonl")].count("?") == 2
    server.script = sees
    server.take()
    certificate = judge(day, server, max_error=0.001)
    assert (certificate.status, certificate.checks[0].open) == ("done", 2)
    assert {number_in(call.frames[0]) for call, _ in server.take()} & set(replies) == {2}


def test_max_cost_stops_with_the_outputs_written_and_a_higher_one_goes_on(day, server, tmp_path):
    with pytest.raises(CostLimitError):
        judge(day, server, Meter(tmp_path / "spent.json", 30))
    assert sum(row["decided_by"] == "judge" for row in day.decisions()) == 30
    certificate = judge(day, server, Meter(tmp_path / "spent.json", 300))
    assert (certificate.status, len(certificate.attempts)) == ("done", 1)
    assert len(server.take()) == certificate.checks[0].judged


def test_open_clips_are_escalated_outside_the_promise(day, server):
    (check,) = judge(day, server, escalate=True, budget=70).checks
    escalated = [row for row in day.decisions() if row["decided_by"] == "escalation"]
    assert len(escalated) == check.escalated == check.open == 300 - check.accepted - 70 > 0
    assert sum(call.model == "best" for call, _ in server.take()) == len(escalated)
    assert all(row["final_answer"] for row in day.decisions())
    assert len(read_ledger(day.folder / "judged.jsonl")) == 70
    statement = load_audit(day.folder).certificate.statement
    assert (
        f"of the {check.accepted + 70} clips (out of 300) that were accepted or put to the judge" in statement
    )
    assert "the accepted clips that wrongly pass" in statement
    assert verify_audit(day.folder).ok


def test_the_cheapest_referee_is_found_from_the_judged_sample(day, server):
    judged = judge(day, server).checks[0].judged
    with AuditSession(day.given({"model": "strong"}, extras={"judge_model": STRONG})) as audit:
        clips = judged_sample(audit)["lit"]
        truths = [day.truth("lit", clip.episode, clip.start) for clip in clips]
        models = {
            "wrong": (0, [Reading(other(truth), None) for truth in truths]),
            "dear": (2, [Reading(truth, None) for truth in truths]),
            "cheap": (0.01, [day.reading("lit", clip) for clip in clips]),
        }
        offers = [
            (Annotator(name=n, identity=n, cost=cost), {"lit": read}) for n, (cost, read) in models.items()
        ]
        cheap, wrong, dear = compare_referees(audit, offers)
    assert [cheap.model, wrong.model, dear.model] == ["cheap", "wrong", "dear"]
    assert (wrong.error, dear.error) == (1, 0)
    assert cheap.judge_share == pytest.approx(judged / 300, abs=0.15)


def test_a_model_watches_kept_episodes_whole(day, server):
    day.truth, server.script = lambda *_: "yes", lambda call, seed: "Yes."
    judge(day, server, max_error=0.2, max_bad_episodes=0.4)
    certificate = load_audit(day.folder).certificate
    assert (certificate.status, certificate.kept_episodes.bad_bound) == ("done", 0)
    assert certificate.cost.judge_answers == len(day.decisions()) > certificate.cost.watching_answers > 0
