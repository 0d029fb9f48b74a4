"""A stage's receipt: under which key it ran, on what, and what it left in the results.

Snakemake misses changed content under an old date, edits to imported modules, and anything at all once
.snakemake/ is gone. So the plan checks receipts, and Snakemake only sees that one is missing.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from referee_lab.files import Row, digest, file_sha256, read_json, write_json
from referee_lab.paths import Paths


def listing(folder: Path) -> str:
    walked = ((os.path.relpath(parent, folder), sorted(names)) for parent, _, names in os.walk(folder))
    return digest(sorted(entry for entry in walked if entry[1] and not entry[0].endswith("__pycache__")))


def write_receipt(
    paths: Paths, stage: str, key: str, upstream: Iterable[str], outputs: Iterable[Path], retry: bool
) -> None:
    root = paths.results.root
    receipt: Row = {
        "key": key,
        "retry": retry,
        # A token new to each run: a later stage is current only if it read this very one.
        "run": os.urandom(8).hex(),
        "upstream": {name: read_json(paths.receipt(name))["run"] for name in upstream},
        "outputs": {str(f.relative_to(root)): file_sha256(f) for f in outputs if f.is_relative_to(root)},
    }
    if stage == "seal":
        receipt["listing"] = listing(root)
    write_json(paths.receipt(stage), receipt)


def valid_run(paths: Paths, stage: str, key: str, upstream: dict[str, str | None]) -> str | None:
    """The receipt's token, if the stage need not run again."""
    root = paths.results.root
    try:
        receipt = read_json(paths.receipt(stage))
        valid = (
            (receipt["key"], receipt["upstream"], receipt["retry"]) == (key, upstream, False)
            and all(file_sha256(root / name) == known for name, known in receipt["outputs"].items())
            and ("listing" not in receipt or receipt["listing"] == listing(root))
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return str(receipt["run"]) if valid else None
