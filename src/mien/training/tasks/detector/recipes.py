"""The detector's recipes."""

from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from mien.nets.dbmda.shape import NODES, DetectorShape
from mien.nets.face_reader import DEPTHS, STEM_WIDTH
from mien.nets.layers import Count
from mien.nets.reader import ReaderShape
from mien.training.engine.recipe import Recipe, Share, Weight


class PastingRecipe(Recipe, frozen=True, kw_only=True):
    pasted: Share = 0  # of the views that show one of the data's crops of faces; see pasting.py
    voted_share: Share = 0.15  # of those that are FER+'s, where the data has measured faces too
    hardship: Share = 0  # of the faces that are dim, of those that are covered, and of those that are turned any way


class DetectorRecipe(PastingRecipe, frozen=True, kw_only=True, tag="detector"):
    net: DetectorShape = DetectorShape()
    backbone_weights: str | None = None  # a YOLOX-s checkpoint for CSPDarknet, or a model for a MobileNet
    backbone_stage: Literal["detector", "reader"] = "detector"  # of that model; a face reader's knows expressions
    backbone_share: Weight | None = None  # of the rate, so that a fresh neck can learn fast; 0 freezes its weights
    view: Literal["faces", "photos"] = "photos"  # mosaics of faces at chosen sizes, or whole photos
    side: Annotated[int, msgspec.Meta(ge=64, multiple_of=32)] = 320
    banded: bool = False  # each level serves its own face sizes; see loss.py
    mine: bool = False  # a model teaches expressions, and its false boxes are shown often; see mining.py
    new_neck: bool = False  # --init may have another neck and head; the layers that differ start afresh
    pasted_sizes: tuple[Count, Count] = (11, 170)  # the least and the most, in pixels
    # For the card of a detector that trains on faces; see inference/card.py.
    native_side: Annotated[int, msgspec.Meta(ge=32, le=4096)] = 280
    size_penalty: Weight = 1.1
    class_weight: Weight = 1.0  # with 0, it learns no expressions
    landmark_weight: Weight = 2.0
    adjacency_weight: Weight = 0  # of the regulariser on AGCA's A2

    def __post_init__(self) -> None:
        if self.best == "accuracy":
            raise ValueError("a detector's best epoch goes by its loss")


_PAPER = DetectorRecipe(
    epochs=300, batch=100, optimiser="adam", rate=1e-3, decay="cosine", momentum=0.937, weight_decay=0
)
_NARROW = DetectorShape(
    backbone="mobilenetv4_conv_small.e2400_r224_in1k",
    depths=(2, 2, 4, 2),
    stem_width=16,
    light=True,
    widths=(64, 48, 64, 64),
    head_width=48,
    head_depth=1,
    fused=("x1",),
)
_SHIPPED = DetectorRecipe(
    net=_NARROW,
    view="faces",
    side=192,
    epochs=32,
    epoch_samples=8192,
    batch=32,
    rate=2e-3,
    class_weight=0.3,
    banded=True,
)
_LIKE_READER = replace(
    _NARROW, depths=DEPTHS, stem_width=STEM_WIDTH, widths=(32, 32, 32, 32), class_prior=0.1, fused=NODES
)
_HARD = replace(
    _SHIPPED,
    net=replace(_NARROW, fused=()),
    new_neck=True,
    mine=True,
    pasted=0.25,
    hardship=0.14,
    class_weight=0.2,
    landmark_weight=3,
    epochs=30,
    val_samples=256,
    epoch_samples=12288,
    batch=96,
    rate=2e-3,
    precision="bf16-mixed",
    seed=2,
)
_SMALL = replace(
    _PAPER,
    net=replace(_LIKE_READER, head_width=32),
    backbone_weights="default",
    backbone_stage="reader",
    side=128,
    epochs=3,
    epoch_samples=9600,
    val_samples=128,
    batch=64,
    optimiser="muon",
    momentum=0.9,
    rate=1.5e-2,
    backbone_share=0.04,
    decay="linear",
    class_weight=3,
    landmark_weight=0,
)
_FURTHER = replace(
    _HARD, new_neck=False, epochs=12, epoch_samples=8192, batch=32, rate=5e-4, precision="32-true", seed=3
)
RECIPES = {
    "detector": _HARD,
    "detector-further": _FURTHER,
    "detector-last": replace(_FURTHER, epochs=10, rate=3e-4, seed=4),
    "db-mda": replace(
        _HARD,
        net=replace(_LIKE_READER, widths=(96, 32, 96, 96), head_width=64, head_depth=2),
        backbone_weights="default",
        backbone_stage="reader",
        new_neck=False,
        side=160,
        native_side=112,
        size_penalty=0,
        pasted=0.72,
        voted_share=0.45,
        pasted_sizes=(40, 125),
        hardship=0.03,
        class_weight=2,
        landmark_weight=1,
        epochs=37,
        epoch_samples=6144,
        rate=8e-3,
        backbone_share=0.1,
    ),
    "db-mda-n": _SHIPPED,
    "db-mda-n-mined": replace(_SHIPPED, mine=True, landmark_weight=3, epochs=34, rate=1.5e-3, seed=1),
    "thermal-detector": replace(
        _SHIPPED,
        modality="thermal",
        net=replace(_NARROW, fused=()),
        new_neck=True,
        native_side=190,
        size_penalty=0,
        epochs=6,
        epoch_samples=4096,
        rate=1e-3,
        class_weight=0,
        landmark_weight=0,
    ),
    "db-mda-s": _PAPER,
    "yolox-s": replace(_PAPER, net=DetectorShape(fused=())),
    "db-mda-small": _SMALL,
    "db-mda-frozen": replace(
        _SMALL,
        net=replace(_SMALL.net, grey=True, depths=ReaderShape().depths, stem_width=None),
        backbone_share=0,
        side=96,
        epoch_samples=3200,
        batch=32,
    ),
}
