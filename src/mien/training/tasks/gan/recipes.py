"""The GAN's recipes."""

from typing import Annotated

import msgspec
from msgspec.structs import replace

from mien.nets.gan import GanShape
from mien.nets.layers import Count
from mien.training.engine.recipe import Recipe


class GanRecipe(Recipe, frozen=True, kw_only=True, tag="gan"):
    net: GanShape = GanShape()
    augment: bool = False  # the discriminator sees all pictures moved and relit, so it cannot learn them by heart
    wrong_labels: bool = False  # it must also refuse a real picture under another class
    fid_net: str = "inception_v3.tv_in1k"  # any model of timm
    fid_side: Count = 299
    fid_samples: Annotated[int, msgspec.Meta(ge=2)] = 2000


_GAN = GanRecipe(
    modality="thermal",
    epochs=400,
    batch=64,
    optimiser="adam",
    rate=1.6e-4,
    final_rate=1.6e-4,
    warmup_steps=0,
    momentum=0.5,
    weight_decay=0,
)
RECIPES = {
    "thermal-gan": _GAN,
    "thermal-gan-steady": replace(
        _GAN,
        net=GanShape(loud_labels=True),
        augment=True,
        wrong_labels=True,
        epochs=20,
        epoch_samples=32_000,
        rate=3e-4,
        final_rate=1e-5,
        fid_net="resnet18.a1_in1k",
        fid_side=224,
        fid_samples=1000,
    ),
    "thermal-gan-anchored": replace(
        _GAN,
        net=GanShape(noise=192, label_planes=4, width=32, loud_labels=True, anchored=True),
        augment=True,
        epochs=10,
        epoch_samples=32_000,
        optimiser="muon",
        momentum=0.9,
        rate=6e-3,
        final_rate=1e-5,
        warmup_steps=30,
        fid_net="resnet18.a1_in1k",
        fid_side=128,
        fid_samples=500,
    ),
    "thermal-gan-small": replace(
        _GAN,
        net=GanShape(noise=64, label_planes=4, width=16),
        epochs=15,
        epoch_samples=3200,
        batch=32,
        rate=6e-4,
        final_rate=5e-5,
        fid_net="resnet18.a1_in1k",
        fid_side=64,
        fid_samples=500,
    ),
}
