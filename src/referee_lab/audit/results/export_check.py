"""Whether a written audit may decide what is exported from the footage in hand."""

from collections.abc import Sequence

from referee_lab.audit.items import Items, clips_for, read_pool
from referee_lab.audit.results.load import LoadedAudit
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Clip


def require_current(audit: LoadedAudit, clips: Sequence[Clip], min_share: float) -> None:
    root, subject = audit.folder.root, audit.certificate.subject
    if audit.certificate.status != "done":
        raise UserError(f"export.audit: {root} still waits for its judge. Finish it first.")
    if subject.min_share != min_share:
        raise UserError(
            f"export.audit: {root} passed its episodes at a min_share of {subject.min_share:g}. Set "
            "export.min_share to that, or run that audit again, which costs no answer."
        )
    pool, episodes = read_pool(audit.folder.pool), {clip.episode for clip in clips}
    for check in subject.settings.checks:
        audited = pool[check.name]
        if check.per == "clip":
            now = Items.of(check, list(clips_for(check, clips)))
            same = (now.episodes, now.contents) == (audited.episodes, audited.contents)
        else:
            same = episodes.issuperset(audited.episodes)
        if not same:
            raise UserError(
                f"export.audit: {root} is about other clips than dataset and clips now give "
                f"({subject.footage}, as it was then). Point the config at that footage, or audit this one."
            )
