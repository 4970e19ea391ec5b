"""Running a graph on ONNX Runtime."""

import os

import numpy as np
import onnxruntime

from mien.errors import ModelError, UsageError

# The provider of each device, and the package that holds it.
_DEVICES = {
    "cpu": ("CPUExecutionProvider", "onnxruntime"),
    "cuda": ("CUDAExecutionProvider", "onnxruntime-gpu"),
}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def provider_of(device: str) -> str:
    if device not in _DEVICES:
        raise UsageError(f"no device {device!r}; choose from {', '.join(_DEVICES)}")
    provider, package = _DEVICES[device]
    if provider not in onnxruntime.get_available_providers():
        raise UsageError(f"the device {device} needs the package {package} in place of onnxruntime")
    return provider


class Graph:
    """Takes uint8 pixels. Safe to call from several threads."""

    def __init__(self, graph: bytes, threads: int, device: str) -> None:
        provider = provider_of(device)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Plans are cached for each input shape, and photos come in endless shapes.
        options.enable_mem_pattern = False
        # Or one stage's idle threads spin on the cores that the next stage needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=[provider], enable_fallback=0)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ModelError(f"ONNX Runtime cannot load the model on {device}: {error}") from error
        if provider not in self._session.get_providers():
            raise UsageError(f"ONNX Runtime could not start the device {device}; check its driver and libraries")

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {"pixels": pixels})
