"""Run the MPI stencil on 1, 2 and 4 ranks, which must agree bit for bit. Usage: check.py PROGRAM."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# Open MPI otherwise refuses more ranks than cores, and the root user that containers have.
OPEN_MPI = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def run(program: str, ranks: int, size: int, steps: int, **variables: str) -> str:
    """The checksum of a run in which every rank agreed with the CPU."""
    command = ["mpiexec", "-n", str(ranks), program, str(size), str(steps)]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | OPEN_MPI | variables | {"STREAMPLAN_VERIFY": "1", "XDG_CACHE_HOME": cache}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=False)
    verdict = re.search(r"^0 of .* wrong\. Checksum (\w+)\.$", done.stdout, re.MULTILINE)
    if done.returncode or not verdict:
        sys.exit(f"{done.stdout}{done.stderr}Failed: {' '.join(command)} with {variables}")
    return verdict[1]


def check_agreement(program: str, size: int, steps: int, seed: int) -> None:
    sums = {ranks: run(program, ranks, size, steps, STREAMPLAN_TEST_SEED=str(seed)) for ranks in (1, 2, 4)}
    if len(set(sums.values())) != 1:
        sys.exit(f"Failed: at size {size}, the checksums by rank count are {sums}")


def check_overlap(program: str) -> None:
    """In each rank's plan, exchanges are under way while the interior is."""
    with tempfile.TemporaryDirectory() as folder:
        run(program, 2, 8192, 3, STREAMPLAN_SAVE=folder)
        plans = [json.loads(path.read_text())["steps"] for path in Path(folder).glob("*.plan.json")]
    if len(plans) != 2:
        sys.exit(f"Failed: 2 ranks saved {len(plans)} plans")
    for steps in plans:
        interiors = [step for step in steps if step["name"] == "interior"]
        hidden = [
            any(step["start_us"] < other["end_us"] and other["start_us"] < step["end_us"] for other in interiors)
            for step in steps
            if step["name"] == "exchange"
        ]
        if len(hidden) != 3 or not all(hidden):
            sys.exit(f"Failed: which exchanges overlap the interior: {hidden}")


def main(program: str) -> None:
    check_agreement(program, size=301, steps=9, seed=0)  # uneven slabs and a ragged block
    check_agreement(program, size=8, steps=12, seed=1)  # on 4 ranks, no interior
    check_overlap(program)
    print("The stencil gives one result on 1, 2 and 4 ranks, and its plans overlap the exchange with the interior.")


if __name__ == "__main__":
    main(sys.argv[1])
