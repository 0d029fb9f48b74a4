"""A model's identity over time: what the cache remembers of it, and when two stand for the same model.

An identity is a model's settings, plus what is looked up: the hash of its `files`, or the weights that its
server says are `served`. The cache keeps what was looked up, so that cached replies need neither.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from referee_lab.models.calls import Identity
from referee_lab.models.public import public_setting
from referee_lab.storage.cache import PackedStore, Store
from referee_lab.storage.files import digest

FILES, SERVED = "files", "served"
NOT_STATED = "not stated"
"""The weights of a server that lists the model, and says nothing more of it."""


def model_entry(identity: Identity) -> dict[str, Any]:
    """Return the entry under `models` that has this identity, once `remember_identity` has recorded it."""
    return {key: value for key, value in identity.items() if key not in (FILES, SERVED)}


def same_model(first: Identity, second: Identity) -> bool:
    """Tell whether two identities agree. One from before servers were asked matches any served weights."""
    ignored = {} if SERVED in first and SERVED in second else {SERVED: None}
    return bool(public_setting(first | ignored) == public_setting(second | ignored))


def remember_identity(cache: Path, identity: Identity) -> None:
    """Record an archive's identity, for a model whose weights or server are not here."""
    Store(cache, "identities").put_json(
        digest(public_setting(model_entry(identity))), public_setting(identity)
    )
    keep_replies_of(cache, identity)


def recorded_identity(cache: Path, settings: Identity) -> Identity | None:
    """Return the identity that `remember_identity` recorded for these settings, if any."""
    recorded: Identity | None = Store(cache, "identities").get_json(digest(settings))
    return recorded


def model_key(cache: Path, identity: Identity) -> str:
    """Return the hash under which a model's replies, and its answers as a judge, are stored."""
    return str(Store(cache, "aliases").get_json(digest(identity)) or digest(identity))


def reply_store(cache: Path, key: str) -> PackedStore:
    """Return the cache's shelf for the replies of the model with this key."""
    return PackedStore(cache, f"replies/{key[:32]}")


def keep_replies_of(cache: Path, with_paths: Identity) -> None:
    """Keep the key of a model whose replies were cached while its identity still held whole paths."""
    public = public_setting(with_paths)
    if public != with_paths and not reply_store(cache, digest(with_paths)).is_empty():
        _put(Store(cache, "aliases"), digest(public), digest(with_paths))


class ServedWeights:
    """What the servers behind one model's settings have said of their weights."""

    def __init__(self, cache: Path, settings: Identity, address: str | None) -> None:
        self._cache, self._settings, self._store = cache, settings, Store(cache, "served")
        self._here, self._anywhere = digest(settings, "at", address), digest(settings, "latest")
        self._unnamed = digest(settings, "unnamed")

    def last_known(self) -> str | None:
        """Return the weights last seen at this address, or else at any."""
        weights: str | None = self._store.get_json(self._here) or self._store.get_json(self._anywhere)
        return weights

    def identity(self, stated: str | None) -> Identity:
        """Record the weights that the server has `stated`, if it could be asked, and return the identity.

        Replies from before any weights were known belong to the first that are seen. Those weights stay
        unnamed, so the identity that stored audits and routers hold does not change.
        """
        known = self.last_known()
        if (weights := stated or known) is None:
            return recorded_identity(self._cache, self._settings) or self._settings
        unnamed = self._store.get_json(self._unnamed)
        if unnamed is None and (weights == NOT_STATED or (known is None and self._has_unnamed_replies())):
            _put(self._store, self._unnamed, unnamed := weights)
        if stated:
            _put(self._store, self._here, stated)
            _put(self._store, self._anywhere, stated)
        return self._settings if weights == unnamed else self._settings | {SERVED: weights}

    def _has_unnamed_replies(self) -> bool:
        return not reply_store(self._cache, model_key(self._cache, self._settings)).is_empty()


def _put(store: Store, key: str, value: str) -> None:
    with suppress(OSError):  # A cache that is read-only still serves its replies.
        if store.get_json(key) != value:
            store.put_json(key, value)
