"""The labelling app on a real port, and a person at a real browser who goes by what is visible."""

import io
import json
import re
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager

from PIL import Image

from referee_lab.audit.session import AuditSession
from referee_lab.footage.clips.preview import Player
from referee_lab.labelling.app import Routes
from referee_lab.labelling.audit_task import AuditWork
from referee_lab.labelling.queue import WorkQueue
from referee_lab.labelling.server import listen, serving
from tests.support.audits import Day
from tests.support.sampling import drawn
from tests.support.videos import numbered, write_video

_WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def jpeg(*place, size=(64, 48)):
    Image.new("RGB", size).save(file := io.BytesIO(), "JPEG", comment=repr(place))
    return file.getvalue()


def audit_of_hevc(root):
    """Six clips of a second, with two keyframes of 720 by 400, in a codec that browsers seldom play."""
    video = write_video(root / "videos/a.mkv", [numbered(n, 720, 400) for n in range(60)], "libx265")
    clips = drawn(video.parent, root, seconds=1, keyframes=2)
    day = Day(root, episodes=0, footage="videos")
    day.cuts["clip"] = [(clip, list(clips.frames(clip))) for clip in clips]
    return day.given("people", second_looks=False)


@contextmanager
def app_for(given, port=0):
    with (
        AuditSession(given) as audit,
        Player(given.dataset, given.cache) as player,
        serving(Routes(WorkQueue(AuditWork(audit)), player), listen("127.0.0.1", port)) as address,
    ):
        yield address


@contextmanager
def command(folder, *arguments):
    """The real command, and the address that it prints."""
    words = [sys.executable, "-m", "referee_lab", *arguments, "--no-browser"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(words, cwd=folder, start_new_session=True, **streams) as process:
        try:
            said = ""
            while not (address := re.search(r"http://127\.0\.0\.1:\S+", said)):
                said += (line := process.stdout.readline())
                assert line, said
            yield process, address[0]
        finally:
            process.kill()


def ask(address, path, message=None, **headers):
    """The status and the body of a request with the address's token."""
    data = message and json.dumps(message).encode()
    request = urllib.request.Request(address.replace("/?", f"/{path}?"), data, headers)
    try:
        with _WITHOUT_PROXY.open(request) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def settle(page):
    """Wait until the page takes answers."""
    page.wait_for_function("() => document.getElementById('desk').ariaBusy === 'false'", polling=40)


def press(page, keys):
    for key in keys:
        settle(page)
        page.keyboard.press(key)
    settle(page)


class Person:
    def __init__(self, page, address, name):
        self.page = page
        page.goto(address)
        page.get_by_label("Your name").fill(name)
        page.keyboard.press("Enter")
        page.wait_for_selector("#desk")

    def clip(self):
        """The episode and the second on the screen. None where there is no clip."""
        settle(self.page)
        shown = re.search(r"Episode (.*), ([\d.]+) s to", self.page.inner_text("body"))
        return shown and (shown[1], float(shown[2]))

    def press(self, *keys):
        press(self.page, keys)
        return self.clip()
