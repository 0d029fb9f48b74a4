"""The settings of every rule, by its name."""

from referee_lab.config import Study
from referee_lab.pipeline.params import RuleSettings
from referee_lab.pipeline.settings import (
    asking,
    audit,
    bench,
    estimate,
    family,
    footage,
    report,
    routing,
    verdicts,
)
from referee_lab.pipeline.settings.embedding import Embedding
from referee_lab.provenance.public_config import public_config


def embedding(study: Study, name: str) -> Embedding | None:
    """Return how the clips of this name are embedded, or None if nothing needs that."""
    if name.startswith("audit-"):
        return audit.audit_features(study)
    return routing.route_features(study) if name == footage.ROUTE else bench.probe_features(study)


RULES: dict[str, RuleSettings] = {
    name: settings
    for module in (footage, asking, family, bench, routing, report, audit, verdicts, estimate)
    for name, settings in module.RULES.items()
}
RULES["seal"] = RuleSettings(
    ["seal.py"],
    {
        "config": public_config,
        "unneeded": lambda study: [name for name, rule in RULES.items() if not rule.is_needed(study)],
    },
)
RULES["archive"] = RuleSettings(["archive.py"], {"config": public_config})
RULES["ask"] = RuleSettings(
    ["ask.py"], unwatched={"asking": lambda study, role: RULES[role].picks["asking"](study)}, is_batch=True
)
RULES["embed"] = RuleSettings(["embed.py"], {"embedding": embedding}, is_batch=True)
