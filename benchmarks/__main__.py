"""python -m benchmarks [NAME ...] [--scratch FOLDER]"""

import argparse
import importlib
import json
import os
import pkgutil
import tempfile
from pathlib import Path

from referee_lab.models.gpus import hardware

# Each module of this folder lists its own under this name.
BENCHMARKS = {
    name: benchmark
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name != "__main__"
    for name, benchmark in getattr(
        importlib.import_module(f"benchmarks.{module.name}"), "BENCHMARKS", {}
    ).items()
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; all by default")
    parser.add_argument("--scratch", type=Path, help="keep the generated footage and studies here")
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {unknown.pop()}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Else compiling imports would be measured too.
    print(json.dumps(hardware()))
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.scratch or Path(temporary)).resolve()
        for name in options.names or BENCHMARKS:
            print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
            for line in BENCHMARKS[name](scratch):
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
