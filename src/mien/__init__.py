"""Find faces and read their expressions."""

from mien.errors import InputError, MienError, ModelError, UsageError
from mien.faces import Faces
from mien.inference.analyzer import Analyzer, analyze
from mien.media.frame import Frame

__all__ = ["Analyzer", "Faces", "Frame", "InputError", "MienError", "ModelError", "UsageError", "analyze"]
