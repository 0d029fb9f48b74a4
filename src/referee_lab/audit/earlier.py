"""The audits that `after` lists, and what a later one takes from them. Their folders are only read."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.items import question_keys
from referee_lab.audit.store.certificate import AuditMetadata, read_certificate
from referee_lab.audit.store.clip_lists import audited_items, read_timeline
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.judge_answers import JudgeAnswers
from referee_lab.audit.store.ledger import Entry, read_ledger
from referee_lab.config import Audit, public_name
from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue, Episode

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Earlier:
    name: str
    folder: AuditFolder
    subject: AuditMetadata

    @classmethod
    def read(cls, audits: Path, name: str) -> "Earlier":
        folder = AuditFolder(audits / name)
        if not folder.certificate.exists():
            raise UserError(
                f"audit.after: there is no audit in {folder.root}. Run it first, or correct the name."
            )
        return cls(name, folder, read_certificate(folder).subject)

    def answers_for(self, tallies: Iterable[JudgeAnswers]) -> list[Entry]:
        """Return what the same judge told this audit about today's very clips, which is not asked again."""
        entries = read_ledger(self.folder.ledger)
        return [
            replace(entry, inherited_from=self.name)
            for tally in tallies
            for entry in entries
            if (position := tally.position(entry)) is not None and position not in tally.history
        ]


def earlier_audits(given: AuditInput) -> list[Earlier]:
    """Read the audits under `after`, and refuse one of another question or encoder."""
    found = [Earlier.read(given.audits, name) for name in dict.fromkeys(given.settings.after)]
    for audit in found:
        if given.settings.questions and audit.subject.settings.questions:
            _require_same_question(given.settings, audit)
            _require_same_encoder(given.encoder, audit)
    return found


def _require_same_question(settings: Audit, audit: Earlier) -> None:
    ours, theirs = question_keys(settings.questions), question_keys(audit.subject.settings.questions)
    changed = [name for name, key in ours.items() if name in theirs and key not in theirs.values()]
    if changed or set(ours.values()).isdisjoint(theirs.values()):
        asked = next(c for c in audit.subject.settings.questions if not changed or c.name == changed[0])
        raise UserError(
            f'audit.after: "{audit.name}" asked another question: "{asked.text}". Give the check the same '
            "text, guidance and answers as it had there, or take that audit out of `after`."
        )


def _require_same_encoder(encoder: Mapping[str, object] | None, audit: Earlier) -> None:
    theirs = audit.subject.encoder
    if encoder and theirs and encoder != theirs:
        raise UserError(
            f'audit.after: "{audit.name}" used another encoder, {_named(theirs)}, and this audit uses '
            f"{_named(encoder)}. Set `probe` as it was there, or take that audit out of `after`."
        )
    if encoder and not theirs:
        log.warning('audit.after: "%s" ran without `learn`, so it has no features to train on.', audit.name)


def _named(encoder: Mapping[str, object]) -> str:
    return " ".join(str(value) for value in encoder.values() if value)


def covered_episodes(after: Sequence[str], audits: Path, catalogue: Catalogue, source: str) -> set[str]:
    """Name the episodes that `only_new` leaves out, before any is decoded.

    A name alone does not do, since every dataset has an episode 0 and every camera card a first video.
    """
    covered: set[str] = set()
    listed: dict[str, dict[int | str, Episode]] = {}
    for audit in _with_those_before(after, audits):
        items = audited_items(audit.folder)[0]
        camera = items.cameras[0] if items.cameras[0] in catalogue.cameras() else catalogue.cameras()[0]
        if camera not in listed:
            listed[camera] = {episode.episode: episode for episode in catalogue.episodes(camera)}
        seconds = dict(zip(items.episodes, items.ends, strict=True))
        timeline = read_timeline(audit.folder) if audit.folder.timeline.exists() else None
        sources = dict(zip(timeline.episodes, timeline.sources, strict=True)) if timeline else {}
        same_name = audit.subject.footage == public_name(source)
        for name in {*seconds, *sources} & listed[camera].keys():
            episode = listed[camera][name]
            if not episode.problem and _is_the_same(
                episode, catalogue, seconds.get(name), sources.get(name), same_name
            ):
                covered.add(str(name))
    if not covered:
        log.warning("audit.only_new: none of this footage was in %s, so all is audited.", ", ".join(after))
    return covered


def _with_those_before(after: Sequence[str], audits: Path) -> Iterator[Earlier]:
    """Follow `after` through audits that were `only_new` too, so that a night need name only the last."""
    waiting, met = list(after), set[str]()
    while waiting:
        if (name := waiting.pop()) not in met:
            met.add(name)
            yield (audit := Earlier.read(audits, name))
            if audit.subject.settings.only_new:
                waiting += audit.subject.settings.after


def _is_the_same(
    episode: Episode, catalogue: Catalogue, seconds: float | None, source_hash: str | None, same_name: bool
) -> bool:
    """Know a LeRobot episode by its length, since its video file grows, and a plain video by its content."""
    if episode.length and episode.fps:
        if seconds is not None and abs(seconds * episode.fps - episode.length) >= 1:
            return False
        if same_name:
            return True
    if source_hash is None:  # Format 1 kept none.
        return same_name
    return (
        catalogue.source.exists(episode.file) and catalogue.source.content_hash(episode.file) == source_hash
    )
