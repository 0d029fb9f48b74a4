"""The real `vf-eval` of each generation, aimed at loopback only and with uploads off."""

import os
import subprocess
import sys
from pathlib import Path

UV = str(Path(sys.executable).with_name("uv"))


def install(package, target, editable=False):
    """Into a folder of its own, so that the peer's environment stays as it is. Returns its import path."""
    command = [UV, "pip", "install", "--quiet", "--no-deps", "--python", sys.executable, "--target", target]
    subprocess.run([*command, *["--editable"] * editable, package], check=True)
    return os.pathsep.join(
        [str(target), *(line for f in target.glob("*.pth") for line in f.read_text().split())]
    )


def vf_eval_command(environment, generation, name, model, url, count, output, concurrency=8):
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


def offline(import_path, home):
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "PYTHONPATH": import_path,
        "KEY": "none",
        "HF_HUB_OFFLINE": "1",
    }
