"""Every stage. The Snakefile imports these, so a job imports its heavy libraries when it runs."""

from referee_lab.pipeline.stages import costs, exporting, labelling, sealing

__all__ = ["costs", "exporting", "labelling", "sealing"]
