"""The one kind of failure that users see as a message, without a traceback."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Something the user can fix. The message names the place, the cause and the way out."""


class MissingExtraError(UserError):
    """Says which optional extra of the package to install."""

    def __init__(self, purpose: str, package: str, extra: str) -> None:
        super().__init__(
            f"{purpose} needs {package}, which is not installed. Install the `{extra}` extra: "
            f"pip install '.[{extra}]' in the checkout, or add [{extra}] to the wheel or git URL "
            f"that you installed, as in pip install 'referee-lab[{extra}] @ git+URL'."
        )


def require_posix() -> None:
    """Refuse a platform that lacks the locks and process groups that a run relies on."""
    if os.name != "posix":
        raise UserError("referee-lab runs on Linux and macOS. On Windows, run it in WSL 2.")


def _print(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def exit_on_user_error(show: Callable[[str], None] = _print) -> Iterator[None]:
    """Turn bad input, a file system's error or Ctrl-C into an exit with no traceback."""
    try:
        yield
    except UserError as error:
        show(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        fix = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Put that right"
        show(f"Error: {place}{error.strerror or error}. {fix}, then run the same command again.")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
