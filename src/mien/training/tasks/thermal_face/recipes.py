"""The thermal face reader's recipe."""

from mien.nets.layers import Count
from mien.training.tasks.face_reader.recipes import FaceRecipe


class ThermalFaceRecipe(FaceRecipe, frozen=True, kw_only=True, tag="thermal-face"):
    paintings: Count = 24_000  # of measured faces; each takes 16 kB of memory, and is drawn again in other views
    grey_reader: str | None = None  # a model or a run of thermal-reader, which becomes the grey branch


RECIPES: dict[str, FaceRecipe] = {
    "thermal-face-reader": ThermalFaceRecipe(
        modality="thermal",
        kept="grey",
        measured_share=0.96,  # with more real frames, it learns their few recordings by heart
        balance=1,
        label_noise=0,
        sure_accuracy=0.8,
        epochs=12,
        epoch_samples=6400,
        batch=64,
        rate=1.5e-3,
    ),
}
