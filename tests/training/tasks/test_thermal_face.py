import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load as load_weights
from scipy.spatial.transform import Rotation
from support import measured_arrays, save

import mien
from mien.imaging.face import cut_around, cut_face, expose
from mien.imaging.filters import skin_detail
from mien.imaging.points import NOSE_TIP, eye_centres
from mien.inference.model import load_model
from mien.nets.face_reader import FaceShape
from mien.nets.reader import ReaderNet, ReaderShape
from mien.nets.thermal_face import ThermalFaceNet
from mien.training.engine.run import Run
from mien.training.engine.weights import trained_weights, unpack_into
from mien.training.settings import load_recipe
from mien.training.tasks.thermal_face.head import Head
from mien.training.tasks.thermal_face.painting import painted
from mien.training.train import train


@pytest.fixture(scope="module")
def head(astronaut):
    faces = mien.Analyzer()(astronaut)
    points = faces.points[0] - faces.points[0].mean(axis=0)
    return Head.under(64 + points * 20 / points[:, 1].std(), np.array([faces.yaw[0], faces.pitch[0], faces.roll[0]]))


@pytest.mark.parametrize("seed", range(5))
def test_a_head_is_recovered_from_its_points_in_any_pose(head, seed):
    yaw, pitch, roll = pose = np.random.default_rng(seed).uniform(-25, 25, 3)
    turn = Rotation.from_euler("xyz", [pitch, yaw, roll], degrees=True)
    seen = turn.apply(head.points - head.points.mean(axis=0))[:, :2] * head.scale + 64
    np.testing.assert_allclose(head.turned(pose).pixels(head.points), seen, atol=0.1)
    found = Head.under(seen, pose)
    np.testing.assert_allclose(found.pixels(found.points), seen, atol=1e-6)
    assert np.abs(found.points - head.points).mean() < 0.35  # cm


def test_the_nose_points_right_with_yaw_and_up_with_pitch(head):
    ahead, right, up = (head.turned(np.array(pose)).pixels(head.points) for pose in ([0, 0, 0], [80, 0, 0], [0, 30, 0]))
    assert right[:, 0].argmax() == NOSE_TIP
    assert up[NOSE_TIP, 1] < ahead[NOSE_TIP, 1] - 5


@pytest.mark.parametrize("yaw", [0, -40, 40])
def test_what_is_cold_is_painted_where_the_points_say(head, yaw):
    head = head.turned(np.array([yaw, 0, 0]))
    bare, glassed = (
        np.mean([painted(head, None, np.random.default_rng(seed), glasses=glasses) for seed in range(12)], axis=0)
        for glasses in (False, True)
    )
    points = head.pixels(head.points)
    nose, eye = (tuple(place[::-1].astype(int)) for place in (points[NOSE_TIP], eye_centres(points)[int(yaw < 0)]))
    assert bare[nose] < bare[eye] - 15
    assert glassed[eye] < bare[eye] - 50


def test_the_graphs_filter_is_that_on_which_the_grey_reader_trained(head):
    frame = cv2.cvtColor(painted(head, None, np.random.default_rng(3), glasses=False), cv2.COLOR_GRAY2RGB)
    wanted = skin_detail(cut_face(frame, np.array([24.0, 24, 104, 104]), 0, 48, 1.1))
    crop = expose(cut_around(frame, np.full(2, 64.0), 80 * 1.4, 0, 112))
    given = ThermalFaceNet(FaceShape(), 112, 1.4, 5).grey_middles(torch.from_numpy(crop)[None])[0].numpy()
    middle = np.s_[10:-10, 12:-12]
    assert np.corrcoef(wanted[middle].ravel(), given[middle].ravel())[0, 1] > 0.8


def test_training_takes_its_classes_from_the_frames_and_keeps_the_grey_reader(head, tmp_path):
    model, random = load_model("thermal"), np.random.default_rng(0)
    for name in model.card.classes:
        for number in range(2):
            save(tmp_path / "frames" / name / f"{number}.png", painted(head, None, random, glasses=False))
    paths = [f"{split}/{number}.png" for number, split in enumerate(("train", "train", "train", "val"))]
    for path in paths:
        save(tmp_path / "faces" / path, random.integers(256, size=(128, 128, 3), dtype=np.uint8))
    labels = {"points": np.tile(head.pixels(head.points), (4, 1, 1)), "human": np.array(["fear"] * 4)}
    np.savez(tmp_path / "faces" / "labels.npz", **measured_arrays(paths) | labels)
    data, start = [tmp_path / "frames", tmp_path / "faces" / "labels.npz"], load_model("default")
    before = load_weights(start.weights["reader"])
    quick = ["epochs=1", "epoch_samples=8", "batch=8", "paintings=4", f"net.hidden={len(before['hidden.0.weight'])}"]

    with pytest.raises(mien.UsageError, match="grey_reader=RUN"):
        train(load_recipe("thermal-face-reader", quick), data, Run(tmp_path / "none"), init="default", crops=True)
    recipe, run = load_recipe("thermal-face-reader", [*quick, "grey_reader=thermal"]), Run(tmp_path / "run")
    train(recipe, data, run, init="default", crops=True)
    assert run.plan().classes == model.card.classes
    assert run.history()["train_points"][0] > 0
    after, grey = trained_weights(run.result), ReaderNet(ReaderShape(), len(model.card.classes))
    unpack_into(grey, model.weights["reader"])
    assert all(torch.equal(after[name], value) for name, value in grey.state_dict(prefix="grey.").items())
    assert not torch.equal(after["measures.bias"], before["measures.bias"])
