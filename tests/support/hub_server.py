"""Serves folders on loopback as the Hugging Face Hub would, for the real client to talk to."""

import hashlib
import re
from functools import cache
from urllib.parse import unquote, urlsplit

from tests.support.model_server import Handler, LoopbackServer

COMMIT = "0123456789abcdef0123456789abcdef01234567"


@cache
def _sha256(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class HubServer(LoopbackServer):
    def __init__(self, repos):
        super().__init__(_HubHandler)
        self.repos, self.commit, self.gated = repos, COMMIT, set()
        self.requests, self.sent = [], {}
        self.refuse = lambda method, path: None
        self.etag = lambda file: _sha256(file.resolve())

    @property
    def environment(self):
        return {"HF_ENDPOINT": self.address, "HF_HUB_DISABLE_XET": "1", "HF_HUB_ETAG_TIMEOUT": "10"}


class _HubHandler(Handler):
    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests.append((self.command, path))
        if status := hub.refuse(self.command, path):
            return self.send(status, {"error": "refused"}, [("Retry-After", 0)])
        route = re.fullmatch(
            r"(/api)?(?:/datasets|/models)?/([^/]+/[^/]+)(?:/(revision|tree|resolve)/([^/]+)/?(.*))?", path
        )
        if not route or route[2] not in hub.repos:
            return self.send(404, {"error": "no repository"}, [("X-Error-Code", "RepoNotFound")])
        _, repo, action, revision, name = route.groups()
        root = hub.repos[repo]
        if revision and revision != "main" and not re.fullmatch("[0-9a-f]{40}", revision):
            return self.send(404, {"error": "no revision"}, [("X-Error-Code", "RevisionNotFound")])
        if action == "resolve" and repo in hub.gated:
            return self.send(401, {"error": "gated"}, [("X-Error-Code", "GatedRepo")])
        if not (root / (name or "")).exists():
            return self.send(404, {"error": "no entry"}, [("X-Error-Code", "EntryNotFound")])
        if action == "resolve":
            return self._file(root / name, name, hub.commit if revision == "main" else revision)
        files = [
            (str(f.relative_to(root)), f.stat().st_size)
            for f in sorted((root / (name or "")).rglob("*"))
            if f.is_file()
        ]
        if action == "tree":
            return self.send(
                200, [{"type": "file", "path": p, "size": size, "oid": COMMIT} for p, size in files]
            )
        return self.send(
            200, {"id": repo, "sha": hub.commit, "siblings": [{"rfilename": p, "size": s} for p, s in files]}
        )

    def _file(self, file, name, commit):
        size = file.stat().st_size
        headers = [
            ("X-Repo-Commit", commit),
            ("ETag", f'"{self.server.etag(file)}"'),
            ("Accept-Ranges", "bytes"),
        ]
        if self.command == "HEAD":
            return self.send(200, b"", [*headers, ("Content-Length", size)])
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        start, last = (int(wanted[1]), min(int(wanted[2] or size), size - 1)) if wanted else (0, size - 1)
        with file.open("rb") as source:
            source.seek(start)
            data = source.read(last + 1 - start)
        self.server.sent[name] = self.server.sent.get(name, 0) + len(data)
        ranged = [("Content-Range", f"bytes {start}-{last}/{size}")] if wanted else []
        return self.send(206 if wanted else 200, data, [*headers, *ranged])
