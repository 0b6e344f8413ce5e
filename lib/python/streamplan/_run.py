"""Runs: plans that are bound to a GPU."""

import math
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from . import _core
from ._buffers import Binding, Buffer
from ._closing import Closing
from ._errors import Error, InvalidError
from ._frames import Frame
from ._layout import Layout, check_same_order
from ._memory import borrow, check_gpu
from ._plan import Format, Plan, for_python, format_number
from ._regions import Region, check_region
from ._streams import StreamLike, stream_handle
from ._tasks import Section, Task, task_number

_FEW_RETIRED = 16


def _refuse_as_section(task: object) -> TypeError:
    return TypeError(f"{task!r} is no section; pass what Graph.section() returned")


class Run(Closing):
    """A plan that is bound to a context, and can be launched many times. One thread at a time may use it.

    From a launch until a wait for it returns, its host arrays are the library's: do not write what it reads, and do not
    touch what it writes.
    """

    def __init__(
        self, handle: _core.Handle, gpus: tuple[int, ...], kept: list[object], layouts: dict[Buffer, Layout]
    ) -> None:
        self._handle = handle
        self._gpus = gpus
        self._layouts = layouts
        self._bound: dict[tuple[Buffer, bool], Binding] = {}  # by the buffer, and whether on the device
        self._retired: deque[tuple[int, Binding]] = deque()  # each with the last ticket that may use it
        self._open: dict[Task, tuple[Frame, StreamLike]] = {}
        kept += self._bound, self._retired, self._open
        self._kept = kept  # which the handle keeps for as long as the library may use it

    @property
    def plan(self) -> Plan:
        """The plan that the run follows at any moment. It lasts until close()."""
        return Plan(self._handle)

    def report(self, format: Format = "text") -> str:
        """As Plan.report(), with measured times after measure(), and with whether the run replays."""
        return for_python(_core.write_run(self._handle, format_number(format)), format)

    def launch(self, after: StreamLike | None = 0) -> int:
        """Starts one launch, and gives its ticket without waiting for it to end.

        after: Every step starts after the work that this stream now has. 0 is the legacy default stream, and None is
            no stream. If the stream is being captured, the run is recorded into that graph, and the ticket is 0.
        """
        while len(self._retired) > _FEW_RETIRED and self.done(self._retired[0][0]):
            pass
        ticket = _core.run_launch(self._handle, None if after is None else stream_handle(after))
        if self._open:
            self._end_frames()
        return ticket

    def wait(self, ticket: int = 0, *, task: Task | None = None, timeout: float | None = None) -> None:
        """Blocks until a launch has ended, by default the newest; or only until one task of it has.

        It raises the launch's failure, which for a callback is that one's own exception. After TimeoutError or Ctrl-C
        the work goes on. With no timeout, it abandons the sections that stand in its way.
        """
        if not self._wait(ticket, task, math.inf if timeout is None else timeout):
            raise TimeoutError(f"the launch is still under way after {timeout} s")

    def done(self, ticket: int = 0, *, task: Task | None = None) -> bool:
        """Whether wait() would return at once. It raises a failure as that does."""
        return self._wait(ticket, task, 0)

    def follow(self, earlier: "Run") -> None:
        """Makes the next launch start after the launches that another run of the context has had so far."""
        if not isinstance(earlier, Run):
            raise TypeError(f"expected a Run, not {type(earlier).__name__}")
        _core.run_follow(self._handle, earlier._handle)

    def join(self, stream: StreamLike) -> None:
        """Makes the stream's later work start after the launches so far, with no wait for the GPU."""
        _core.run_join(self._handle, stream_handle(stream))
        self._end_frames()

    def rebind(self, buffer: Region, array: object) -> None:
        """Gives one side of a buffer another array of its size, from the next launch on: the side where that array is.

        Launches under way keep the old array, and keep it alive.
        """
        own = check_region(buffer)._buffer
        memory = borrow(array, f"the new array of {own.label}")
        if own not in self._layouts:
            raise InvalidError(f"{own.label} is not of this run's graph")
        if memory.layout.nbytes != (size := self._layouts[own].nbytes):
            raise InvalidError(f"{own.label} has {size} bytes, and its new array has {memory.layout.nbytes}")
        check_gpu(own.label, memory.gpu, self._gpus)
        check_same_order(own.label, self._layouts[own], memory.layout)
        if own.is_device_written if memory.is_on_device else own.is_host_written:
            own.check_writable(memory)
        binding = Binding(memory)
        if not memory.is_on_device:
            own.host_bindings.add(weakref.ref(binding, own.host_bindings.discard))
        sides = (None, memory.address) if memory.is_on_device else (memory.address, None)
        self._kept.append(binding)  # already, since a signal's exception may come right after the call
        try:
            ticket = _core.run_rebind(self._handle, buffer._packed_region, *sides)
        except Error:
            self._kept.remove(binding)
            raise
        if ticket and (old := self._bound.get((own, memory.is_on_device))):
            self._retired.append((ticket, old))
        self._bound[own, memory.is_on_device] = binding
        self._kept.remove(binding)

    def measure(self) -> None:
        """Launches once and waits, times the steps, and plans again with those costs."""
        _core.run_measure(self._handle)
        self._retired.clear()

    def repeat(self, flag: Region, most: int, *, after: StreamLike | None = 0) -> int:
        """Launches again and again while a pass leaves the int32 `flag` set, and gives the number of passes."""
        stream = None if after is None else stream_handle(after)
        passes = _core.run_repeat(self._handle, stream, check_region(flag)._packed_region, most)
        self._retired.clear()
        return passes

    def enter(self, section: Task, stream: StreamLike) -> Frame:
        """Opens a section of the newest launch, and makes the stream wait for its data. Earlier ones are skipped."""
        if type(section) is not Section:
            raise _refuse_as_section(section)
        handle = stream if type(stream) is int else stream_handle(stream)
        signature = section._signature
        frame = Frame(
            signature, _core.run_enter(self._handle, section._number, handle, signature.sizes), handle, self._gpus[0]
        )
        self._open[section] = frame, stream
        return frame

    def leave(self, section: Task) -> None:
        """Closes a section. Its memory may be reused once its stream has done the work that it now has."""
        if type(section) is not Section:
            raise _refuse_as_section(section)
        _core.run_leave(self._handle, section._number)
        if entry := self._open.pop(section, None):
            entry[0]._is_over = True

    @contextmanager
    def section(self, section: Task, stream: StreamLike) -> Iterator[Frame]:
        """enter() and leave() around a `with` block.

        If the block raises and the section writes, the launch is abandoned, so that nothing takes a half-made result.
        """
        frame = self.enter(section, stream)
        try:
            yield frame
        except BaseException:
            with suppress(Error):
                self.abandon() if frame._signature.writes else self.leave(section)
            raise
        self.leave(section)

    def frame(self, section: Task) -> Frame:
        """The frame that a section will have. From now on, learning moves none of the run's addresses."""
        if type(section) is not Section:
            raise _refuse_as_section(section)
        signature = section._signature
        return Frame(signature, _core.run_frame(self._handle, section._number, signature.sizes), None, self._gpus[0])

    def abandon(self) -> None:
        """Ends the launch's open sections and skips the rest. If one of them writes, the launch fails."""
        _core.run_abandon(self._handle)
        self._end_frames()

    def close(self) -> None:
        """Waits for the launches, frees the run and lets its arrays go. It raises a failure that no wait has."""
        try:
            self._handle.close()
        finally:
            if self._handle.closed:
                self._let_go()

    def _let_go(self) -> None:
        """By new objects: the handle may still need the old ones, if another thread is to destroy it."""
        for frame, _ in list(self._open.values()):
            frame._is_over = True
        Run.__init__(self, self._handle, self._gpus, [], {})

    def _end_frames(self) -> None:
        while self._open:
            self._open.popitem()[1][0]._is_over = True

    def _wait(self, ticket: int, task: Task | None, timeout: float) -> bool:
        has_ended = _core.run_wait(self._handle, ticket, None if task is None else task_number(task), timeout)
        if has_ended and task is None:
            while self._retired and (not ticket or self._retired[0][0] <= ticket):
                self._retired.popleft()
            if self._open and not ticket:
                self._end_frames()
        return has_ended
