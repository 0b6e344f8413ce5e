"""The application's memory: taken from its arrays, and kept alive."""

import sys
from contextlib import nullcontext
from typing import Any, NamedTuple

from . import _core, _elements
from ._errors import InvalidError
from ._layout import Layout
from ._sizes import Size, parse_size

DLPACK_CPU, DLPACK_CUDA, _DLPACK_PINNED, _DLPACK_MANAGED = 1, 2, 3, 13
LEGACY_STREAM = 1  # as DLPack names it


def pinned(bytes: Size) -> _core.HostMemory:
    """Page-locked memory, which a GPU copies fastest: `numpy.frombuffer(pinned("1GiB"), "float32")`.

    Its bytes are undefined. Pinning is slow, so allocate early. Without a GPU it is ordinary memory.
    """
    return _core.pin(parse_size(bytes))


class DeviceMemory:
    """Device memory by its address, in place of an array. `owner` is kept alive for as long as the memory is used."""

    def __init__(self, address: int, bytes: Size, owner: object = None) -> None:
        self.address = address
        self.bytes = parse_size(bytes)
        self.owner = owner


class Memory(NamedTuple):
    address: int
    layout: Layout
    is_on_device: bool
    is_read_only: bool
    owner: object  # while this lives, the memory stays where it is
    gpu: int | None = None  # if its array says that it belongs to one


def _layout(element: _elements.Element, shape: tuple[int, ...], strides: tuple[int, ...] | None) -> Layout:
    return Layout(element, shape, strides) if strides else Layout.dense(element, shape)


def _from_buffer(array: Any) -> Memory:
    with memoryview(array) as view:
        layout = _layout(_elements.from_format(view.format, view.itemsize), view.shape or (), view.strides)
        address, owner = _core.borrow_buffer(array)
        return Memory(address, layout, False, view.readonly, owner)


def _from_dlpack(array: Any, is_on_device: bool) -> Memory:
    """The producer makes the legacy stream wait for its work on the array, and a launch follows that by default."""
    stream = LEGACY_STREAM if is_on_device else None
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = array.__dlpack__(stream=stream)
    address, shape, strides, code, bits, is_read_only, owner = _core.borrow_tensor(capsule)
    element = _elements.from_dlpack(code, bits)
    layout = _layout(element, shape, strides and tuple(stride * element.bytes for stride in strides))
    return Memory(address, layout, is_on_device, is_read_only, owner)


def _is_instance(array: object, module: str, name: str) -> bool:
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def _device_of(array: Any) -> Any:
    """Unless the array's GPU is current, PyTorch refuses to export it, and CuPy orders another GPU's streams."""
    if _is_instance(array, "torch", "Tensor"):
        return sys.modules["torch"].cuda.device(array.device)
    return array.device if _is_instance(array, "cupy", "ndarray") else nullcontext()


def _from_cuda_array_interface(array: object, interface: dict[str, Any]) -> Memory:
    if interface.get("mask") is not None:
        raise InvalidError("the array has a mask; pass its data alone")
    strides = interface.get("strides")
    layout = _layout(
        _elements.from_typestr(interface["typestr"]), tuple(interface["shape"]), strides and tuple(strides)
    )
    address, is_read_only = interface["data"]
    return Memory(address or 0, layout, True, is_read_only, _core.hold(array))


def _borrow(array: Any) -> Memory:
    if isinstance(array, DeviceMemory):
        if array.bytes and not array.address:
            raise InvalidError("the device memory has the address 0")
        return Memory(array.address, Layout.dense(_elements.BYTE, (array.bytes,)), True, False, _core.hold(array.owner))
    device_type, gpu = array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else (None, None)
    if device_type in (DLPACK_CUDA, _DLPACK_MANAGED):
        with _device_of(array):
            memory = _from_dlpack(array, is_on_device=True)
        return memory._replace(gpu=gpu) if device_type == DLPACK_CUDA else memory
    if device_type not in (None, DLPACK_CPU, _DLPACK_PINNED):
        raise InvalidError(f"the array is on a device of DLPack's type {device_type}, neither the host nor a CUDA GPU")
    if device_type is None and (interface := getattr(array, "__cuda_array_interface__", None)):
        return _from_cuda_array_interface(array, interface)
    try:
        return _from_buffer(array)
    except TypeError:
        if device_type is None:
            raise TypeError(
                f"{type(array).__name__} is no array: it has neither the buffer protocol, "
                "__dlpack__() nor __cuda_array_interface__"
            ) from None
    return _from_dlpack(array, is_on_device=False)


def borrow(array: object, what: str, *, on_device: bool | None = None) -> Memory:
    """The memory of an array that has no gaps. `what` names it in errors."""
    memory = _borrow(array)
    if not memory.layout.is_dense:
        raise InvalidError(
            f"{what} is not contiguous: its shape {memory.layout.shape} has the strides {memory.layout.strides}; "
            "pass the whole array and slice its region, or pass a contiguous copy"
        )
    if on_device is not None and memory.is_on_device != on_device:
        places = ("the host", "a GPU")
        raise InvalidError(f"{what} must be on {places[on_device]}, and is on {places[memory.is_on_device]}")
    return memory


def check_gpu(label: str, gpu: int | None, context_gpus: tuple[int, ...]) -> None:
    if gpu not in (None, *context_gpus):
        raise InvalidError(
            f"the array of {label} is on GPU {gpu}, and the context on GPU {' and '.join(map(str, context_gpus))}; "
            "move it there, or for peer access give its address as a DeviceMemory"
        )
