"""How to plan."""

from typing import Literal, TypedDict

from . import _core
from ._errors import InvalidError
from ._sizes import Size, parse_limit


class Options(TypedDict, total=False):
    """The keywords of Graph.plan(), Graph.budgets() and Context.prepare(). None changes a run's result."""

    memory: Size | None
    """The most device memory, your own arrays aside. Default: the machine's, or what is free."""
    streams: int | None
    """The most streams for kernels."""
    order: Literal["best", "declared", "serial"]
    effort: Literal["quick", "thorough"]
    tiles: int | None
    """Into how many tiles to cut each loop."""
    depth: int
    """How many launches of a run may overlap."""
    verify: bool
    """Has the independent verifier prove the plan right."""
    replay: bool
    """False issues every step by itself, and never through a CUDA Graph."""
    priority: int
    """1 makes a run urgent."""
    spill: Size | None
    """The most pinned memory for automatic scratch that does not fit the GPU."""
    gpus: int | None
    """How many GPUs a dry run plans for, or a run may use. Default: the machine's, or the context's."""


def choice(keyword: str, word: str, words: tuple[str, ...]) -> int:
    if word not in words:
        raise InvalidError(f"{keyword} must be one of {', '.join(map(repr, words))}, not {word!r}")
    return words.index(word)


def pack_options(options: Options) -> tuple[int | None, ...]:
    """The fields of spl_options, in order."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"there is no option {min(unknown)!r}; there are {', '.join(Options.__annotations__)}")
    return (
        parse_limit("memory", options.get("memory")),
        options.get("streams"),
        choice("order", options.get("order", "best"), ("best", "declared", "serial")),
        choice("effort", options.get("effort", "quick"), ("quick", "thorough")),
        options.get("tiles"),
        options.get("depth"),
        (_core.VERIFY if options.get("verify") else 0) | (0 if options.get("replay", True) else _core.NO_REPLAY),
        options.get("priority"),
        parse_limit("spill", options.get("spill")),
        options.get("gpus"),
    )
