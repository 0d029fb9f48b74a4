"""Filling a reply cache from an archive, so that a study can be extended without paying for it again."""

from pathlib import Path

from referee_lab.errors import UserError
from referee_lab.family.validation.folders import DAMAGE
from referee_lab.models.cache import ReplyCache, sample
from referee_lab.models.identity import remember_identity
from referee_lab.provenance.archive import open_sealed
from referee_lab.provenance.verify import verify
from referee_lab.questions.runs import read_exchanges
from referee_lab.storage.files import read_json
from referee_lab.storage.hub import remember_commit


def seed_cache(path: Path, cache: Path) -> int:
    """Add an archive's replies to a cache, and return how many were new. No cached reply is replaced."""
    if not (verification := verify(path)).ok:
        raise UserError(verification.describe(path))
    added = 0
    with open_sealed(path) as (root, names):
        ours = set(names).difference(verification.not_covered)
        for name in sorted(name for name in ours if name.startswith("asked/") and name.endswith(".json")):
            try:
                asked = read_json(root / name)
                identity, replies = asked["identity"], ReplyCache(cache, asked["identity"])
                if not asked["not_run"]:
                    remember_identity(cache, identity)
                if "weights" in identity and identity["revision"] and not asked["not_run"]:
                    remember_commit(
                        cache, "model", identity["weights"], asked["stated_revision"], identity["revision"]
                    )
                for call in read_exchanges(root / f"runs/{name.removeprefix('asked/')}l"):
                    drawn = sample(call.request, call.temperature, call.repeat)
                    if replies.get(call.request, drawn) is None:
                        replies.keep(call.request, drawn, call.reply)
                        added += replies.get(call.request, drawn) is not None
            except DAMAGE as error:
                if isinstance(error, OSError) and error.errno:
                    raise
                raise UserError(f"{path}: {name} or its runs are damaged. Ask for a fresh archive.") from None
        if verification.content_id and (footage := read_json(root / "study.json")["footage"])["revision"]:
            stated = read_json(root / "config.json")["dataset"]["revision"]
            remember_commit(cache, "dataset", footage["dataset"], stated, footage["revision"])
    return added
