"""A task's regions as arrays, where they lie while it runs."""

from typing import Any, Protocol

from . import _core
from ._errors import InvalidError
from ._layout import Layout
from ._memory import DLPACK_CPU, DLPACK_CUDA, LEGACY_STREAM


class Lender(Protocol):
    """What a view needs of its frame."""

    _is_over: bool
    _stream: int | None
    device: int


class _View:
    def __init__(
        self, frame: Lender, address: int, layout: Layout, is_read_only: bool, halo: tuple[int, int], owner: object
    ) -> None:
        self.address = address
        self.shape = layout.shape
        self.strides = layout.strides
        """In bytes."""
        self.dtype = layout.element.name
        self.halo = halo
        """How many indices at the start and at the end of the loop's axis are the halo, and not the tile's own."""
        self._frame = frame
        self._layout = layout
        self._is_read_only = is_read_only
        self._owner = owner

    def _check_live(self) -> None:
        if self._frame._is_over:
            raise InvalidError("the view's task has ended, and its memory may be another's; use it inside the task")

    def _interface(self, is_read_only: bool) -> dict[str, Any]:
        self._check_live()
        return {
            "version": 3,
            "data": (self.address, is_read_only),
            "typestr": self._layout.element.typestr,
            "shape": self.shape,
            "strides": None if self._layout.is_in_c_order else self.strides,
        }

    def _capsule(
        self, device: tuple[int, int], is_read_only: bool, version: tuple[int, int] | None, wants_copy: bool
    ) -> object:
        self._check_live()
        element = self._layout.element
        if wants_copy:
            raise BufferError("a view can only be taken as it is, on its own device; copy the array that you get")
        if element.dlpack_code is None:
            raise BufferError(f"DLPack has no type for {element.name}; give the task a view() of its region as numbers")
        strides = tuple(stride // element.bytes for stride in self.strides)
        has_version = version is not None and version[0] >= 1
        return _core.lend_tensor(
            self.address, device, self.shape, strides, element.dlpack_code, 8 * element.bytes,
            is_read_only, has_version, self._owner,
        )  # fmt: skip

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.dtype}{list(self.shape)} at {self.address:#x}>"


class DeviceView(_View):
    """A region in a call or a section, for `torch.from_dlpack()`, `cupy.from_dlpack()` or a Numba kernel.

    Its bytes are there only for work on the frame's stream, and only until the task ends. It is never marked read-only,
    which PyTorch would refuse.
    """

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """It names no stream, since consumers would wait for that on the host."""
        return self._interface(False) | {"stream": None}

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self._frame.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        own = self._frame._stream
        if own is not None and stream != -1 and (int(stream or 0) or LEGACY_STREAM) != (own or LEGACY_STREAM):
            raise BufferError("the view's data is ready only on frame.stream; make that the current stream first")
        device = self.__dlpack_device__()
        return self._capsule(device, False, max_version, bool(copy) or dl_device not in (None, device))


class HostView(_View):
    """A region in a host task, for `numpy.asarray()` or `torch.from_dlpack()`. One that is only read is read-only."""

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self._interface(self._is_read_only)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CPU, 0

    def __dlpack__(
        self,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        device = self.__dlpack_device__()
        return self._capsule(device, self._is_read_only, max_version, bool(copy) or dl_device not in (None, device))

    def memory(self) -> memoryview:
        """The bytes of a region that has no gaps."""
        self._check_live()
        if not self._layout.is_dense:
            raise InvalidError(f"{self!r} has gaps; take it by numpy.asarray()")
        return memoryview(_core.host_memory(self.address, self._layout.nbytes, self._is_read_only, self._owner))
