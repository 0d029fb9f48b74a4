"""Whether a written audit may decide what is exported from the footage in hand."""

from collections.abc import Sequence

from referee_lab.audit.items import Items
from referee_lab.audit.results.load import LoadedAudit
from referee_lab.audit.store.clip_lists import read_measured, read_pool
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Clip


def require_current(audit: LoadedAudit, clips: Sequence[Clip], min_share: float) -> None:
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
