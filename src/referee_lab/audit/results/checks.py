"""A measured check's entry in the certificate."""

from referee_lab.audit.results.decisions import Decided
from referee_lab.audit.store.certificate import MeasureResult
from referee_lab.config.checks import MeasuredCheck


def measure_result(check: MeasuredCheck, decided: Decided) -> MeasureResult:
    """Count the clips that a measured check fails."""
    return MeasureResult(
        name=check.name,
        camera=decided.items.cameras[0],
        measurement=check.measurement.description,
        threshold=check.threshold,
        clips=len(decided.items),
        failing=int(decided.fails.sum()),
    )
