"""Light fields as a modality. Every photo is shown to it, so it imports late what only light fields need."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mien.errors import InputError, UsageError
from mien.faces import Faces
from mien.imaging.face import FER_MARGIN, whole_box
from mien.modalities.base import NO_OPTIONS, DecodeOptions, Framing, Input, Modality, Place, Scene
from mien.modalities.lightfield.field import LightField
from mien.modalities.lightfield.formats.folder import has_parameters, holds_views, states_grid, view_files
from mien.modalities.lightfield.formats.limits import GridShape, parse_grid
from mien.modalities.lightfield.stacks import aligned_stack, paper_stack


class LightFields(Modality):
    noun, suffixes, measures = "a light field", (".npy", ".mat", ".lfr", ".lfp"), ("depths",)
    most_at_once = 4  # each takes up to a gigabyte
    is_flat, renders_faces = False, True

    def recognises(self, given: Input) -> bool:
        if isinstance(given, str | os.PathLike):
            return has_parameters(os.fspath(given))
        return isinstance(given, LightField)

    def is_likely(self, path: Path, options: DecodeOptions) -> bool:
        return path.is_dir() or path.suffix.lower() == ".mat" or bool(options.grid)

    def is_one_input(self, folder: Path, options: DecodeOptions) -> bool:
        return has_parameters(folder) or holds_views(folder, _grid(options))

    def checked(self, options: DecodeOptions, *, is_chosen: bool) -> DecodeOptions:
        if (grid := _grid(options)) and not is_chosen:
            raise UsageError(f"a grid goes with the modality {self.name}")
        return replace(options, grid=grid)

    def settings(self, options: DecodeOptions) -> dict[str, str | None]:
        grid = _grid(options)
        given = {"grid": grid and "{}x{}".format(*grid), "depth": options.depth, "all_in_focus": options.all_in_focus}
        given["swap_near_far"] = "yes" if options.swap_near_far else None
        return {name: str(value) if value else None for name, value in given.items()}

    def guess(self, path: Path, options: DecodeOptions) -> str | None:
        with suppress(InputError, OSError):  # reading it will name the fault
            if not options.grid and path.is_dir() and not states_grid(path):
                files = view_files(path, None)
                return f"a grid of {len(files)}x{len(files[0])} views, unless the parallax disagrees"
        return None

    def decode(self, given: Input, options: DecodeOptions = NO_OPTIONS) -> LightField:
        from mien.modalities.lightfield.formats.read import read_light_field

        return read_light_field(
            given,  # type: ignore[arg-type]
            options.grid,
            depth=options.depth,
            all_in_focus=options.all_in_focus,
            swap_near_far=options.swap_near_far,
        )

    def face_picture(self, scene: Scene, box: np.ndarray) -> np.ndarray:
        return scene.focused_on(box) if isinstance(scene, LightField) else super().face_picture(scene, box)

    def reader_input(self, scene: Scene, crop: np.ndarray, place: Place, framing: Framing) -> np.ndarray:
        if not isinstance(scene, LightField):
            return super().reader_input(scene, crop, place, framing)
        if framing.parts:
            return paper_stack(scene, framing.parts, *place, framing.side, framing.margin)
        return aligned_stack(scene, *place, framing.side, framing.margin)

    def measure(self, scene: Scene, faces: Faces) -> dict[str, np.ndarray]:
        if not isinstance(scene, LightField):
            return {}
        return {"depths": np.reshape([scene.face_depth(box) for box in faces.boxes], (-1, 2))}

    def scene_of_crop(self, crop: np.ndarray) -> Scene:
        from mien.modalities.lightfield.render import portrait_field

        inset = len(crop) * (1 - 1 / FER_MARGIN) / 2
        return portrait_field(crop, whole_box(crop) + np.array([inset, inset, -inset, -inset]), int(crop.sum()))


def _grid(options: DecodeOptions) -> GridShape | None:
    return None if options.grid is None else parse_grid(options.grid)
