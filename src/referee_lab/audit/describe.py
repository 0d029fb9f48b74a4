"""Gathers what a certificate says of its subject, and refuses input that would spoil a stored audit."""

from referee_lab.audit.checks import clip_terms
from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.method.attempt import fewest_answers
from referee_lab.audit.pool import AuditFootage
from referee_lab.audit.results.groups import episode_groups
from referee_lab.audit.settings import kept_defaults
from referee_lab.audit.store.attempts import promises_of, public_settings
from referee_lab.audit.store.certificate import AuditMetadata, read_certificate
from referee_lab.audit.store.clip_lists import audited_items
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.ledger import now
from referee_lab.audit.store.rig import Rig
from referee_lab.config import FromFile
from referee_lab.config.label_file import LabelFile
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import LeftOut


def describe_audit(audit_input: AuditInput, footage: AuditFootage) -> AuditMetadata:
    """Check the input, and gather what the certificate says about its subject."""
    folder = AuditFolder(audit_input.root)
    stored = read_certificate(folder) if folder.certificate.exists() else None
    _check_budget(audit_input, footage)
    _check_own_files(audit_input, folder)
    if stored and stored.status != "waiting":
        _check_shares_a_clip(folder, stored.subject, footage)
    first, outside = next(iter(footage.cuts.values())), _outside(footage)
    summary, asked = (
        first.folder.summary,
        (name for pool in footage.pools.values() for name in pool.items.episodes),
    )
    episodes = dict.fromkeys([*footage.timeline.episodes, *asked, *(gap.episode for gap in outside)])
    return AuditMetadata(
        footage=summary.dataset,
        revision=summary.revision,
        attribution=summary.attribution,
        defaults=kept_defaults(folder.root),
        began=stored.subject.began if stored else now(),
        settings=public_settings(audit_input.settings),
        cut=audit_input.cut,
        judge=audit_input.judge,
        referee=audit_input.referee,
        escalate_to=audit_input.escalate_to,
        encoder=audit_input.encoder,
        min_share=audit_input.min_share,
        outside=outside,
        without_task=footage.without_task(),
        groups=episode_groups(audit_input, episodes),
        rig=Rig.of(first.clips),
        rig_changes=[],
        split=audit_input.split,
        terms=clip_terms(
            audit_input.settings, audit_input.catalogue(), audit_input.dataset.camera, audit_input.min_share
        ),
        inspection=audit_input.inspected().of(episodes),
    )


def _outside(footage: AuditFootage) -> list[LeftOut]:
    """List the footage that gave no clips. An episode that several cuts leave out counts once."""
    outside: list[LeftOut] = []
    for cut in footage.cuts.values():
        listed = {gap.episode for gap in outside}
        outside += [gap for gap in cut.folder.summary.left_out if gap.episode not in listed]
    return outside


def _check_shares_a_clip(folder: AuditFolder, stored: AuditMetadata, footage: AuditFootage) -> None:
    """Refuse to replace a finished audit by one of other footage."""
    if not folder.pool.exists():
        return
    audited = {content for items in audited_items(folder) for content in items.contents}
    lists = [*(pool.items for pool in footage.pools.values()), *(cut.items for cut in footage.cuts.values())]
    if all(audited.isdisjoint(items.contents) for items in lists):
        raise UserError(
            f"audit.name: {folder.root} holds a finished audit of {stored.footage}, which shares no clip "
            "with what `dataset` and `clips` now give. Set audit.name to a new name, or put those keys back."
        )


def _check_budget(audit_input: AuditInput, footage: AuditFootage) -> None:
    settings = audit_input.settings
    if settings.budget is None:
        return
    pools = footage.pools.values()
    least = sum(fewest_answers(len(pool.clips), promises_of(pool.check, settings)) for pool in pools)
    if settings.budget < least:
        raise UserError(
            f"audit.budget: {settings.budget:,} answers are too few to certify anything, even if the referee "
            f"is never wrong. These promises take at least {least:,}. Raise `budget` or `max_error`."
        )


def _check_own_files(audit_input: AuditInput, folder: AuditFolder) -> None:
    written = {path.resolve() for path in [*folder.ours(), folder.wanted]}
    for key in ("judge", "group_by"):
        if (
            isinstance(named := getattr(audit_input.settings, key), FromFile | LabelFile)
            and named.file.resolve() in written
        ):
            raise UserError(f"audit.{key}: the audit writes {named.file} itself. Keep your file elsewhere.")
