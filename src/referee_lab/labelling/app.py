"""What the app answers over HTTP."""

import asyncio
import secrets
import threading
import unicodedata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Annotated

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import AfterValidator, BaseModel, Field, ValidationError
from pydantic_core import to_json

from referee_lab.errors import UserError
from referee_lab.footage.video.preview import MEDIA_TYPE, Player
from referee_lab.labelling.pages import PAGES
from referee_lab.labelling.queue import WorkQueue
from referee_lab.labelling.work import Ending, Item

MAX_NAME = 80
_VIDEOS_KEPT = 32
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_UNCHANGING = {"Cache-Control": "private, max-age=3600"}
_WRITING = Ending("Every answer is saved", "The results are being written. This takes a moment.")


def _plain_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


class _Message(BaseModel):
    name: Annotated[str, Field(pattern=r"\S", max_length=MAX_NAME), AfterValidator(_plain_name)]
    card: str = ""
    answer: str = ""


class Routes:
    """The desk and the video encoder each have a thread, so that neither waits for the other."""

    def __init__(self, desk: WorkQueue, player: Player) -> None:
        # Not in a cookie, which the browser would hand to every other port of this host.
        self.token = secrets.token_urlsafe(24)
        self.closing = threading.Event()
        self.ending: Ending | None = None
        self._desk, self._desk_thread, self._video_thread = desk, ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._encoded = lru_cache(_VIDEOS_KEPT)(lambda key: player.video(desk.offered[key].clip))

    def application(self) -> web.Application:
        desk, application = self._desk, web.Application(middlewares=[self._guard], client_max_size=4096)
        actions: dict[str, Callable[[_Message], object]] = {
            "answered": lambda message: desk.answered_by(message.name),
            "turn": lambda message: desk.turn(message.name),
            "answer": lambda message: desk.answer(message.name, message.card, message.answer),
            "headway": lambda message: desk.headway(message.name),
            "finish": lambda _: self.closing.set(),
        }
        application.add_routes(
            [
                web.get("/", self._page),
                web.get(r"/clips/{key}/frames/{number:[0-9]{1,2}}", self._frame),
                web.get("/clips/{key}/video", self._video),
                *(web.post(f"/{name}", self._at_the_desk(action)) for name, action in actions.items()),
            ]
        )
        return application

    def close_desk(self) -> None:
        """When this returns, the work is no longer touched."""
        self.closing.set()
        self._desk_thread.submit(lambda: None).result()

    def close(self) -> None:
        for thread in (self._desk_thread, self._video_thread):
            thread.shutdown(cancel_futures=True)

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

    def _at_the_desk(self, action: Callable[[_Message], object]) -> Handler:
        def act(message: _Message) -> bytes:
            result = None if self.closing.is_set() else action(message)
            if self._desk.finished:
                self.closing.set()
            ending = (self.ending or _WRITING) if self.closing.is_set() else None
            return to_json({"result": result, "ending": ending, "last": self.ending is not None})

        async def handle(request: web.Request) -> web.Response:
            try:
                message = _Message.model_validate_json(await request.read())
            except ValidationError:
                raise web.HTTPBadRequest(text=f"Give a name of 1 to {MAX_NAME} characters.") from None
            body = await asyncio.wrap_future(self._desk_thread.submit(act, message))
            return web.Response(body=body, content_type="application/json")

        return handle

    async def _page(self, _: web.Request) -> web.Response:
        page = PAGES.get_template("served.html").render(title=self._desk.title, max_name=MAX_NAME)
        return web.Response(text=page, content_type="text/html")

    def _offered(self, request: web.Request) -> Item:
        if item := self._desk.offered.get(request.match_info["key"]):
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
        video = await asyncio.wrap_future(self._video_thread.submit(self._encoded, request.match_info["key"]))
        return web.Response(body=video, content_type=MEDIA_TYPE, headers=_UNCHANGING)
