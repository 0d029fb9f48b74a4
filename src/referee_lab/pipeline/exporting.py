"""The stages from decisions to a filtered dataset."""

import logging
from pathlib import Path

from referee_lab.config import local_folder
from referee_lab.errors import UserError
from referee_lab.files import read_csv, read_json, write_csv, write_json
from referee_lab.footage.episodes import Catalogue, read_episodes
from referee_lab.footage.labels import read_labels
from referee_lab.footage.sources import open_source
from referee_lab.pipeline.job import Job
from referee_lab.pipeline.stages import dataset_of
from referee_lab.routing.verdicts import VERDICT_COLUMNS, judge_episodes

log = logging.getLogger(__name__)


def _reviewed(job: Job) -> dict[tuple[str, float], str]:
    study, dataset = job.study, dataset_of(job.study, "route")
    if (path := study.export.reviewed) is None:
        return {}
    catalogue = Catalogue.open(open_source(dataset, study.cache))
    routed = {(row["episode"], float(row["start"])) for row in read_csv(job.results / "decisions.csv")}
    answers = {}
    for label in read_labels(path, catalogue, dataset.camera, study.question.answers):
        if (clip := (str(label.episode.episode), round(label.start or 0.0, 3))) not in routed:
            raise UserError(
                f"{path}, row {label.row}: no routed clip starts there. Use the download of review.html."
            )
        answers[clip] = label.answer
    return answers


def write_verdicts(job: Job, output: Path) -> None:
    rule = job.study.export
    passed, failed = judge_episodes(
        read_csv(job.results / "decisions.csv"),
        _reviewed(job),
        read_json(job.results / "route.json")["left_out"],
        rule.passing or job.study.question.answers[:1],
        rule.min_share,
    )
    write_csv(output, VERDICT_COLUMNS, failed)
    write_json(job.folder / "passed.json", passed)
    log.info("%d episodes pass. The %d that fail are listed in %s.", len(passed), len(failed), output)


def export_passed(job: Job) -> None:
    from referee_lab.footage.export import check_destination, export_episodes, require_lerobot, whole_dataset

    study, dataset = job.study, dataset_of(job.study, "route")
    if not (passed := set(read_json(job.paths.stage("verdicts") / "passed.json"))):
        raise UserError(
            f"no episode passes, so there is nothing to export: see {job.results / 'failed_episodes.csv'}. "
            "Settle escalated clips with `escalate_to` or export.reviewed, or lower export.min_share."
        )
    if folder := local_folder(dataset.source):
        check_destination(study.export.path, folder)
    require_lerobot("export")
    episodes = [
        e
        for e in read_episodes(job.paths.stage("route_fetch") / "episodes.jsonl")
        if str(e.episode) in passed
    ]
    root = whole_dataset(open_source(dataset, study.cache), study.cache)
    export_episodes(root, episodes, study.export.path, study.cache)
    log.info("Wrote %d episodes to %s.", len(episodes), study.export.path)
