"""Holds what datasets and weights share on the Hugging Face Hub: commits, retries and plain errors."""

import logging
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from referee_lab.errors import UserError
from referee_lab.storage.cache import Store
from referee_lab.storage.files import digest

T = TypeVar("T")
log = logging.getLogger(__name__)
_ATTEMPTS = 5


def _unmasked(request: Callable[[], T]) -> T:
    """Make the request, and raise a refusal as such: the Hub client reports most as network faults."""
    from huggingface_hub import errors

    try:
        return request()
    except errors.LocalEntryNotFoundError as error:
        if isinstance(error.__cause__, errors.HfHubHTTPError):
            raise error.__cause__ from None
        raise


def call_hub(repo: str, request: Callable[[], T]) -> T:
    """Make a request with retries and plain errors. The Hub client waits out a 429 only on some."""
    from huggingface_hub import errors
    from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

    attempt = 0
    while True:
        attempt += 1
        try:
            return _unmasked(request)
        except errors.EntryNotFoundError as error:
            if isinstance(error, errors.LocalEntryNotFoundError):
                raise UserError(f"{repo}: the Hub cannot be reached. Check the network.") from None
            raise FileNotFoundError(f"not in {repo}") from None
        except errors.GatedRepoError:
            raise UserError(
                f"{repo} is gated. Accept its terms on huggingface.co, then set HF_TOKEN to your token."
            ) from None
        except errors.RevisionNotFoundError:
            raise UserError(f"{repo} has no such revision. Correct `revision` in the config.") from None
        except errors.RepositoryNotFoundError:
            raise UserError(
                f"{repo} is neither a folder here nor a Hub repository that you can read. "
                "Check the spelling, and set HF_TOKEN if it is private."
            ) from None
        except errors.HfHubHTTPError as error:
            status, headers = error.response.status_code, error.response.headers
            if status == 403:
                raise UserError(
                    f"{repo}: the Hub answered HTTP 403. If HF_TOKEN is a fine-grained token, give it the "
                    'permission "Read access to contents of all public gated repos you can access", or read '
                    "access to this repository."
                ) from None
            if attempt == _ATTEMPTS or status not in (429, 500, 502, 503, 504):
                fix = "Check the name and HF_TOKEN" if status in (401, 404) else "Try again later"
                raise UserError(f"{repo}: the Hub answered HTTP {status}. {fix}.") from None
            limit, after = parse_ratelimit_headers(headers), headers.get("retry-after", "")
            wait = int(after) if after.isdigit() else limit.reset_in_seconds if limit else 2**attempt
            log.warning("The Hub answered HTTP %d. Waiting %d s.", status, wait)
            time.sleep(wait)
        except Exception as error:
            # The client's 1.x and 2.x raise the errors of two different HTTP libraries.
            if not type(error).__module__.startswith(("httpx", "huggingface_hub")):
                raise
            raise UserError(f"{repo}: the Hub cannot be reached ({error}). Check the network.") from None


def known_commit(cache: Path, repo_type: str, repo: str, revision: str | None) -> str | None:
    """Return the commit that a revision stands for, if that is known without asking the Hub."""
    if revision and re.fullmatch(r"[0-9a-f]{40}", revision):
        return revision
    commit: str | None = Store(cache, "commits").get_json(digest(repo_type, repo, revision))
    return commit


def remember_commit(cache: Path, repo_type: str, repo: str, revision: str | None, commit: str) -> str:
    """Pin a revision to a commit, unless it is pinned already, and return its pin."""
    return str(Store(cache, "commits").keep_first(digest(repo_type, repo, revision), commit))


def resolve_commit(cache: Path, repo_type: str, repo: str, revision: str | None) -> str:
    """Resolve a branch or tag to a commit, once per cache, so that a study cannot drift between runs."""
    if commit := known_commit(cache, repo_type, repo, revision):
        return commit
    from huggingface_hub import HfApi

    info = call_hub(repo, lambda: HfApi().repo_info(repo, repo_type=repo_type, revision=revision, timeout=30))
    log.info("%s: pinned to commit %s. Set `revision` to use another.", repo, info.sha)
    return remember_commit(cache, repo_type, repo, revision, str(info.sha))
