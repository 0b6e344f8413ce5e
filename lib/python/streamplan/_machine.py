"""Machines: what transfers, launches and kernels cost."""

import itertools
import os
from typing import Self, TypeAlias

from . import _core

Path: TypeAlias = str | os.PathLike[str]


class Machine:
    """A GPU and its host, as the planner sees them: a built-in by its name, such as "l4", or a machine file."""

    def __init__(self, name_or_path: Path | None = None) -> None:
        self._handle = _core.machine_load(None if name_or_path is None else os.fsencode(name_or_path))

    @staticmethod
    def builtins() -> list[str]:
        """The names of the built-in machines."""
        return list(map(str, itertools.takewhile(bool, map(_core.machine_builtin, itertools.count()))))

    @property
    def name(self) -> str:
        return _core.machine_names(self._handle)[0]

    @property
    def source(self) -> str:
        """Where its figures come from, such as a measurement or a data sheet."""
        return _core.machine_names(self._handle)[1]

    @property
    def sms(self) -> int:
        return int(_core.machine_figure(self._handle, _core.FIGURE_SMS))

    @property
    def memory_bytes(self) -> int:
        return int(_core.machine_figure(self._handle, _core.FIGURE_MEMORY_BYTES))

    @property
    def gflops(self) -> float:
        """Its peak rate in single precision."""
        return _core.machine_figure(self._handle, _core.FIGURE_GFLOPS)

    @property
    def half_gflops(self) -> float:
        """Its peak rate for matrix products of 16-bit numbers."""
        return _core.machine_figure(self._handle, _core.FIGURE_HALF_GFLOPS)

    @property
    def device_gb_per_s(self) -> float:
        """The peak speed of the GPU's own memory."""
        return _core.machine_figure(self._handle, _core.FIGURE_DEVICE_GB_PER_S)

    @property
    def h2d_gb_per_s(self) -> float:
        """The speed of an upload from pinned memory, alone on the link."""
        return _core.machine_figure(self._handle, _core.FIGURE_H2D_GB_PER_S)

    @property
    def d2h_gb_per_s(self) -> float:
        return _core.machine_figure(self._handle, _core.FIGURE_D2H_GB_PER_S)

    @property
    def gpus(self) -> int:
        return int(_core.machine_figure(self._handle, _core.FIGURE_GPUS))

    @property
    def peer_gb_per_s(self) -> float:
        """The speed of a copy from one GPU to another; 0 if it goes through the host."""
        return _core.machine_figure(self._handle, _core.FIGURE_PEER_GB_PER_S)

    def json(self) -> str:
        """Its machine file, with the costs that it has learned."""
        return _core.write_machine(self._handle, None)

    def save(self, path: Path) -> None:
        _core.write_machine(self._handle, os.fsencode(path))

    def __repr__(self) -> str:
        return "<machine of a closed context>" if self._handle.closed else f"<machine {self.name!r}>"

    @classmethod
    def _of(cls, context: _core.Handle) -> Self:
        machine = cls.__new__(cls)
        machine._handle = context
        return machine


def machine_handle(machine: Machine | Path | None) -> _core.Handle | None:
    if machine is None:
        return None
    return (machine if isinstance(machine, Machine) else Machine(machine))._handle
