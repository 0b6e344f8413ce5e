"""Several GPUs in one context. The simulated driver has two."""

import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

import simulator
import streamplan as spl


@pytest.fixture
def both(context):
    with spl.Context([1, 0], cache=False) as opened:
        yield opened


def test_a_call_is_told_its_gpu_and_finds_what_another_wrote(both, g):
    seen = []

    def add_one(frame):
        seen.append((frame.gpu, frame.device, frame.views[0].__dlpack_device__()[1]))
        simulator.look_at(frame.views[0])[...] += 1

    array = np.arange(1000)
    x = g.buffer(array, auto=True)
    for gpu in (0, 1, None):
        g.call(add_one, spl.update(x), gpu=gpu)
    both.submit(g).wait()
    assert seen == [(0, 1, 1), (1, 0, 0), (0, 1, 1)]
    assert (array == np.arange(3, 1003)).all()


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_an_array_is_exported_with_its_own_gpu_current(both, g, monkeypatch, library):
    current = [0]

    @contextmanager
    def use(device):
        current.append(device)
        yield
        current.pop()

    class Array:
        def __init__(self, gpu):
            self.own = simulator.DeviceArray(np.zeros(4, "uint8"), gpu)
            self.device = gpu if library == "torch" else use(gpu)
            self.__dlpack_device__ = self.own.__dlpack_device__

        def __dlpack__(self, **options):
            assert current[-1] == self.own.device
            return self.own.__dlpack__(**options)

    members = {"Tensor": Array, "cuda": SimpleNamespace(device=use)} if library == "torch" else {"ndarray": Array}
    monkeypatch.setitem(sys.modules, library, SimpleNamespace(**members))
    arrays = [Array(0), Array(1)]
    for array in arrays:
        g.fill(g.buffer(array), 7)
    both.submit(g).wait()
    assert current == [0]
    assert all((array.own.values == 7).all() for array in arrays)


def test_a_dry_run_spreads_only_the_calls_that_may_move():
    def plan(**where):
        g = spl.Graph()
        for _ in range(8):
            g.call(print, spl.write(g.buffer(bytes=256)), cost=spl.Cost(us=1000), **where)
        return g.plan("h100", gpus=4)

    assert (plan().gpus, plan(movable=True).gpus, plan(movable=True, gpu=2).gpus) == (1, 4, 1)
    assert plan(movable=True).makespan_us < plan().makespan_us / 3.5


def test_a_gpu_that_is_not_there_is_named(both, g):
    assert (both.devices, both.machine.gpus, both.machine.peer_gb_per_s) == ((1, 0), 2, 0)
    g.kernel(simulator.kernel("count_down"), spl.write(g.buffer(bytes=4)), grid=1, gpu=2)
    with pytest.raises(spl.InvalidError, match=r"count_down.* GPU 2"):
        both.prepare(g)
    with pytest.raises(spl.Error, match="5"):
        spl.Context([0, 5])
    with pytest.raises(spl.InvalidError, match="empty"):
        spl.Context([])
