"""The settings of the rule that runs the image encoder."""

from dataclasses import dataclass, field
from pathlib import Path

from referee_lab.config import Probe
from referee_lab.models.encoder import Readout, encoder_files, encoder_gpus, require_encoder
from referee_lab.pipeline.params import Upcoming


@dataclass(frozen=True)
class Embedding:
    """Which image encoder runs on a set of clips, and what is read from it."""

    probe: Probe
    readout: Readout
    cache: Path = field(compare=False)
    after: tuple[Path, ...] = ()
    """The folders of the audits whose examples these features must match."""
    in_precision: str | None = None

    def files(self) -> list[Path]:
        return encoder_files(self.probe)

    def gpus(self, gpus: int) -> int:
        return encoder_gpus(self.readout, gpus)

    def check_ready(self, upcoming: Upcoming) -> None:
        if upcoming.runs_here:
            require_encoder(self.probe, self.cache, self.readout)

    def precision(self) -> str | None:
        """Return the precision that a router or earlier audits call for, or None for any."""
        if not self.after:
            return self.in_precision
        from referee_lab.audit.learning.transfer import precision_after

        return precision_after(self.after)

    def resolved(self) -> "Embedding | None":
        """Return the embedding that is to be computed, once the job has its inputs."""
        return self
