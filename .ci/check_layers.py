"""Check that each folder of lib/ includes only from the folders before it, and that only lib/cuda includes CUDA."""

import re
import sys
from pathlib import Path

CORE = ["base", "graph", "machine", "plan", "files", "report", "cuda", "api"]
ON_PUBLIC_API = ["cli", "linalg", "loops"]
TOP_LEVEL = {"include", "lib", "tests", "samples", "doc", "build", "README.md", "Makefile", "CHANGELOG", "LICENSE"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def fault(folder: str, header: str) -> str | None:
    """Why a file in lib/FOLDER may not include the header, if it may not."""
    if ".." in header:
        return "name it from lib/, without '..'"
    if folder in CORE and folder != "cuda" and re.fullmatch(r"cuda\w*\.h", header):
        return "only lib/cuda talks to CUDA"
    other = header.split("/")[0]
    if other == folder or other not in CORE + ON_PUBLIC_API:
        return None
    if folder not in CORE:
        return f"lib/{folder} uses the public API alone"
    if other not in CORE[: CORE.index(folder)]:
        return f"lib/{other} comes after lib/{folder}"
    return None


def main() -> int:
    faults = [
        f"{path}: does not belong at the top level"
        for path in sorted(Path().iterdir())
        # gcovr keeps its .gcov files here for a moment, and may be running meanwhile.
        if path.name not in TOP_LEVEL and not path.name.startswith(".") and path.suffix != ".gcov"
    ]
    for path in sorted(Path("lib").glob("*/**/*.[ch]")):
        folder = path.parts[1]
        if folder not in CORE + ON_PUBLIC_API:
            faults.append(f"{path}: give lib/{folder} a place in {__file__}")
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if (match := INCLUDE.match(line)) and (reason := fault(folder, match[1])):
                faults.append(f"{path}:{number}: includes {match[1]}: {reason}")
    for line in faults:
        print(line, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
