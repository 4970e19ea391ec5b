"""Videos and the camera on the page."""

import base64
import re

import av
import numpy as np
import pytest
from selenium.webdriver import Keys
from support import encoded, number_in, numbered
from web.browser import eventually

from benchmarks.clips import write_video

# A camera that shows a picture while `isRunning`.
CAMERA = """{
    const picture = Object.assign(new Image(), { src: arguments[0] });
    const canvas = Object.assign(document.createElement("canvas"), { width: 200, height: 200 });
    Object.assign(window, { isRunning: true, step: 0 });
    setInterval(() => window.isRunning && canvas.getContext("2d").drawImage(picture, window.step++ % 3, 0), 150);
    navigator.mediaDevices.getUserMedia = async () => {
        await picture.decode();
        canvas.getContext("2d").drawImage(picture, 0, 0);
        return (window.stream = canvas.captureStream());
    };
}"""
ALONG = [(share, 0.5) for share in np.linspace(0, 0.99, 200)]


def scrub(page, stop):
    slider = page.find("[aria-label=Time]")
    page.js("(arguments[0].value = arguments[1], arguments[0].oninput())", slider, stop)


def number_shown(page):
    return number_in(page.pixels(".stage :is(img, video)", *[(at / 8 + 1 / 16, 0.5) for at in range(8)])[None, :, :3])


@pytest.mark.parametrize("plays", [True, False])
def test_a_video_scrubs_and_plays_with_its_curves(plays, page, talk):
    if not plays:
        page.js("void (URL.createObjectURL = () => `blob:${location.origin}/nothing`)")
    page.read(talk)
    page.shows(".title", "20 frames, 2 tracks")
    assert len(page.texts(".stage video")) == plays
    left = "parseFloat(it.style.left) * 3.2"  # in the video's pixels
    before = page.each(".box", left)[0]
    page.find("[aria-label=Time]").send_keys(10 * Keys.ARROW_RIGHT)
    page.shows("output", "0:01.0 / 0:02.0")
    eventually(lambda: page.each(".box", left)[0] - before == pytest.approx(20, abs=3))
    if not plays:
        page.click("Play")
        return page.shows("output", "0:01.9")
    page.look("video")
    (row,) = (row for row in page.table() if (row["time_s"], row["track"]) == ("1", "0"))
    smile = "[aria-label='Facial actions'] .strip:nth-of-type(7)"
    name, value = page.texts(f"{smile} > span")
    assert (name[:4], float(value)) == ("au12", pytest.approx(float(row["au12"]), abs=0.006))
    column = page.pixels(f"{smile} canvas", *[(0.5, share / 100) for share in range(100)])[:, 3]
    assert 1 - np.argmax(column > 128) / 100 == pytest.approx(float(row["au12"]), abs=0.1)
    page.tap(f"{smile} canvas", across=0.27)
    page.shows("output", "0:00.5")
    page.click("Track 1")
    page.shows(".curves h3", "Track 1 over time")
    page.click("Play")
    page.shows("output", "0:02.0 /")
    return page.shows(".controls button", "Play")


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_video_that_starts_late_shows_the_frame_that_was_read(suffix, page, tmp_path):
    whole = write_video(tmp_path / "whole.mp4", numbered(90), options={"sc_threshold": "0"})
    with av.open(whole) as file, av.open(tmp_path / f"part{suffix}", "w") as part:  # as FFmpeg's segments are made
        stream = part.add_stream_from_template(file.streams.video[0])
        for packet in [each for each in file.demux() if each.size][45:]:
            packet.stream = stream
            part.mux(packet)
    page.set(fps="1")
    page.read(tmp_path / f"part{suffix}")
    page.shows(".about", "1 frame a second")
    assert suffix == ".mp4" or page.texts(".stage video")
    scrub(page, 1)
    page.shows("output", "0:01.0")
    eventually(lambda: number_shown(page) == 75, lambda: number_shown(page))


def test_a_cut_video_scrubs_to_its_end_and_back(page, tmp_path):
    clip = write_video(tmp_path / "cut.mp4", numbered(90), muxing={"movflags": "faststart"})
    clip.write_bytes(clip.read_bytes()[:-400])
    page.read(clip)
    page.shows(".result .bad", "cut short")
    last = int(page.table()[-2]["frame"])
    for stop, number in ((999, last), (2, 6)):
        scrub(page, stop)
        eventually(lambda: number_shown(page) == number, lambda: number_shown(page))  # noqa: B023
    page.look("cut-video")


def test_a_lane_has_no_false_gaps_and_another_rate_replaces_the_rows(page, astronaut, tmp_path):
    page.read(write_video(tmp_path / "film.mp4", [astronaut[:256:2, 96:352:2].copy()] * 24, fps=24))
    page.shows(".title", "10 frames, 1 track")
    assert page.pixels(".lane canvas", *ALONG)[:, 3].min() == 255
    page.set(fps="1")
    page.click("Read again")
    page.shows(".title", "1 frame, 1 track")
    assert len(page.table()) == 1


def test_a_long_video_shows_progress_and_cancels(page, long_video):
    page.set(fps="")
    page.add(long_video)
    page.shows("#step", "Reading long.mkv")
    eventually(lambda: 0 < page.js("document.querySelector('progress').position") < 1)
    page.js("void (window.fetch = ((real) => (...call) => (window.asked = real(...call)))(fetch))")
    page.click("Cancel")
    page.shows("#notice", "Cancelled")
    assert page.js("(await window.asked).status") == 204
    assert page.texts(".result") == []


def test_the_camera_runs_live_until_it_stalls_or_goes_and_each_session_is_a_source(page, astronaut):
    picture = base64.b64encode(encoded(astronaut[20:220, 125:325], "JPEG")).decode()
    page.driver.execute_script(CAMERA, f"data:image/jpeg;base64,{picture}")
    page.click("Use the camera")
    page.shows(".face b", "happy")
    page.shows(".title", " a second")
    page.shows(".curves .strip", "au12")
    eventually(lambda: page.pixels(".curves canvas", *[(0.01, at / 20) for at in range(20)])[:, 3].any())
    page.look("camera")
    page.js("window.isRunning = false")
    page.shows(".result .bad", "The camera sends no new pictures")
    assert page.texts(".box, .face") == []
    page.look("camera-stalled")
    page.js("window.isRunning = true")
    page.shows(".face b", "happy")
    assert page.texts(".result .bad") == []
    page.click("Stop the camera")
    page.click("Use the camera")
    page.shows(".face b", "happy")
    page.js("window.stream.getTracks()[0].stop()")
    page.shows(".result .bad", "The camera was disconnected")
    assert page.texts(".stage") == []
    assert {(row["source"], row["track"]) for row in page.table()} == {
        ("camera", "0"),
        ("camera (2)", "0"),
    }
    page.look("camera-gone")


@pytest.mark.parametrize(("fault", "advice"), [("NotFound", "Plug one in"), ("NotAllowed", "Allow it with the icon")])
def test_a_camera_that_does_not_open_gets_advice(fault, advice, page):
    page.js(
        "void (navigator.mediaDevices.getUserMedia = () => Promise.reject(new DOMException('', arguments[0])))",
        f"{fault}Error",
    )
    page.click("Use the camera")
    page.shows("#notice", advice)
    assert page.texts(".result") == [] and re.match("Use", *page.texts("#camera"))
