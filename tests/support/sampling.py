"""Puts the footage library together as the workflow does."""

import io
import tempfile
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from referee_lab.config import Clips, Dataset
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.clips.cut import Cutter
from referee_lab.footage.clips.extract import Footage, cut_batch, fetch, gather_clips
from referee_lab.footage.clips.selections import EveryClip, Listing
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.video.decoder import Decoder


def catalogue_of(root, cache):
    return Catalogue.open(open_source(Dataset(source=str(root)), cache))


@contextmanager
def cutting(root, cache, camera=None, decoder="auto", timeout=60, **clips):
    catalogue, settings = catalogue_of(root, cache), Clips(**clips)
    with Decoder(catalogue.source, decoder, timeout) as running:
        episodes = catalogue.episodes(catalogue.camera(camera))
        yield Cutter(catalogue.source, running, settings, cache), Listing(episodes, [])


def drawn(source, scratch, selection=None, batches=0, dataset=(), footage=(), **clips):
    """A new folder of clips, every clip by default. Calls with one `scratch` share a cache."""
    settings = Dataset(source=str(source), **dict(dataset))
    footage = Footage(settings, Clips(**clips), selection or EveryClip(), scratch / ".cache", **dict(footage))
    work = Path(tempfile.mkdtemp(prefix=".work", dir=scratch))
    fetch(footage, work / "fetch")
    parts = [work / f"{batch}.json" for batch in range(batches)]
    for batch, part in enumerate(parts):
        cut_batch(footage, work / "fetch", batch, batches, part)
    gather_clips(footage, work / "fetch", parts, work / "clips")
    return ClipFolder(work / "clips")


def pictures(frames):
    return [Image.open(io.BytesIO(frame)) for frame in frames]
