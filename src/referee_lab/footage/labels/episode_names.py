"""Finds the episode that a row of a user's table names, however it is written."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Episode
from referee_lab.storage.tables import TableRow

_NUMBER = re.compile(r"(?:episode[_ ])?(\d{1,12})(?:[.,]0)?", re.IGNORECASE)
_VIA_FILE_LIST = re.compile(r"""\[\s*(["'])((?:(?!\1).)+)\1\s*\]""")
_LABEL_STUDIO_UPLOAD = re.compile(r"(?:.*/data/)?upload/\d+/[0-9a-f]{8}-(.+)")
_LABEL_STUDIO_LOCAL_FILE = re.compile(r".*/data/local-files/\?d=(.+)")
_ADDRESS = re.compile(r"\w+:/+([^?]+).*")


class OtherFootageError(UserError):
    """A row, or a whole file, is about an episode or a camera that this footage does not have."""


def _plain_path(path: str) -> str:
    # macOS and Windows compose accents differently, and ignore case.
    return unicodedata.normalize("NFC", path).replace("\\", "/").strip().removeprefix("./").casefold()


def _as_uploaded(name: str) -> str:
    """Return a file's name as Label Studio stores it, by Django's `get_valid_filename`."""
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_"))


class EpisodeFinder:
    """Looks episodes up by number, path or file name, also as labelling programs write those."""

    def __init__(self, episodes: Iterable[Episode], dataset: str) -> None:
        self._dataset = dataset
        self._exact: dict[str, Episode] = {}
        self._by_path: dict[str, list[Episode]] = defaultdict(list)
        self._by_name: dict[str, list[Episode]] = defaultdict(list)
        self._by_upload: dict[str, list[Episode]] = defaultdict(list)
        self._addresses: dict[Episode, str] = {}
        for episode in episodes:
            self._exact[str(episode.episode)] = episode
            path = _plain_path(episode.file or str(episode.episode))
            file = PurePosixPath(path)
            self._by_path[path].append(episode)
            self._by_upload[_as_uploaded(file.name)].append(episode)
            if isinstance(episode.episode, str):
                for name in {file.name, file.stem, path.removesuffix(file.suffix)}:
                    self._by_name[name].append(episode)

    def find(self, row: TableRow) -> Episode:
        """Return the episode that a row names. Raises OtherFootageError if there is none."""
        cell = row["episode"]
        if not cell:
            raise row.error("it names no episode. Fill that in.")
        # A file's name may itself begin with a space.
        if episode := self._exact.get(row.cells["episode"]) or self._exact.get(cell):
            return episode
        if (number := _NUMBER.fullmatch(cell)) and (episode := self._exact.get(str(int(number[1])))):
            return episode
        found = self._videos_named(cell)
        if len(found) > 1:
            raise row.error(f'"{cell}" fits {len(found)} episodes. Write it as in "{found[0].episode}".')
        if not found:
            example = next(iter(self._exact))
            error = row.error(f'{self._dataset} has no episode "{cell}". Write it as in "{example}".')
            raise OtherFootageError(str(error))
        if address := _ADDRESS.fullmatch(cell):
            other = self._addresses.setdefault(found[0], address[1])
            if other != address[1]:
                raise row.error(
                    f'"{address[1]}" and "{other}" both fit {found[0].episode}. Export only the labels of '
                    "this footage, or use the folder that holds both videos."
                )
        return found[0]

    def _videos_named(self, cell: str) -> list[Episode]:
        if upload := _LABEL_STUDIO_UPLOAD.fullmatch(cell):
            return self._by_upload.get(_plain_path(unquote(upload[1])), [])
        if local := _LABEL_STUDIO_LOCAL_FILE.fullmatch(cell):
            cell = unquote(local[1])
        elif address := _ADDRESS.fullmatch(cell):
            # Another machine's folders lead the path, so the longest end of it that is a video's path counts.
            parts = _plain_path(unquote(address[1])).split("/")
            ends = ("/".join(parts[start:]) for start in range(len(parts)))
            return next(filter(None, map(self._by_path.get, ends)), self._by_name.get(parts[-1], []))
        elif listed := _VIA_FILE_LIST.fullmatch(cell):
            cell = listed[2]
        path = _plain_path(cell)
        inside = f"/{path}".rpartition(f"/{_plain_path(self._dataset)}/")[2]
        return self._by_path.get(path) or self._by_path.get(inside) or self._by_name.get(path) or []


def report_other_footage(
    skipped: Sequence[OtherFootageError], is_acceptable: bool, warn: Callable[[str], None]
) -> None:
    """Count the rows about other footage in a warning. Refuse a file that is not acceptable without them."""
    if not skipped:
        return
    if not is_acceptable:
        raise OtherFootageError(f"{skipped[0]} No row of the file is about this footage.")
    count = "1 row is" if len(skipped) == 1 else f"{len(skipped):,} rows are"
    warn(f"{count} about other footage, and not used. The first is {skipped[0]}")
