import numpy as np
import pytest
import torch
from PIL import Image
from support import call_mien, succeed

from mien.datasets.ferplus import read_ferplus
from mien.inference.detector import pyramid
from mien.inference.model import load_model
from mien.inference.pipeline import Pipeline
from mien.media.photo import read_photo
from mien.training.engine.grad_cam import grad_cam
from mien.training.explain.explanation import explain


@pytest.fixture(scope="module")
def model():
    return load_model("default")


def masked(picture, heat, share=0.2):
    hot = heat > np.quantile(heat, 1 - share)
    return np.where(hot.reshape(*hot.shape, *[1] * (picture.ndim - 2)), np.uint8(picture.mean()), picture)


def elsewhere(heat, random):
    """A region of the same shape."""
    return np.roll(heat, random.integers(len(heat), size=2), (0, 1))


def test_after_average_pooling_grad_cam_is_the_class_activation_map():
    layer, weights, pictures = torch.nn.Conv2d(1, 5, 3), torch.randn(5), torch.randn(1, 1, 8, 8)
    (heat,) = grad_cam([layer], lambda: layer(pictures).mean(dim=(2, 3))[0] @ weights)
    np.testing.assert_allclose(
        heat[0], torch.einsum("chw,c->hw", layer(pictures)[0], weights).relu().detach() / 36, atol=1e-6
    )


def test_masking_the_hot_region_lowers_the_class_more_than_masking_a_random_one(real_data, model):
    pipeline, random, drops = Pipeline(model, crops=True), np.random.default_rng(0), []
    for face in read_ferplus(real_data / "fer2013" / "fer2013.csv")["val"][:16]:
        why = explain(pipeline, read_photo(face.pixels))
        crop, heat = (each[12:-12, 12:-12] for each in why.heats[0][1:3])  # framed as FER+ frames a face
        pictures = [crop, masked(crop, heat), *(masked(crop, elsewhere(heat, random)) for _ in range(4))]
        index = model.card.classes.index(why.name)
        whole, *left = (pipeline.analyze(read_photo(each)).probabilities[0, index] for each in pictures)
        drops.append(whole - np.array([left[0], np.mean(left[1:])]))
    hot, anywhere = np.mean(drops, axis=0)
    assert hot > 1.5 * anywhere > 0


def test_a_face_reader_finds_a_smile_around_the_mouth(astronaut):
    heat = explain(Pipeline(load_model("default")), astronaut, 0, "happy").heats[0].heat
    assert heat[62:95, 30:82].mean() > 2 * heat.mean()


def test_the_same_holds_for_the_detector_and_for_the_chosen_face(astronaut, hopper, model):
    photo, random = np.hstack([hopper[:512], astronaut]), np.random.default_rng(0)
    for face in (0, 1):
        why = explain(Pipeline(model), photo, face, "happy")
        _, picture, heat, box = why.heats[1]
        shrunk = photo.shape[1] / next(pyramid(model.card.detector, photo, None)).shape[1]
        assert why.faces.boxes[face, 2] - why.faces.boxes[face, 0] == pytest.approx((box[2] - box[0]) * shrunk)

        def evidence(pixels):
            padded = np.pad(pixels, [(0, -len(pixels) % 32), (0, -pixels.shape[1] % 32), (0, 0)])
            outputs = model.graph("detector", 1, "cpu")(padded[None])
            return (outputs["scores"] / (1 + np.exp(-outputs["logits"][3]))).max()

        others = [evidence(masked(picture, elsewhere(heat, random), 0.08)) for _ in range(10)]
        assert evidence(masked(picture, heat, 0.08)) < 0.7 * np.mean(others)


def test_the_command_draws_and_names_what_is_wrong(photos, tmp_path):
    result = succeed("explain", photos / "b.png", "--face", 1, "--class", "Sadness", "--out", tmp_path / "why.png")
    assert "face 1, sad" in result.stderr
    assert Image.open(tmp_path / "why.png").width > 900
    for arguments, cause in ((["--face", 2], "0 to 1"), (["--class", "bored"], "choose from angry")):
        assert cause in call_mien("explain", photos / "b.png", "--out", tmp_path / "other.png", *arguments).stderr
