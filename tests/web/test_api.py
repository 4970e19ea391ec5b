import io
import os
import re
import signal
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import numpy as np
import pytest
from support import encoded, read_rows, run_mien
from web.browser import eventually

import mien
from benchmarks.serving import serving
from mien.web.guard import Access

TOKEN = "a-secret-that-is-long"


def post(client, content, name="a.jpg", route="predict", **fields):
    return client.post(f"/v1/{route}", files={"file": (name, content)}, data=fields)


def as_cells(row):
    return {
        name: "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in row.items()
    }


def uploads_in(scratch):
    return list(scratch.glob("mien-*/*"))


def test_a_photo_and_a_video_give_the_commands_rows(client, photos, talk, scratch):
    for path in (photos / "b.png", talk):
        rows = post(client, path.read_bytes(), path.name).json()["rows"]
        expected = read_rows(run_mien("predict", path.name, cwd=path.parent).stdout)
        assert [list(as_cells(row).items()) for row in rows] == [list(row.items()) for row in expected]
    assert uploads_in(scratch) == []


def test_points_come_on_request_from_each_route(client, analyzer, astronaut):
    picture, points = encoded(astronaut, "PNG"), analyzer(astronaut).points[0]
    assert "x_0" not in post(client, picture).json()["rows"][0]
    place = post(client, picture, route="jobs", points=True).headers["location"]
    eventually(lambda: client.get(place).json()["status"] == "done")
    live = post(client, picture, route="cameras/points", points=True, frame=0, time_s=0)
    for answer in (post(client, picture, points=True), client.get(f"{place}/rows"), live):
        (row,) = answer.json()["rows"]
        given = np.array([[row[f"x_{number}"], row[f"y_{number}"]] for number in range(68)], float)
        np.testing.assert_allclose(given, points, atol=0.01)


def test_a_zipped_light_field_is_read_and_its_names_go_nowhere(client, zipped_field, portrait_views, scratch):
    (row,) = post(client, zipped_field, "../../up.zip").json()["rows"]
    faces = mien.analyze(mien.read_light_field(portrait_views[0]))
    assert (row["source"], row["disparity"]) == ("../../up.zip", round(faces.depths[0, 0], 3))
    assert not (scratch / "scene").exists()
    assert not (scratch.parent / "up.zip").exists()
    assert uploads_in(scratch) == []


def test_a_long_video_is_a_job_with_progress_that_leaves_nothing(client, long_video, scratch):
    answer = post(client, long_video.read_bytes(), "long.mkv", fps=2)
    assert answer.status_code == 202
    place = answer.headers["location"]
    eventually(lambda: client.get(place).json()["status"] == "done")
    assert uploads_in(scratch) == []
    assert len(client.get(f"{place}/rows").json()["rows"]) == 80
    assert [client.delete(place).status_code, client.get(place).status_code] == [204, 404]


def test_the_queue_is_limited_and_jobs_cancel(client, long_video, scratch):
    answers = [post(client, long_video.read_bytes(), "long.mkv", "jobs") for _ in range(5)]
    assert [each.status_code for each in answers] == [202] * 4 + [429]
    first = answers[0].headers["location"]
    assert 0 < eventually(lambda: client.get(first).json()["progress"]) < 1
    assert client.get(f"{first}/rows").status_code == 409
    for answer in answers[:4]:
        client.delete(answer.headers["location"])
    eventually(lambda: not uploads_in(scratch))


def test_bad_uploads_are_refused_with_their_cause(client, photos, scratch):
    with zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("view_0_0.png", bytes(17 * 10**6))
    playlist = f"ffconcat version 1.0\nfile {photos / 'a.jpg'}\n".encode()
    for answer, status, cause in (
        (post(client, b""), 422, "empty"),
        (post(client, (photos / "a.jpg").read_bytes()[:4000]), 422, "truncated"),
        (post(client, playlist, "list.mp4"), 422, "not a video"),
        (post(client, b"PK\3\4junk"), 422, "damaged zip"),
        (client.post("/v1/predict", files=[("file", ("a", b"x"))] * 2), 400, "Too many files"),
        (post(client, b"x", minimum="1"), 422, "minimum"),
        (post(client, b"x", grid="99"), 422, "ROWSxCOLUMNS"),
        (post(client, b"x", min_score="nan"), 422, "min_score"),
        (client.post("/v1/predict", data={"file": str(photos / "a.jpg")}), 422, "file"),
        (post(client, bomb.getvalue(), "bomb.zip"), 413, "16 MB"),
        (post(client, bytes(9 * 10**6)), 413, "8 MB"),
    ):
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text
        assert str(scratch) not in answer.text
    start = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    endless = iter([start, *[bytes(10**6)] * 9])  # with no stated length
    assert (
        client.post(
            "/v1/predict", content=endless, headers={"Content-Type": "multipart/form-data; boundary=x"}
        ).status_code
        == 413
    )
    assert uploads_in(scratch) == []


def test_other_hosts_and_origins_are_refused(client, server):
    for headers, status in (
        ({"Host": "elsewhere.example"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": server.url}, 200),
    ):
        assert client.get("/healthz", headers=headers).status_code == status
    assert Access("192.0.2.7", TOKEN).knows("192.0.2.9")
    assert not Access("192.0.2.7", TOKEN).knows("elsewhere.example")


def test_any_other_address_needs_a_token():
    result = run_mien("serve", "--host", "0.0.0.0")
    assert (result.returncode, "MIEN_TOKEN" in result.stderr) == (2, True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in run_mien("serve", "--port", taken.getsockname()[1]).stderr
    with serving(MIEN_TOKEN=TOKEN) as locked, httpx.Client(base_url=locked.url, trust_env=False) as client:
        given = [{}, {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": f"Bearer {TOKEN}"}]
        assert [client.get("/v1/model", headers=each).status_code for each in given] == [401, 401, 200]
        assert [client.get("/healthz").status_code, post(client, b"x").status_code] == [200, 401]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_pictures_pass_a_long_video_and_closing_the_terminal_leaves_no_upload(long_video, astronaut, tmp_path):
    with serving("--jobs=1", TMPDIR=str(tmp_path)) as own, httpx.Client(base_url=own.url, trust_env=False) as client:
        place = post(client, long_video.read_bytes(), "long.mkv").headers["location"]
        assert post(client, encoded(astronaut, "BMP")).json()["rows"][0]["expression"] == "happy"
        assert client.get(place).json()["status"] == "running"
        os.kill(own.pid, signal.SIGHUP)
        eventually(lambda: not list(tmp_path.glob("mien-*")))
    assert own.log == []


def test_a_camera_keeps_its_tracks_apart_from_anothers(client, astronaut, hopper):
    def tracks(camera, number, picture):
        answer = post(client, encoded(picture, "JPEG"), route=f"cameras/{camera}", frame=number, time_s=number / 30)
        return [row["track"] for row in answer.json()["rows"]]

    alone, both = np.hstack([astronaut * 0, astronaut]), np.hstack([hopper[:512], astronaut])
    assert [tracks("a", 0, alone), tracks("b", 0, both), tracks("a", 9, both)] == [[0], [0, 1], [1, 0]]


def test_the_schema_types_and_describes_each_column(client, zipped_field, astronaut):
    schema = client.get("/openapi.json").json()["components"]["schemas"]["Row"]
    (row,) = post(client, zipped_field, "field.zip").json()["rows"]
    row |= post(client, encoded(astronaut, "JPEG"), points=True).json()["rows"][0] | {"au12": 0.5}
    assert {"relief", "p_happy", *schema["required"]} <= row.keys() and "relief" not in schema["required"]
    kinds = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
    for name, cell in row.items():
        matched = [each for pattern, each in schema["patternProperties"].items() if re.search(pattern, name)]
        (column,) = matched + ([schema["properties"][name]] if name in schema["properties"] else [])
        assert column["description"] and {"type": kinds[type(cell)]} in column["anyOf"]
    assert "<code>relief</code>" in client.get("/docs").text


def test_schemathesis_finds_no_server_error(server, tmp_path):
    program = Path(sys.executable).with_name("schemathesis")
    command = [
        program,
        "run",
        f"{server.url}/openapi.json",
        "--checks=not_a_server_error",
        "--max-examples=20",
        "--seed=1",
    ]
    result = subprocess.run([*command, "--phases=coverage,fuzzing"], capture_output=True, text=True, cwd=tmp_path)
    assert (result.returncode, "Tested: 9" in result.stdout) == (0, True), result.stdout


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def test_a_zip_is_read_like_a_folder(client, astronaut):
    photo = encoded(astronaut[::4, ::4], "JPEG")
    content = zipped({"a b.jpg": photo, "a_b.jpg": photo, "x/a.jpg": b"", "x/.b.jpg": photo, "notes.doc": "none"})
    answer = post(client, content, 'my "trip".zip')
    found = [(row["source"].removeprefix('my "trip".zip/'), row["status"]) for row in answer.json()["rows"]]
    assert (answer.status_code, found) == (200, [("a b.jpg", "ok"), ("a_b.jpg", "ok"), ("x/a.jpg", "error")])
    assert answer.json()["skipped"] == ["notes.doc"]
    for answer, cause in (
        (post(client, content, member="x/a.jpg"), "empty"),
        (post(client, content, member="../a.jpg"), "nothing named"),
        (post(client, zipped({"notes.doc": "none"})), "no photos or videos"),
        (post(client, zipped({f"view_{number}.jpg": photo for number in range(8)})), "is missing from a grid"),
        (post(client, zipped({"events.csv": "onset"}), route="studies"), "table of faces"),
        (post(client, zipped({"tables/a.csv": "a", "events.csv": ""}), route="studies"), "tables/a.csv"),
    ):
        assert (answer.status_code, cause in answer.json()["detail"]) == (422, True), answer.text
        assert "mien-" not in answer.text


def test_min_face_reaches_the_detector(client, astronaut):
    picture = np.pad(astronaut[:256:8, 96:352:8], [(500, 500), (700, 700), (0, 0)])
    for fields in ({}, {"min_face": 12}):
        rows = post(client, encoded(picture, "PNG"), **fields).json()["rows"]
        assert [row["status"] for row in rows] == ["ok" if fields else "no_face"]
