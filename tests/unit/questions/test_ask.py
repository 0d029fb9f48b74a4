import itertools
import json

from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.backends import backend_for
from referee_lab.models.calls import Prompt
from referee_lab.models.client import MOST_ALIKE
from referee_lab.questions.ask import QueryGroup, ask_batch, gather_runs
from referee_lab.questions.order import turns
from referee_lab.questions.queries import Query
from referee_lab.storage.paths import Results
from tests.support.asking import client_for, endpoint
from tests.support.audits import Day
from tests.support.model_server import Refusal


def two_folders(folder, length):
    """The second has every other clip of the first, backwards."""
    cuts = Day(folder, episodes=1, length=length).cuts["clip"]
    first, second = ClipFolder(folder / "first"), ClipFolder(folder / "second")
    first.write(cuts)
    second.write(cuts[::-2])
    return first, second


def group(model, cache, task, folder):
    query = Query(task, backend_for("m", model, cache), Prompt("", task), ("yes", "no"), 0.7, range(2))
    return QueryGroup([query], folder)


def test_all_questions_about_the_same_frames_follow_each_other_in_one_batch(tmp_path):
    wanted = [(folder, lambda clip: True) for folder in two_folders(tmp_path, 12)]
    asked = [tuple(turn.clip.sha256) for batch in range(3) for turn in turns(wanted, batch, 3)]
    assert len(asked) == 18
    assert len(list(itertools.groupby(asked))) == len(set(asked))


def test_runs_are_in_their_own_folders_order_however_they_were_asked(server, tmp_path):
    model, results = endpoint(server), Results(tmp_path / "results")
    groups = [group(model, tmp_path, f"t{n}", folder) for n, folder in enumerate(two_folders(tmp_path, 12))]
    parts = [tmp_path / f"part{batch}" for batch in range(3)]
    for batch, part in enumerate(parts):
        ask_batch(lambda: client_for(model, tmp_path), groups, batch, 3, part)
    for own in groups:
        gather_runs(query := own.queries[0], parts, results)
        runs = map(json.loads, results.runs(query.task, "m").read_text().splitlines())
        expected = [(clip.id, repeat) for clip in own.folder for repeat in (0, 1)]
        assert [(run["id"], run["repeat"]) for run in runs] == expected


def test_one_questions_cached_replies_do_not_hide_that_every_call_of_another_fails(server, tmp_path):
    model, (folder, _) = endpoint(server, concurrency=1), two_folders(tmp_path, 2 * MOST_ALIKE)
    groups = [group(model, tmp_path, task, folder) for task in ("old", "new")]
    ask_batch(lambda: client_for(model, tmp_path), groups[:1], 0, 1, tmp_path / "part")
    server.script = lambda call, seed: Refusal(400, "no")
    ask_batch(lambda: client_for(model, tmp_path), groups, 0, 1, tmp_path / "part")
    assert "in a row" in gather_runs(groups[1].queries[0], [tmp_path / "part"], Results(tmp_path)).unavailable
