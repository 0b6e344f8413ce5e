"""Check the layout of lib/:

- A folder includes only from those before it, and only lib/cuda includes CUDA.
- In the core, each source file declares its functions in a header of its own name.
- No modules form a circle, by includes or by calls. A module is a source file with its header.
- No two headers define a type of the same name.
- The verifier shares no function with the rest of the library.
"""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# In the order in which they may include each other. "plan/plan" is the plan itself, which every pass may read.
CORE = [
    "base",
    "graph",
    "machine",
    *(f"plan/{name}" for name in ["recipe", "plan", "model", "tile", "depend", "order", "place", "emit", "verify", "choose"]),
    "plan/infer",
    "plan/spread",
    "plan",
    "files",
    "report",
    "learn",
    *(f"cuda/{name}" for name in ["device", "memory", "steps", "graphs", "launch", "calibrate", "kept"]),
    *(f"cuda/{name}" for name in ["context", "run", "plan_run", "residency"]),
    "cuda",
    "api",
]
ON_PUBLIC_API = ["blas", "cli", "linalg", "loops", "python"]
# The translator descends through C's grammar, whose rules refer to each other.
RECURSIVE_DESCENT = {"loops/expressions", "loops/members", "loops/statements"}
VERIFIER = "plan/verify"
VERIFIER_MAY_SHARE = {"spli_verify", "spli_task_label", "spli_buffer_label"}
TOP_LEVEL = {"include", "lib", "tests", "samples", "doc", "build", "README.md", "Makefile", "CHANGELOG", "LICENSE"}
TOP_LEVEL |= {"pyproject.toml"}

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
FUNCTION = re.compile(r"\b(spli?_\w+|SPLI_\w+)\(")
CALLED = re.compile(r"(?<![.\w])(?<!->)(?:spli?_\w+|\w+(?=\())")  # or passed as a pointer
DEFINITION = re.compile(r"^(?!typedef|.*\bstatic\b)\w[^;=(\n]*?\b(\w+)\([^;{]*\)\n\{", re.MULTILINE)
# A typedef's name, in the forms "} name;", "typedef ... name;" and "typedef ... (*name)(...);", or a tag with a body.
TYPE = re.compile(
    r"^\} (\w+);|^typedef [^\n]*\b(\w+);|^typedef [^(\n]*\(\*?(\w+)\)\(|\b(?:struct|union|enum) (\w+) \{", re.MULTILINE
)
FORWARD_DECLARATION = re.compile(r"typedef struct (\w+) \1;")
NOT_CODE = re.compile(r'/\*.*?\*/|(?<!#include )"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'', re.DOTALL)

Sources = dict[str, str]  # by their path below lib/, without comments and strings


def module_of(name: str) -> str:
    return name.rpartition(".")[0]


def layer_of(name: str) -> str:
    module = module_of(name)
    return module if module in CORE else module.rpartition("/")[0]


def include_fault(layer: str, header: str) -> str | None:
    """Why a file in this layer may not include the header, if it may not."""
    if ".." in header:
        return "name it from lib/, without '..'"
    if layer in CORE and not layer.startswith("cuda") and re.fullmatch(r"cuda\w*\.h", header):
        return "only lib/cuda talks to CUDA"
    other = layer_of(header) if "/" in header else layer
    if other == layer or other not in CORE + ON_PUBLIC_API:
        return None
    if layer not in CORE:
        return f"lib/{layer} uses the public API alone"
    if other not in CORE[: CORE.index(layer)]:
        return f"lib/{other} comes after lib/{layer}"
    return None


def layer_faults(sources: Sources) -> list[str]:
    faults = []
    for name, code in sources.items():
        layer = layer_of(name)
        if layer not in CORE + ON_PUBLIC_API:
            faults.append(f"lib/{name}: give lib/{layer} a place in {__file__}")
        for header in INCLUDE.findall(code):
            if reason := include_fault(layer, header):
                faults.append(f"lib/{name}: includes {header}: {reason}")
    return faults


def header_faults(sources: Sources) -> list[str]:
    return [
        f"lib/{name}: declare {function}() in {module_of(name)}.h"
        for name, code in sources.items()
        if name.endswith(".c") and layer_of(name) in CORE
        for function in DEFINITION.findall(code)
        if not function.startswith("spl_") and f"{function}(" not in sources.get(f"{module_of(name)}.h", "")
    ]


def circle_faults(sources: Sources) -> list[str]:
    def node(name: str) -> str:
        return "loops/(the descent)" if module_of(name) in RECURSIVE_DESCENT else module_of(name)

    homes = {f: node(name) for name, code in sources.items() for f in DEFINITION.findall(code) if f != "main"}
    needs: dict[str, set[str]] = {node(name): set() for name in sources}
    for name, code in sources.items():
        # Outside the core one header may declare the functions of many files, so only calls count there.
        if layer_of(name) in CORE:
            needs[node(name)] |= {node(header) for header in INCLUDE.findall(code) if header in sources}
        if name.endswith(".c"):
            needs[node(name)] |= {homes[word] for word in CALLED.findall(code) if word in homes}
    try:
        TopologicalSorter({module: others - {module} for module, others in needs.items()}).prepare()
    except CycleError as error:
        return [f"these modules need each other in a circle: {' -> '.join(reversed(error.args[1]))}"]
    return []


def type_faults(sources: Sources) -> list[str]:
    homes: dict[str, set[str]] = {}
    for name, code in sources.items():
        if name.endswith(".h"):
            for match in TYPE.finditer(FORWARD_DECLARATION.sub("", code)):
                homes.setdefault("".join(match.groups("")), set()).add(f"lib/{name}")
    return [
        f"{' and '.join(sorted(headers))}: each defines a type {type_name}; rename one"
        for type_name, headers in homes.items()
        if len(headers) > 1
    ]


def verifier_faults(sources: Sources) -> list[str]:
    """A function that both the planner and the verifier use could fool both with one slip."""

    def functions_in(layers: set[str]) -> set[str]:
        return {f for name, code in sources.items() if layer_of(name) in layers for f in FUNCTION.findall(code)}

    verifier = {name: code for name, code in sources.items() if layer_of(name) == VERIFIER}
    if not verifier:
        return [f"there is no lib/{VERIFIER}; tell {__file__} where the verifier is"]
    theirs = functions_in(set(CORE) - {VERIFIER}) - functions_in({"base"}) - VERIFIER_MAY_SHARE
    return [
        f"lib/{name}: shares {function}() with the rest of the library; give the verifier its own"
        for name, code in verifier.items()
        for function in sorted(set(FUNCTION.findall(code)) & theirs)
    ]


def main() -> int:
    faults = [
        f"{path}: does not belong at the top level"
        for path in sorted(Path().iterdir())
        # gcovr keeps its .gcov files here for a moment, and may be running meanwhile.
        if path.name not in TOP_LEVEL and not path.name.startswith(".") and path.suffix != ".gcov"
    ]
    paths = sorted(Path("lib").glob("*/**/*.[ch]"))
    sources = {str(path.relative_to("lib")): NOT_CODE.sub("", path.read_text()) for path in paths}
    faults += layer_faults(sources) + header_faults(sources) + circle_faults(sources)
    faults += type_faults(sources) + verifier_faults(sources)
    for line in faults:
        print(line, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
