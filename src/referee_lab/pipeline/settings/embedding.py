"""The settings of the rule that runs the image encoder."""

from dataclasses import dataclass, field
from pathlib import Path

from referee_lab.config import Probe
from referee_lab.models.encoder import Readout, encoder_files, encoder_gpus, require_encoder
from referee_lab.pipeline.params import Upcoming
from referee_lab.routing.router_inputs import RouterInUse


@dataclass(frozen=True)
class Embedding:
    probe: Probe
    readout: Readout
    cache: Path = field(compare=False)
    router: RouterInUse | None = None
    """A router that says which encoder it needs, if any."""
    after: tuple[Path, ...] = ()
    """The folders of the audits whose examples these features must match."""

    def files(self) -> list[Path]:
        return encoder_files(self.probe)

    def gpus(self, gpus: int) -> int:
        return encoder_gpus(self.readout, gpus)

    def check_ready(self, upcoming: Upcoming) -> None:
        if upcoming.runs_here and not self.router:
            require_encoder(self.probe, self.cache, self.readout)

    def precision(self) -> str | None:
        """Return the precision that earlier audits call for, or None where the encoder may choose."""
        if not self.after:
            return None
        from referee_lab.audit.learning.transfer import precision_after

        return precision_after(self.after)

    def encoder(self) -> Probe | None:
        """Return the encoder to run, or None for a router that turns out to use none."""
        from referee_lab.routing.embeddings import probe_like

        if not self.router:
            return self.probe
        wanted = self.router.read().encoder
        return probe_like(wanted, self.probe, self.cache, self.router.path) if wanted else None
