"""python -m benchmarks [NAME ...] [--scratch FOLDER]"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from benchmarks import (
    app,
    audit_defaults,
    audit_power,
    audit_scaling,
    calls,
    candidate,
    defects,
    features,
    footage,
    learning,
    preparing,
    scaling,
)
from referee_lab.models.gpus import hardware

BENCHMARKS = {
    "calls": calls.cpu_per_call,
    "busy": calls.server_kept_busy,
    "ranges": footage.bytes_fetched,
    "keyframes": footage.cpu_per_keyframe,
    "recordings": footage.long_recordings,
    "preparing": preparing.until_the_first_clip,
    "start-up": preparing.start_up,
    "defects": defects.planted_defects,
    "defects-tuning": defects.planted_defects_in_tuning,
    "rig": defects.whole_rig,
    "planning": footage.planning_memory,
    "rerun": scaling.idle_rerun,
    "scaling": scaling.tenfold,
    "audit-scaling": audit_scaling.audit_tenfold,
    "candidate": candidate.on_real_footage,
    "large-split": candidate.large_split,
    "judged": audit_power.judged_share,
    "decided": audit_power.decided_share,
    "missed": audit_power.missed_defects,
    "default-missed": audit_power.default_missed,
    "drops": audit_defaults.confirmed_drops,
    "drops-real": audit_defaults.confirmed_drops_on_droid,
    "second-looks": audit_defaults.second_looks,
    "second-looks-broken": audit_defaults.second_looks_broken,
    "broken": audit_power.broken_promises,
    "hours": audit_power.hours_interval,
    "certifying": audit_power.own_time,
    "learned": learning.learned_referee,
    "untuned": learning.untuned_question,
    "one-keyframe": learning.keyframes_compared,
    "smolvlm": learning.smolvlm_referee,
    "days": learning.third_day,
    "learning": learning.learning_at_scale,
    "features": features.cpu_per_frame,
    "next-clip": app.next_clip,
    "one-command": app.one_command,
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
