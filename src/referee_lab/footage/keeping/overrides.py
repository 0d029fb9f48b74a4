"""Reads overrides.csv: a person's last word on single episodes, for as long as they stay as they were."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.labels.episode_names import EpisodeFinder, OtherFootageError
from referee_lab.footage.quality.faults import Inspection
from referee_lab.storage.files import digest, read_json, write_json
from referee_lab.storage.tables import TableRow, read_table

log = logging.getLogger(__name__)
_KEEP = {
    **dict.fromkeys(["yes", "y", "true", "1", "1.0", "keep"], True),
    **dict.fromkeys(["no", "n", "false", "0", "0.0", "drop"], False),
}
_FORMAT = 1


@dataclass(frozen=True)
class Override:
    """Keeps or drops an episode, whatever the checks say."""

    keep: bool
    reason: str
    row: TableRow

    def warn(self, problem: str) -> None:
        """Log why the row has no effect."""
        _warn_once(str(self.row.error(problem)))


@cache
def _warn_once(text: str) -> None:
    """Log a warning once, though the report and the console each read the file."""
    log.warning("%s", text)


def read_overrides(
    path: Path | None,
    footage: str,
    inspection: Inspection,
    memory: Path,
    last_listed: Mapping[str, str],
) -> dict[str, Override]:
    """Return the overrides that still hold, by episode, and note what each row was about.

    Args:
        footage: The dataset's name, for messages.
        memory: The file that remembers the content which each row was written for.
        last_listed: The contents in the last list, which the author of a new row had before them.
    """
    if not (path and path.exists()):
        return {}
    known: dict[str, str] = read_json(memory)["rows"] if memory.exists() else {}
    finder = EpisodeFinder((Episode(name, "") for name in inspection.episodes()), footage)
    contents, meant, overrides = inspection.contents, {}, dict[str, Override]()
    for row in read_table(path, ["episode", "keep"], ["reason"]):
        if not row["keep"]:
            continue
        if (keep := _KEEP.get(row["keep"].casefold())) is None:
            raise row.error(f'keep is "{row["keep"]}". Write yes or no, or leave the cell empty.')
        reason = " ".join(row["reason"].split())
        override, key = Override(keep, reason, row), digest(row["episode"], keep, reason)
        try:
            episode = str(finder.find(row).episode)
        except OtherFootageError:
            if key not in known:
                raise
            meant[key] = known[key]
            override.warn(
                f"{footage} no longer has episode {row['episode']}, so the row has lapsed. Delete it."
            )
            continue
        meant[key] = known.get(key) or last_listed.get(episode) or contents[episode]
        if meant[key] != contents[episode]:
            override.warn(
                f"episode {episode} has changed since the row was written, so the row has lapsed. "
                "Delete it, or change its reason to renew it."
            )
        elif overrides.setdefault(episode, override).keep != keep:
            raise row.error(f"an earlier row says the opposite of episode {episode}. Keep one of the two.")
    if meant != known:
        write_json(memory, {"format": _FORMAT, "rows": meant})
    return overrides
