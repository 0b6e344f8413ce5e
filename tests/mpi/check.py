"""Run the MPI stencil on 1, 2 and 4 ranks, which must agree bit for bit. Usage: check.py PROGRAM."""

import os
import re
import subprocess
import sys
import tempfile
from typing import NamedTuple

# Open MPI otherwise refuses more ranks than cores, and the root user that containers have.
OPEN_MPI = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


class Outcome(NamedTuple):
    checksum: str
    held_bytes: int  # the most of any rank, as the simulated driver counted it
    uploaded_bytes: int  # likewise


def share_bytes(size: int, ranks: int) -> int:
    """Of the smallest rank, in one of its two buffers."""
    return size // ranks * size * 4


def run(program: str, ranks: int, size: int, rounds: int, budget: int, seed: int) -> Outcome:
    """A run in which every rank agreed with the CPU."""
    command = ["mpiexec", "-n", str(ranks), program, str(size), str(rounds), str(budget)]
    variables = {"STREAMPLAN_TEST_SEED": str(seed)}
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | OPEN_MPI | variables | {"STREAMPLAN_VERIFY": "1", "XDG_CACHE_HOME": cache}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=False)
    verdict = re.search(r"^0 of .* wrong\. Checksum (\w+)\.$", done.stdout, re.MULTILINE)
    counts = re.findall(r"A rank held (\d+) bytes, and uploaded (\d+)\.", done.stdout)
    if done.returncode or not verdict or len(counts) != ranks:
        sys.exit(f"{done.stdout}{done.stderr}Failed: {' '.join(command)} with {variables}")
    return Outcome(verdict[1], max(int(held) for held, _ in counts), max(int(up) for _, up in counts))


def check_agreement(program: str, size: int, rounds: int, budget: int, seed: int) -> dict[int, Outcome]:
    outcomes = {ranks: run(program, ranks, size, rounds, budget, seed) for ranks in (1, 2, 4)}
    if len({outcome.checksum for outcome in outcomes.values()}) != 1:
        sys.exit(f"Failed: at size {size}, the outcomes by rank count are {outcomes}")
    return outcomes


def check_budget(outcome: Outcome, share: int, budget: int) -> None:
    if not 0 < outcome.held_bytes <= budget < share:
        sys.exit(f"Failed: a rank with a share of {share} bytes and a budget of {budget} held {outcome.held_bytes}")


def check_shares_past_the_budget(program: str) -> None:
    size, budget = 601, 300_000  # uneven slabs and a ragged block
    for ranks, outcome in check_agreement(program, size, rounds=2, budget=budget, seed=0).items():
        check_budget(outcome, share_bytes(size, ranks), budget)


def check_traffic(program: str) -> None:
    """With room for some hundreds of rows, a tile takes all the steps of a round for each upload."""
    size, rounds, budget = 1536, 2, 3_000_000
    share = share_bytes(size, 2)
    outcome = run(program, 2, size, rounds, budget, seed=2)
    check_budget(outcome, share, budget)
    if outcome.uploaded_bytes > 1.1 * rounds * share:
        sys.exit(f"Failed: {rounds} rounds over a share of {share} bytes uploaded {outcome.uploaded_bytes}")


def main(program: str) -> None:
    check_shares_past_the_budget(program)
    check_agreement(program, size=64, rounds=3, budget=1 << 20, seed=1)  # on 4 ranks, the two edges are the same rows
    check_traffic(program)
    print("The stencil gives one result on 1, 2 and 4 ranks, each with a share larger than its budget.")


if __name__ == "__main__":
    main(sys.argv[1])
