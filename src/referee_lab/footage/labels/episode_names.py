"""Finding the episode that a row of a user's table names, however it is written."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from referee_lab.footage.datasets.episodes import Episode
from referee_lab.storage.tables import TableRow


def _plain_path(path: str) -> str:
    # macOS and Windows compose accents differently, and ignore case.
    return unicodedata.normalize("NFC", path).replace("\\", "/").strip().removeprefix("./").casefold()


class EpisodeFinder:
    def __init__(self, episodes: Iterable[Episode]) -> None:
        self._exact: dict[str, Episode] = {}
        self._by_path: dict[str, list[Episode]] = defaultdict(list)
        self._by_name: dict[str, list[Episode]] = defaultdict(list)
        for episode in episodes:
            self._exact[str(episode.episode)] = episode
            path = _plain_path(episode.file or str(episode.episode))
            self._by_path[path].append(episode)
            if isinstance(episode.episode, str):
                file = PurePosixPath(path)
                for name in {file.name, file.stem, path.removesuffix(file.suffix)}:
                    self._by_name[name].append(episode)

    def find(self, row: TableRow, dataset: str) -> Episode:
        cell = row["episode"]
        if not cell:
            raise row.error("it has an answer but no episode. Fill that in.")
        number = re.fullmatch(r"(?:episode[_ ])?(\d{1,12})(?:[.,]0)?", cell, re.IGNORECASE)
        # A file's name may itself begin with a space.
        for name in (row.cells["episode"], cell, *([str(int(number[1]))] if number else [])):
            if name in self._exact:
                return self._exact[name]
        path = _plain_path(cell)
        inside = f"/{path}".rpartition(f"/{_plain_path(dataset)}/")[2]
        found = self._by_path.get(path) or self._by_path.get(inside) or self._by_name.get(path) or []
        if len(found) > 1:
            raise row.error(f'"{cell}" fits {len(found)} episodes. Write it as in "{found[0].episode}".')
        if not found:
            example = next(iter(self._exact))
            raise row.error(f'{dataset} has no episode "{cell}". Write it as in "{example}".')
        return found[0]
