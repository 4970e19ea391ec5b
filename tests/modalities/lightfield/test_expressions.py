import json
from pathlib import Path

import msgspec
import numpy as np
import onnx
import pytest

import mien
from benchmarks.lightfield import fusion
from mien.imaging import degrade
from mien.inference.card import Card
from mien.inference.model import SHIPPED, Model, load_model
from mien.inference.pipeline import Pipeline
from mien.modalities.lightfield.field import LightField
from mien.training.engine.weights import pack, unpack_into
from mien.training.explain.explanation import explain
from mien.training.settings import finetune_recipe
from mien.training.tasks.registry import stored_task, task_of

STORED = Path(__file__).parents[2] / "stored"


def test_the_light_field_model_is_the_defaults_own_stages():
    own, default = load_model("lightfield"), load_model("default")
    assert (own.card.modality, own.card.stages, own.graphs) == ("lightfield", default.card.stages, default.graphs)
    assert not (SHIPPED / "lightfield.mien").exists()
    with pytest.raises(mien.InputError, match="--grid"):
        mien.Analyzer("lightfield")(np.zeros((64, 64, 3), np.uint8))


def test_each_face_is_read_from_the_mean_at_its_own_depth_and_measured_in_the_centre_view(astronaut):
    portrait = astronaut[20:220:2, 124:324:2]
    views = np.array(
        [
            [
                np.hstack([np.roll(portrait, (-near * down, -near * across), (0, 1)) for near in (2, -1)])
                for across in (-1, 0, 1)
            ]
            for down in (-1, 0, 1)
        ]
    )
    field = LightField(degrade.add_noise(views, 20, np.random.default_rng(0)), np.ones((3, 3), bool))
    photos = Pipeline(load_model("default"))
    fields = Pipeline(photos.model.with_card(modality="lightfield"))
    found = fields.find(field)
    faces, centre = fields.read(field, found), photos.read(field.centre, found)
    np.testing.assert_allclose(faces.depths[:, 0], [2, -1], atol=0.1)
    for name in ("points", "yaw", "pitch", "gaze", "actions", "usable"):
        np.testing.assert_array_equal(getattr(faces, name), getattr(centre, name))
    for face, (near, _) in enumerate(faces.depths):
        expected = photos.read(field.refocus(near), found).intensities[face]
        np.testing.assert_allclose(faces.intensities[face], expected, atol=0.3)
        assert np.abs(centre.intensities[face] - expected).max() > 0.5


def test_the_mean_of_the_views_reads_through_noise_and_occluders(real_data):
    for hazard, scores in fusion(real_data, "val", step=60).items():
        assert scores["fusion"] >= scores["centre view"] + (-4.6 if hazard == "clean" else 5), hazard


def test_a_stored_model_that_weighs_views_still_runs_explains_and_starts_a_finetuning(portrait_views, tmp_path):
    card = msgspec.json.decode((STORED / "card-fusion.json").read_bytes(), type=Card)
    net = stored_task(card.reader.training).build(pretrained=False)
    shapes = json.loads((STORED / "weights-fusion.json").read_text())
    assert {name: list(value.shape) for name, value in net.state_dict().items()} == shapes
    text = """<ir_version: 8, opset_import: ["" : 13]>
    reader (uint8[faces, 25, 48, 48] pixels) => (float[faces, 7] logits)
    <int64[1] start = {0}, int64[1] end = {7}, int64[1] axis = {1}> {
        values = Cast<to = 1>(pixels)
        means = ReduceMean<axes = [2, 3], keepdims = 0>(values)
        logits = Slice(means, start, end, axis)
    }"""
    graphs, weights = {"reader": onnx.parser.parse_model(text).SerializeToString()}, {"reader": pack(net.state_dict())}
    Model(msgspec.structs.replace(card, detector=None, verifier=None), graphs, weights).save(tmp_path / "old.mien")
    field = mien.read_light_field(portrait_views[0][:, :, 30:170:2, 35:175:2])
    why = explain(Pipeline(load_model(tmp_path / "old.mien"), crops=True), field)
    assert (len(why.attention), sum(why.attention.values())) == (25, pytest.approx(1, abs=1e-4))
    plain = task_of(finetune_recipe(card), card.classes).build(pretrained=False)
    unpack_into(plain, weights["reader"])
    assert plain.classifier[1].bias.tolist() == net.classifier[1].bias.tolist()
