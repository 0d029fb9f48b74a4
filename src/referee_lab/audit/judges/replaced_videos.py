"""Keeps a judge's rows about a video from answering the one that has replaced it."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from referee_lab.audit.items import Items
from referee_lab.audit.store.private_files import read_private_file
from referee_lab.config.section import beside
from referee_lab.footage.labels.read import Label
from referee_lab.messages.plurals import counted
from referee_lab.storage.files import digest, write_json

log = logging.getLogger(__name__)
_KEY_LENGTH, _NAMED = 20, 3


class RowBindings:
    """Remembers, for all the audits of a study, which clips an episode's rows were first read for."""

    def __init__(self, audits: Path, file: Path, footage: object) -> None:
        """Open the record for a judge's file. `footage` is all that says how its clips are cut."""
        self._path, self._file, self._footage = beside(audits, ".{}-judged-videos.json"), file, footage

    def current(self, check: str, labels: Sequence[Label], items: Items) -> list[Label]:
        """Leave out the rows of each episode whose clips have changed while those rows have not."""
        clips, rows = defaultdict(list), defaultdict(set)
        for episode, content in zip(items.episodes, items.contents, strict=True):
            clips[episode].append(content)
        for label in labels:
            if not label.states_hash and label.episode.episode in clips:
                rows[label.episode.episode].add(repr((label.start, label.end, label.answer)))
        replaced = []
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock")):  # Another audit of the study may be running.
            first_read = self._read()
            for episode, own in rows.items():
                key = digest(self._file.name, self._footage, check, episode)[:_KEY_LENGTH]
                now = [digest(sorted(own))[:_KEY_LENGTH], digest(clips[episode])[:_KEY_LENGTH]]
                if first_read.get(key, now)[0] != now[0] or key not in first_read:
                    first_read[key] = now
                elif first_read[key] != now:
                    replaced.append(episode)
            write_json(self._path, first_read)
        if replaced:
            log.warning(
                "%s: the rows about %s were written for a video that has since been replaced, and are not "
                "used: %s. Write them again, or fill in wanted.csv. If they still hold, rename the file.",
                self._file,
                counted(len(replaced), "episode"),
                ", ".join(map(str, replaced[:_NAMED])) + (" and more" if len(replaced) > _NAMED else ""),
            )
        stale = set(replaced)
        return [label for label in labels if label.states_hash or label.episode.episode not in stale]

    def _read(self) -> dict[str, list[str]]:
        return read_private_file(self._path, "trust every row")
