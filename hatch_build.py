"""Puts the workflow into wheels. An editable install must use the checkout's, not a copy that goes stale."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUNDLED = [
    "Snakefile",
    "environment.yml",
    "environment-pins.txt",
    "config",
    "workflow/rules",
    "workflow/scripts",
    "examples/simulated-faults",
    "examples/simulated-wrist",
]


class BundleWorkflow(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name == "wheel" and version != "editable":
            build_data["force_include"] |= {name: f"referee_lab/bundled/{name}" for name in BUNDLED}
            build_data["force_include"]["workflow/profiles"] = "referee_lab/bundled/profiles"
