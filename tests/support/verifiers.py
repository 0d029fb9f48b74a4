"""The real `vf-eval` of each generation, aimed at loopback only and with uploads off."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path

from tests.support.studies import jsonl

UV = str(Path(sys.executable).with_name("uv"))


@contextmanager
def installed(package, environment, editable=False):
    def pip(*arguments):
        subprocess.run([UV, "pip", *arguments, "--quiet", "--python", environment], check=True)

    name = tomllib.loads((package / "pyproject.toml").read_text())["project"]["name"]
    pip("install", "--no-deps", "--reinstall", *["--editable"] * editable, package)
    try:
        yield
    finally:
        pip("uninstall", name)


def vf_eval_command(environment, generation, name, model, url, count, output, concurrency=8, split=None):
    command = [
        str(environment / "bin/vf-eval"),
        f"referee-lab/{name}",
        "-m",
        model,
        "-n",
        str(count),
        "-r",
        "1",
        "-c",
        str(concurrency),
    ]
    if split:
        command += (
            ["--env-args", json.dumps({"split": split})]
            if generation == "0.2"
            else ["--env.taskset.split", split]
        )
    if generation == "0.2":
        return [
            *command,
            "--api-base-url",
            url,
            "--api-key-var",
            "KEY",
            "--save-results",
            "--output-dir",
            str(output),
            "--disable-tui",
        ]
    return [
        *command,
        "--no-push",
        "--client.base-url",
        url,
        "--client.api-key-var",
        "KEY",
        "--output-dir",
        str(output),
        "--no-rich",
    ]


def offline(home):
    """verifiers 0.2 asks uv whether an eval is installed."""
    return {
        "PATH": f"{Path(UV).parent}:{os.environ['PATH']}",
        "HOME": str(home),
        "KEY": "none",
        "HF_HUB_OFFLINE": "1",
    }


def rewards(output, generation):
    if generation == "0.2":
        [results] = output.rglob("results.jsonl")
        assert all(row["reward"] == row["correct_answer"] for row in jsonl(results))
        return {row["info"]["id"]: row["reward"] for row in jsonl(results)}
    [results] = output.rglob("traces.jsonl")
    traces = [trace for episode in jsonl(results) for trace in episode["traces"]]
    return {trace["task"]["data"]["id"]: trace["rewards"]["correct_answer"]["score"] for trace in traces}


def run_vf_eval(source, environment, generation, model, url, count, scratch, editable=False, split=None):
    """Install a copy of an eval, and run it. Its output goes to `scratch`/out."""
    package = shutil.copytree(source, scratch / "package")
    name = source.name.replace("_", "-")
    command = vf_eval_command(environment, generation, name, model, url, count, scratch / "out", split=split)
    with installed(package, environment, editable):
        if not editable:
            shutil.rmtree(package)
        done = subprocess.run(
            command,
            cwd=scratch,
            env=offline(scratch),
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
    assert done.returncode == 0, done.stdout + done.stderr
