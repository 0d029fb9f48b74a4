# Measure where a cheap vision-language model fails on video QA, and find a router that can be trusted.

from snakemake.utils import min_version

min_version("9.27")

# A study given with --configfile replaces the default one, and is not merged into it.
if not workflow.configfiles and os.path.exists("config/config.yaml"):

    configfile: "config/config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/inputs.smk"
include: "workflow/rules/audit_inputs.smk"
include: "workflow/rules/hooks.smk"
include: "workflow/rules/footage.smk"
include: "workflow/rules/ask.smk"
include: "workflow/rules/family.smk"
include: "workflow/rules/bench.smk"
include: "workflow/rules/routers.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/seal.smk"
include: "workflow/rules/label.smk"
include: "workflow/rules/route.smk"
include: "workflow/rules/audit.smk"
include: "workflow/rules/export.smk"
include: "workflow/rules/estimate.smk"


rule all:
    """The study through its seal, and the audit if the config has one."""
    default_target: True
    input:
        [getattr(rules, target).output for target in study.default_targets],
