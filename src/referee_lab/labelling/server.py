"""Runs the app's server in a thread, so that the command can write the results while it still answers."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import psutil
from aiohttp import web

from referee_lab.errors import UserError
from referee_lab.labelling.app import Routes

_LOCAL = ("127.", "::1", "fe80:")


def listen(host: str, port: int) -> socket.socket:
    """Open the app's socket. Port 0 is any free one."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise UserError(
            f"the app cannot listen on {host}, port {port} ({error}). Give another --port or --host."
        ) from None


def address_of(listener: socket.socket, token: str) -> str:
    """Return the URL, with its token, at which a browser reaches the app."""
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):  # A phone needs an address of this machine, and may not know its name.
        own = (
            address.address
            for device in psutil.net_if_addrs().values()
            for address in device
            if address.family == listener.family
        )
        host = next((address for address in own if not address.startswith(_LOCAL)), "localhost")
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/?token={token}"


@contextmanager
def serving(routes: Routes, listener: socket.socket) -> Iterator[str]:
    """Serve the app, and yield its address."""
    with closing(asyncio.new_event_loop()) as loop, closing(routes):
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        # A page drops its request for a video that it no longer needs, and that one is then never encoded.
        runner = web.AppRunner(routes.application(), access_log=None, handler_cancellation=True)
        try:
            asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
            asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener).start(), loop).result()
            yield address_of(listener, routes.token)
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
