"""The tool as users install it: from a wheel or a git URL, with no checkout and no torch."""

import shutil
import subprocess
import sys

import pytest
import yaml

from tests.support.studies import ROOT
from tests.support.verifiers import UV


def run(*command, cwd, fails=False):
    done = subprocess.run(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    assert (done.returncode != 0) == fails and "Traceback" not in done.stdout, done.stdout
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_init_and_run_work_outside_the_checkout(tmp_path, server, origin):
    source, study = tmp_path / "source", tmp_path / "my study"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name, follow_symlinks=False)
    if origin == "wheel":
        run(UV, "build", "--quiet", "--python", sys.executable, "--out-dir", tmp_path, cwd=source)
        [package] = tmp_path.glob("*.whl")
    else:
        for command in (["init"], ["add", "."], ["commit", "-m", "test"]):
            run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *command, cwd=source)
        package = f"referee-lab @ git+{source.as_uri()}"
    run(UV, "venv", "--quiet", "--python", sys.executable, "venv", cwd=tmp_path)
    run(
        UV,
        "pip",
        "install",
        "--quiet",
        "--python",
        "venv",
        "--constraint",
        ROOT / "constraints.txt",
        package,
        cwd=tmp_path,
    )
    shutil.rmtree(source)
    tool = tmp_path / "venv/bin/referee-lab"

    assert "referee-lab init" in run(tool, "run", cwd=tmp_path, fails=True)
    run(tool, "init", study, "--demo", cwd=tmp_path)
    assert "already exists" in run(tool, "init", cwd=study, fails=True)
    assert "pip install '.[local]'" in run(tool, "run", cwd=study, fails=True)
    config = yaml.safe_load((study / "config/config.yaml").read_text())
    config |= {
        "routers": [],
        "candidates": [],
        "clips": {"count": 8, "keyframes": 1},
        "audit": config["audit"] | {"learn": False, "ask_referee": True},
        "batches": 1,
        "models": {name: {"backend": "openai", "url": server.url} for name in config["models"]},
    }
    (study / "config/config.yaml").write_text(yaml.safe_dump(config))
    run(tool, "run", "--cores", "2", *(["archive", "audit"] if origin == "wheel" else ["fetch"]), cwd=study)
    if origin == "wheel":
        assert "is intact" in run(tool, "verify", *(study / "archives").iterdir(), cwd=tmp_path)
        assert "is intact, and done" in run(tool, "verify", study / "audits/simulated", cwd=tmp_path)
