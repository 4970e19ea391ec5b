"""Pictures on the page, and how files get there."""

import itertools
import os
import re
import shutil
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image
from selenium.webdriver import Keys
from support import call_mien, encoded, read_rows, save, write_views
from web.browser import IS_FIREFOX, PHONE, eventually

import mien

THERMAL_NOTE = "may be thermal"


@pytest.fixture
def portrait(astronaut):
    return np.ascontiguousarray(astronaut[:256, 96:352])


def overlap(one, other):
    return all(min(one[b], other[b]) - max(one[a], other[a]) > 1 for a, b in (("left", "right"), ("top", "bottom")))


def bars(page):
    return dict(zip(page.texts(".bars dt"), page.texts(".bars dd:not(.bar)"), strict=True))


def test_photos_give_boxes_bars_and_the_commands_table(page, photos, monkeypatch):
    page.look("empty")
    page.press(Keys.TAB)
    assert page.js("document.activeElement.innerText") == "Choose files"
    names = ['=a, "<b>".jpg' if os.name == "posix" else "=a.jpg", "b.png", "cut.jpg"]
    (photos / "cut.jpg").write_bytes((photos / "a.jpg").rename(photos / names[0]).read_bytes()[:900])
    assert page.read(*(photos / name for name in names)) == "2 files read, 1 failed."
    assert page.texts(".result h2") == names[::-1]
    page.shows(".result .bad", "truncated")
    assert THERMAL_NOTE not in page.texts("main")[0]
    page.look("photos")
    monkeypatch.chdir(photos)
    expected = read_rows(call_mien("predict", *names).stdout)
    assert page.texts(".face b")[-1].startswith("happy")
    stage, box = page.places(".stage")[-1], page.places(".box")[-1]
    assert (box["x"] - stage["x"]) / stage["width"] * 512 == pytest.approx(float(expected[0]["x1"]), abs=1)

    def plain(rows):
        return [[(name, re.sub(r"\.0$", "", cell)) for name, cell in row.items() if name[:2] != "p_"] for row in rows]

    assert plain(page.table()) == plain(expected)


def test_points_pose_and_gaze_are_drawn_and_each_measure_has_a_bar(page, portrait, tmp_path):
    page.read(save(tmp_path / "a.png", portrait))
    faces, (stage,) = mien.Analyzer()(portrait), page.places(".stage")
    in_picture = lambda *point: (np.array(point) - (stage["x"], stage["y"])) * 256 / stage["width"]  # noqa: E731
    starts = page.each(".box path[d^=M]", "it.getPointAtLength(0).matrixTransform(it.getScreenCTM()).x")
    chin, eye, nose = faces.points[0, 0], faces.points[0, 36:42].mean(axis=0), faces.points[0, 30]
    assert [in_picture(x, 0)[0] for x in starts] == pytest.approx([chin[0], eye[0], nose[0]], abs=1)
    shown = bars(page)  # of a class's two bars, its intensity comes last
    assert float(shown["happy"]) == pytest.approx(faces.intensities[0, 3], abs=0.06)
    assert float(shown["au12 lip corners pulled"]) == pytest.approx(faces.actions[0, 6], abs=0.01)
    assert len(shown) == 7 + 11 + 5
    assert re.search(r"visible light by the model \w+@.*matches the label for \d+% of", page.texts(".about")[0])
    page.find(".tools input").click()
    assert page.places(".box svg") == []


def test_a_rerun_replaces_its_result_and_namesakes_stay_apart(page, portrait, tmp_path):
    first, second = save(tmp_path / "1" / "a.bmp", portrait), save(tmp_path / "2" / "a.bmp", portrait[:, ::-1])
    shutil.copystat(first, second)
    for path in (first, second, first):
        page.read(path)
    assert [row["source"] for row in page.table()] == ["a.bmp", "a (2).bmp"]
    page.click("Remove")
    assert [row["source"] for row in page.table()] == ["a.bmp"]
    page.click("Remove")
    assert page.texts("#download, .result") == []


def test_failures_are_counted_linked_and_tried_again(page, portrait_views, tmp_path):
    mosaic = save(tmp_path / "mosaic.bmp", np.vstack([np.hstack(list(row)) for row in portrait_views[0][1:4, 1:4]]))
    (tmp_path / "empty.jpg").touch()
    page.set(modality="lightfield")
    assert page.read(tmp_path / "empty.jpg", mosaic) == "0 files read, 2 failed."
    page.shows("#failures", "2 files failed: empty.jpg, mosaic.bmp")
    page.shows(".result .bad", "“Grid of views” under Settings")
    page.look("failures")
    page.click("empty.jpg")
    assert page.js("document.activeElement.querySelector('h2').innerText") == "empty.jpg"
    page.set(grid="3x3")
    page.click("Try again")
    page.shows("#notice", "1 file read, 1 failed.")
    page.shows("#failures", "1 file failed: empty.jpg")
    assert [(row["source"], row["status"]) for row in page.table()] == [("empty.jpg", "error"), ("mosaic.bmp", "ok")]


def test_a_thermal_card_says_what_read_it_and_why_it_has_no_temperature(page, warm_face, tmp_path):
    grey = cv2.normalize(warm_face, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    page.read(save(tmp_path / "iron.png", cv2.applyColorMap(grey, cv2.COLORMAP_INFERNO)[..., ::-1]))
    page.shows(".notes", THERMAL_NOTE)
    page.look("may-be-thermal")
    page.click("Read it as thermal")
    page.shows(".notes", "no temperatures, because this file holds only shades")
    assert re.search(r"with care.*\d%", page.texts(".warning")[0])
    assert re.match(r"Read as thermal by the model thermal@", *page.texts(".about"))
    assert "@" not in page.texts("footer")[0]
    page.set(units="centikelvin", min_face="20")
    page.read(save(tmp_path / "counts.png", np.uint16(100 * (warm_face + 273.15))))
    assert "values in centikelvin; faces from 20 pixels" in page.texts(".about")[0]
    (row,) = (row for row in page.table() if row["source"] == "counts.png")
    assert 25 < float(row["mean_celsius"]) < 38
    assert bars(page)["face, mean"] == f"{float(row['mean_celsius']):.1f} °C"
    page.look("thermal")


def test_a_folder_and_a_zip_of_photos_are_read_file_by_file(page, portrait, hopper, tmp_path):
    folder = tmp_path / "trip"
    for name in ("day 1/a.jpg", "day 2/a.jpg", ".hidden/b.jpg"):
        save(folder / name, portrait)
    (folder / "notes.doc").write_text("none")
    with zipfile.ZipFile(folder / "more.zip", "w") as archive:
        for number in range(5):
            archive.writestr(f"IMG_{number}.jpg", encoded(hopper[::4, 20 * number :: 4], "JPEG") if number else b"")
        archive.writestr("read me", "none")
    if IS_FIREFOX:  # only Chromium's protocol can drop a folder
        page.add(folder)
    else:
        dragged = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            page.driver.execute_cdp_cmd("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 200, "data": dragged})
    outcome = page.outcome()
    assert outcome.startswith("6 files read, 1 failed.")
    assert outcome.endswith("trip/notes.doc, trip/more.zip/read me.")
    sources = ["trip/day 1/a.jpg", "trip/day 2/a.jpg", *(f"trip/more.zip/IMG_{number}.jpg" for number in range(5))]
    assert page.texts(".result h2") == sources[::-1]
    page.click("Try again")
    page.shows("#notice", "0 files read, 1 failed.")
    assert [row["source"] for row in page.table()] == sources
    assert "view" not in page.texts("#results")[0]


def test_loose_views_make_a_field_that_refocuses_and_has_a_depth_map(page, portrait_views, tmp_path):
    views = write_views(tmp_path, portrait_views[0][1:4, 1:4], "ü{number}.bmp")
    assert page.read(*sorted(views.iterdir())) == "1 file read."
    page.shows(".about", "a light field of 3x3 views")
    page.shows(".face .soft", "disparity")
    page.resize(PHONE)
    planes = []
    for place in ((0.05, 0.05), (0.5, 0.5)):  # the wall, and the nose
        page.tap(".stage", *place)
        planes.append(
            (page.js("document.querySelector('.range input').valueAsNumber"), page.each(".stage img", "it.src"))
        )
    assert planes[0][0] + 8 < planes[1][0]
    assert planes[0][1] != planes[1][1]
    assert page.each(".range:has(input)", "it.offsetHeight") == [44]  # its words are not broken
    page.click("Depth map")
    far, near = map(float, re.findall(r"-?\d+\.\d+", *page.texts(".depth-key")))
    assert far < float(page.table()[0]["disparity"]) <= near
    wall, nose = page.pixels(".stage img", (0.05, 0.05), (0.5, 0.5))
    dark, light = page.pixels(".depth-key img", (0.05, 0), (0.95, 0))
    assert np.abs(wall - dark).max() < 60 > np.abs(nose - light).max()
    page.look("field")
    page.click("Read them as photos")
    page.shows("#notice", "9 files read.")
    assert page.texts(".result h2") == [f"ü{number}.bmp" for number in range(9)][::-1]


def test_in_a_crowd_tags_hide_nothing_and_boxes_and_rows_pick_each_other(page, astronaut, tmp_path):
    head = np.asarray(Image.fromarray(astronaut[40:200, 160:290]).resize((78, 96)))
    page.read(save(tmp_path / "crowd.bmp", np.pad(np.tile(head, (4, 7, 1)), [(160, 0), (0, 900), (0, 0)])))
    page.look("crowd")
    page.resize(PHONE)
    boxes, tags = page.places(".box"), page.places(".tags span")
    assert len(boxes) > 20 and tags
    assert not any(overlap(*pair) for pair in [*itertools.combinations(tags, 2), *itertools.product(tags, boxes)])

    def current():
        return page.each(".box[aria-pressed=true], .face [aria-pressed=true]", "Number(it.value)")

    page.tap(".box:nth-child(20)")
    assert current() == [19, 19]
    assert overlap(*page.places(".list, .face [aria-pressed=true]"))
    assert page.texts(".tags span")[0].startswith("19")
    page.press(Keys.ARROW_RIGHT)
    assert current() == [20, 20]
    page.tap(".face:nth-child(3) button")
    page.press(Keys.ARROW_UP)
    assert current() == [1, 1] and page.js("document.activeElement.value") == "1"
    page.press(Keys.ARROW_UP, Keys.ARROW_UP)  # round to the last one
    page.click("Enlarge")
    page.click("Enlarge")
    assert page.places(".box")[0]["width"] == pytest.approx(4 * boxes[0]["width"], rel=0.1)
    assert overlap(*page.places(".view, .box[aria-pressed=true]"))
    eventually(lambda: page.each(".stage img", "it.naturalWidth") == [7 * 78 + 900])
    page.look("enlarged")


def test_the_docs_list_each_route_and_the_servers_own_address(page, measuring_server):
    page.click("API")
    page.shows("pre", f"{measuring_server.url}/v1/predict")
    assert len(page.texts("h2 code")) == 9
    page.shows("section", "p_…")
    page.shows("main", "min_face")
