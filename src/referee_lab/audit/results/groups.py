"""Which group each episode belongs to."""

from collections.abc import Collection
from pathlib import PurePosixPath

from referee_lab.audit.inputs import AuditInput
from referee_lab.errors import UserError
from referee_lab.footage.labels.episode_names import EpisodeFinder
from referee_lab.storage.tables import read_table

UNGROUPED = "(none)"


def episode_groups(given: AuditInput, episodes: Collection[int | str]) -> dict[str, str] | None:
    if (group_by := given.settings.group_by) is None:
        return None
    catalogue = given.catalogue()
    groups: dict[int | str, str] = {}
    if group_by == "folder":
        if catalogue.version:
            raise UserError(
                "audit.group_by: a LeRobot dataset's episodes lie in no folders of their own. "
                "Use {file: PATH}, with the columns episode and group."
            )
        groups = {name: parts[0] for name in episodes if len(parts := PurePosixPath(str(name)).parts) > 1}
    else:
        finder = EpisodeFinder(catalogue.episodes(catalogue.camera(given.dataset.camera)))
        for row in read_table(group_by.file, ["episode", "group"], []):
            if not row["group"]:
                continue
            episode = finder.find(row, catalogue.source.name).episode
            if groups.setdefault(episode, row["group"]) != row["group"]:
                raise row.error(f'episode {episode} is already in group "{groups[episode]}". Keep one row.')
        if not groups:
            raise UserError(f"{group_by.file} gives no episode a group. Fill in its group column.")
    if "all" in groups.values():
        raise UserError('audit.group_by: "all" stands for the whole pool. Give that group another name.')
    return {str(episode): groups.get(episode, UNGROUPED) for episode in episodes}
