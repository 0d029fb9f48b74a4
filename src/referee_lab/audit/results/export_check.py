"""What a written audit lets be exported, once it is shown to be about the footage in hand."""

from collections.abc import Sequence
from pathlib import Path

from referee_lab.audit.items import Items
from referee_lab.audit.results.load import LoadedAudit, load_audit
from referee_lab.audit.results.warnings import unconfirmed_drops
from referee_lab.audit.store.clip_lists import read_measured, read_pool
from referee_lab.audit.verify import verify_audit
from referee_lab.episodes_passing import FailedEpisode
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Clip


def audited_verdicts(
    root: Path, clips: Sequence[Clip], min_share: float, trim: bool
) -> tuple[dict[str, tuple[int, int] | None], list[FailedEpisode]]:
    """Return the episodes that pass, with the frames that `trim` leaves, and those that fail."""
    if not (verification := verify_audit(root)).ok:
        raise UserError(verification.describe(root))
    audit = load_audit(root)
    _require_current(audit, clips, min_share)
    passed: dict[str, tuple[int, int] | None] = dict.fromkeys(map(str, audit.passing_episodes))
    if trim:
        passed = {str(span.episode): (span.first_frame, span.last_frame) for span in audit.keep.spans}
    if trim and not passed:
        raise UserError(
            "export.trim: trimming leaves nothing, since every episode fails in its middle or throughout. "
            f"{audit.folder.episodes} says why. Change those checks, or lower export.min_share."
        )
    failed = [
        FailedEpisode(
            str(row.episode), row.clips, row.passing, row.open, row.reason or "its trimmed part fails"
        )
        for row in audit.episode_records
        if str(row.episode) not in passed
    ]
    return passed, failed


def unconfirmed_line(root: Path, trim: bool) -> str | None:
    """Say how many of the audit's drops are unconfirmed, if any are."""
    audit = load_audit(root)
    settings = audit.certificate.subject.settings
    if counts := audit.certificate.episodes:
        count = counts.unconfirmed_after_trim if trim else counts.unconfirmed_drops
        return unconfirmed_drops(count, settings) if count else None
    if all(row.passed for row in audit.episode_records):
        return None
    return "This audit began before drops were confirmed, so some may rest on the referee's word alone."


def _require_current(audit: LoadedAudit, clips: Sequence[Clip], min_share: float) -> None:
    """Refuse an audit that waits, or whose clips are not these: one camera's, cut back to back."""
    root, subject = audit.folder.root, audit.certificate.subject
    audit.require_verdicts()
    if subject.min_share != min_share:
        raise UserError(
            f"export.audit: {root} passed its episodes at a min_share of {subject.min_share:g}. Set "
            "export.min_share to that, or run that audit again, which keeps every answer."
        )
    if subject.settings.only_new:
        covered = {row.episode for row in audit.episode_records}
        clips = [clip for clip in clips if clip.episode in covered]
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
            raise UserError(
                f"export.audit: {root} is about other clips than dataset and clips now give "
                f"({subject.footage}, as it was then). Point the config at that footage, or audit this one."
            )
