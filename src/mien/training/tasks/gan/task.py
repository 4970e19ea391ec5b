"""Training the conditional GAN, judging it, and drawing pictures from it."""

from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from mien.datasets.manifest import MANIFEST_FILE, write_manifest
from mien.datasets.samples import Sample
from mien.errors import UsageError
from mien.files import writing
from mien.metrics.frechet import frechet_distance
from mien.nets.gan import SIDE, Gan
from mien.nets.layers import timm_model
from mien.nets.thermal import ImageNetColours
from mien.training.engine import plots
from mien.training.engine.run import Run
from mien.training.engine.task import Context, Task
from mien.training.engine.weights import trained_weights
from mien.training.tasks.gan.recipes import RECIPES, GanRecipe
from mien.training.tasks.reader.samples import Item
from mien.training.tasks.thermal.samples import Frames

SHEET_COLUMNS = 10
WRONG_LABEL_WEIGHT = 0.5
REDRAWING_WEIGHT = 100  # beside the generator's cross-entropy, as in pix2pix (Isola et al. 2017)
JUDGED_SHARE = 1 / 8  # of an anchored GAN's batch that goes before the discriminator
ANCHOR_JITTER = 0.05


class NumberedFrames(Frames):
    """A drawn frame is as it is, and comes with its index, which is also its anchor's."""

    def draw(self, random: np.random.Generator, place: float) -> Item:
        return *self[index := int(place * len(self))][:2], index


class GanTask(Task[GanRecipe]):
    recipe_type, named_recipes, stage, stands_alone = GanRecipe, RECIPES, "gan", True
    _real_features: np.ndarray | None = None
    _frames: Frames | None = None  # that it trains on

    def build(self, *, pretrained: bool) -> Gan:
        net = Gan(self.recipe.net, len(self.classes), len(self._frames or ()))
        if net.anchors and self._frames:
            net.anchors.start_from(torch.tensor(self._frames.frames), torch.from_numpy(self._frames.labels))
        return net

    def pool(self, samples: list[Sample], context: Context) -> Frames:
        kind = NumberedFrames if self.recipe.net.anchored else Frames
        frames = kind(samples, self.classes, SIDE, context.folder, filters=None, jitter=0)
        if context.is_training:
            self._frames = frames
        return frames

    def measure(self, net: Any, batch: Any) -> dict[str, Tensor]:
        real, labels = batch[0][:, None] / 127.5 - 1, batch[1].argmax(dim=1)
        if not (net.anchors and net.training):
            return self._contest(net, real, net.generator(net.noise_for(labels), labels), labels)
        judged, codes = max(2, round(JUDGED_SHARE * len(labels))), net.anchors.codes[batch[2]]
        noise = torch.cat([net.noise_for(labels[:judged]), codes + ANCHOR_JITTER * torch.randn_like(codes)])
        drawn = net.generator(noise, torch.cat([labels[:judged], labels]))
        figures = self._contest(net, real[:judged], drawn[:judged], labels[:judged])
        error = redrawing_error(drawn[judged:], real)
        return figures | {"loss": figures["loss"] + REDRAWING_WEIGHT * error, "redrawing": error}

    def _contest(self, net: Gan, real: Tensor, fake: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Both players' cross-entropies in one loss, each of which reaches only its own player's weights."""
        if self.recipe.augment:
            real, fake = varied(torch.cat([real, fake])).chunk(2)
        judge, real = net.discriminator, real.detach()
        judging = softplus(judge(fake.detach(), labels)).mean()
        if self.recipe.wrong_labels:
            wrong = (labels + torch.randint_like(labels, 1, len(self.classes))) % len(self.classes)
            # In one batch, or batch norm would tell the two halves apart.
            right, mistaken = judge(real.repeat(2, 1, 1, 1), torch.cat([labels, wrong])).chunk(2)
            judging = judging + softplus(-right).mean() + WRONG_LABEL_WEIGHT * softplus(mistaken).mean()
        else:
            judging = judging + softplus(-judge(real, labels)).mean()
        frozen = {name: weight.detach() for name, weight in judge.named_parameters()}
        fooling = softplus(-torch.func.functional_call(judge, frozen, (fake, labels))).mean()
        return {"loss": judging + fooling, "discriminator": judging, "generator": fooling}

    def review(self, net: Gan, train: Frames, run: Run, epoch: int) -> dict[str, float]:
        """Write a sheet of samples, a row for each class from the same noise each time, and measure FID.

        `class_match` is the percentage of samples whose most similar real frame is of their class.
        """
        net.eval()
        rows = net.sample(torch.arange(len(self.classes)).repeat_interleave(SHEET_COLUMNS), 0).numpy()
        plots.sample_sheet(run.folder / "samples" / f"epoch-{epoch:03}.png", rows, self.classes)
        chosen = np.random.default_rng(0).permutation(len(train))[: self.recipe.fid_samples]
        labels, device = train.labels[chosen], net.generator.labels.weight.device
        if self._real_features is None:
            self._real_features = self._features(torch.from_numpy(train.frames[chosen]), device)
        real, made = self._real_features, self._features(net.sample(torch.from_numpy(labels), 1), device)
        nearest = torch.cdist(torch.from_numpy(made), torch.from_numpy(real)).argmin(dim=1).numpy()
        net.train()
        return {"fid": frechet_distance(real, made), "class_match": 100 * float(np.mean(labels[nearest] == labels))}

    def use_without_model(self, run: Run) -> str:
        return f"See {run.folder / 'curves.png'} and {run.folder / 'samples'}; draw from it with mien thermal generate."

    def draw_curves(self, run: Run) -> None:
        panels = {"loss": ["train_discriminator", "train_generator"], "FID": ["fid"]}
        plots.curves(run.folder / "curves.png", {"": run.history()}, panels)

    @cached_property
    def _feature_net(self) -> nn.Module:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            net = timm_model(self.recipe.fid_net, pretrained=self.recipe.pretrained, num_classes=0)
        return nn.Sequential(ImageNetColours(), nn.Upsample(self.recipe.fid_side, mode="bilinear"), net).eval()

    @torch.no_grad()
    def _features(self, pictures: Tensor, device: torch.device) -> np.ndarray:
        net = self._feature_net.to(device)
        return torch.cat([net(batch) for batch in pictures.to(device).split(64)]).cpu().numpy()


def redrawing_error(drawn: Tensor, real: Tensor) -> Tensor:
    """Of the pixels and of their slopes. Warm pixels count more, or faint eyes and mouths would be learnt last."""
    error, weights = drawn - real, (2 * real).exp() / 2
    slopes = (error.diff(dim=axis, prepend=error.narrow(axis, 0, 1)).abs() for axis in (2, 3))
    return (weights * (error.abs() + 2 * sum(slopes))).mean()


def varied(pictures: Tensor) -> Tensor:
    """(B, 1, S, S) pictures, shifted by whole pixels and relit, in a way that gradients pass (Zhao et al. 2020)."""
    count, reach, device = len(pictures), SIDE // 8, pictures.device
    gain, lift = torch.rand(2, count, 1, 1, 1, device=device) - 0.5
    rows, columns = torch.randint(2 * reach + 1, (2, count, 1), device=device) + torch.arange(SIDE, device=device)
    padded = pad(pictures * (1 + gain / 2) + lift / 2, [reach] * 4)[:, 0]
    return padded[torch.arange(count, device=device)[:, None, None], rows[..., None], columns[:, None]][:, None]


def generate(run: Run, folder: Path, count: int | None, seed: int = 0, *, overwrite: bool = False) -> Path:
    """Write pictures of each class in equal number, by default a quarter of the training set, and their manifest."""
    plan = run.plan()
    try:
        recipe = msgspec.convert(plan.recipe, GanRecipe)
    except msgspec.ValidationError as error:
        raise UsageError(f"{run.folder} is not the run of a GAN; train one with the recipe thermal-gan") from error
    classes = plan.classes
    labels = torch.arange(count or len(classes) * max(1, round((plan.samples or 0) / 4 / len(classes)))) % len(classes)
    names = [f"{number:06}.png" for number in range(len(labels))]
    if not overwrite and (taken := next((name for name in (MANIFEST_FILE, *names) if (folder / name).exists()), None)):
        raise UsageError(f"{folder / taken} exists; pass --overwrite to replace it, or choose another --out")
    net = Gan(recipe.net, len(classes), plan.samples or 0).eval()
    net.load_state_dict(trained_weights(run.checkpoint))
    folder.mkdir(parents=True, exist_ok=True)
    for name, picture in zip(names, net.sample(labels, seed).numpy(), strict=True):
        with writing(folder / name, durable=False) as file:
            Image.fromarray(picture).save(file)
    rows = [
        {"path": name, "expression": classes[label], "split": "train"}
        for name, label in zip(names, labels, strict=True)
    ]
    write_manifest(folder / MANIFEST_FILE, rows)
    return folder / MANIFEST_FILE
