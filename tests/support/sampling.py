"""The footage library, put together as the keyframes stage does."""

from contextlib import contextmanager

from referee_lab.config import Clips, Dataset
from referee_lab.footage.cutting import Cutter
from referee_lab.footage.decoder import Decoder
from referee_lab.footage.episodes import Catalogue
from referee_lab.footage.sampling import Sampler, shuffled
from referee_lab.footage.sources import open_source


def catalogue_of(root, cache):
    return Catalogue.open(open_source(Dataset(source=str(root)), cache))


@contextmanager
def sampling(root, cache, camera=None, decoder="auto", timeout=60, **clips):
    catalogue, settings = catalogue_of(root, cache), Clips(**clips)
    episodes = shuffled(catalogue.episodes(catalogue.camera(camera)), settings.seed)
    with Decoder(catalogue.source, decoder, timeout) as running:
        yield Sampler(Cutter(catalogue.source, running, settings, cache)), episodes
