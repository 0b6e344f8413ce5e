"""Compares the planner's predicted times with those of plans made by hand, for automatic buffers on the ideal machine.

    against_hand.py --checker DIR [--wide]

DIR holds by_hand.py, which makes those plans, and plans.py, which checks the planner's.
"""

import argparse
import importlib
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MARGINS = {"layers": 1.03, "training": 1.03, "chain_over": 1.03, "product": 1.10}
Case = tuple[str, str, dict[str, Any], int, float]  # shape, arguments, graph, slots, the time by hand


def cases(hand: Any, wide: bool) -> Iterator[Case]:
    costs = [50, 300, 500, 1000, 1200, 3000] if wide else [300, 1200]
    for count, cost in itertools.product([8, 16, 32, 48, 100] if wide else [16, 32], costs):
        for slots in sorted({4, 5, 8, count // 2, count * 3 // 4, count - 1, count} - {2, 3}):
            graph = hand.layers(count, cost)
            rings = [ring for ring in (1, 2, 3, 4) if slots > ring + 1 and (count + 2 * ring - slots) // ring * ring <= count]
            times = [hand.spread(graph, slots, ring)["makespan_us"] for ring in rings]
            if times:
                yield "layers", f"{count}, {cost}", graph, slots, min(times)
            graph = hand.training(count, cost)
            yield "training", f"{count}, {cost}", graph, slots, hand.best(graph, slots)["makespan_us"]
    sizes = [(20, 100), (40, 400), (100, 1000)] if wide else [(20, 100), (40, 400)]
    for seed, ((buffers, tasks), cost, slots) in enumerate(itertools.product(sizes, costs, [4, 6, 10, 16])):
        graph = hand.chain_over(seed, buffers, tasks, cost)
        yield "chain_over", f"{seed}, {buffers}, {tasks}, {cost}", graph, slots, hand.best(graph, slots)["makespan_us"]
    for side, cost, slots in itertools.product([4, 6, 8, 10] if wide else [6], costs, [4, 8, 12, 16, 28, 48]):
        graph = hand.product(side, cost)
        times = [hand.best(graph, slots, hand.blocked(side, block))["makespan_us"] for block in range(1, side + 1)]
        yield "product", f"{side}, {cost}", graph, slots, min(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--checker", type=Path, required=True, help="the folder of by_hand.py and plans.py")
    parser.add_argument("--wide", action="store_true", help="many more sizes and costs")
    options = parser.parse_args()
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(options.checker))
    plans: Any = importlib.import_module("plans")
    hand: Any = importlib.import_module("by_hand")
    ratios: dict[str, list[float]] = {shape: [] for shape in MARGINS}
    for shape, arguments, graph, slots, hand_us in cases(hand, options.wide):
        plan = plans.plan(graph, plans.ideal_machine(), "--memory", str(slots * hand.SIZE))
        ratios[shape].append(plan["makespan_us"] / hand_us)
        if ratios[shape][-1] > MARGINS[shape]:
            print(f"{shape}({arguments}) in {slots} slots takes {ratios[shape][-1]:.3f} of the time by hand")
    for shape, found in ratios.items():
        print(f"{shape}: {len(found)} plans take {min(found):.3f} to {max(found):.3f} of the time by hand")
    return any(max(found) > MARGINS[shape] for shape, found in ratios.items())


if __name__ == "__main__":
    sys.exit(main())
