"""What can be found wrong with an audit's input before any model or person is asked."""

from collections.abc import Mapping
from pathlib import Path

from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.items import applies
from referee_lab.audit.judges.judge_file import read_answers
from referee_lab.audit.learning.drift import Rig
from referee_lab.audit.learning.transfer import earlier_audits
from referee_lab.audit.method.attempt import fewest_answers
from referee_lab.audit.pool import CheckPool, load_material
from referee_lab.audit.results.groups import episode_groups
from referee_lab.audit.store.attempts import promises_of, public_settings
from referee_lab.audit.store.certificate import AuditMetadata
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.config import FromFile
from referee_lab.errors import UserError


def check_input(given: AuditInput) -> None:
    """It needs the clips, but neither readings nor features, and it writes nothing."""
    material = load_material(given)
    subject_of(given, material)
    earlier_audits(given)
    if file := given.settings.judge_file:
        read_answers(file, given, material)


def subject_of(given: AuditInput, material: Mapping[str, CheckPool]) -> AuditMetadata:
    _check_budget(given, material)
    _check_own_files(given)
    checks = sorted(material.values(), key=lambda one: one.check.per != "clip")
    summaries = [one.folder.summary for one in checks]
    skipping = (one for one in checks if one.check.needs_task)
    lacking = (clip.episode for one in skipping for clip in one.all_clips if not applies(one.check, clip))
    without_task = list(dict.fromkeys(lacking))
    episodes = dict.fromkeys([*(episode for one in checks for episode in one.items.episodes), *without_task])
    # An episode that cannot be decoded is left out of both cuts, and its hours must count once.
    outside = list(summaries[0].left_out)
    listed = {part.episode for part in outside}
    outside += dict.fromkeys(p for summary in summaries for p in summary.left_out if p.episode not in listed)
    return AuditMetadata(
        footage=summaries[0].dataset,
        revision=summaries[0].revision,
        attribution=summaries[0].attribution,
        settings=public_settings(given.settings),
        judge=given.judge,
        referee=given.referee,
        escalate_to=given.escalate_to,
        encoder=given.encoder,
        min_share=given.min_share,
        outside=outside,
        without_task=without_task,
        groups=episode_groups(given, episodes),
        rig=Rig.of(checks[0].all_clips),
        rig_changes=[],
    )


def _check_budget(given: AuditInput, material: Mapping[str, CheckPool]) -> None:
    settings = given.settings
    least = sum(fewest_answers(len(one.clips), promises_of(one.check, settings)) for one in material.values())
    if settings.budget is not None and settings.budget < least:
        raise UserError(
            f"audit.budget: {settings.budget:,} answers are too few to certify anything, even if the referee "
            f"is never wrong. These promises take at least {least:,}. Raise `budget` or `max_error`."
        )


def _check_own_files(given: AuditInput) -> None:
    folder = AuditFolder(given.audits / given.settings.name)
    written = set(map(Path.resolve, [*folder.ours(), folder.wanted]))
    for key in ("judge", "group_by"):
        if isinstance(named := getattr(given.settings, key), FromFile) and named.file.resolve() in written:
            raise UserError(f"audit.{key}: the audit writes {named.file} itself. Keep your file elsewhere.")
