"""The face reader for thermal crops."""

import torch
from torch import Tensor

from mien.imaging.filters import DETAIL_SIGMA
from mien.nets.face_reader import GREY_SIDE, FaceNet, Readings

SKIN_LEVELS = 30  # of an exposed crop, whose background is black: the grey levels over which skin begins


class ThermalFaceNet(FaceNet):
    """Its grey branch is a thermal reader of creases, lips and brows.

    That reader knows the training faces by heart, so while it is fixed, the other layers learn without its answers.
    """

    has_own_grey = False  # and keeps it, whatever else it starts from

    def grey_features(self, crops: Tensor) -> Tensor | None:
        return None if self._grey_rests else super().grey_features(crops)

    def grey_logits(self, said: Readings) -> Tensor:
        return torch.full_like(said.logits, torch.nan) if self._grey_rests else super().grey_logits(said)

    @property
    def _grey_rests(self) -> bool:
        return bool(self.training and self.grey and not self.grey.training)

    def grey_middles(self, crops: Tensor) -> Tensor:
        """As `imaging.filters.skin_detail` would leave them."""
        with torch.autocast(crops.device.type, enabled=False):
            values, places = super().grey_middles(crops), torch.arange(GREY_SIDE, device=crops.device).float()
            blur = torch.exp(-0.5 * ((places[:, None] - places) / (DETAIL_SIGMA * GREY_SIDE)).square())
            skin = (values / SKIN_LEVELS).clamp(0, 1) + 0.01
            detail = values - blur @ (values * skin) @ blur / (blur @ skin @ blur)
            inside = skin.square()
            usual = (detail.abs() * inside).sum(dim=(1, 2), keepdim=True) / inside.sum(dim=(1, 2), keepdim=True)
            return 128 + 110 * torch.tanh(detail / (3 * (usual + 0.5))) * skin

    def adopt(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        weights = super().adopt(weights)
        if self.grey and not self.has_own_grey:
            return weights
        others = {name: value for name, value in weights.items() if not name.startswith("grey.")}
        return others | (self.grey.state_dict(prefix="grey.") if self.grey else {})
