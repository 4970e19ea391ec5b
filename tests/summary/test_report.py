"""The reports as a reader sees them, in a browser, on a desk and on a phone."""

import io
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support import ASTRONAUT_FACE, call_mien, made_up_faces, read_rows, save, succeed, write_patches

from benchmarks.serving import browsing, chromium_path
from mien.faces import BOX
from mien.outputs.rows import columns
from mien.outputs.tables import writer_for
from mien.summary import gallery, report
from mien.summary.recording import recording_of
from mien.summary.sources import Found
from mien.summary.timeline import timelines_of

CLASSES, YELLOW, PHONE = ("happy", "neutral"), (255, 208, 64), 390
# The plain words that the end of a line cuts in two.
BROKEN_WORDS = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  for (let text; (text = texts.nextNode()); )
    for (const word of text.data.matchAll(/(?<=^|\\s)[A-Za-z]{2,14}(?=$|\\s)/g)) {
      const range = new Range();
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      if (range.getClientRects().length > 1) broken.push(word[0]);
    }
  return broken;
}"""


@pytest.fixture(scope="module")
def chromium():
    if not chromium_path():
        pytest.skip("needs Chromium on the PATH")
    with browsing(Path("no-camera.y4m")) as opened:
        yield opened.new_page()


@pytest.fixture
def show(chromium, tmp_path, monkeypatch):
    """Opens r.html, and checks what holds for every report. It is left at a phone's width."""
    monkeypatch.chdir(tmp_path)

    def opened():
        chromium.goto((tmp_path / "r.html").as_uri())
        for width in (1200, PHONE):
            chromium.set_viewport_size({"width": width, "height": 800})
            assert chromium.evaluate("document.documentElement.scrollWidth") == width
            assert chromium.evaluate(BROKEN_WORDS) == []
        assert not re.findall(r"(?<![\d,.:])1\s(?:frame|track|face|photo|picture|episode|file|video)s", words(chromium))
        return chromium

    return opened


def words(page, selector="body"):
    return " ".join(" ".join(page.locator(selector).all_inner_texts()).split())


def face(happy, doubt="", **others):
    judged = {"uncertain": bool(doubt), "usable": doubt in ("", "low confidence"), "message": doubt or None}
    shared = {"status": "ok", "model": "m@1", "score": 0.9, **dict(zip(BOX, ASTRONAUT_FACE.tolist(), strict=True))}
    return shared | judged | {"p_happy": happy, "p_neutral": 1 - happy} | others


def report_on(faces):
    every = columns([made_up_faces([], CLASSES)]) | {"usable": bool}
    writer_for(table := Path("t.csv"))(table, every, faces)
    succeed("summarize", table, "--report", "r.html")


def film(seconds, rate, face_at):
    times = (number / rate for number in range(round(seconds * rate)))
    return [face_at(at) | {"source": "a.mp4", "time_s": at, "track": 0} for at in times]


def extent(page, name):
    """From where to where a lane is marked, in parts of its width."""
    box = (
        page.get_by_label(f"{name}, of track 0")
        .locator(".marks")
        .evaluate("marks => { const {x, width} = marks.getBBox(); return [x, x + width] }")
    )
    return pytest.approx(np.divide(box, 1000).tolist(), abs=0.003)


def test_faces_not_to_rely_on_come_first_however_late_their_photo_is(show, astronaut, monkeypatch):
    monkeypatch.setattr(gallery, "MOST_PHOTOS", 2)
    monkeypatch.setattr(gallery, "MOST_PORTRAITS", 9)
    monkeypatch.setattr(gallery, "MOST_NAMED", 11)
    faces = [face(0.9)] * 3 + [face(0.6, "low confidence")] * 12 + [face(0.1, "blurred, cut off, low confidence")]
    made, photo = report.Report({}, 0), save(Path("a.jpg"), astronaut)
    for number, row in enumerate([*faces, {"status": "no_face", "model": "m@1"}]):
        made.add(recording_of(f"<b>{number}.jpg", CLASSES, [row]), [], lambda: Found(photo))
    made.write(Path("r.html"))
    page = show()
    assert "6% of readings not usable 75% usable but uncertain" in words(page, ".figures")
    assert words(page, ".bars tbody") == "happy 3 12"
    unusable, uncertain = page.locator(".doubted").all()
    assert words(unusable, ":scope") == "Not usable: blurred 1 face blurred, cut off <b>15.jpg"
    assert unusable.locator("img").evaluate("picture => picture.naturalWidth")
    assert uncertain.bounding_box()["y"] < page.locator(".photos").bounding_box()["y"]
    uncertain.get_by_text("3 more").click()
    assert re.findall(r"<b>(\d+)", uncertain.inner_text()) == list(map(str, range(3, 14)))
    assert (uncertain.locator("img").count(), page.locator(".photos img").count()) == (9, 2)
    assert "12 faces" in uncertain.inner_text() and "These are the first 11;" in uncertain.inner_text()
    assert "1 photo without a face <b>16.jpg" in words(page)


def test_skipped_files_are_named_with_the_reason(show, astronaut):
    save(Path("in/a.jpg"), astronaut[::2, ::2])
    for name in ("._a.jpg", "notes.txt"):
        Path("in", name).write_text("words")
    succeed("predict", "in", "--report", "r.html")
    text = words(show())
    assert "._a.jpg (hidden)" in text and "notes.txt (not a photo or a video)" in text


@pytest.mark.parametrize("onset", [0, 629.4, 1259])  # the second straddles two slots
def test_a_smile_of_a_second_in_21_minutes_is_drawn_and_written_out(show, onset):
    report_on(film(1260, 5, lambda at: face(0.95 if onset <= at + 1e-6 < onset + 1 else 0.05)))
    page = show()
    start, end = (f"{int(at // 60)}:{at % 60:04.1f}" for at in (onset, onset + 1))
    assert f"happy {start} {end} 1.0 s" in words(page, ".episodes")
    lane = np.asarray(Image.open(io.BytesIO(page.get_by_label("happy, of track 0").screenshot())).convert("RGB"))
    marked = np.flatnonzero((lane == YELLOW).all(axis=2).any(axis=0))
    assert 1 <= len(marked) <= 4
    assert marked.mean() / lane.shape[1] == pytest.approx(onset / 1260, abs=0.015)


def interrupted(at):
    """Neutral, then an unsure smile, then a covered face that looks happy, then neutral again."""
    return [face(0.4), face(0.6, "low confidence"), face(0.99, "mouth covered"), face(0.1)][int(at / 2)]


def test_a_lane_tells_time_that_is_not_usable_from_time_that_is_uncertain(show):
    report_on(film(8, 25, interrupted))
    page = show()
    assert words(page, ".lanes > :is(span, b)") == "happy 33% neutral 67% uncertain 33% not usable 25%"
    assert extent(page, "not usable") == [0.5, 0.75] and extent(page, "uncertain") == [0.25, 0.5]
    assert words(page, ".reasons") == "Not usable: mouth covered for 2.0 s."
    (person,) = read_rows(succeed("summarize", "t.csv").stdout)
    assert float(person["share_happy"]) == pytest.approx(0.33, abs=0.005)
    assert words(page, ".episodes tbody tr:last-child") == "neutral 0:06.0 0:08.0 2.0 s 0%"


def test_later_episodes_unfold(show):
    report_on(film(30, 5, lambda at: face(0.9 if int(at) % 2 else 0.1)))
    page = show()
    page.get_by_text("18 more").click()
    assert page.locator(".episodes tbody tr:visible").count() == 30


@pytest.mark.parametrize(("covered_s", "episodes"), [(0.1, [(0, 4)]), (1, [(0, 1), (2, 4)]), (9, [(0, 1)])])
def test_a_face_that_is_not_usable_makes_no_episode_and_only_a_long_stretch_ends_one(covered_s, episodes):
    rows = film(4, 10, lambda at: face(0.999, "blurred") if 1 <= at < 1 + covered_s else face(0.4))
    (person,) = timelines_of(recording_of("a.mp4", CLASSES, rows), smooth_s=0.5)
    assert [(each.label, each.start_s, round(each.end_s, 3)) for each in person.episodes] == [(1, *e) for e in episodes]


@pytest.mark.parametrize("doubt", ["", "cut off"])
def test_a_video_of_one_frame_has_a_lane(show, doubt):
    report_on(film(1, 1, lambda at: face(0.9, doubt)))
    page = show()
    assert "1 frame analysed · 1 track" in words(page)
    assert extent(page, "not usable" if doubt else "happy") == [0, 1]


def test_mistakes_are_by_class_weakest_first_and_scores_stay_beside_their_class(show, astronaut):
    long = "a_participant_with_a_very_long_name_in_the_second_session.jpg"
    for name in ("happy/a.jpg", "happy/b.jpg", "happy/dark.jpg", f"sad/{long}"):
        save(Path("ours", name), astronaut[::2, ::2] * ("dark" not in name))
    succeed("evaluate", "default", "--data", "ours", "--report", "r.html")
    page = show()
    assert words(page, ".mistakes h3") == "sad 1 of 1 face wrong happy 1 of 3 faces wrong"
    assert words(page, ".mistakes p") == "The model answered:happy 1 The model answered:undetected 1"
    sad, happy = page.locator(".mistakes figcaption").all_inner_texts()
    assert sad.endswith(long) and happy.startswith("undetected") and happy.endswith("dark.jpg")
    # Half agree, and 3/4 of labels with 3/4 of answers would by chance: (8/16 - 9/16) / (1 - 9/16).
    assert "-14.3 Cohen's kappa" in words(page, ".figures")
    assert words(page, ".scores tbody tr:first-child").startswith("sad 1 face 0.0")
    assert page.locator(".wide:has(.scores)").evaluate("card => card.scrollWidth <= card.clientWidth")
    # On a still narrower screen the table scrolls, and the names stay.
    page.set_viewport_size({"width": 200, "height": 800})
    name = page.locator(".scores td").first
    before = name.bounding_box()["x"]
    assert page.locator(".wide:has(.scores)").evaluate("card => (card.scrollLeft = 999, card.scrollLeft)") > 0
    assert name.bounding_box()["x"] == before


def test_accuracy_is_given_by_the_models_doubt(show, astronaut):
    clear = astronaut[:256, 100:356]
    for name, picture in {
        "happy/clear": clear,
        "happy/soft": cv2.GaussianBlur(clear, (0, 0), 6),
        "sad/dark": 0 * clear,
    }.items():
        save(Path(f"ours/{name}.png"), picture)
    succeed("evaluate", "default", "--data", "ours", "--report", "r.html")
    rows = show().locator("section:has-text('By doubt') tbody tr").all_inner_texts()
    assert [row.split("\t")[:2] for row in rows] == [["none", "1"], ["not found", "1"], ["not usable: blurred", "1"]]


def test_the_contact_sheet_has_captions_and_says_when_it_is_a_sample(show):
    write_patches(Path("faces"), people=17, each=1)
    for path in sorted(Path("faces/low").rglob("*.png"))[1:]:
        path.unlink()
    call_mien("data", "check", "faces", "--report", "r.html")
    high, low = show().locator("section").all()
    assert "high 17 faces This is a sample of 16" in words(high, ":scope")
    assert len(set(high.locator("figcaption").all_inner_texts())) == 16
    assert re.fullmatch(r"low 1 face (train|val) faces.low.person 0.0\.png", words(low, ":scope"))
