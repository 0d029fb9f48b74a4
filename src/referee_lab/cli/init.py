"""`referee-lab init`: write a study's config, from a commented example or from an archive."""

import argparse
import contextlib
import itertools
import json
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.errors import UserError
from referee_lab.storage.paths import workflow_root

if TYPE_CHECKING:
    from referee_lab.config import Study
    from referee_lab.provenance.sealed_study import SealedStudy

CONFIG = Path("config/config.yaml")
_SAMPLES = ("examples/simulated-faults", "examples/simulated-wrist")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path())
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--demo", action="store_true", help="the CPU demo, with its simulated sample")
    kind.add_argument("--from", dest="archive", type=Path, help="make the study of this archive again")
    parser.add_argument("--source", help="a folder of videos, a LeRobot folder or a Hub id")
    parser.add_argument("--train-source", help="with --from: the footage of its training split, if other")
    parser.set_defaults(command=run)


def run(options: argparse.Namespace) -> int:
    """Write the study, and say what to run next."""
    folder, config = options.folder, options.folder / CONFIG
    if config.exists():
        raise UserError(f"{config} already exists. Edit it, or give `init` another folder.")
    if options.demo and options.source:
        raise UserError("--demo brings its own footage. Leave out --source, or --demo.")
    if options.archive:
        text = _from_archive(options.archive.resolve(), folder, options.source, options.train_source)
    else:
        text = _demo(folder) if options.demo else _starter(options.source)
    config.parent.mkdir(parents=True, exist_ok=True)
    if not config.with_name("README.md").exists():
        shutil.copyfile(workflow_root() / "config/README.md", config.with_name("README.md"))
    config.write_text(text, encoding="utf-8")
    if options.demo or options.archive:
        print(f"Wrote {config}. Run `referee-lab run` in {folder.resolve()}.")
    else:
        print(
            f"Wrote {config}. Edit it. Then, in {folder.resolve()}, "
            "`referee-lab label` makes labels if you have none, and `referee-lab run` runs the study."
        )
    return 0


def _demo(folder: Path) -> str:
    for sample in _SAMPLES:
        if not (folder / sample).exists():
            shutil.copytree(workflow_root() / sample, folder / sample)
    return (workflow_root() / "config/demo.yaml").read_text()


def _starter(source: str | None) -> str:
    text = (workflow_root() / "config/starter.yaml").read_text()
    if source is None:
        return text
    path = Path(source).expanduser()
    stated = str(path.resolve()) if path.exists() else source
    return text.replace("source: videos", f"source: {json.dumps(stated, ensure_ascii=False)}")


def _from_archive(archive: Path, folder: Path, source: str | None, train_source: str | None) -> str:
    """Check the footage against the archive, write its labels, seed the cache, and return its config."""
    import yaml

    from referee_lab.config import DEV, TRAIN, local_folder
    from referee_lab.family.predictors.files import export_scores
    from referee_lab.pipeline.loading import load_study
    from referee_lab.provenance import reproduce
    from referee_lab.provenance.sealed_study import open_study
    from referee_lab.provenance.seeding import seed_cache
    from referee_lab.provenance.verify import require_finished
    from referee_lab.storage.files import write_csv

    content_id = require_finished(archive)
    with open_study(archive) as sealed:
        again = reproduce.reproduction(sealed, {DEV: source, TRAIN: train_source})
        if videos := local_folder(again.config["dataset"]["source"]):
            reproduce.require_same_videos(sealed, videos)
        if taken := [name for name in [*again.labels, *again.scores.values()] if (folder / name).exists()]:
            raise UserError(
                f"{folder / taken[0]} already exists. Move it away, or give `init` another folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(folder), contextlib.ExitStack() as undo:
            for name, rows in again.labels.items():
                write_csv(Path(name), reproduce.LABEL_COLUMNS, rows)
                undo.callback(Path(name).unlink)
            for candidate, name in again.scores.items():
                if export_scores(sealed.results, candidate, Path(name)):
                    undo.callback(Path(name).unlink)
                else:  # It never ran.
                    again.config["candidates"].remove({"name": candidate, "file": name})
            study = load_study(again.config)
            _require_same_clips(study, sealed)
            seed_cache(archive, study.cache)
            undo.pop_all()
    heading = f"# The study {content_id}, from its archive. README.md beside this file describes every key.\n"
    heading += "# Its replies are in the cache. A model needs its `url` or its weights only for new calls.\n"
    return heading + yaml.safe_dump(again.config, sort_keys=False, allow_unicode=True)


def _require_same_clips(study: "Study", sealed: "SealedStudy") -> None:
    """Cut the clips from footage on disk, and compare them. On the Hub, the commit vouches for them."""
    from referee_lab.config import local_folder
    from referee_lab.family.sampling import draw_sample
    from referee_lab.footage.clips.extract import fetch
    from referee_lab.pipeline.settings.footage import footage_settings, sample_footage
    from referee_lab.provenance.reproduce import require_same_clips

    pairs = {pair.key[0]: pair for pair in sealed.pairs}
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        for question, split in itertools.product(study.questions, study.splits):
            sample = footage_settings(study, sample_footage(question, split))
            if not local_folder(source := sample.footage.dataset.source):
                continue
            dev = Path(scratch, sample.dev) if sample.dev and Path(scratch, sample.dev).exists() else None
            fetch(sample.footage, Path(scratch, sample.name))
            clips = draw_sample(sample.footage, Path(scratch, sample.name), [], dev, sample.keeps_dev)
            require_same_clips(pairs[question.name], split, clips, source)
