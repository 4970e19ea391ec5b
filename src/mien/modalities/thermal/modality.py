"""Thermal images as a modality."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mien.errors import UsageError
from mien.faces import Faces
from mien.imaging.degrade import without_colour
from mien.media.kinds import kind_of
from mien.modalities.base import NO_OPTIONS, DecodeOptions, Input, Modality, Scene
from mien.modalities.thermal import simulation
from mien.modalities.thermal.formats import UNITS, heat_of, read_thermal, says_thermal
from mien.modalities.thermal.heat import face_temperatures, is_black_hot

FACELESS_SHARE = 0.22  # of a detector's training pictures


class Thermogram(NamedTuple):
    picture: np.ndarray
    celsius: np.ndarray

    @property
    def preview(self) -> np.ndarray:
        return self.picture


class Thermal(Modality):
    noun, finder, suffixes = "a thermal image", "thermal", (".npy",)
    measures = ("celsius", "region_celsius")
    always_mirrors = True
    negative_below = 0.85  # a palette may run either way, and the detector takes only warm things for faces

    def recognises(self, given: Input) -> bool:
        return says_thermal(given)  # type: ignore[arg-type]

    def checked(self, options: DecodeOptions, *, is_chosen: bool) -> DecodeOptions:
        if options.units is not None and not (options.units in UNITS and is_chosen):
            raise UsageError(f"units go with the modality {self.name}, and are one of {', '.join(UNITS)}")
        return options

    def guess(self, path: Path, options: DecodeOptions) -> str | None:
        is_video = options.units and kind_of(path) == "video"
        return "video, for which --units is ignored and no temperatures are given" if is_video else None

    def decode(self, given: Input, options: DecodeOptions = NO_OPTIONS) -> Scene:
        picture, celsius = read_thermal(given, options.units)  # type: ignore[arg-type]
        return picture if celsius is None else Thermogram(picture, celsius)

    def from_video(self, image: np.ndarray) -> np.ndarray:
        return heat_of(image)[0]

    def for_display(self, picture: np.ndarray) -> np.ndarray:
        return cv2.applyColorMap(picture, cv2.COLORMAP_INFERNO)[..., ::-1]

    def is_negative(self, crop: np.ndarray) -> bool:
        return is_black_hot(crop[..., 0])

    def measure(self, scene: Scene, faces: Faces) -> dict[str, np.ndarray]:
        return {"celsius": face_temperatures(scene.celsius, faces.boxes)} if isinstance(scene, Thermogram) else {}

    def augment_crop(self, crop: np.ndarray, random: np.random.Generator, *, is_borrowed: bool) -> np.ndarray:
        return simulation.rewarm(simulation.as_if_thermal(crop, random) if is_borrowed else crop, random)

    def augment_scene(self, pixels: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, bool]:
        pixels = without_colour(pixels)
        if (draw := random.random()) >= FACELESS_SHARE:
            return pixels, True
        # A cold face is none, which is how the pipeline learns that a picture is black-hot. Nor is a cup of tea.
        return 255 - pixels if draw < FACELESS_SHARE / 2 else simulation.warm_things(pixels, random), False
