import base64
import io
import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support import made_up_faces

import mien
from mien.faces import ARRAYS, Picture


def test_comparing_expressions_with_a_name_filters():
    faces = made_up_faces([[0, 0, 1, 1], [2, 0, 3, 1], [4, 0, 5, 1]])
    faces = replace(faces, probabilities=np.array([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]]))
    assert faces[faces.expressions == "happy"].boxes[:, 0].tolist() == [0, 4]
    assert faces[(faces.expressions != "happy") & faces.usable].boxes[:, 0].tolist() == [2]
    assert len(faces[:0][faces[:0].expressions == "happy"]) == 0
    assert faces.expressions == ["happy", "sad", "happy"] != faces.expressions[:2]
    assert json.dumps(faces.expressions) == '["happy", "sad", "happy"]'


@pytest.mark.parametrize("count", [0, 2])
def test_faces_come_back_from_strict_json(count):
    faces = made_up_faces([[0, 0, 1.5, 1], [2, 0, 3, 1]], doubts=["blurred", ""])[:count]
    text = faces.to_json()
    assert json.loads(text, parse_constant=pytest.fail)["usable"] == [False, True][:count]
    back = mien.Faces.from_json(text)
    for name in ("classes", *ARRAYS):
        np.testing.assert_array_equal(getattr(back, name), getattr(faces, name), name)


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"classes": ["a"], "action_names": [], "boxes": [[1, 2]]}'])
def test_other_json_is_refused(text):
    with pytest.raises(mien.InputError):
        mien.Faces.from_json(text)


def test_a_notebook_gets_the_picture_while_it_is_about(analyzer, astronaut):
    ((frame, faces),) = analyzer.stream(astronaut)
    shown = Image.open(io.BytesIO(base64.b64decode(re.search('base64,([^"]+)', faces[0]._repr_html_())[1])))
    change = np.abs(np.asarray(shown) - astronaut.astype(int)).max(axis=2)
    assert np.median(change) < 8 and (change > 80).sum() > 300
    assert pickle.loads(pickle.dumps(faces)).picture is None
    del frame
    Picture._latest.clear()
    assert "<img" not in faces._repr_html_() and "happy" in faces._repr_html_()
    assert "<b>" not in made_up_faces([[0, 0, 1, 1]], ("<b>", "sad"))._repr_html_()
