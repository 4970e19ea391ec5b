"""Training pictures for the detector. Each is a function of its seed, so a resumed run sees the same ones."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from mien.datasets.samples import Sample
from mien.errors import InputError, UsageError
from mien.imaging import degrade
from mien.imaging.boxes import areas, centres, intersections, sizes
from mien.imaging.resample import view_matrix, warp
from mien.modalities import modality_named
from mien.training.tasks.detector.decoded import Decoded
from mien.training.tasks.detector.labels import LEAST_SEEN, SMALLEST_FACE, Labels
from mien.training.tasks.detector.pasting import Crops, is_pasted, paste, placing, scrap_of
from mien.training.tasks.detector.recipes import DetectorRecipe

LARGEST_FACE_SHARE = 0.88  # of the picture's side
MAX_ENLARGEMENT = 3
DECOY_SHARE = 0.14  # of the tiles, where the photos have decoys
SCRAP_SHARE = 0.25  # of the tiles that show no face, where faces are pasted
MOST_FACELESS = 0.15  # of the draws, however many photos have no face
CLEAR_SIZE = 20  # pixels; a smaller face is hard enough as it is

type Tile = tuple[np.ndarray, Labels]


def photos_and_crops(samples: Sequence[Sample], stage: str, *, pastes: bool) -> tuple[list[Sample], list[Sample]]:
    """The whole photos, and the faces to paste into them."""
    photos = [each for each in samples if not (pastes and is_pasted(each))]
    if any(sample.is_crop for sample in photos):
        raise UsageError(f"a {stage} cannot learn from crops of faces; give it whole photos")
    if not any((sizes(photo.boxes) >= SMALLEST_FACE).any() for photo in photos):
        raise InputError(f"the {stage} needs faces with boxes, in both the training and the validation data")
    return photos, [each for each in samples if pastes and is_pasted(each)]


class Scenes:
    def __init__(self, samples: Sequence[Sample], classes: Sequence[str], recipe: DetectorRecipe) -> None:
        photos, crops = photos_and_crops(samples, "detector", pastes=bool(recipe.pasted))
        self.recipe, self.labels = recipe, [Labels.of(photo, classes) for photo in photos]
        # Photos without a face count more, as only they show what else there is in the world.
        weights = np.array([min(len(photo.boxes), 16) ** 0.3 or 6 for photo in photos])
        is_faceless = np.array([not len(photo.boxes) for photo in photos])
        most = weights[~is_faceless].sum() * MOST_FACELESS / (1 - MOST_FACELESS)
        weights = np.where(is_faceless, np.minimum(weights, most / (is_faceless.sum() or 1)), weights)
        self.cumulative_shares = weights.cumsum() / weights.sum()
        self.decoys = [(index, box) for index, photo in enumerate(photos) for box in photo.decoys]
        self.decoded, self.crops = Decoded(photos), Crops(crops, classes, recipe.voted_share)

    def __len__(self) -> int:
        return len(self.labels) + len(self.crops)

    def __getitem__(self, index: int) -> Tile:
        """A fixed scene, for validation."""
        return self.draw(np.random.default_rng(index), (index + 0.5) / len(self))

    def draw(self, random: np.random.Generator, place: float) -> Tile:
        """A scene that starts from the photo at `place`, from 0 to 1."""
        side = self.recipe.side
        if self.recipe.view == "photos":
            tiles, face_sizes = [(0, 0, side, side)], None
        elif random.random() < 0.4:
            tiles, face_sizes = [(0, 0, side, side)], (18, LARGEST_FACE_SHARE * side)
        else:
            x, y = random.integers(int(side * 0.3), int(side * 0.7), 2).tolist()
            tiles, face_sizes = [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)], (10, 56)
        scene: np.ndarray = np.empty((side, side, 3), np.uint8)
        parts: list[Labels] = []
        for left, top, right, bottom in tiles:
            index = int(self.cumulative_shares.searchsorted(random.random() if parts else place))
            scene[top:bottom, left:right], labels = self._tile(index, right - left, bottom - top, face_sizes, random)
            parts.append(labels.shifted(left, top))
        labels = Labels.joined(parts)
        return (cv2.flip(scene, 1), labels.mirrored(side)) if random.random() < 0.5 else (scene, labels)

    def _tile(
        self, index: int, width: int, height: int, face_sizes: tuple[float, float] | None, random: np.random.Generator
    ) -> Tile:
        recipe, tile = self.recipe, np.array([width, height])
        if face_sizes and self.crops and random.random() < recipe.pasted:
            pixels, labels = self._pasted(index, tile, face_sizes, random)
        else:
            pixels, labels = self._view(index, tile, face_sizes, random)
        pixels = photometric_jitter(pixels, random)
        if random.random() < recipe.hardship and (sizes(labels.boxes) >= CLEAR_SIZE / 2).all():
            pixels = dimmed(pixels, random)
        pixels, keeps_faces = modality_named(recipe.modality).augment_scene(pixels, random)
        return pixels, labels if keeps_faces else Labels(*(part[:0] for part in labels))

    def _view(
        self, index: int, tile: np.ndarray, face_sizes: tuple[float, float] | None, random: np.random.Generator
    ) -> Tile:
        targets = self.labels[index].boxes
        if self.decoys and random.random() < DECOY_SHARE:
            index, decoy = self.decoys[random.integers(len(self.decoys))]
            targets = decoy[None]
        image, labels = self.decoded[index], self.labels[index]
        extent, (width, height) = np.array(image.shape[1::-1]), tile.tolist()
        if face_sizes is None:
            scale = (tile / extent).min() * random.uniform(0.7, 1.3)
            centre = extent * random.uniform(0.35, 0.65, 2)
        else:
            scale, centre = _aim(targets, extent, tile, face_sizes, random)
        matrix = view_matrix(centre, scale, lean(random, self.recipe.hardship / 6), width, height)
        pixels, labels = warp(image, matrix, width, height, extend_edges=False), labels.seen_in(matrix, width, height)
        if self.crops and not len(labels.boxes) + len(labels.ignored) and random.random() < SCRAP_SHARE:
            size, middle = tile.min() * random.uniform(0.2, 0.6), tile * random.uniform(0.3, 0.7, 2)
            scrap = scrap_of(pixels, tile * random.random(2), 2 * size)
            paste(pixels, scrap, placing(scrap, middle, size, random.uniform(-180, 180)), random)
        return pixels, labels

    def _pasted(
        self, index: int, tile: np.ndarray, face_sizes: tuple[float, float], random: np.random.Generator
    ) -> Tile:
        """One of the crops, over a view of a photo or else filling the tile, as a portrait does."""
        (width, height), hardship = tile.tolist(), self.recipe.hardship
        least, most = (min(each, LARGEST_FACE_SHARE * min(width, height)) for each in self.recipe.pasted_sizes)
        size = least * (most / least) ** random.random()
        is_clear = size >= CLEAR_SIZE
        crop = self.crops.draw(random, hardship * is_clear)
        centre = tile / 2 + random.uniform(-0.5, 0.5, 2) * (tile - size)
        matrix = placing(crop, centre, size, lean(random, hardship * is_clear))
        own = crop.labels.seen_in(matrix, width, height)
        if size > 0.3 * tile.min() and random.random() < 0.5:
            return warp(crop.image, matrix, width, height, extend_edges=random.random() < 0.75), own
        pixels, labels = self._view(index, tile, face_sizes, random)
        if random.random() < hardship:  # as if against the light
            crop = crop._replace(image=degrade.relight(crop.image, random.uniform(1, 1.4), random.uniform(0.4, 0.9), 0))
        paste(pixels, crop, matrix, random)
        head = np.concatenate([centre - 0.8 * size, centre + 0.8 * size])[None]
        hidden = intersections(labels.boxes, head)[:, 0] > (1 - LEAST_SEEN) / 2 * areas(labels.boxes)
        return pixels, Labels.joined([labels.ignoring(hidden), own])


def lean(random: np.random.Generator, any_way: float) -> float:
    """Degrees to turn a picture by. The share `any_way` may end up on its side or upside down."""
    if random.random() < any_way:
        return random.uniform(-180, 180)
    return random.normal(0, 25 if random.random() < 0.25 else 7)


def dimmed(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """In poor or uneven light."""
    if random.random() < 0.3:
        return degrade.shade(pixels, 0.35, random)
    return degrade.darken(pixels, 0.6 * 0.25 ** random.random(), random.uniform(0.5, 4), random)


def _aim(
    boxes: np.ndarray,
    extent: np.ndarray,
    tile: np.ndarray,
    face_sizes: tuple[float, float],
    random: np.random.Generator,
) -> tuple[float, np.ndarray]:
    """The scale and centre of a view, mostly of one face at a size within `face_sizes`, that the photo nearly fills."""
    filling = 0.85 * (tile / extent).max()
    if len(boxes) and random.random() < 0.85:
        # Larger faces are chosen more often, as they can serve at any size.
        own_sizes = sizes(boxes).astype(float)
        face = own_sizes.cumsum().searchsorted(random.random() * own_sizes.sum()).clip(max=len(boxes) - 1)
        most = min(face_sizes[1] / own_sizes[face], MAX_ENLARGEMENT)
        least = min(max(face_sizes[0] / own_sizes[face], filling), most)
        scale = math.exp(random.uniform(math.log(least), math.log(most)))
        leeway = np.maximum(tile / scale - 0.8 * own_sizes[face], 16 / scale)
        centre = centres(boxes[face]) + random.uniform(-0.5, 0.5, 2) * leeway
    else:
        scale = max(filling, math.exp(random.uniform(-1, 0.8)) * 400 / math.sqrt(extent.prod()))
        centre = extent * random.random(2)
    inset = np.minimum(0.42 * tile / scale, extent / 2)
    return scale, centre.clip(inset, extent - inset)


def photometric_jitter(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if random.random() < 0.1:
        pixels = degrade.without_colour(pixels)
    if random.random() < 0.08:
        pixels = degrade.blur(pixels, random.uniform(0.5, 1.2))
    gain = np.exp(random.normal(-0.05, 0.2) + random.normal(0, 0.04, 3))
    pixels = degrade.relight(pixels, math.exp(random.normal(0, 0.2)), gain, random.normal(0, 0.03))
    return degrade.add_noise(pixels, random.uniform(2, 10), random) if random.random() < 0.08 else pixels
