import json
import subprocess

import pytest

from tests.support.studies import tool_environment
from tests.support.verifiers import offline, rewards, run_vf_eval


@pytest.mark.parametrize(
    ("generation", "task", "editable"),
    [
        ("0.2", "escalation_router", False),
        ("0.4", "hands_visible", True),
    ],
)
def test_verifiers_sends_our_requests_and_scores_as_we_do(
    finished, server, tmp_path, generation, task, editable
):
    environment = tool_environment(f"verifiers-{generation}")
    package = finished.results / "environments" / task
    is_router = task == "escalation_router"
    ours = {call.clip: call for call, _ in finished.samples if call.is_candidate == is_router}
    if not is_router:
        server.script = lambda call, seed: "No at first glance. Final answer: **yes**"
    run_vf_eval(package, environment, generation, "cand", server.url, 20, tmp_path, editable)

    assert len(server.calls) == 20
    for call in server.calls:
        assert call.body["messages"] == ours[call.clip].body["messages"]
        assert call.body["temperature"] == 0
    scored = rewards(tmp_path / "out", generation)
    if is_router:
        assert scored == {run["id"]: float(run["correct"]) for run in finished.runs(task, "cand")}
        assert sum(scored.values()) / 20 == float(finished.table("baselines.csv")[0]["accuracy"])
    else:
        assert scored == {row["id"]: float(row["answer"] == "yes") for row in finished.manifest()}


@pytest.mark.parametrize(("generation", "editable"), [("0.2", True), ("0.4", False)])
def test_the_training_split_is_scored_against_its_own_gold(trained, server, tmp_path, generation, editable):
    package = trained.results / "environments/escalation_router"
    server.script = lambda call, seed: "Hard"
    environment = tool_environment(f"verifiers-{generation}")
    rows = trained.manifest("escalation_router", "train")
    run_vf_eval(package, environment, generation, "cand", server.url, len(rows), tmp_path, editable, "train")
    assert rewards(tmp_path / "out", generation) == {
        row["id"]: float(row["answer"] == "hard") for row in rows
    }
    assert len({call.text for call in server.calls}) == 1


def test_a_trainer_gets_train_and_never_the_scored_clips(trained, finished, tmp_path):
    code = """
import json, sys
sizes = []
for folder in sys.argv[1:]:
    sys.path.insert(0, folder)
    import escalation_router
    env = escalation_router.load_environment()
    sizes.append([env.dataset and len(env.dataset), len(env.eval_dataset)])
    for name in [name for name in sys.modules if name.startswith("escalation_router")]:
        del sys.modules[name]
print(json.dumps(sizes))
"""
    folders = [study.results / "environments/escalation_router" for study in (trained, finished)]
    command = [tool_environment("verifiers-0.2") / "bin/python", "-B", "-c", code, *folders]
    assert json.loads(subprocess.check_output(command, env=offline(tmp_path))) == [[40, 12], [None, 20]]
