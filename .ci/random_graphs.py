"""Seeded random graphs that use every feature of the graph file, with machines and options to plan them under.

    random_graphs.py SEED                   prints one graph
    random_graphs.py --checker DIR [...]    plans many through DIR/plans.py, an outside checker of plans

With --automatic, some or all of each graph's buffers are automatic or kept, and the budgets are tighter.
With --gpus, the machine has 2 to 4 GPUs, and some tasks and external buffers are tied to them.
"""

import argparse
import importlib
import json
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
FEATURES = ("regions", "boxes", "external", "host", "after", "queues", "pageable", "loops", "halos", "budgets")
MODES = ("in", "out", "inout", "accum")
ALIGNMENT = 256


@dataclass
class Buffer:
    """A box of planes x rows x pitch bytes."""

    name: str
    pitch: int
    rows: int
    planes: int
    host: str
    external: bool
    defined: bool  # whether every device byte may be read

    @property
    def bytes(self) -> int:
        return self.pitch * self.rows * self.planes


def extent(region: Json) -> int:
    """The distance from a region's first byte to just past its last."""
    return int(
        (region.get("planes", 1) - 1) * region.get("plane_pitch", 0)
        + (region.get("rows", 1) - 1) * region.get("pitch", 0)
        + region["bytes"]
    )


def regions_of(task: Json) -> list[Json]:
    regions = [task[key] for key in ("region", "from", "to") if key in task]
    regions += [region for mode in MODES for region in task.get(mode, [])]
    return [{"buffer": region} if isinstance(region, str) else region for region in regions]


class Generator:
    """Builds one valid graph. It reads a buffer's device side only once all of it has been written."""

    SCRATCH_CHANCE = 0.2

    def __init__(self, seed: int, features: set[str]) -> None:
        self.rng = random.Random(seed)
        # Each graph leaves some features out, so that the simple cases come up too.
        self.features = {feature for feature in sorted(features) if self.rng.random() < 0.7}
        self.tasks: list[Json] = []
        self.buffers = [self.new_buffer(number) for number in range(self.rng.randint(2, 8))]
        self.loop_items = self.rng.choice([1, 2, 3, 7, 8, 16, 24, 100])
        for _ in range(self.rng.choice([1, 3, 8, 15, 30])):
            self.rng.choices([self.transfer, self.copy, self.fill, self.compute, self.pipeline], [4, 2, 1, 5, 1])[0]()
        for buffer in self.buffers:
            if buffer.defined and buffer.host != "none" and self.rng.random() < 0.6:
                self.add({"kind": "d2h", "region": buffer.name})

    def uses(self, feature: str, chance: float) -> bool:
        return feature in self.features and self.rng.random() < chance

    def new_buffer(self, number: int) -> Buffer:
        rng = self.rng
        external = self.uses("external", 0.2)
        host = "none" if number and rng.random() < self.SCRATCH_CHANCE else "pageable" if self.uses("pageable", 0.5) else "pinned"
        pitch = rng.choice([8, 100, 256, 1000, 1024, 4096, 65536, 400_000])
        return Buffer(f"b{number}", pitch, rng.choice([1, 4, 8, 24]), rng.choice([1, 1, 3, 4]), host, external, external)

    def span(self, size: int) -> tuple[int, int]:
        """A start and a length within the size, often on quarters of it, so that regions abut and coincide."""
        if size >= 4 and self.rng.random() < 0.6:
            low, high = sorted(self.rng.sample(range(5), 2))
            return size * low // 4, size * high // 4 - size * low // 4
        low = self.rng.randrange(size)
        return low, self.rng.randint(1, size - low)

    def region(self, buffer: Buffer) -> Json:
        if not self.uses("regions", 0.7):
            return {"buffer": buffer.name, "offset": 0, "bytes": buffer.bytes}
        if not self.uses("boxes", 0.6):
            offset, size = self.span(buffer.bytes)
            return {"buffer": buffer.name, "offset": offset, "bytes": size if self.rng.random() < 0.97 else 0}
        pitch, rows, planes = buffer.pitch, buffer.rows, buffer.planes
        if rows % 2 == 0 and self.rng.random() < 0.15:
            pitch, rows = pitch * 2, rows // 2
        (x, width), (y, height), (z, depth) = self.span(pitch), self.span(rows), self.span(planes)
        region = {"buffer": buffer.name, "offset": (z * rows + y) * pitch + x, "bytes": width, "rows": height}
        return region | {"pitch": pitch} | ({"planes": depth, "plane_pitch": rows * pitch} if depth > 1 else {})

    def add(self, task: Json) -> None:
        if self.tasks and self.uses("after", 0.15):
            task["after"] = sorted({self.rng.randrange(len(self.tasks)) for _ in range(2)})
        self.tasks.append(task)

    def define(self, buffer: Buffer) -> None:
        """Write the whole device side, unless that has been done."""
        if buffer.defined:
            return
        buffer.defined = True
        if buffer.host == "none":
            self.add({"kind": "fill", "region": buffer.name, "byte": self.rng.randrange(256)})
            return
        pieces = self.rng.choice([1, 2, 8]) if self.uses("regions", 0.4) else 1
        for piece in self.rng.sample(range(pieces), pieces):
            low, high = (buffer.bytes * at // pieces for at in (piece, piece + 1))
            self.add({"kind": "h2d", "region": {"buffer": buffer.name, "offset": low, "bytes": high - low}})

    def with_host_side(self) -> list[Buffer]:
        return [buffer for buffer in self.buffers if buffer.host != "none"]

    def transfer(self) -> None:
        buffer, kind = self.rng.choice(self.with_host_side()), self.rng.choice(["h2d", "d2h"])
        if kind == "d2h":
            self.define(buffer)
        self.add({"kind": kind, "region": self.region(buffer)})

    def fill(self) -> None:
        self.add({"kind": "fill", "region": self.region(self.rng.choice(self.buffers)), "byte": self.rng.randrange(256)})

    def copy(self) -> None:
        """Between two buffers: of equal shape, or with one end flat."""
        source, target = self.rng.sample(self.buffers, 2)
        kinds = ["d2d"] + ["h2d"] * (source.host != "none") + ["d2h"] * (target.host != "none")
        kind, reverse = self.rng.choice(kinds), self.rng.random() < 0.5
        shaped, other = (target, source) if reverse else (source, target)
        first = self.region(shaped)
        second = first | {"buffer": other.name}
        if self.rng.random() < 0.5:
            second = {"buffer": other.name, "bytes": first["bytes"] * first.get("rows", 1) * first.get("planes", 1)}
        if not first["bytes"] or extent(second) > other.bytes:
            return
        second["offset"] = self.rng.choice([0, self.rng.randint(0, other.bytes - extent(second))])
        if kind != "h2d":
            self.define(source)
        self.add({"kind": kind, "from": second if reverse else first, "to": first if reverse else second})

    def loop_region(self, region: Json, mode: str, items: int) -> Json | None:
        """The region as a loop of so many items may use it, or None."""
        axes = [axis for axis in ("bytes", "rows", "planes") if region.get(axis, 0) >= items]
        if mode == "accum" or (mode == "in" and self.rng.random() < 0.25):
            return region
        if not axes:
            return region if mode == "in" else None
        axis = self.rng.choice(axes)
        region = region | {"each": region[axis] // items, "axis": axis}
        if mode == "in" and self.uses("halos", 0.5):
            return region | {"halo": [self.rng.randint(0, 3), self.rng.randint(0, 3)]}
        return region | {axis: region["each"] * items} if mode == "out" or self.rng.random() < 0.8 else region

    def new_task(self, kind: str, items: int | None) -> Json:
        rng = self.rng
        task: Json = {"kind": kind}
        if rng.random() < 0.85:
            task["cost_us"] = rng.choice([0, 1, 20, 300, 5000]) * rng.randint(1, 9)
        if items is not None:
            task |= {"items": items, "grain": rng.choice([1, 1, 1, 2, 5])}
        elif kind == "kernel" and rng.random() < 0.5:
            task |= {"blocks": rng.choice([0, 1, 8, 8, 64, 132, 500, 10_000]), "threads": rng.choice([32, 256, 1024])}
        if kind != "kernel" and self.uses("queues", 0.4):
            task["queue"] = rng.randint(1, 2) + 2 * (kind == "host")
        return task

    def compute(self) -> None:
        kind = "host" if self.uses("host", 0.2) else self.rng.choice(["kernel", "kernel", "call"])
        items = self.rng.choice([self.loop_items] * 8 + [0, 5]) if self.uses("loops", 0.6) else None
        task = self.new_task(kind, items)
        pool = self.with_host_side() if kind == "host" else self.buffers
        count = self.rng.randint(0, min(3, len(pool)))
        # A task that is no loop may name a buffer twice.
        for buffer in self.rng.sample(pool, count) if items is not None else self.rng.choices(pool, k=count):
            mode = self.rng.choices(["in", "out", "inout", "accum"], [5, 3, 2, kind != "host"])[0]
            region: Json | None = self.region(buffer)
            if region and items is not None:
                region = self.loop_region(region, mode, max(items, 1))
            if region is None:
                continue
            if mode != "out" and kind != "host":
                self.define(buffer)
            if "rows" in region and kind != "host" and self.rng.random() < 0.2:
                region["packed"] = True
            task.setdefault(mode, []).append(region)
        self.add(task)

    def pipeline(self) -> None:
        """Upload, a chain of kernels through fresh buffers, download: what tiling and memory reuse are for."""
        rng = self.rng
        items, each = rng.choice([6, 64, 1000, 4099]), rng.choice([4, 64, 256, 4096])
        looped, names = self.uses("loops", 0.9), []
        for stage in range(stages := rng.randint(2, 4)):
            host = "none" if 0 < stage < stages - 1 else "pageable" if self.uses("pageable", 0.4) else "pinned"
            self.buffers.append(Buffer(f"b{len(self.buffers)}", items * each, 1, 1, host, False, True))
            names.append(self.buffers[-1].name)
        self.add({"kind": "h2d", "region": names[0]})
        for source, target in zip(names, names[1:]):
            cut = {"each": each} if looped else {}
            halo = {"halo": [rng.randint(0, 2), rng.randint(0, 2)]} if looped and self.uses("halos", 0.4) else {}
            task = self.new_task(rng.choice(["kernel", "kernel", "call"]), items if looped else None)
            task.pop("blocks", None)
            self.add(task | {"in": [{"buffer": source} | cut | halo], "out": [{"buffer": target} | cut]})
        self.add({"kind": "d2h", "region": names[-1]})

    def graph(self) -> Json:
        buffers = [
            {"name": b.name, "bytes": b.bytes, "host": b.host, "device": "external" if b.external else "planned"}
            for b in self.buffers
        ]
        return {"streamplan": 1, "buffers": buffers, "tasks": self.tasks}

    def roomy_budget(self) -> int:
        """Room for every planned buffer whole, each on its own aligned address."""
        return ALIGNMENT + sum(buffer.bytes + 2 * ALIGNMENT for buffer in self.buffers if not buffer.external)

    def settings(self) -> Iterator[tuple[list[str], bool]]:
        """The command's options, each with whether it may be refused for want of memory."""
        rng = self.rng
        for order in ("best", "declared", "serial"):
            for plain in (True, False):
                flags, tight = ["--order", order], False
                if not plain:
                    flags += ["--streams", str(rng.choice([1, 2, 3, 8, 32]))]
                    flags += ["--effort", "thorough"] * (rng.random() < 0.2)
                    flags += ["--tiles", str(rng.choice([1, 2, 3, 7, 16]))] * self.uses("loops", 0.8)
                if not plain and self.uses("budgets", 0.7):
                    share = rng.choice([1, 0.7, 0.5, 0.25])
                    flags, tight = flags + ["--memory", str(int(self.roomy_budget() * share))], share < 1
                yield flags, tight


class AutomaticGenerator(Generator):
    """The same graphs with automatic buffers, of which some are kept and some are scratch. Where all are automatic, a
    budget that holds each task by itself must do."""

    SCRATCH_CHANCE = 0.45

    def __init__(self, seed: int, features: set[str]) -> None:
        super().__init__(seed, features)
        self.are_all = self.rng.random() < 0.5
        planned = [buffer for buffer in self.buffers if not buffer.external]
        self.automatic = {buffer.name for buffer in planned if self.are_all or self.rng.random() < 0.6}
        self.kept_share = self.rng.choice([0, 0.5, 1])

    def graph(self) -> Json:
        graph = super().graph()
        for buffer in graph["buffers"]:
            if buffer["name"] in self.automatic:
                buffer |= {"auto": True, "fixed": not self.are_all and self.rng.random() < 0.1}
                buffer["keep"] = buffer["host"] != "none" and self.rng.random() < self.kept_share
        return graph

    def room_for(self, task: Json) -> int:
        sizes = {buffer.name: buffer.bytes for buffer in self.buffers}
        spans = [extent({"bytes": sizes[region["buffer"]]} | region) for region in regions_of(task)]
        return sum(span + 2 * ALIGNMENT for span in spans)

    def settings(self) -> Iterator[tuple[list[str], bool]]:
        least = max([ALIGNMENT, *map(self.room_for, self.tasks)])
        for flags, tight in super().settings():
            if "--memory" in flags:
                yield flags, tight and not (self.are_all and int(flags[-1]) >= least)
            elif self.rng.random() < 0.7:
                yield flags + ["--memory", str(int(least * self.rng.choice([1, 1, 1.3, 2])))], not self.are_all
            else:
                yield flags, tight


class LayersGenerator(AutomaticGenerator):
    """Chains that read slices of kept tables, in room for a few of their tasks: what prefetching is for."""

    def __init__(self, seed: int, features: set[str]) -> None:
        super().__init__(seed, features - {"pageable", "host"})
        rng, self.tasks = self.rng, []
        size, count = rng.choice([100_000, 1 << 20, 3_000_001]), rng.randint(2, 8)
        tables = [Buffer(f"w{n}", size, count, 1, "pinned", False, True) for n in range(rng.randint(1, 3))]
        self.buffers = tables + [Buffer(f"x{n}", size // rng.choice([2, 9, 100]), 1, 1, "pinned", False, True) for n in range(2)]
        self.are_all, self.automatic, self.kept_share = True, {buffer.name for buffer in self.buffers}, rng.choice([0.8, 1])
        slices = [{"buffer": table.name, "offset": n * size, "bytes": size} for table in tables for n in range(count)]
        for step, region in enumerate(slices + rng.choices(slices, k=rng.choice([0, 0, 2]))):
            self.layer(region, f"x{step % 2}", f"x{1 - step % 2}")

    def layer(self, region: Json, source: str, target: str) -> None:
        rng, size = self.rng, region["bytes"]
        part = region | {"offset": region["offset"] + size // 3, "bytes": size // 200}
        if self.uses("regions", 0.2):
            region = region | {"bytes": rng.randint(size // 2, size)}
        elif self.uses("boxes", 0.1):
            region = region | {"bytes": size // 5, "rows": 4, "pitch": size // 4, "packed": rng.random() < 0.5}
        items = 10 if self.uses("loops", 0.15) else None
        task = self.new_task(rng.choice(["kernel", "call"]), items)
        if items is not None:
            task |= {"in": [self.loop_region(region, "in", items), source], "accum": [target]}
        else:
            task |= {"in": [source], "out": [target]}
            task.setdefault("inout" if rng.random() < 0.03 else "in", []).append(region)
        self.add(task)
        if rng.random() < 0.03:
            self.add({"kind": "d2d", "from": part, "to": {"buffer": target, "bytes": part["bytes"]}})

    def settings(self) -> Iterator[tuple[list[str], bool]]:
        least = max(map(self.room_for, self.tasks))
        for _ in range(4):
            yield ["--memory", str(int(least * self.rng.uniform(1, 5)))], False


def tie_to_gpus(graph: Json, rng: random.Random) -> int:
    """Changes a graph into one for several GPUs, and gives how many. No task is asked to be on two."""
    gpus, tied_share = rng.randint(2, 4), rng.choice([0, 0, 0.2, 0.5, 1])
    held = [buffer for buffer in graph["buffers"] if buffer["device"] == "external" or buffer.get("fixed")]
    homes = {buffer["name"]: {buffer["name"]} for buffer in held}  # those that must share its GPU
    tasks = [task for task in graph["tasks"] if task["kind"] in ("kernel", "call")]
    anchors = [[region["buffer"] for region in regions_of(task) if region["buffer"] in homes] for task in tasks]
    for names in anchors:
        together = set().union(*(homes[name] for name in names))
        homes |= dict.fromkeys(together, together)
    gpu_of = {name: rng.randrange(gpus) for name in homes}
    for buffer in held:
        if buffer["device"] == "external":
            buffer["gpu"] = gpu_of[min(homes[buffer["name"]])]
    for task, names in zip(tasks, anchors):
        gpu = gpu_of[min(homes[names[0]])] if names else rng.randrange(gpus)
        if rng.random() < tied_share:
            task["gpu"] = gpu
        elif task["kind"] == "call" and (rng.random() < 0.8 or (names and gpu)):
            task["movable"] = True
    return gpus


def with_gpus(machine: Json | None, gpus: int, rng: random.Random) -> Json:
    usual = 1 if machine else 55
    link = {"gb_per_s": usual * rng.choice([0.5, 8]), "latency_us": 0 if machine else 2.5}
    machine = (machine or {"streamplan": 1}) | {"gpus": gpus, "peer": rng.choice([link, link, "none"])}
    return machine | ({"host_gb_per_s": usual * rng.choice([1, 1.5])} if rng.random() < 0.3 else {})


def check_seed(plans: Any, seed: int, generator: Generator, has_gpus: bool, keep: Path) -> Counter[str]:
    """How many of one graph's plans are accepted, spread over several GPUs, refused for a tight budget, and wrong."""
    graph, counts = generator.graph(), Counter[str]()
    machine = generator.rng.choice([None, None, plans.ideal_machine(), plans.ideal_machine(copy_engines=1)])
    if has_gpus:
        rng = random.Random(f"gpus {seed}")
        machine = with_gpus(machine, tie_to_gpus(graph, rng), rng)
    for flags, tight in generator.settings():
        try:
            plan = plans.plan(graph, machine, *flags)
            if any(least > plan["moved_bytes"][way] for way, least in plan.get("least_bytes", {}).items()):
                raise plans.BadPlan("it moves fewer bytes than its own bound")
            counts["accepted"] += 1
            counts["spread"] += len({step.get("gpu", 0) for step in plan["steps"]}) > 1
        except (plans.BadPlan, subprocess.TimeoutExpired) as error:
            if tight and str(error).startswith("exit 1:") and "budget" in str(error):
                counts["refused"] += 1
                continue
            keep.mkdir(parents=True, exist_ok=True)
            (keep / f"{seed}.json").write_text(json.dumps(graph, indent=1))
            if machine:
                (keep / f"{seed}-machine.json").write_text(json.dumps(machine))
                flags += ["--machine", str(keep / f"{seed}-machine.json")]
            print(f"{plans.COMMAND} plan {keep / f'{seed}.json'} {' '.join(flags)}\n    {error}", flush=True)
            return counts + Counter(wrong=1)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seed", type=int, nargs="?", default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many graphs to check")
    parser.add_argument("--without", nargs="+", choices=FEATURES, default=[], help="features to leave out")
    parser.add_argument("--automatic", action="store_true", help="make buffers automatic")
    parser.add_argument("--gpus", action="store_true", help="plan for several GPUs")
    parser.add_argument("--checker", type=Path, help="the folder of plans.py")
    parser.add_argument("--command", default="build/streamplan")
    parser.add_argument("--keep", type=Path, default=Path("build/failed-graphs"), help="where failing graphs go")
    parser.add_argument("--max-failures", type=int, default=5)
    options = parser.parse_args()
    features = set(FEATURES) - set(options.without)
    automatic: list[type[Generator]] = [AutomaticGenerator, AutomaticGenerator, AutomaticGenerator, LayersGenerator]
    kinds = automatic if options.automatic else [Generator]

    def generate(seed: int) -> Generator:
        return kinds[seed % len(kinds)](seed, features)

    if not options.checker:
        graph = generate(options.seed).graph()
        if options.gpus:
            tie_to_gpus(graph, random.Random(f"gpus {options.seed}"))
        print(json.dumps(graph, indent=1))
        return 0

    sys.dont_write_bytecode = True
    sys.path.insert(0, str(options.checker))
    plans: Any = importlib.import_module("plans")
    plans.COMMAND = options.command
    counts = Counter[str]()
    for seed in range(options.seed, options.seed + options.count):
        counts += check_seed(plans, seed, generate(seed), options.gpus, options.keep)
        if counts["wrong"] >= options.max_failures:
            break
    spread = f" ({counts['spread']} on several GPUs)" if options.gpus else ""
    print(f"{counts['accepted']} plans accepted{spread}, {counts['refused']} refused for a tight budget, {counts['wrong']} wrong")
    return bool(counts["wrong"] or not counts["spread" if options.gpus else "accepted"])


if __name__ == "__main__":
    sys.exit(main())
