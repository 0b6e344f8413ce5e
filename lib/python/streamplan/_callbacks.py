"""Python functions as calls and host tasks."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ._frames import Frame, Signature


class CallbackFrame(Frame):
    """It has a dict, for the numbers that a section's frame goes without."""


def wrap(function: Callable[[Frame], object], signature: Signature) -> Callable[..., None]:
    """What the extension calls for each launch and tile."""
    if not callable(function) or inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise TypeError(f"a task needs a plain function that takes a Frame, not {function!r}")

    def call(
        raw: tuple[Any, ...], stream: int, stream_index: int, first: int, items: int, ticket: int, gpu: int, device: int
    ) -> None:
        frame = CallbackFrame.__new__(CallbackFrame)
        frame.stream_index, frame.first, frame.items, frame.ticket = stream_index, first, items, ticket
        frame.gpu = gpu
        Frame.__init__(frame, signature, raw, None if signature.on_host else stream, device)
        try:
            function(frame)
        finally:
            frame._is_over = True

    return call


def names_of(function: object) -> tuple[str, str]:
    """A short name for reports, and a full one under which the function's cost is learned."""
    while isinstance(function, functools.partial):
        function = function.func
    named: Any = function if hasattr(function, "__qualname__") else type(function)
    line = getattr(getattr(function, "__code__", None), "co_firstlineno", 0) if named.__name__ == "<lambda>" else ""
    return named.__name__, f"{getattr(named, '__module__', '')}.{named.__qualname__}{line}"
