"""Reaching a server: its key, its proxy, and small GET requests. It needs only the standard library."""

import json
import os
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener, getproxies, proxy_bypass

from referee_lab.config import OpenAIModel
from referee_lab.models.calls import ModelUnavailableError

LOOK_UP_SECONDS = 2
_LARGEST_LISTING = 16_000_000
_ABSENT = (404, 405)


class NoAnswerError(Exception):
    """The server is off, slow or unwilling, so nothing follows from this request."""


def api_key(model: OpenAIModel) -> str | None:
    """Read the model's key from the environment."""
    if not model.api_key_env:
        return None
    if not (key := os.environ.get(model.api_key_env, "").strip()):
        # A key pasted in place of the variable's name must not reach the logs.
        named = model.api_key_env if model.api_key_env.isupper() else "named in api_key_env"
        raise ModelUnavailableError(f"the variable {named} is not set. Export the key in it.")
    if not (key.isascii() and key.isprintable()):
        raise ModelUnavailableError(
            "the API key holds a line break or a non-ASCII character. Export it anew."
        )
    return key


def authorization(model: OpenAIModel) -> dict[str, str]:
    """Return the header that carries the model's key, if it has one."""
    key = api_key(model)
    return {"Authorization": f"Bearer {key}"} if key else {}


def url_of(model: OpenAIModel, route: str, above_v1: bool = False) -> str:
    """Join a route to the model's address, in front of any query."""
    if model.url is None:
        raise ModelUnavailableError("a reply is not in the cache, and it has no `url`. Give its address.")
    address = urlsplit(model.url)
    path = address.path.removesuffix("/v1") if above_v1 else address.path
    return address._replace(path=path + route).geturl()


def proxy_for(url: str) -> str | None:
    """Return the proxy that the environment names. aiohttp would look it up again for every call."""
    parts = urlsplit(url)
    local = parts.hostname in ("127.0.0.1", "localhost", "::1")
    return None if local or proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would carry the key to an address that the config does not name."""

    def redirect_request(self, *_: Any) -> None:
        return None


def listing(model: OpenAIModel, route: str, key: str, above_v1: bool = False) -> list[dict[str, Any]]:
    """GET the objects under `key` at this route. There are none where the server lacks the route."""
    try:
        url = url_of(model, route, above_v1)
        proxy = proxy_for(url)
        opener = build_opener(ProxyHandler({urlsplit(url).scheme: proxy} if proxy else {}), _NoRedirects)
        with opener.open(Request(url, headers=authorization(model)), timeout=LOOK_UP_SECONDS) as response:
            body = response.read(_LARGEST_LISTING)
    except HTTPError as error:
        if error.code in _ABSENT:
            return []
        raise NoAnswerError from None
    except (OSError, ValueError, HTTPException, ModelUnavailableError):
        raise NoAnswerError from None
    try:
        return [entry for entry in json.loads(body)[key] if isinstance(entry, dict)]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []
