"""What the page shows beside the rows. It cannot decode every format, nor ask again for an upload that is gone."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mien.errors import InputError
from mien.imaging.resample import fit_within
from mien.inference.model import Model
from mien.inference.trust import accuracy_of, warning_of
from mien.media.container import open_video, origin_s
from mien.media.frame import Frame
from mien.modalities.base import Modality, Scene, picture_of
from mien.modalities.lightfield.field import LightField
from mien.modalities.lightfield.formats.maps import shaded, span_of
from mien.modalities.thermal.palettes import may_be_thermal
from mien.summary.portraits import data_uri

PHOTO_SIDE, STILL_SIDE, MAP_SIDE = 1400, 480, 96
PLANES, MOST_STILLS = 15, 200
MANY = 50  # of a zip with more inputs, the previews are smaller, or no browser could take the answer


def of_model(model: Model) -> dict[str, Any]:
    """With how far it can be trusted."""
    trust, warning = accuracy_of(model), warning_of(model)
    return {"label": model.label, "modality": model.card.modality, "trust": trust, "warning": warning}


def of_scene(scene: Scene, model: Model, among: int) -> dict[str, Any]:
    image, modality = picture_of(scene), model.modality
    preview = {
        "model": of_model(model),
        "width": image.shape[1],
        "height": image.shape[0],
        "picture": _uri(image, PHOTO_SIDE if among <= MANY else STILL_SIDE, modality),
        "may_be_thermal": model.is_default and modality.is_default and may_be_thermal(image),
    }
    return preview | _of_field(scene, modality, among) if isinstance(scene, LightField) else preview


def _of_field(field: LightField, modality: Modality, among: int) -> dict[str, Any]:
    """Its focal stack; for each cell of a coarse map, the plane in which that is sharp; and its depth map."""
    far, near = span_of(field.disparity)
    planes, side = np.linspace(far, near, PLANES), PHOTO_SIDE if among <= MANY else STILL_SIDE
    step = -(-max(field.disparity.shape) // MAP_SIDE)
    cells = field.disparity[step // 2 :: step, step // 2 :: step]
    return {
        "grid": "{}x{}".format(*field.usable.shape),
        "planes": [
            {"disparity": round(each, 2), "picture": _uri(field.refocus(each), side, modality)}
            for each in planes.tolist()
        ],
        "sharp_in": np.abs(cells[..., None] - planes).argmin(axis=2).tolist(),
        "depth": _uri(shaded(field.disparity, far, near), side, modality),
        "depth_key": _uri(shaded(np.arange(256.0)[None], 0, 255), side, modality),
    }


class Stills:
    """Spread over a video of any length."""

    def __init__(self, model: Model, video: Path, among: int) -> None:
        self.model, self.video, self.among = model, video, among
        self.most = max(2, 2 * min(MOST_STILLS // 2, MANY * MOST_STILLS // 8 // among))
        self.stride, self.seen, self.preview = 1, 0, dict[str, Any]()

    def add(self, frame: Frame) -> None:
        if not self.seen:
            self.preview = of_scene(frame.image, self.model, self.among) | {"stills": [], "origin_s": self._origin_s()}
        if self.seen % self.stride == 0:
            stills = self.preview["stills"]
            stills.append({"time_s": frame.time_s, "picture": _uri(frame.image, STILL_SIDE, self.model.modality)})
            if len(stills) == self.most:
                del stills[1::2]
                self.stride *= 2
        self.seen += 1

    def _origin_s(self) -> float:
        """The file's timestamp at which `time_s` is 0."""
        with suppress(InputError), open_video(str(self.video)) as opened:
            return origin_s(*opened)
        return 0


def _uri(image: np.ndarray, side: int, modality: Modality) -> str:
    return data_uri(Image.fromarray(modality.for_display(fit_within(image, side))))
