import json

import numpy as np
import pytest
from support import write_coco, write_ferplus

from mien import InputError
from mien.datasets.coco import read_coco
from mien.datasets.ferplus import read_ferplus
from mien.datasets.samples import class_name
from mien.datasets.sources import fingerprint, read_training_data

ROWS = [
    ("Training", 0, [3, 7, 0, 0, 0, 0, 0, 0, 0, 0]),
    ("Training", 1, [0, 0, 0, 0, 0, 0, 0, 0, 0, 10]),  # not a face
    ("PublicTest", 2, [0, 0, 0, 0, 6, 0, 0, 4, 0, 0]),
    ("PrivateTest", 3, [0, 0, 0, 9, 0, 0, 1, 0, 0, 0]),
    ("PrivateTest", 4, [5, 5, 0, 0, 0, 0, 0, 0, 0, 0]),  # no majority
    ("PrivateTest", 0, [0, 10, 0, 0, 0, 0, 0, 0, 0, 0]),  # also in training
]


def edit(path, change):
    path.write_bytes(change(path.read_text()).encode())


@pytest.mark.parametrize(
    "change",
    [
        str,
        str.upper,
        lambda text: "\ufeff" + text.replace(",", ";").replace("\n", "\r\n;;\r\n"),
        lambda text: "My votes\n\n" + text.replace(",", " , ").replace("happiness", "Happy"),
        lambda text: text.replace(",", "\t").replace("\t3\t7", "\t3E+0\t7.0"),
    ],
)
def test_ferplus_reads_the_same_as_people_save_it(tmp_path, change):
    for path in write_ferplus(tmp_path, ROWS).iterdir():
        edit(path, change)
    faces = read_ferplus(tmp_path / "fer2013.csv")
    assert {split: [face.label for face in part] for split, part in faces.items()} == {
        "train": ["happy"],
        "val": ["angry"],
        "test": ["sad"],
    }
    assert faces["train"][0].votes.tolist() == [0, 0, 0, 0.7, 0, 0, 0.3]
    np.testing.assert_array_equal(faces["test"][0].pixels.ravel(), np.random.default_rng(3).integers(256, size=2304))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (",3,7,", ",3,seven,", "line 2: votes"),
        (",3,7,", ",3,,", "line 2: votes"),
        ("PublicTest", "Training", "line 4: Usage"),
        ("fear", "dread", "no header"),
        (",0,0,0,0,0,10\n", "\n", "line 3: too few"),
    ],
)
def test_a_bad_ferplus_row_is_named(tmp_path, old, new, cause):
    edit(write_ferplus(tmp_path, ROWS) / "fer2013new.csv", lambda text: text.replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_ferplus(tmp_path / "fer2013.csv")


def test_coco_gives_corners_labels_landmarks_and_crowds(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "a.jpg").touch()
    annotations = [
        {"image_id": "7", "category_id": 1, "bbox": [1, 2, "3", 4], "keypoints": [5, 6, 2] * 4 + [0, 0, 0]},
        {"image_id": 7, "category_id": 1, "bbox": [0, 0, 9, 9], "iscrowd": 1},
    ]
    coco = {"images": [{"id": 7, "file_name": "sub\\a.jpg"}], "categories": [{"id": 1, "name": " Happiness"}]}
    (tmp_path / "labels.json").write_text(json.dumps(coco | {"annotations": annotations}), "utf-8-sig")
    (photo,) = read_coco(tmp_path / "labels.json")
    assert (photo.boxes.tolist(), photo.labels, photo.crowds.tolist()) == ([[1, 2, 4, 6]], ("happy",), [[0, 0, 9, 9]])
    np.testing.assert_array_equal(photo.landmarks, [[[5, 6]] * 4 + [[np.nan, np.nan]]])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"category_id": 1', '"category_id": 9', r"annotations\[1\] has the category_id 9"),
        ('"image_id": 1', '"image_id": 9', "image_id 9"),
        ("30, 40]", "30]", r"annotations\[0\].bbox"),
        ("30, 40]", "-30, 40]", "bbox"),
        ("1.png", "gone.png", "gone.png"),
        ('"width": 96', '"width": 192', "labels are for"),
    ],
)
def test_a_bad_coco_entry_is_named(tmp_path, old, new, cause):
    path = write_coco(tmp_path, 2)
    edit(path, lambda text: text.replace(old, new))
    with pytest.raises(InputError, match=cause):
        [photo.read() for photo in read_coco(path)]


def test_a_class_has_one_name_however_its_accents_are_encoded():
    assert class_name("Me\u0301pris") == class_name("m\u00e9pris ") == "m\u00e9pris"


def test_a_tenth_is_held_out_wherever_the_data_lies(tmp_path):
    here, there = write_coco(tmp_path / "here"), write_coco(tmp_path / "there")
    train, val = read_training_data([here])
    assert (len(train.photos), len({photo.path for photo in train.photos + val.photos})) == (18, 20)
    assert fingerprint(val) == fingerprint(read_training_data([there])[1]) != fingerprint(train)


def test_a_photo_cannot_both_train_and_validate(tmp_path):
    path = write_coco(tmp_path)
    (tmp_path / "val.json").write_text(path.read_text().replace('"file_name": "', '"file_name": "train/'))
    with pytest.raises(InputError, match="both train and validate"):
        read_training_data([path])
