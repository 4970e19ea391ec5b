import numpy as np
import pytest
from support import STORED

import mien
from benchmarks.clips import FPS, Actor, Scene, head_of, idf1, plays, render, walk, write_video
from benchmarks.recordings import frames_of, grainy, leaning, lit, mistakes, portraits_in, tracks_in
from mien.batch.journal import open_copy
from mien.imaging.boxes import ious
from mien.imaging.resample import resize
from mien.inference.detector import Detector
from mien.inference.pipeline import Pipeline
from mien.inference.runner import Runner
from mien.inference.tracking import Tracker
from mien.media.frame import Frame, Sampling
from mien.media.photo import read_photo
from mien.media.video import read_video
from mien.outputs.rows import face_rows
from mien.summary.recording import recording_of
from mien.summary.timeline import timelines_of

PLAYS = list(plays(*[np.empty(0)] * 3))


def clip_of(scene, path, size=(320, 180)):
    return write_video(path, (image for image, _ in render(scene, size)))


def tracks_of(frames, runner, tracker=None):
    """The numbers in each frame, with no time spent on reading the faces."""
    pipeline, tracker, numbers = Pipeline(runner.model), tracker or Tracker(), []
    for frame in frames:
        tracker = tracker.step(frame, pipeline.find, pipeline.score_threshold)
        numbers.append([track.number for track in tracker.visible])
    return numbers


def timed(images, fps=FPS):
    return (Frame("", image, index, index / fps) for index, image in enumerate(images))


@pytest.fixture(scope="module")
def sitter(astronaut):
    return resize(astronaut[:320, 64:384], 192, 192)


@pytest.mark.parametrize("play", PLAYS)
def test_people_keep_their_tracks(real_data, tmp_path, analyzer, play):
    cast = sorted((real_data / "london" / "neutral").iterdir())[PLAYS.index(play) :: 30][:3]
    scene = plays(*(head_of(photo, 70) for photo in cast))[play]
    assert idf1(scene, tmp_path / "clip.mp4", analyzer) >= 0.95


def test_each_person_in_the_real_clips_has_one_track(real_data, analyzer):
    people = {"classroom.gif": 4, "face-demographics-walking.gif": 2, "sorry.mkv": 1, "thanks.mkv": 1}
    for name, count in people.items():
        assert {track for _, faces in analyzer.stream(real_data / "video" / name) for track in faces.tracks} == set(
            range(count)
        )


def test_people_filmed_in_turn_in_one_booth_have_a_track_each_and_get_it_back(real_data, runner):
    portraits, turns = portraits_in(real_data / "london" / "neutral", 160), [*range(102), 70, 90, 100]
    assert tracks_of(timed((portraits[turn] for turn in turns), 2), runner) == [[turn] for turn in turns]


@pytest.mark.parametrize(
    ("name", "filters", "how"),
    [
        ("grain.mp4", ["scale=320:240", "noise=alls=25:allf=t"], {}),
        ("palette.gif", ["scale=320:240"], {"codec": "gif", "pixels": "rgb8"}),
        ("key-frames.mp4", ["scale=240:180"], {"options": {"crf": "35"}}),
    ],
)
def test_a_poor_recording_of_one_person_has_one_track(real_data, tmp_path, runner, name, filters, how):
    clip = write_video(tmp_path / name, frames_of(real_data / "video" / "sorry.mkv", *filters), **how)
    assert {number for each in tracks_of(read_video(str(clip), Sampling()), runner) for number in each} == {0}


def test_a_leaning_head_keeps_its_track_at_one_frame_a_second(sitter, tmp_path, runner):
    clip = write_video(tmp_path / "a.mp4", leaning(sitter, 5, 10), fps=10)
    assert tracks_of(read_video(str(clip), Sampling(1)), runner) == [[0]] * 5


@pytest.mark.parametrize("light", [np.linspace(1, 0.45, 12), [1] * 6 + [0.45] * 6, [1] * 5 + [1.7] * 2 + [1] * 5])
def test_a_change_of_light_starts_no_track(sitter, runner, light):
    assert tracks_of(timed(lit([sitter] * 12, light)), runner) == [[0]] * 12


def test_a_thermal_face_keeps_its_track_through_a_lean_and_grain(real_data):
    runner, still = Runner(modality="thermal"), read_photo(real_data / "thermal" / "cftd" / "neutral" / "0000.jpg")
    images = map(runner.model.modality.from_camera, grainy(leaning(still, 2, 9), 4))
    assert tracks_of(timed(images, 9), runner) == [[0]] * 18


def test_a_tracker_from_a_journal_of_format_2_goes_on(talk, runner):
    with open_copy(STORED / "video-2.csv.journal") as journal:
        tracker = Tracker.unpack(journal.entry("talk.mp4").tracker)
    frames = list(read_video(str(talk), Sampling(end=0.3)))[2:]
    assert tracks_of(frames, runner, tracker) == [[0, 1]] * 7


def test_a_brief_smile_becomes_an_episode(real_data, tmp_path, analyzer):
    photos = zip(*(sorted((real_data / "london" / name).iterdir()) for name in ("neutral", "happy")), strict=True)
    clear = next(pair for pair in photos if analyzer(pair[1]).captions() == ["happy 99%"])  # many smiles are slight
    neutral, smiling = (head_of(photo, 70) for photo in clear)
    spans = [(neutral, 0, 0.69), (smiling, 0.69, 0.99), (neutral, 0.99, 2)]
    scene = Scene([Actor(head, walk((start, 160, 90), (end, 160, 90))) for head, start, end in spans], 1.6)
    rows = [row for step in analyzer.stream(clip_of(scene, tmp_path / "a.mp4")) for row in face_rows(*step, "model")]
    (person,) = timelines_of(recording_of("a.mp4", analyzer.classes, rows))
    (smile,) = [episode for episode in person.episodes if analyzer.classes[episode.label] == "happy"]
    assert (smile.start_s, smile.end_s) == pytest.approx((0.7, 1.0), abs=0.1)


def test_steady_faces_are_followed_with_few_detections_and_a_new_one_is_found_in_time(
    heads, tmp_path, analyzer, monkeypatch
):
    calls, find = [], Detector.find
    monkeypatch.setattr(Detector, "find", lambda *given: calls.append(1) or find(*given))
    scene = Scene(
        [Actor(heads[0], walk((0, 60, 80), (2, 110, 100))), Actor(heads[1], walk((1.02, 250, 90), (2, 250, 90)))], 2
    )
    steps = list(analyzer.stream(clip_of(scene, tmp_path / "a.mp4")))
    assert [frame.index for frame, _ in steps] == list(range(2 * FPS))
    assert len(calls) <= len(steps) / 4
    assert 1.02 < next(frame.time_s for frame, faces in steps if len(faces) == 2) < 1.22
    assert steps[-1][1].tracks.tolist() == [0, 1]
    for frame, faces in steps[2::5]:  # between detections
        assert ious(faces.boxes[:1], analyzer(frame.image).boxes[:1]) > 0.85


@pytest.mark.parametrize("comes_s", [2.02, 2.21, 2.38])
def test_a_calm_scene_gets_fewer_detections_until_somebody_comes(heads, runner, monkeypatch, comes_s):
    calls, find = [], Detector.find
    monkeypatch.setattr(Detector, "find", lambda *given: calls.append(1) or find(*given))
    actors = [Actor(heads[0], walk((0, 60, 90), (3, 60, 90))), Actor(heads[1], walk((comes_s, 250, 90), (3, 250, 90)))]
    tracker, pipeline, detections, found_s = Tracker(), Pipeline(runner.model), [], []
    for frame in timed(image for image, _ in render(Scene(actors, 2.7), (320, 180))):
        tracker = tracker.step(frame, pipeline.find, pipeline.score_threshold)
        detections.append(len(calls))
        found_s += [frame.time_s] * (len(tracker.visible) == 2)
    assert detections[2 * FPS] - detections[FPS] == 2
    assert comes_s <= found_s[0] < comes_s + 0.17


def test_frames_with_temperatures_get_every_detection(sitter, runner):
    tracker, pipeline, times = Tracker(), Pipeline(runner.model), set()
    for index in range(2 * FPS):
        frame = Frame("", sitter, index, index / FPS, values=np.zeros(sitter.shape[:2]))
        tracker = tracker.step(frame, pipeline.find, pipeline.score_threshold)
        times.add(tracker.detected_s)
    assert np.diff(sorted(times)).max() < 0.17


def test_threads_change_no_answer_and_tracks_start_again_in_each_video(talk):
    one, many = (
        [face_rows(*step, "") for step in mien.Analyzer(threads=count).stream([talk] * 2, end=0.5)] for count in (1, 6)
    )
    assert one == many
    assert one[:15] == one[15:]


def test_a_track_survives_a_change_of_size(heads, tmp_path, analyzer):
    small = [image for image, _ in render(Scene([Actor(heads[0], walk((0, 220, 90), (1, 220, 90)))], 0.3), (320, 180))]
    parts = [
        write_video(tmp_path / "a.ts", small),
        write_video(tmp_path / "b.ts", [each.repeat(2, 0).repeat(2, 1) for each in small]),
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert [faces.tracks.tolist() for _, faces in analyzer.stream(tmp_path / "joined.ts")] == [[0]] * 18


def test_crops_in_a_video_are_one_track(talk):
    assert [faces.tracks.tolist() for _, faces in mien.Analyzer(crops=True).stream(talk, fps=2)] == [[0]] * 4


def test_crops_of_one_person_after_another_have_a_track_each(real_data, tmp_path):
    portraits, turns = portraits_in(real_data / "london" / "neutral", 256)[:20], np.arange(20).repeat(2)
    clip = write_video(tmp_path / "a.mp4", (portraits[turn][76:188, 72:184] for turn in turns))
    assert mistakes(turns, tracks_in(clip, mien.Analyzer(crops=True))) == (0, 0)


def test_a_video_is_no_photo(talk, analyzer):
    with pytest.raises(mien.InputError, match="stream"):
        analyzer(talk)
    with pytest.raises(mien.UsageError, match="fps"):
        analyzer.stream(talk, fps=0)
