"""The stage that checks an audit's input against its clips, before any model or person is asked."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from referee_lab.config import Probe, Study
from referee_lab.pipeline.stage import Job, stage
from referee_lab.pipeline.stages.pool import POOL, AuditTerms, require_files, terms_of

if TYPE_CHECKING:
    from referee_lab.audit.inputs import AuditInput


@dataclass(frozen=True)
class InputSettings:
    terms: AuditTerms
    encoder: Probe | None

    def input(self, job: Job) -> "AuditInput":
        from referee_lab.models.encoder import encoder_identity

        encoder = encoder_identity(self.encoder, self.terms.cache) if self.encoder else None
        return self.terms.input(job).model_copy(update={"encoder": encoder})


def input_settings(study: Study) -> InputSettings:
    terms = terms_of(study)
    return InputSettings(terms, study.probe if terms.audit.learn else None)


@stage(
    input_settings,
    after=POOL,
    watches=lambda settings: settings.terms.watched(),
    check=lambda settings, start: require_files(settings.terms, start),
)
def audit_input(job: Job, settings: InputSettings) -> None:
    from referee_lab.audit.validate import check_input

    check_input(settings.input(job))
