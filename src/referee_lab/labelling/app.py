"""Answers the app's HTTP requests."""

import asyncio
import secrets
import threading
import unicodedata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import AfterValidator, BaseModel, Field, ValidationError
from pydantic_core import to_json

from referee_lab.errors import UserError
from referee_lab.footage.clips.preview import MEDIA_TYPES, Player
from referee_lab.labelling.attendance import Visitor
from referee_lab.labelling.queue import WorkQueue
from referee_lab.labelling.templates import PAGES
from referee_lab.labelling.work import Ending, Item

MAX_NAME = 80
_VIDEOS_KEPT = 32
_CHECK_SECONDS = 0.5
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_UNCHANGING = {"Cache-Control": "private, max-age=3600"}
_WRITING = Ending("Every answer is saved", ["The results are being written. This takes a moment."])


def _plain_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


class _Message(BaseModel):
    name: Annotated[str, Field(pattern=r"\S", max_length=MAX_NAME), AfterValidator(_plain_name)]
    page: str = ""
    card: str = ""
    answer: str = ""
    reviewing: bool = False
    """Whether the person has gone back to earlier answers."""


_Action = Callable[[Visitor, _Message], object]


class Routes:
    """The app's addresses and their handlers.

    The work queue and the video encoder each have a thread, so that neither waits for the other.
    """

    def __init__(self, queue: WorkQueue, player: Player) -> None:
        # Not in a cookie, which the browser would hand to every other port of this host.
        self.token = secrets.token_urlsafe(24)
        self.ending: Ending | None = None
        self.report: Path | None = None
        """The page that the ending links to."""
        self.closing = threading.Event()
        self._queue, self._queue_thread, self._video_thread = (
            queue,
            ThreadPoolExecutor(1),
            ThreadPoolExecutor(1),
        )
        self._encoded = lru_cache(_VIDEOS_KEPT)(
            lambda key, container: player.video(queue.offered[key].clip, container)
        )

    def application(self) -> web.Application:
        queue, application = self._queue, web.Application(middlewares=[self._guard], client_max_size=4096)
        actions: dict[str, _Action] = {
            "join": lambda visitor, _: {"name": visitor.name, "answered": queue.answered_by(visitor)},
            "turn": lambda visitor, _: queue.turn(visitor),
            "answer": lambda visitor, said: queue.answer(visitor, said.card, said.answer, said.reviewing),
            "status": lambda visitor, message: queue.status(visitor, message.reviewing),
            "stop": lambda visitor, _: self._stop(visitor),
            "finish": lambda visitor, _: self._finish(visitor),
            "leave": lambda visitor, _: queue.attendance.close_page(visitor),
        }
        application.add_routes(
            [
                web.get("/", self._page),
                web.get("/report", self._report),
                web.get(r"/clips/{key}/frames/{number:[0-9]{1,2}}", self._frame),
                web.get(f"/clips/{{key}}/video.{{container:{'|'.join(MEDIA_TYPES)}}}", self._video),
                *(web.post(f"/{name}", self._handler(action)) for name, action in actions.items()),
            ]
        )
        return application

    def wait(self, is_stopped: Callable[[], bool]) -> None:
        """Wait until the app is stopped, or the last call has passed. Then the work is left alone."""
        while not self.closing.wait(_CHECK_SECONDS):
            if is_stopped() or self._queue_thread.submit(self._queue.is_over).result():
                break
        self.closing.set()
        self._queue_thread.submit(lambda: None).result()

    def close(self) -> None:
        for thread in (self._queue_thread, self._video_thread):
            thread.shutdown(cancel_futures=True)

    def _stop(self, visitor: Visitor) -> Ending | None:
        """End the app, unless others are still answering."""
        if others := self._queue.attendance.stop(visitor):
            note = f"The app stays open for {', '.join(others)}, and writes the results once nobody is left."
            return Ending("Your answers are saved", [note, "Reload this page to go on."])
        self.closing.set()
        return None

    def _finish(self, visitor: Visitor) -> None:
        """End the app, unless others are going over their answers."""
        if not self._queue.attendance.finish(visitor):
            self.closing.set()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        token = request.query.get("token", "").encode(errors="replace")
        foreign = request.headers.get("Origin", f"//{request.host}").partition("//")[2] != request.host
        if foreign or not secrets.compare_digest(token, self.token.encode()):
            raise web.HTTPForbidden(
                text="Open the whole address that the command printed when it last started."
            )
        try:
            response = await handler(request)
        except UserError as error:
            response = web.Response(status=409, text=str(error))
        except OSError as error:
            response = web.Response(status=507, text=f"{error}. Put that right, then try again.")
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    def _handler(self, action: _Action) -> Handler:
        def act(message: _Message) -> bytes:
            result = None
            if not self.closing.is_set():
                result = action(self._queue.visitor(message.name, message.page), message)
            ending = (self.ending or _WRITING) if self.closing.is_set() else None
            return to_json({"result": result, "ending": ending, "last": self.ending is not None})

        async def handle(request: web.Request) -> web.Response:
            try:
                message = _Message.model_validate_json(await request.read())
            except ValidationError:
                raise web.HTTPBadRequest(text=f"Give a name of 1 to {MAX_NAME} characters.") from None
            body = await asyncio.wrap_future(self._queue_thread.submit(act, message))
            return web.Response(body=body, content_type="application/json")

        return handle

    async def _page(self, _: web.Request) -> web.Response:
        names = await asyncio.wrap_future(self._queue_thread.submit(self._queue.names))
        page = PAGES.get_template("served.html").render(
            title=self._queue.title, names=names, max_name=MAX_NAME
        )
        return web.Response(text=page, content_type="text/html")

    async def _report(self, _: web.Request) -> web.Response:
        if not self.report:
            raise web.HTTPNotFound
        return web.Response(body=await asyncio.to_thread(self.report.read_bytes), content_type="text/html")

    def _offered(self, request: web.Request) -> Item:
        if item := self._queue.offered.get(request.match_info["key"]):
            return item
        raise web.HTTPNotFound

    async def _frame(self, request: web.Request) -> web.Response:
        item, number = self._offered(request), int(request.match_info["number"])
        if number >= len(item.clip.sha256):
            raise web.HTTPNotFound
        frames = await asyncio.to_thread(item.folder.frames, item.clip)
        return web.Response(body=frames[number], content_type="image/jpeg", headers=_UNCHANGING)

    async def _video(self, request: web.Request) -> web.Response:
        self._offered(request)
        key, container = request.match_info["key"], request.match_info["container"]
        video = await asyncio.wrap_future(self._video_thread.submit(self._encoded, key, container))
        media_type = next(media_type for name, media_type in MEDIA_TYPES.items() if name == container)
        return web.Response(body=video, content_type=media_type, headers=_UNCHANGING)
