"""Encodes pictures with ONNX Runtime, without torch."""

import ctypes
import functools
import importlib
import math
import os
from typing import Any

import numpy as np

from naim_ray.cuda import auto_provider
from naim_ray.encoders.folder import ONNX_FILE, open_folder
from naim_ray.errors import InputError, nearest
from naim_ray.io.storage import PathLike
from naim_ray.threads import side_by_side

PROVIDERS = ("auto", "cpu", "cuda")
_CUDA = "CUDAExecutionProvider"
# Pixels in one pass: on a CPU few enough to stay in its cache, on a GPU enough to fill it.
_PIXELS = {"cpu": 1 << 17, "cuda": 1 << 22}


def _onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
    return importlib.import_module("onnxruntime")


def finds_gpu(provider: str) -> bool:
    """Return whether a session of this process with that provider would run on a GPU."""
    provider = auto_provider() if provider == "auto" else provider
    return provider != "cpu" and _CUDA in _onnxruntime().get_available_providers() and _has_cuda_driver()


def open_session(
    file: str | bytes,
    provider: str = "cpu",
    threads: int | None = None,
    gpu: int = 0,
    quiet: bool = False,
    weights_in: str | None = None,
) -> Any:
    """Open an ONNX Runtime session. A `quiet` one raises its errors without logging them too.

    A graph that is given as bytes finds any file of weights in the folder `weights_in`.
    """
    onnxruntime = _onnxruntime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4 if quiet else 3
    options.intra_op_num_threads = threads or 0
    # Idle threads that spin would take the cores from image decoding and from other replicas.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if weights_in:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", weights_in)
    # A stored encoder may have int8 weights beyond ±64, which would overflow the fast kernels.
    if not _has_vnni():
        options.add_session_config_entry("session.x64quantprecision", "1")
    providers: list[Any] = ["CPUExecutionProvider"]
    if finds_gpu(provider):
        onnxruntime.preload_dlls()
        # Each session would warn that CUDA, which is built in, is not a plugin.
        onnxruntime.set_default_logger_severity(options.log_severity_level)
        # TF32 would make a code depend on the kernel that its batch size selects.
        cuda = {"device_id": gpu, "use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}
        providers.insert(0, (_CUDA, cuda))
    return onnxruntime.InferenceSession(file, options, providers=providers)


def _has_vnni() -> bool:
    features = getattr(importlib.import_module("numpy._core._multiarray_umath"), "__cpu_features__", {})
    return bool(features.get("AVX512VNNI"))


def _has_cuda_driver() -> bool:
    """Return whether CUDA starts. ONNX Runtime lists CUDA on every machine, and fails noisily without a device."""
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def check_pictures(pictures: np.ndarray, size: int) -> None:
    if pictures.dtype != np.uint8 or pictures.shape[1:] != (size, size, 3):
        raise InputError(
            f"Pictures must be uint8 [n, {size}, {size}, 3], "
            f"but they are {pictures.dtype} {list(pictures.shape)}."
        )


class OnnxEncoder:
    """The encoder of an autoencoder folder. `provider` is the one that really runs: "cpu" or "cuda".

    `threads` share the work of one pass, which answers soonest. `passes` run side by side, which encodes the most.
    """

    def __init__(
        self,
        folder: PathLike,
        *,
        provider: str = "auto",
        threads: int | None = None,
        gpu: int = 0,
        passes: int = 1,
    ) -> None:
        if provider not in PROVIDERS:
            raise InputError(f'There is no provider "{provider}". {nearest(provider, PROVIDERS)}')
        local, self.info = open_folder(folder)
        self.folder, self.threads = local, threads
        self._as_stored = functools.cache(
            lambda: open_session(os.path.join(local, ONNX_FILE), provider, threads, gpu)
        )
        self._session = self._half(provider, gpu) or self._as_stored()
        self.provider = "cuda" if _CUDA in self._session.get_providers() else "cpu"
        if provider == "cuda" and self.provider != "cuda":
            raise InputError(
                'The provider "cuda" was asked for, but ONNX Runtime can use no GPU here. It needs an '
                'NVIDIA driver for CUDA 13 and onnxruntime-gpu[cuda,cudnn]; or choose "cpu" or "auto".'
            )
        self._passes = passes if self.provider == "cpu" else 1
        takes_one = self._session.get_inputs()[0].shape[0] == 1  # its codes would depend on the batch
        self.batch = self._passes * (1 if takes_one else max(1, _PIXELS[self.provider] // self.info.size**2))
        """The number of pictures that keeps the device busy."""

    def _half(self, provider: str, gpu: int) -> Any:
        """Return a session in half precision, or None if no GPU runs it."""
        if not finds_gpu(provider):
            return None
        from naim_ray.encoders.half import in_half_precision

        graph = in_half_precision(os.path.join(self.folder, ONNX_FILE))
        session = graph and open_session(graph, provider, self.threads, gpu)
        return session if session and _CUDA in session.get_providers() else None

    def _pass(self, pictures: np.ndarray) -> np.ndarray:
        feed = {"pictures": np.ascontiguousarray(pictures)}
        codes = self._session.run(None, feed)[0]
        if not np.isfinite(codes).all() and self._session is not self._as_stored():
            codes = self._as_stored().run(None, feed)[0]  # half precision overflows at 65,504
        return np.asarray(codes)

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        """Return the codes, float32 [n, d], of pictures, uint8 [n, size, size, 3]."""
        check_pictures(pictures, self.info.size)
        if not len(pictures):
            return np.empty((0, self.info.code_size), np.float32)
        count = min(len(pictures), self._passes * math.ceil(len(pictures) / self.batch))
        return np.vstack(side_by_side(self._pass, np.array_split(pictures, count), self._passes))
