"""Plans, and time against budget. All their times are predictions."""

import functools
import html
import json
import os
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias

from . import _core
from ._errors import respell
from ._machine import Path
from ._options import choice

Format: TypeAlias = Literal["text", "summary", "json", "dot", "svg", "trace"]


def format_number(format: Format) -> int:
    return choice("format", format, ("text", "summary", "json", "dot", "svg", "trace"))


def for_python(report: str, format: Format) -> str:
    return respell(report) if format in ("text", "summary") else report


def _for_notebook(svg: str, text: str) -> str:
    return f"{svg[svg.index('<svg') :]}<pre>{html.escape(text)}</pre>"


class Plan:
    """Every step of a graph, with its stream, its waits and its addresses. A notebook shows its timeline."""

    def __init__(self, handle: _core.Handle) -> None:
        self._handle = handle  # of a plan, or of a run

    @property
    def makespan_us(self) -> float:
        """The time of one launch."""
        return _core.plan_figures(self._handle)[0]

    @property
    def lower_bound_us(self) -> float:
        """A time that no order of its steps could beat."""
        return _core.plan_figures(self._handle)[1]

    @property
    def serial_us(self) -> float:
        """The time of the declared tasks, uncut and one after another."""
        return _core.plan_figures(self._handle)[2]

    @property
    def device_bytes(self) -> int:
        """The device memory that one launch needs, kept data included."""
        return _core.plan_figures(self._handle)[3]

    @property
    def gpus(self) -> int:
        """How many GPUs it uses."""
        return _core.plan_figures(self._handle)[4]

    def report(self, format: Format = "text") -> str:
        """The plan as text; as a "summary" without the steps; or for programs, Graphviz, a browser or Perfetto."""
        return for_python(_core.write_plan(self._handle, format_number(format), None), format)

    def json(self) -> str:
        return self.report("json")

    def svg(self) -> str:
        return self.report("svg")

    def save(self, path: Path, format: Format = "json") -> None:
        _core.write_plan(self._handle, format_number(format), os.fsencode(path))

    def __str__(self) -> str:
        return self.report().rstrip("\n")

    def __repr__(self) -> str:
        if self._handle.closed:
            return "<plan of a closed run>"
        return f"<plan: predicted {self.makespan_us:,.0f} us, in {self.device_bytes:,} device bytes>"

    def _repr_html_(self) -> str:
        return _for_notebook(self.svg(), self.report("summary"))


class Budget(NamedTuple):
    """What one budget gives."""

    memory_bytes: int
    used_bytes: int
    spill_bytes: int
    makespan_us: float
    cold_launch_us: float
    """The time of a launch that finds no kept data on the GPU."""
    lower_bound_us: float
    h2d_bytes: int
    d2h_bytes: int


class Budgets:
    """Time against budget: a Budget for each that was tried, from the least up.

    The table, the data and the picture each plan the graph anew when they are first asked for.
    """

    def __init__(self, write: Callable[[int], str]) -> None:
        self._write = functools.cache(write)

    @property
    def enough_bytes(self) -> int:
        """The first budget whose time is within 1% of the fastest."""
        return int(json.loads(self.json())["enough_bytes"])

    def json(self) -> str:
        return self._write(format_number("json"))

    def svg(self) -> str:
        return self._write(format_number("svg"))

    @functools.cached_property
    def _points(self) -> list[Budget]:
        points = json.loads(self.json())["budgets"]
        return [
            Budget(*map(point.get, Budget._fields[:-2]), *map(point["moved_bytes"].get, ("h2d", "d2h")))
            for point in points
        ]

    def __iter__(self) -> Iterator[Budget]:
        return iter(self._points)

    def __len__(self) -> int:
        return len(self._points)

    def __getitem__(self, index: int) -> Budget:
        return self._points[index]

    def __str__(self) -> str:
        return self._write(format_number("text")).rstrip("\n")

    def _repr_html_(self) -> str:
        return _for_notebook(self.svg(), str(self))
