"""Puts each episode in its group, by its folder or by a table."""

import logging
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from referee_lab.audit.inputs import AuditInput
from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.labels.episode_names import EpisodeFinder, OtherFootageError, report_other_footage
from referee_lab.storage.tables import read_table

log = logging.getLogger(__name__)
UNGROUPED = "(none)"


def episode_groups(audit_input: AuditInput, episodes: Collection[int | str]) -> dict[str, str] | None:
    """Return each episode's group, or None where the audit has no `group_by`."""
    if (group_by := audit_input.settings.group_by) is None:
        return None
    catalogue = audit_input.catalogue()
    if group_by == "folder":
        groups = _by_folder(catalogue, episodes)
    else:
        # Every camera has the same episodes, and where the checks name theirs the dataset needs none.
        camera = catalogue.camera(audit_input.dataset.camera or catalogue.cameras()[0])
        groups = read_groups(group_by.file, EpisodeFinder(catalogue.episodes(camera), catalogue.source.name))
    if "all" in groups.values():
        raise UserError('audit.group_by: "all" stands for the whole pool. Give that group another name.')
    return {str(episode): groups.get(episode, UNGROUPED) for episode in episodes}


def _by_folder(catalogue: Catalogue, episodes: Collection[int | str]) -> dict[int | str, str]:
    if catalogue.version:
        raise UserError(
            "audit.group_by: a LeRobot dataset's episodes lie in no folders of their own. "
            "Use {file: PATH}, with the columns episode and group."
        )
    return {name: parts[0] for name in episodes if len(parts := PurePosixPath(str(name)).parts) > 1}


def read_groups(path: Path, finder: EpisodeFinder) -> dict[int | str, str]:
    """Read a table of episodes and groups. Names that differ only in case or spaces are one group."""
    groups: dict[int | str, str] = {}
    spellings: dict[str, str] = {}
    other_footage = []
    for row in read_table(path, ["episode", "group"], []):
        if not (name := " ".join(row["group"].split())):
            continue
        try:
            episode = finder.find(row).episode
        except OtherFootageError as error:
            other_footage.append(error)
            continue
        name = spellings.setdefault(name.casefold(), name)
        if groups.setdefault(episode, name) != name:
            raise row.error(f'episode {episode} is already in group "{groups[episode]}". Keep one row.')
    report_other_footage(other_footage, bool(groups), log.warning)
    if not groups:
        raise UserError(f"{path} gives no episode a group. Fill in its group column.")
    return groups
