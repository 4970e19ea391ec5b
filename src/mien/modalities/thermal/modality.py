"""Thermal images as a modality."""

from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mien.errors import UsageError
from mien.faces import Faces
from mien.imaging.degrade import without_colour
from mien.media.frame import Frame, Playback, Recording, Sampling
from mien.media.kinds import VALUE_SUFFIXES, Kind
from mien.modalities.base import FROM_START, NO_OPTIONS, DecodeOptions, Input, Modality, Scene
from mien.modalities.thermal import simulation
from mien.modalities.thermal.formats import clock_of, read_thermal, says_thermal
from mien.modalities.thermal.heat import face_temperatures, is_black_hot
from mien.modalities.thermal.regions import region_temperatures
from mien.modalities.thermal.sequences import is_frames, read_sequence, thermal_kind
from mien.modalities.thermal.units import conversion

FACELESS_SHARE = 0.22  # of a detector's training pictures


class Thermogram(NamedTuple):
    picture: np.ndarray
    celsius: np.ndarray  # of the same view, at the sensor's size

    @property
    def preview(self) -> np.ndarray:
        return self.picture


class Thermal(Modality):
    noun, finder, suffixes = "a thermal image", "thermal", VALUE_SUFFIXES
    measures = ("celsius", "region_celsius")
    cannot_show = ("gaze", "actions")
    always_mirrors, least_drawn_side = True, 512
    negative_below = 0.85  # a palette may run either way, and the detector takes only warm things for faces

    def recognises(self, given: Input) -> bool:
        return says_thermal(given)  # type: ignore[arg-type]

    def checked(self, options: DecodeOptions, *, is_chosen: bool) -> DecodeOptions:
        if options.units is not None:
            if not is_chosen:
                raise UsageError(f"units go with the modality {self.name}")
            conversion(options.units)
        return options

    def decode(self, given: Input, options: DecodeOptions = NO_OPTIONS) -> Scene:
        picture, celsius = read_thermal(given, options.units)  # type: ignore[arg-type]
        return picture if celsius is None else Thermogram(picture, celsius)

    def kind_of(self, path: Path) -> Kind | None:
        return thermal_kind(path)

    def is_recording(self, array: np.ndarray) -> bool:
        return is_frames(array.shape)

    def frames(
        self, given: Recording, sampling: Sampling, options: DecodeOptions = NO_OPTIONS, playback: Playback = FROM_START
    ) -> Generator[Frame]:
        return read_sequence(given, sampling, options.units, playback)

    def clock_of(self, frame: Path) -> float | None:
        return clock_of(frame)

    def from_camera(self, image: np.ndarray) -> np.ndarray:
        return read_thermal(image)[0]

    def scene_of(self, frame: Frame) -> Scene:
        return frame.image if frame.values is None else Thermogram(frame.image, frame.values)

    def for_display(self, picture: np.ndarray) -> np.ndarray:
        return cv2.applyColorMap(picture, cv2.COLORMAP_INFERNO)[..., ::-1]

    def is_negative(self, crop: np.ndarray) -> bool:
        return is_black_hot(crop[..., 0])

    def measure(self, scene: Scene, faces: Faces) -> dict[str, np.ndarray]:
        if not isinstance(scene, Thermogram):
            return {}
        scale = np.divide(scene.celsius.shape[::-1], scene.picture.shape[1::-1])
        on_sensor = replace(faces, boxes=faces.boxes * np.tile(scale, 2), points=faces.points * scale)
        return {
            "celsius": face_temperatures(scene.celsius, on_sensor.boxes),
            "region_celsius": region_temperatures(scene.celsius, on_sensor),
        }

    def augment_crop(self, crop: np.ndarray, random: np.random.Generator, *, is_borrowed: bool) -> np.ndarray:
        return simulation.rewarm(simulation.as_if_thermal(crop, random) if is_borrowed else crop, random)

    def augment_scene(self, pixels: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, bool]:
        pixels = without_colour(pixels)
        if (draw := random.random()) >= FACELESS_SHARE:
            return pixels, True
        # A cold face is none, which is how the pipeline learns that a picture is black-hot. Nor is a cup of tea.
        return 255 - pixels if draw < FACELESS_SHARE / 2 else simulation.warm_things(pixels, random), False
