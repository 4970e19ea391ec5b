import numpy as np
import pytest
from support import write_coco

from mien import InputError
from mien.datasets.samples import Sample
from mien.datasets.sources import data_name, fingerprint, read_training_data
from mien.inference.model import load_model


def test_a_tenth_is_held_out_wherever_the_data_lies(tmp_path):
    here, there = write_coco(tmp_path / "here"), write_coco(tmp_path / "there")
    train, val = read_training_data([here])
    assert (len(train), len({photo.path for photo in train + val})) == (18, 20)
    assert fingerprint(val) == fingerprint(read_training_data([there])[1]) != fingerprint(train)


def test_a_photo_cannot_both_train_and_validate(tmp_path):
    path = write_coco(tmp_path)
    (tmp_path / "val.json").write_text(path.read_text().replace('"file_name": "', '"file_name": "train/'))
    with pytest.raises(InputError, match="both train and validate"):
        read_training_data([path])


def test_fingerprints_in_old_runs_and_cards_still_hold(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(b"12345")
    voted = Sample.voted(np.ones((48, 48), np.uint8), np.eye(7)[3])
    samples = [voted, Sample.boxed(path, [((1, 2, 3, 4), "sad")]), Sample(path, expression="fear")]
    assert fingerprint(samples) == "1d512312c85621f8"


def test_a_folder_is_not_taken_for_the_archive_that_the_shipped_reader_learnt_from(tmp_path):
    assert data_name(tmp_path / "faces.npz") in load_model("default").card.reader.training.data
    assert data_name(tmp_path / "faces") not in load_model("default").card.reader.training.data
