"""The tool as users install it: from a wheel or a git URL, with no checkout and no torch."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import yaml

from tests.support.studies import ROOT
from tests.support.verifiers import UV


def run(*command, cwd, fails=False):
    done = subprocess.run(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    assert (done.returncode != 0) == fails, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def install(package, folder):
    constrained = "--constraint", ROOT / "constraints.txt"
    run(UV, "pip", "install", "--quiet", "--python", "venv", *constrained, package, cwd=folder)


def borrow_bytecode(folder):
    """Compiling the dependencies again would take longer than the run. Python checks that each file fits."""
    ours, [theirs] = Path(sysconfig.get_path("purelib")), folder.glob("venv/lib/*/site-packages")
    for package in {file.parent for file in theirs.rglob("*.py")}:
        if (compiled := ours / package.relative_to(theirs) / "__pycache__").is_dir():
            shutil.copytree(compiled, package / "__pycache__", dirs_exist_ok=True)


def begin_a_study(tool, study, server):
    assert "referee-lab init" in run(tool, "run", cwd=study.parent, fails=True)
    run(tool, "init", study, "--demo", cwd=study.parent)
    assert "already exists" in run(tool, "init", cwd=study, fails=True)
    assert "pip install '.[local]'" in run(tool, "run", cwd=study, fails=True)
    config = yaml.safe_load((study / "config/config.yaml").read_text())
    closed = {"column": "observation.state", "index": "left_finger", "below": 0.016}
    config |= {
        "routers": [],
        "clips": {"count": 6, "keyframes": 1},
        "question": ["gripper", {"name": "gripper-closed", "labels": closed}],
        "referee": {"model": ["one", "other"]},
        "models": {name: {"backend": "openai", "url": server.url} for name in ("one", "other")},
    }
    (study / "config/config.yaml").write_text(yaml.safe_dump(config))


def installed_files(folder):
    [package] = folder.glob("venv/lib/*/site-packages/referee_lab")
    files = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path: path.read_bytes() for path in files}


def test_init_and_run_work_outside_the_checkout(tmp_path, server):
    source, study, tool = tmp_path / "source", tmp_path / "my study", tmp_path / "venv/bin/referee-lab"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name, follow_symlinks=False)
    run(UV, "build", "--quiet", "--python", sys.executable, "--out-dir", tmp_path, cwd=source)
    for command in (["init"], ["add", "."], ["commit", "-m", "test"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *command, cwd=source)
    run(UV, "venv", "--quiet", "--python", sys.executable, "venv", cwd=tmp_path)

    # Both ways install the same bytes, so one run speaks for both.
    install(f"referee-lab @ git+{source.as_uri()}", tmp_path)
    from_git = installed_files(tmp_path)
    run(UV, "pip", "uninstall", "--quiet", "--python", "venv", "referee-lab", cwd=tmp_path)
    install(*tmp_path.glob("*.whl"), tmp_path)
    assert installed_files(tmp_path) == from_git
    shutil.rmtree(source)
    borrow_bytecode(tmp_path)

    begin_a_study(tool, study, server)
    said = run(tool, "run", "all", "archive", "--cores", "2", cwd=study)
    assert "23 of 28 episodes pass" in said
    assert len(list((study / "results/environments").glob("*/pyproject.toml"))) == 2 + 4
    assert "is intact" in run(tool, "verify", *(study / "archives").iterdir(), cwd=tmp_path)
    assert "is intact, and done" in run(tool, "verify", study / "audits/main", cwd=tmp_path)
