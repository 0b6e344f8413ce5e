"""Contexts: GPUs, with their streams, threads and memory."""

import operator
from array import array
from collections.abc import Callable, Iterable
from typing import Unpack

from . import _core
from ._closing import Closing
from ._errors import InvalidError
from ._graph import Graph
from ._machine import Machine, Path, machine_handle
from ._memory import borrow, check_gpu
from ._options import Options, pack_options
from ._run import Run
from ._sizes import Size, parse_limit


class Context(Closing):
    """One GPU or several. It shares memory and streams with CuPy, PyTorch and all who use the primary CUDA context.

    Many threads may use it at once, each with its own runs.

    device: The GPU as CUDA numbers it, or a list of up to 8 to spread graphs over.
    memory: The most memory of each GPU for its runs and kept data together. Default: what is free.
    arena: A device array from which all of that is taken, and which is the library's from now on.
    machine: Costs to plan with. Default: those saved for this GPU, or else a guess.
    threads: The most threads for host tasks.
    staging: The most pinned memory for moving pageable arrays.
    pool: The most device memory that is kept from closed runs for later ones.
    cache: Whether to read and write the user's cache of measured costs.
    """

    def __init__(
        self,
        device: int | Iterable[int] = 0,
        *,
        memory: Size | None = None,
        arena: object = None,
        machine: Machine | Path | None = None,
        threads: int | None = None,
        staging: Size | None = None,
        pool: Size | None = None,
        cache: bool = True,
    ) -> None:
        self.devices = tuple(map(operator.index, device if isinstance(device, Iterable) else [device]))
        if not self.devices:
            raise InvalidError("the list of GPUs is empty; name at least one")
        self.device = self.devices[0]
        budget = parse_limit("memory", memory)
        address = self._arena = None
        if arena is not None:
            self._arena = lent = borrow(arena, "the arena", on_device=True)
            address, budget = lent.address, budget or lent.layout.nbytes
            if lent.is_read_only or not 0 < budget <= lent.layout.nbytes:
                raise InvalidError(f"the arena must be writable and hold {budget or 256} bytes or more")
        sizes = parse_limit("staging", staging), parse_limit("pool", pool)
        flags = 0 if cache else _core.NO_CACHE
        self._handle = _core.context_create(
            array("i", self.devices).tobytes(),
            threads,
            *sizes,
            machine_handle(machine),
            flags,
            budget,
            address,
            self._arena,
        )

    @property
    def machine(self) -> Machine:
        """The machine that it plans with, whose figures change as launches teach it. It lasts until close()."""
        return Machine._of(self._handle)

    @property
    def streams(self) -> int:
        """One more than the largest Frame.stream_index."""
        return _core.context_streams(self._handle)

    def prepare(self, graph: Graph, **options: Unpack[Options]) -> Run:
        """Plans a graph and readies it for launches: allocates, loads the kernels and checks their arguments."""
        return self._run(graph, pack_options(options))

    def submit(self, graph: Graph) -> Run:
        """Prepares a graph and launches it, after the legacy default stream and the context's earlier submits."""
        return self._run(graph, None)

    def trim(self) -> None:
        """Frees the memory and plans that it keeps for later runs. Kept data goes home."""
        _core.context_trim(self._handle)

    def calibrate(self, progress: Callable[[float], object] | None = None) -> None:
        """Measures the GPU's links and overheads, in about a second. `progress` is given the share that is done."""
        _core.context_calibrate(self._handle, progress)

    def close(self) -> None:
        """Gives the context up. Its runs go on working, and what they need is freed with the last one."""
        self._handle.close()
        self._arena = None

    def _run(self, graph: Graph, options: tuple[int | None, ...] | None) -> Run:
        if not isinstance(graph, Graph):
            raise TypeError(f"expected a Graph, not {type(graph).__name__}")
        if buffer := graph._without_memory:
            raise InvalidError(f"{buffer.label} is kept=True and has no memory, so the graph can only be planned")
        for gpu, label in graph._array_gpus.items():
            check_gpu(label, gpu, self.devices)
        kept: list[object] = [graph._kept, self._arena]
        handle = _core.run_create(self._handle, graph._handle, options, kept, graph._raised, graph._last_section)
        return Run(handle, self.devices, kept, graph._buffers)
