"""A single-turn, multimodal eval of the referee-lab family, for verifiers 0.2 and 0.4."""

from importlib.metadata import version

# The two generations share no API, and each finds its own entry points here.
if tuple(int(part) for part in version("verifiers").split(".")[:2]) < (0, 4):
    from .single_turn import load_environment

    __all__ = ["load_environment"]
else:
    from .taskset import ClipEnv, ClipHarness, ClipTaskset

    __all__ = ["ClipEnv", "ClipHarness", "ClipTaskset"]
