"""Finding the image encoder that a stored router was made with."""

from pathlib import Path

from referee_lab.config import Probe
from referee_lab.errors import UserError
from referee_lab.models.backends import Identity
from referee_lab.models.encoder import Readout, encoder_identity


def probe_like(
    wanted: Identity, configured: Probe, cache: Path, router: Path, readout: Readout = "pooled"
) -> Probe:
    """Return the `probe` settings whose identity is `wanted`, the one that `router` records."""
    probe = configured if "files" in wanted else Probe(encoder=wanted["weights"], revision=wanted["revision"])
    found = encoder_identity(probe, cache, readout)
    if "pooling" in found and "pooling" not in wanted:
        raise UserError(
            f"{router} was fitted on {wanted['weights']} through a pooling layer that may have been random. "
            "Make the router again: no model is asked anew."
        )
    if found != wanted:
        raise UserError(f"{router} was made with the encoder {wanted['weights']}. Point probe.encoder at it.")
    return probe
