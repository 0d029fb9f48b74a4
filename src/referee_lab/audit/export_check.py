"""Refuses to export by an audit that waits, does not verify, or is about other footage."""

from collections.abc import Sequence
from pathlib import Path

from referee_lab.audit.items import Items
from referee_lab.audit.nights import NothingNew
from referee_lab.audit.results.load import LoadedAudit
from referee_lab.audit.results.warnings import unconfirmed_drops
from referee_lab.audit.store.clip_lists import read_measured, read_pool
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.verify import verify_audit
from referee_lab.config import Export
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Clip, ClipFolder
from referee_lab.footage.keeping.listing import Listing
from referee_lab.footage.quality.faults import Inspection
from referee_lab.messages.plurals import counted


def exportable_audit(root: Path, export: Export, clips: ClipFolder | None) -> LoadedAudit | None:
    """Open the audit that an export follows. It is None for a night that had nothing new.

    Args:
        clips: The footage as it is cut now, which only an audit from before format 3 needs.
    """
    if NothingNew.read(folder := AuditFolder(root)):
        return None
    if not (verification := verify_audit(root)).ok:
        raise UserError(verification.describe(root))
    (audit := LoadedAudit(folder)).require_verdicts()
    if (min_share := audit.certificate.subject.min_share) != export.min_share:
        raise UserError(
            f"export.audit: {root} passed its episodes at a min_share of {min_share:g}. Set "
            "export.min_share to that, or run that audit again, which keeps every answer."
        )
    if (export.trim and not audit.certificate.episodes) or (export.split and not audit.knows_contents):
        raise UserError(
            f"{root} has audit format {audit.certificate.format}, which holds no such spans. "
            "Run that audit again with this export section, which costs no answer."
        )
    if clips is not None and not audit.knows_contents:
        _require_same_clips(audit, list(clips))
    return audit


def audited_episodes(audit: LoadedAudit) -> list[int | str] | None:
    """Name the episodes of an audit of a Hub dataset, which may have read a part of it. None is all."""
    subject = audit.certificate.subject
    return (
        [row.episode for row in audit.episode_records]
        if subject.revision and not subject.settings.only_new
        else None
    )


def require_decided(root: Path, listing: Listing, inspection: Inspection) -> None:
    """Refuse a list on which an episode lacks a verdict, since it is new or has changed."""
    broken = inspection.broken()
    if new := [o.episode for o in listing.outcomes if not o.verdict and str(o.episode) not in broken]:
        raise _other_footage(root, f"{counted(len(new), 'episode')} new or changed, first {new[0]}")


def _other_footage(root: Path, difference: str) -> UserError:
    return UserError(
        f"export.audit: {root} is about other clips than dataset and clips now give ({difference}). "
        "Point the config at that footage, or audit this one."
    )


def unconfirmed_line(audit: LoadedAudit, trim: bool) -> str | None:
    """Say how many of the audit's drops are unconfirmed, if any are."""
    settings = audit.certificate.subject.settings
    if counts := audit.certificate.episodes:
        count = counts.unconfirmed_after_trim if trim else counts.unconfirmed_drops
        return unconfirmed_drops(count, settings) if count else None
    if all(row.passed for row in audit.episode_records):
        return None
    return "This audit began before drops were confirmed, so some may rest on the referee's word alone."


def _require_same_clips(audit: LoadedAudit, clips: Sequence[Clip]) -> None:
    """Refuse an audit whose clips are not these: one camera's, cut back to back.

    It is for the formats before 3, which do not know their episodes' contents.
    """
    subject = audit.certificate.subject
    pool, episodes = read_pool(audit.folder), {clip.episode for clip in clips}
    cuts = [(pool[check.name], check.per, check.needs_task) for check in subject.settings.questions]
    cuts += [(camera.items, "clip", False) for camera in read_measured(audit.folder)]
    cameras = {audited.cameras[0] for audited, _, _ in cuts}
    for audited, per, with_task in cuts:
        if (
            per == "clip"
            and clips
            and (audited.cameras[0] == clips[0].camera or clips[0].camera not in cameras)
        ):
            now = Items.of([clip for clip in clips if clip.task or not with_task], with_task)
            same = (now.episodes, now.contents) == (audited.episodes, audited.contents)
        else:
            same = (episodes | {gap.episode for gap in subject.outside}).issuperset(audited.episodes)
        if not same:
            raise _other_footage(audit.folder.root, f"{subject.footage}, as it was then")
