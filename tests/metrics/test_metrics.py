import numpy as np
import pytest
import torch
from faster_coco_eval import COCO, COCOeval_faster
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score
from torchmetrics.functional.classification import multiclass_calibration_error

from mien.metrics.classification import calibration_error, kappa, mean_recall
from mien.metrics.detection import average_precision, match_by_centre, match_by_overlap
from mien.metrics.intervals import share, with_interval


def test_classifier_scores_equal_scikit_learns_and_torchmetrics():
    random = np.random.default_rng(0)
    probabilities, units = random.dirichlet([0.3] * 4, 500), np.arange(500)
    labels = (np.log(probabilities) / 2 + random.gumbel(size=(500, 4))).argmax(axis=1)
    answers, once = probabilities.argmax(axis=1), np.ones(500)
    right = answers == labels
    assert mean_recall(right, labels, units).measure(once) == pytest.approx(balanced_accuracy_score(labels, answers))
    theirs = multiclass_calibration_error(torch.tensor(probabilities), torch.tensor(labels), 4)
    assert calibration_error(right, probabilities.max(axis=1), units).measure(once) == pytest.approx(
        float(theirs), abs=1e-5
    )


def test_an_interval_is_binomial_and_copies_within_a_unit_do_not_narrow_it():
    hits, units = np.arange(400) < 200, np.arange(400)
    assert with_interval(share(hits, units), 400) == pytest.approx((50, 45.1, 54.9), abs=0.6)
    assert with_interval(share(hits.repeat(9), units.repeat(9)), 400) == with_interval(share(hits, units), 400)


def test_a_face_takes_only_the_nearest_box_that_holds_its_centre():
    boxes = np.array([[2, 2, 12, 12], [-4, -4, 14, 14], [20, 20, 30, 30], [0, 0, 90, 90]])
    assert match_by_centre(boxes, np.array([[0, 0, 10, 10]])).tolist() == [-1, 0, -1, -1]


def test_average_precision_equals_cocos():
    random, truth, results, outcomes, scores = np.random.default_rng(0), [], [], [], []
    for image in range(40):
        corners = random.random((6, 2)) * 100
        truths = np.hstack([corners, corners + 30])  # the last is a crowd
        boxes, score = truths[random.integers(6, size=9)] + random.normal(0, 4, (9, 4)), random.random(9)
        outcomes.append(match_by_overlap(boxes, score, truths[:5], truths[5:]))
        scores.append(score)
        common = {"image_id": image, "category_id": 1}
        truth += [
            {**common, "id": 6 * image + at + 1, "bbox": [*corners[at], 30, 30], "area": 900, "iscrowd": int(at == 5)}
            for at in range(6)
        ]
        results += [
            {**common, "bbox": [*box[:2], *(box[2:] - box[:2])], "score": each}
            for box, each in zip(boxes, score, strict=True)
        ]
    coco = COCO({"images": [{"id": at} for at in range(40)], "annotations": truth, "categories": [{"id": 1}]})
    theirs = COCOeval_faster(coco, coco.loadRes(results), "bbox")
    theirs.params.recThrs = (np.arange(200) + 0.5) / 200  # one between each two recalls, which makes it all-point
    theirs.evaluate()
    theirs.accumulate()
    ours = average_precision(np.hstack(outcomes), np.hstack(scores), np.arange(40).repeat(9), np.arange(40).repeat(5))
    assert ours.measure(np.ones(40)) == pytest.approx(theirs.eval["precision"][0, :, 0, 0, -1].mean())


def test_a_few_units_that_agree_by_chance_give_no_less_than_the_binomial_interval():
    hits, units = np.r_[np.arange(50) < 33, np.arange(50) < 34], np.arange(100) // 50
    assert with_interval(share(hits, units), 2) == pytest.approx((67, 57.3, 75.4), abs=0.1)  # SciPy's Wilson


@pytest.mark.parametrize("seed", range(3))
def test_kappa_is_scikit_learns(seed):
    random = np.random.default_rng(seed)
    labels, units, counts = random.integers(3, size=60), np.arange(60) // 6, random.integers(3, size=10)
    answers = np.where(random.random(60) < 0.3 * seed, labels, random.integers(4, size=60))
    expected = cohen_kappa_score(labels, answers, sample_weight=counts[units])
    assert kappa(labels, answers, units).measure(counts) == pytest.approx(expected)
    assert not kappa(0 * labels, answers, units).samples
