"""What calls, host tasks and sections are given when they run."""

import struct
import sys
from typing import Any

from ._arguments import READ, Argument, Pitch, Struct, TileNumber, Use, ValueAt, tile_first
from ._errors import InvalidError
from ._layout import Layout
from ._regions import Region
from ._streams import Stream
from ._views import DeviceView, HostView

_FORMATS = {"b1": "?", "i1": "b", "i2": "h", "i4": "i", "i8": "q", "u1": "B", "u2": "H", "u4": "I", "u8": "Q"}
_FORMATS |= {"f2": "e", "f4": "f", "f8": "d"}


def _is_shown_to_library(argument: object) -> bool:
    """Numbers are, since costs are learned for their values. Other objects only pass through."""
    if isinstance(argument, Region):
        raise TypeError(f"say what the task does with {argument!r}: wrap it in read(), write() or update()")
    if isinstance(argument, Struct):
        raise TypeError("struct() is for kernels; give a Python function the members one by one")
    if type(argument) is int:
        return -(2**63) <= argument < 2**63
    return type(argument) is float or (isinstance(argument, Argument) and not isinstance(argument, TileNumber))


def _size_in_frame(argument: object) -> int:
    if isinstance(argument, ValueAt):
        return argument.memory.layout.nbytes
    return 0 if isinstance(argument, Use) else 8


class Signature:
    """The arguments of a task that Python runs, and how to get them back from the library's frame."""

    def __init__(self, arguments: tuple[object, ...], on_host: bool) -> None:
        self.on_host = on_host
        self.shown = tuple(filter(_is_shown_to_library, arguments))
        self.parameters = [a for a in arguments if not isinstance(a, Use) or a._is_parameter]
        self.sizes: tuple[int, ...] | None = None  # if all are regions
        if not all(isinstance(parameter, Use) for parameter in self.parameters):
            self.sizes = tuple(map(_size_in_frame, filter(_is_shown_to_library, self.parameters)))

    @property
    def writes(self) -> bool:
        return any(isinstance(argument, Use) and argument._mode != READ for argument in self.shown)

    def decode(self, raw: tuple[Any, ...], first: int, items: int) -> tuple[Any, ...]:
        given = iter(raw)
        values: list[object] = []
        for parameter in self.parameters:
            value = next(given) if _is_shown_to_library(parameter) else b""
            if isinstance(parameter, Use):
                values.append(value)
            elif isinstance(parameter, Pitch):
                values.append(int.from_bytes(value, sys.byteorder))
            elif isinstance(parameter, TileNumber):
                values.append(first if parameter is tile_first else items)
            elif isinstance(parameter, ValueAt):
                element = parameter.memory.layout.element
                format = _FORMATS.get(element.typestr[1:]) if len(value) == element.bytes else None
                values.append(struct.unpack(format, value)[0] if format else value)
            else:
                values.append(parameter)
        return tuple(values)


class Frame:
    """Where a task's regions are, and for which launch and tile. It holds until the task ends."""

    __slots__ = ("_is_over", "_signature", "_stream", "args", "device")

    def __init__(self, signature: Signature, raw: tuple[Any, ...], stream: int | None, device: int) -> None:
        self.args = raw if signature.sizes is None else signature.decode(raw, self.first, self.items)
        """The parameters in order: a region's address as an int, and any other value as it is."""
        self.device = device
        """The GPU that the task is on, as CUDA numbers it."""
        self._signature = signature
        self._stream = stream
        self._is_over = False

    first = 0
    """In a loop, the tile's first item."""
    items = 0
    """In a loop, how many items the tile has."""
    ticket = 0
    """For a callback, the launch, as launch() numbered it."""
    gpu = 0
    """The place of the task's GPU in the context's list."""
    stream_index = 0
    """For a call, a number below Context.streams that calls which may overlap never share: it can pick a workspace."""

    @property
    def stream(self) -> Stream:
        """Where the work of a call or a section must go."""
        if self._stream is None:
            raise InvalidError("only a call, or a section that has been entered, has a stream")
        return Stream(self._stream)

    @property
    def views(self) -> tuple[Any, ...]:
        """As `args`, but each region is a DeviceView, or in a host task a HostView, of the tile's part of it."""
        pairs = zip(self._signature.parameters, self.args, strict=True)
        return tuple(
            self._view(parameter, value) if isinstance(parameter, Use) else value for parameter, value in pairs
        )

    def _placed_strides(self, region: Region) -> tuple[int, ...]:
        strides = list(region.strides)
        for parameter, value in zip(self._signature.parameters, self.args, strict=True):
            if isinstance(parameter, Pitch) and parameter.region._packed_region == region._packed_region:
                for axis in parameter.axes:
                    strides[axis] = region.strides[axis] // region.strides[parameter.axis] * value
        return tuple(strides)

    def _view(self, use: Use, address: int) -> DeviceView | HostView:
        region = use.region
        shape, strides, halo = list(region.shape), self._placed_strides(region), (0, 0)
        if loop := region._loop:
            start, end = self.first * loop.per_item, (self.first + self.items) * loop.per_item
            halo = (min(start, loop.before * loop.per_item), min(shape[loop.axis] - end, loop.after * loop.per_item))
            shape[loop.axis] = end - start + sum(halo)
            address -= halo[0] * strides[loop.axis] if address else 0
        layout = Layout(region._layout.element, tuple(shape), strides)
        if self._signature.on_host:
            return HostView(self, address, layout, use._mode == READ, halo, region._buffer.host_owner(address))
        return DeviceView(self, address, layout, use._mode == READ, halo, None)
