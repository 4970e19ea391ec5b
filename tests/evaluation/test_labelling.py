import numpy as np
from support import ASTRONAUT_FACE

from mien.concurrency import untracked
from mien.datasets.samples import Sample
from mien.evaluation.labelling import find_boxes
from mien.inference.model import load_model
from mien.training.tasks.detector.mining import mine


def test_a_model_adds_boxes_and_labels_without_changing_those_that_are_given(photos):
    model = load_model("default")
    hers, path = ASTRONAUT_FACE + np.array([512, 0, 512, 0]), photos / "b.png"
    partial, bare = Sample.boxed(path, [(hers, "sad")], is_partial=True), Sample(path, expression="sad")
    completed, boxed = find_boxes(
        [partial, bare, Sample(photos / "more" / "c.jpg", expression="sad")], model, untracked
    )
    assert (completed.labels, completed.boxes[0].tolist()) == (("sad", "face"), hers.tolist())
    assert boxed.labels == ("sad", "face")
    assert boxed.boxes[0, 2] < 512  # the larger face
    (mined,) = mine([Sample.boxed(path, [(hers, "face")])], model, untracked)
    assert mined.labels == ("face",)
    assert mined.answers["happy"][0] > 0.9
    assert len(mined.decoys) >= 1
    assert (mined.decoys[:, 2] < hers[0]).any()
