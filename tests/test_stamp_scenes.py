import numpy as np
from PIL import Image

from mien.datasets.layouts import read_dataset
from scripts import stamp_scenes


def test_scenes_show_animals_and_things_but_no_stamp_that_may_have_a_face(tmp_path, monkeypatch):
    monkeypatch.setattr(stamp_scenes, "SCENES", 8)
    colours = {"animals/mammals": "red", "food": "lime", "people": "blue", "animals/cartoon": "blue"}
    for folder, colour in colours.items():
        (tmp_path / "stamps" / folder).mkdir(parents=True)
        Image.new("RGBA", (40, 30), colour).save(tmp_path / "stamps" / folder / "stamp.png")
    (tmp_path / "places").mkdir()
    Image.new("RGB", (90, 60)).save(tmp_path / "places" / "night.jpg")

    stamp_scenes.write_scenes(tmp_path / "stamps", tmp_path / "places", tmp_path / "out")
    photos = read_dataset(tmp_path / "out" / "train.json").samples
    assert [len(photo.boxes) for photo in photos] == [0] * 8
    shares = np.mean([photo.read() > 128 for photo in photos], axis=(0, 1, 2))
    assert (shares > 0.01).tolist() == [True, True, False]
