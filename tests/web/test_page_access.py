"""The page with a server that wants a token, stops, and comes back with another."""

import os
import signal

from selenium.webdriver import Keys
from support import save

from benchmarks.serving import serving

FIRST, SECOND = "a-secret-that-is-long", "another-long-secret"


def give(page, token):
    page.find("#token").clear()
    page.find("#token").send_keys(token, Keys.ENTER)


def test_the_token_lasts_and_a_stopped_server_costs_no_result(window, long_video, astronaut, tmp_path):
    page, photo = window, save(tmp_path / "a.jpg", astronaut[::2, ::2])
    with serving("--jobs=1", MIEN_TOKEN=FIRST, TMPDIR=str(tmp_path)) as server:
        page.open(server.url)
        page.shows("#login")
        give(page, f"“{FIRST}”")
        page.shows("#refusal", "cannot hold the character “")
        page.look("token")
        give(page, SECOND)
        page.shows("#refusal", "That is not the token.")
        give(page, FIRST)
        page.shows("#drop")
        page.open(server.url)
        page.shows("#drop")
        assert page.read(photo) == "1 file read."
        page.set(fps="")
        page.add(long_video)
        page.shows("#step", "Reading")
        os.kill(server.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    page.shows("#step", "The server does not answer")
    page.look("stopped")
    page.click("Cancel")
    page.click("Read again")
    page.shows(".result .bad", "is mien serve still running?")
    assert [row["status"] for row in page.table()] == ["ok"]
    with serving("--jobs=1", f"--port={server.url.rpartition(':')[2]}", MIEN_TOKEN=SECOND):
        page.click("Try again")
        page.shows("#refusal", "token has changed")
        give(page, SECOND)
        assert page.outcome() == "1 file read."
    assert page.texts("#login, #failures") == page.js("window.faults") == []
