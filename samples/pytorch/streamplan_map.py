"""A PyTorch operator that runs a streamplan graph. `make sample-pytorch` puts this module beside its library.

    out = streamplan_map.apply("x * tanhf(y)", x, y, torch.device("cuda"))

Each of x, y and the result may be on the CPU or on the GPU. CPU tensors pass through the GPU in overlapping tiles.
"""

import ctypes
import functools
import threading
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

import torch

KEPT_PLANS = 8  # each holds the device memory of its tiles


class _Array(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("on_gpu", c_bool)]


_c = ctypes.CDLL(str(Path(__file__).with_name("libstreamplan-map.so")))
_c.spl_error.restype = c_char_p
_c.map_open.argtypes = [c_int]
_c.map_open.restype = c_void_p
_c.map_compile.argtypes = [c_char_p, c_int, c_char_p, c_size_t]
_c.map_compile.restype = c_void_p
_c.map_create.argtypes = [c_void_p, c_void_p, c_size_t, POINTER(_Array)]
_c.map_create.restype = c_void_p
_c.map_apply.argtypes = [c_void_p, POINTER(_Array), c_void_p]
_c.map_destroy.argtypes = [c_void_p]
_c.map_destroy.restype = None

_plans: dict[tuple[object, ...], int] = {}  # from the least to the most recently used
_lock = threading.Lock()  # a run takes one thread at a time


def _require(succeeded: object) -> None:
    if not succeeded:
        raise RuntimeError(_c.spl_error().decode() or "out of memory")


@functools.cache
def _context(gpu: int) -> c_void_p:
    context = _c.map_open(gpu)
    _require(context)
    return c_void_p(context)


@functools.cache
def _kernel(expression: str, gpu: int) -> c_void_p:
    major, minor = torch.cuda.get_device_capability(gpu)
    log = ctypes.create_string_buffer(4096)
    kernel = _c.map_compile(expression.encode() + b"\n", 10 * major + minor, log, len(log))
    if not kernel:
        raise ValueError(f"cannot compile {expression!r}: {log.value.decode(errors='replace')}")
    return c_void_p(kernel)


def _run(expression: str, tensors: list[torch.Tensor], gpu: int) -> None:
    arrays = (_Array * len(tensors))(*(_Array(tensor.data_ptr(), tensor.is_cuda) for tensor in tensors))
    count = tensors[0].numel()
    key = (expression, gpu, count, *((tensor.is_cuda, tensor.is_pinned()) for tensor in tensors))
    plan = _plans.pop(key, None) or _c.map_create(_context(gpu), _kernel(expression, gpu), count, arrays)
    _require(plan)
    _plans[key] = plan
    if len(_plans) > KEPT_PLANS:
        _c.map_destroy(_plans.pop(next(iter(_plans))))
    _require(_c.map_apply(plan, arrays, torch.cuda.current_stream(gpu).cuda_stream) == 0)


@torch.library.custom_op("streamplan::map", mutates_args=())
def apply(expression: str, x: torch.Tensor, y: torch.Tensor, device: torch.device) -> torch.Tensor:
    """The CUDA C expression of each x and y, as a new tensor on the device, in the order of the current stream."""
    if x.shape != y.shape or x.dtype != torch.float32 or y.dtype != torch.float32:
        raise ValueError("x and y must be float32 tensors of one shape")
    out = torch.empty(x.shape, dtype=torch.float32, device=device, pin_memory=device.type == "cpu")
    tensors = [x.contiguous(), y.contiguous(), out]
    gpus = {tensor.get_device() for tensor in tensors if tensor.is_cuda} or {torch.cuda.current_device()}
    if len(gpus) > 1 or not all(tensor.is_cuda or tensor.is_cpu for tensor in tensors):
        raise ValueError("x, y and the result must each be on the CPU or on one and the same GPU")
    if out.numel():
        with _lock:
            _run(expression, tensors, gpus.pop())
    return out


@apply.register_fake
def _(expression: str, x: torch.Tensor, y: torch.Tensor, device: torch.device) -> torch.Tensor:
    return torch.empty(x.shape, dtype=torch.float32, device=device)
