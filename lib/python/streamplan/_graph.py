"""Graphs: buffers, and the tasks that use them."""

import os
from collections.abc import Callable, Sequence
from typing import NoReturn, Self, TypeAlias, Unpack

from . import _core, _elements
from ._arguments import Argument, pack_argument
from ._buffers import Buffer
from ._callbacks import names_of, wrap
from ._data import Data
from ._errors import InvalidError
from ._frames import Frame, Signature
from ._kernels import Code, cuda_graph_handle, kernel_code
from ._layout import Layout, Shape, check_same_order, shape_of
from ._machine import Machine, Path, machine_handle
from ._memory import Memory, borrow
from ._options import Options, pack_options
from ._plan import Budgets, Plan
from ._regions import Region, check_region
from ._sizes import Size, parse_size
from ._tasks import Cost, Section, Task, task_number

Dim: TypeAlias = int | Sequence[int]

_H2D, _D2H, _UPLOAD, _DOWNLOAD, _D2D = range(5)
_NOWHERE = 1 << 62  # no memory has such an address


def _layout_of(label: str, memories: list[Memory], size: Size | None, shape: Shape | None, dtype: object) -> Layout:
    """That of the buffer's first array, as far as the keywords do not say otherwise. All must agree in size."""
    sizes = [memory.layout.nbytes for memory in memories] + ([] if size is None else [parse_size(size)])
    default = memories[0].layout.element if memories else _elements.BYTE
    element = default if dtype is None else _elements.from_dtype(dtype)
    if shape is not None:
        layout = Layout.dense(element, shape_of(shape))
    elif memories and element == default:
        layout = memories[0].layout
    elif sizes:
        layout = Layout.dense(element, (sizes[0] // element.bytes,))
    else:
        raise TypeError(f"{label} needs an array, bytes= or shape=")
    if other := set(sizes) - {layout.nbytes}:
        raise InvalidError(f"{label} has {layout.nbytes} bytes by one account and {other.pop()} by another")
    if len(memories) == 2:
        check_same_order(label, memories[0].layout, memories[1].layout)
    return layout


class Graph:
    """Buffers, and the tasks that use them. Declaring needs no GPU and touches no array.

    The graph keeps its arrays, kernels and functions alive, and so do the runs made from it. Once the library has
    refused a declaration, the graph stays faulty, and raises that error again.
    """

    def __init__(self) -> None:
        self._handle = _core.graph_create()
        self._kept: list[object] = []
        self._buffers: dict[Buffer, Layout] = {}
        self._codes: dict[int, Code] = {}  # by the id() of the kernel, which its code keeps alive
        self._raised: dict[int, BaseException] | None = None  # by callbacks, if there are any
        self._array_gpus: dict[int | None, str] = {}  # each with the label of a buffer that is there
        self._last_section: int | None = None
        self._without_memory: Buffer | None = None
        self._next_address = _NOWHERE
        self._declarations = 0

    def buffer(
        self,
        array: object = None,
        *,
        name: str | None = None,
        device: object = None,
        data: Data | None = None,
        bytes: Size | None = None,
        shape: Shape | None = None,
        dtype: object = None,
        auto: bool = False,
        pinned: bool | None = None,
        fixed: bool = False,
        external: bool = False,
        kept: bool = False,
        gpu: int | None = None,
    ) -> Region:
        """Declares a buffer, and gives the region that is all of it.

        array: A contiguous array, which becomes the host side or the device side, by where it is; or a Data.
        device: A device array beside a host array. Without one, the device side is planned.
        bytes, shape, dtype: For a buffer with no array, or to see an array's bytes as something else.
        auto: It has one value in place of two sides, and the planner adds the transfers.
        pinned: Whether the host side is page-locked. A run asks the driver, but a dry run assumes that it is.
            With no array, it declares a host side for rebind() to give.
        external: Declares a device side for rebind() to give.
        fixed: The planned side stays whole and at one address.
        kept: Kept data with no memory behind it, for a dry run.
        gpu: Which of several GPUs an external side lies on. A run asks the driver, but a dry run assumes the first.
        """
        buffer = Buffer(f"buffer {len(self._buffers) if name is None else repr(name)}", auto or kept)
        memories = [self._attach(buffer, given) for given in (array, data) if given is not None]
        if device is not None:
            memories.append(self._attach(buffer, device, on_device=True))
        layout = _layout_of(buffer.label, memories, bytes, shape, dtype)
        handle = buffer.data._handle if buffer.data else None
        if kept and not handle:
            handle = self._stand_in(buffer, layout.nbytes)
        flags = {None: 0, True: _core.PINNED, False: _core.PAGEABLE}[pinned]
        flags |= _core.AUTO * bool(auto) | _core.FIXED * bool(fixed)
        flags |= _core.EXTERNAL * bool(external or buffer.device)
        host_address, device_address = (side.address if side else None for side in (buffer.host, buffer.device))
        self._kept += buffer, handle
        self._declarations += 1
        buffer.packed = _core.add_buffer(
            self._handle, name, layout.nbytes, host_address, device_address, flags, handle, gpu
        )
        self._buffers[buffer] = layout
        return Region(buffer, 0, layout)

    def h2d(self, region: Region, *, name: str | None = None) -> Task:
        """Copies a region from its buffer's host side to its device side."""
        return self._copy(_H2D, region, region, name)

    def d2h(self, region: Region, *, name: str | None = None) -> Task:
        """Copies a region from its buffer's device side to its host side."""
        return self._copy(_D2H, region, region, name)

    def upload(self, to: Region, source: Region, *, name: str | None = None) -> Task:
        """Copies the host side of `source` to the device side of `to`."""
        return self._copy(_UPLOAD, to, source, name)

    def download(self, to: Region, source: Region, *, name: str | None = None) -> Task:
        """Copies the device side of `source` to the host side of `to`."""
        return self._copy(_DOWNLOAD, to, source, name)

    def d2d(self, to: Region, source: Region, *, name: str | None = None) -> Task:
        """Copies within the device."""
        return self._copy(_D2D, to, source, name)

    def fill(self, region: Region, byte: int = 0, *, name: str | None = None) -> Task:
        """Sets every byte of a region's device side."""
        check_region(region)._buffer.note_write(on_host=False)
        self._declarations += 1
        return Task(_core.add_fill(self._handle, region._packed_region, byte, name))

    def kernel(
        self,
        kernel: object,
        /,
        *args: object,
        grid: Dim | None = None,
        block: Dim | None = None,
        loop: int | None = None,
        name: str | None = None,
        shared_bytes: int = 0,
        axis: int = 0,
        items_per_block: int | None = None,
        grain: int | None = None,
        cost: Cost | None = None,
        cluster: Dim | None = None,
        cooperative: bool = False,
        gpu: int | None = None,
    ) -> Task:
        """Declares a launch of a kernel of CuPy, cuda.core or cuda.bindings. A name in its place serves a dry run.

        args: read() and its kin for pointers. An int has 64 bits and a float is a double; give other types as scalars
            of NumPy or ctypes. Preparing checks their number and sizes.
        grid, block: As in CUDA. A block has 256 threads by default.
        loop: In place of a grid, a number of independent items, which the planner may cut into tiles along `axis`.
            A block has `items_per_block` of them, and tiles start at multiples of `grain`.
        gpu: Ties it to that place in the context's list of GPUs. CuPy's kernels stay where they were compiled.
        """
        handle, is_library_kernel, own_name, _, is_cooperative = self._codes.get(id(kernel)) or self._load(kernel)
        self._declarations += 1
        return Task(
            _core.add_kernel(
                self._handle, self, args, handle, is_library_kernel, own_name, name, grid, block, shared_bytes,
                loop, axis, items_per_block, grain, cost, cluster, cooperative or is_cooperative, gpu,
            )
        )  # fmt: skip

    def call(
        self,
        function: Callable[[Frame], object],
        /,
        *args: object,
        name: str | None = None,
        loop: int | None = None,
        grain: int | None = None,
        cost: Cost | None = None,
        queue: int | None = None,
        capturable: bool = False,
        movable: bool = False,
        gpu: int | None = None,
    ) -> Task:
        """Declares a function that puts GPU work on `frame.stream`, once for each launch and tile, on any thread.

        args: read() and its kin, and any other objects. The frame has them.
        queue: Tasks with the same number above 0 are never cut, keep their order and use one stream.
        capturable: A replay may capture the work into a CUDA Graph, and repeat it without calling again.
        movable: The planner may put it on any of the context's GPUs. `frame.device` says which.
        gpu: Where it runs otherwise, as a place in the context's list. Default: the first.
        """
        return self._callback(function, args, False, name, loop, grain, cost, queue, capturable, movable, gpu)

    def host(
        self,
        function: Callable[[Frame], object],
        /,
        *args: object,
        name: str | None = None,
        loop: int | None = None,
        grain: int | None = None,
        cost: Cost | None = None,
        queue: int | None = None,
    ) -> Task:
        """As call(), for a function that works on the host sides of its regions, and is done when it returns."""
        return self._callback(function, args, True, name, loop, grain, cost, queue)

    def section(
        self, *args: object, name: str | None = None, cost: Cost | None = None, inside: Task | None = None
    ) -> Task:
        """Declares work that you put on a stream yourself, between Run.enter() and Run.leave().

        inside: An earlier section that is still open when this one is entered.
        """
        signature = Signature(args, False)
        outer = None if inside is None else task_number(inside)
        self._declarations += 1
        self._last_section = _core.add_section(self._handle, self, signature.shown, name, cost, outer)
        return Section(self._last_section, signature)

    def cuda_graph(self, graph: object, /, *uses: Argument, name: str | None = None, cost: Cost | None = None) -> Task:
        """Declares a launch of a CUDA Graph of yours. `uses` are the device arrays that it shares with other tasks."""
        handle = cuda_graph_handle(graph)
        self._kept.append(_core.hold(graph))
        self._declarations += 1
        return Task(_core.add_cuda_graph(self._handle, self, uses, handle, name, cost))

    def after(self, later: Task, earlier: Task) -> None:
        """Makes one task start after an earlier one has ended, for a dependency that no region shows."""
        self._declarations += 1
        _core.add_order(self._handle, task_number(later), task_number(earlier))

    def plan(self, machine: Machine | Path | None = None, **options: Unpack[Options]) -> Plan:
        """A dry run, which needs no GPU. `machine` may be a built-in's name or a file's path."""
        return Plan(_core.plan_create(self._handle, machine_handle(machine), pack_options(options)))

    def budgets(self, machine: Machine | Path | None = None, **options: Unpack[Options]) -> Budgets:
        """The predicted time against the memory budget. `memory` is the largest budget to try."""
        request = (self._handle, machine_handle(machine), pack_options(options))
        declarations = self._declarations

        def write(format: int) -> str:
            if declarations != self._declarations:
                raise InvalidError("the graph has changed since budgets() was called; call that again")
            return _core.write_budgets(request, format)

        return Budgets(write)

    def json(self) -> str:
        """Its graph file: shapes and costs, without data, code or addresses."""
        return _core.write_graph(self._handle, None)

    def save(self, path: Path) -> None:
        _core.write_graph(self._handle, os.fsencode(path))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads a graph file. Such a graph can be planned, but not run."""
        graph = cls()
        graph._handle = _core.graph_load(os.fsencode(path))
        return graph

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Graph cannot be copied or pickled; declare it again, or use save() and load() for a dry run")

    def _pack(self, argument: object) -> bytes:
        """The extension calls it."""
        return pack_argument(argument, self._kept)

    def _load(self, kernel: object) -> Code:
        code = self._codes[id(kernel)] = kernel_code(kernel)
        self._kept.append(code)
        return code

    def _attach(self, buffer: Buffer, array: object, on_device: bool | None = None) -> Memory:
        data = array if isinstance(array, Data) and not on_device else None
        memory = data._open_memory() if data else borrow(array, f"the array of {buffer.label}", on_device=on_device)
        if buffer.device if memory.is_on_device else buffer.host or buffer.data:
            raise InvalidError(f"{buffer.label} is given two arrays for one side")
        if data:
            buffer.data, buffer.is_automatic = data, True
        elif memory.is_on_device:
            buffer.device = memory
            self._array_gpus.setdefault(memory.gpu, buffer.label)
        else:
            buffer.host = memory
        return memory

    def _stand_in(self, buffer: Buffer, size: int) -> _core.Handle:
        """Kept data at an address of its own that nothing ever reads."""
        if buffer.host or buffer.device:
            raise InvalidError(f"kept=True is for a dry run with no array; to keep {buffer.label}, give Data(array)")
        handle = _core.data_create(self._next_address, size, None)
        self._next_address += size + 1
        self._without_memory = buffer
        return handle

    def _copy(self, kind: int, to: Region, source: Region, name: str | None) -> Task:
        buffer = check_region(to)._buffer
        if kind not in (_H2D, _D2H):
            check_same_order(repr(to), to._layout, check_region(source)._layout)
        if kind not in (_H2D, _D2H) or not buffer.is_automatic:
            buffer.note_write(on_host=kind in (_D2H, _DOWNLOAD))
        self._declarations += 1
        return Task(_core.add_copy(self._handle, kind, to._packed_region, source._packed_region, name))

    def _callback(
        self,
        function: Callable[[Frame], object],
        args: tuple[object, ...],
        on_host: bool,
        name: str | None,
        loop: int | None,
        grain: int | None,
        cost: Cost | None,
        queue: int | None,
        capturable: bool = False,
        movable: bool = False,
        gpu: int | None = None,
    ) -> Task:
        if self._raised is None:
            self._raised = {}
        signature = Signature(args, on_host)
        user = (signature.sizes, wrap(function, signature), self._raised)
        shown = tuple(Argument(a._pack(self._kept, on_host)) if isinstance(a, Argument) else a for a in signature.shown)
        short_name, full_name = names_of(function)
        self._kept.append(user)
        self._declarations += 1
        return Task(
            _core.add_callback(
                self._handle, self, shown, on_host, user, full_name, name or short_name, loop, grain, cost, queue,
                capturable, movable, gpu,
            )
        )  # fmt: skip
