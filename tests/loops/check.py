"""Tests streamplan-loops as a user would: translate, build, run, and compare with the original."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True
import forms
import nests
import recurrences

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SAMPLE_SIZES = {"blur": 101, "stencil": 23, "matvec": 150, "normalise": 200, "batch": 77, "tall": 90}
# For the samples that get new loops: the count of launches at size 24.
RESCHEDULED = {"seidel": 58, "cholesky": 70, "lu": 46, "floyd": 206, "chain": 24}
C_FLAGS = ["-O1", "-ffp-contract=off", "-frounding-math", "-w", "-D_GNU_SOURCE", f"-I{HERE}", f"-I{ROOT}/samples/loops"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--build", type=Path, required=True)
parser.add_argument("--cuda-include", required=True)
parser.add_argument("--libs", required=True)
parser.add_argument("--nvcc", help="build with this command, and run on a real GPU")
parser.add_argument("--seed", type=int, default=int(os.environ.get("STREAMPLAN_TEST_SEED", "1")))
parser.add_argument("--nests", type=int, default=int(os.environ.get("STREAMPLAN_TEST_NESTS", "40")))
OPTIONS, TEST_NAMES = parser.parse_known_args()
BUILD: Path = OPTIONS.build.resolve()
WORK = BUILD / "tests" / ("loops-gpu" if OPTIONS.nvcc else "loops")

Report = list[dict[str, Any]]
Outcome = subprocess.CompletedProcess[str]


def call(*command: object, **environment: str) -> Outcome:
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, env=os.environ | environment, timeout=900, check=False)


def must(*command: object, **environment: str) -> Outcome:
    outcome = call(*command, **environment)
    assert outcome.returncode == 0, f"{shlex.join(outcome.args)} gave {outcome.returncode}:\n{outcome.stderr[-3000:]}"
    return outcome


def translate(source: Path, stem: Path, *flags: str) -> Report:
    report: Report = json.loads(
        must(BUILD / "streamplan-loops", source, "-o", stem, "--report", "json", "--", f"-I{HERE}", *flags).stdout
    )
    return [entry for outer in report for entry in (outer, *(inner | {"is_inner": True} for inner in outer.get("inner", [])))]


def compile_kernels(source: Path) -> Path:
    command = ["g++", "-std=c++17", "-Wall", "-Wextra", "-ffp-contract=off", f"-I{HERE}/cpu", f"-I{ROOT}/tests", "-xc++"]
    command += ["-isystem", OPTIONS.cuda_include]
    if OPTIONS.nvcc:
        command = [*shlex.split(OPTIONS.nvcc), "-fmad=false"]
    must(*command, f"-I{ROOT}/include", "-c", source, "-o", f"{source}.o")
    return Path(f"{source}.o")


def link(program: Path, *parts: object) -> Path:
    must("gcc", *C_FLAGS, "-c", parts[0], "-o", f"{program}.o")
    simulator = [f"-L{BUILD}/tests", f"-Wl,-rpath,{BUILD}/tests", "-lsimcuda"]
    linker, driver = (shlex.split(OPTIONS.nvcc), []) if OPTIONS.nvcc else (["g++"], simulator)
    libraries = shlex.split(OPTIONS.libs.replace("-pthread", "-lpthread"))
    must(*linker, f"{program}.o", *parts[1:], BUILD / "libstreamplan.a", *driver, *libraries, "-o", program)
    return program


def settings(**more: str) -> dict[str, str]:
    driver = {} if OPTIONS.nvcc else {"STREAMPLAN_DRIVER": str(BUILD / "tests/libsimcuda.so")}
    common = {"STREAMPLAN_LOOPS": "gpu", "STREAMPLAN_LOOPS_LOG": "1", "STREAMPLAN_VERIFY": "1"}
    return driver | common | {"XDG_CACHE_HOME": str(WORK)} | more


class Program:
    """A file of cases, as written and as translated."""

    def __init__(self, source: Path) -> None:
        self.source = source
        self.path = WORK / f"{source.stem}_gpu"
        self.report = translate(source, self.path)
        must("gcc", *C_FLAGS, source, WORK / "main.o", "-lm", "-o", WORK / source.stem)
        self.expected = must(WORK / source.stem).stdout.splitlines()

    def log_of_a_right_run(self, prefix: str = "", **more: str) -> str:
        outcome = must(self.path, prefix, **settings(**more))
        expected = [line for line in self.expected if line.startswith(prefix)]
        wrong = [right for right, found in zip(expected, outcome.stdout.splitlines(), strict=True) if right != found]
        assert expected and not wrong, f"{self.path} with {more} differs from the original in: {wrong[:8]}"
        return outcome.stderr


def compile_together(name: str, stems: list[Path]) -> Path:
    """The runtime's headers take longer to compile than most files' kernels."""
    (WORK / name).write_text("".join(f'#include "{stem}.cu"\n' for stem in stems))
    return compile_kernels(WORK / name)


def build_programs(name: str, sources: list[Path]) -> dict[str, Program]:
    programs = {source.stem: Program(source) for source in sources}
    kernels = compile_together(name, [program.path for program in programs.values()])
    for program in programs.values():
        link(program.path, f"{program.path}.c", kernels, WORK / "main.o")
    return programs


def build_random() -> dict[str, Program]:
    texts = {
        WORK / "random.c": nests.source(OPTIONS.seed, OPTIONS.nests),
        WORK / "forms.c": forms.source(OPTIONS.seed, OPTIONS.nests // 4),
        WORK / "recurrences.c": recurrences.source(OPTIONS.seed, OPTIONS.nests // 3),
    }
    for source, text in texts.items():
        source.write_text(text)
    return build_programs("random.cu", list(texts))


def build_samples() -> dict[Path, Report]:
    reports = {source: translate(source, WORK / source.stem) for source in sorted(ROOT.glob("samples/loops/*.c"))}
    kernels = compile_together("samples.cu", [WORK / source.stem for source in reports])
    for source in reports:
        link(WORK / f"{source.stem}_gpu", WORK / source.name, kernels)
        must("gcc", *C_FLAGS, source, "-lm", "-o", WORK / source.stem)
    return reports


WORK.mkdir(parents=True, exist_ok=True)
must("gcc", *C_FLAGS, "-O2", "-c", HERE / "main.c", "-o", WORK / "main.o")
POOL = ThreadPoolExecutor(os.cpu_count())
RANDOM = POOL.submit(build_random)
# Each C file beside main.c holds cases.
SUBJECTS = POOL.submit(build_programs, "subjects.cu", [path for path in sorted(HERE.glob("*.c")) if path.stem != "main"])
SAMPLES = POOL.submit(build_samples)
needs_simulator = unittest.skipIf(OPTIONS.nvcc, "it needs the simulated driver")


class Results(unittest.TestCase):
    def test_each_case_has_its_verdict_and_runs_where_it_should(self) -> None:
        for name, program in SUBJECTS.result().items():
            with self.subTest(name):
                self.check_verdicts(program)

    def check_verdicts(self, program: Program) -> None:
        log = program.log_of_a_right_run()
        last_runs = dict(re.findall(r"\.c:(\d+): (on the [CG]PU)", log))
        found = {entry["line"]: entry for entry in reversed(program.report)}
        pattern = re.compile(r"// (streamed|offloaded|kept)( on the CPU)?(?:: (.*))?$")
        lines = program.source.read_text().splitlines()
        marks = {number: mark for number, line in enumerate(lines, 1) if (mark := pattern.search(line))}
        optional = {line for line, entry in found.items() if "is_inner" in entry and entry["verdict"] == "kept"}
        self.assertEqual(found.keys() - optional, marks.keys() - optional)
        for number, mark in marks.items():
            with self.subTest(line=number, reason=found[number]["reason"]):
                self.assertEqual(found[number]["verdict"], mark[1])
                self.assertIn(mark[3] or "", found[number]["reason"])
                if mark[1] != "kept" and "in one graph" not in found[number]["reason"]:
                    self.assertEqual(last_runs.get(str(number)), "on the CPU" if mark[2] else "on the GPU")

    def test_any_count_of_tiles_gives_the_same(self) -> None:
        for tiles in ("2", "7"):
            for program in SUBJECTS.result().values():
                program.log_of_a_right_run(STREAMPLAN_LOOPS_TILES=tiles, SIM_SEED=tiles)

    def test_time_loops_keep_their_arrays_on_the_gpu(self) -> None:
        program = SUBJECTS.result()["time_loops"]
        runs = dict(re.findall(r":(\d+): on the GPU for (\d+ steps, in \d+ graphs)", program.log_of_a_right_run()))
        lines = enumerate(program.source.read_text().splitlines(), 1)
        marks = {str(at): mark[1] for at, line in lines if (mark := re.search(r"/\* (\d.*) \*/", line))}
        self.assertEqual({line: runs.get(line) for line in marks}, marks)

    def test_random_nests_agree(self) -> None:
        program = RANDOM.result()["random"]
        self.assertGreater(sum(entry["verdict"] != "kept" for entry in program.report), len(program.report) / 3)
        self.assertEqual([entry for entry in program.report if "isl cannot" in entry["reason"]], [])
        for tiles in ("0", "3"):
            log = program.log_of_a_right_run(STREAMPLAN_LOOPS_TILES=tiles, SIM_SEED=tiles)
            self.assertGreater(log.count("on the GPU"), OPTIONS.nests)
            causes = set(re.findall("on the CPU: ([^:\n]*)", log))
            self.assertLessEqual(causes, {"too little work", "it cannot keep this on the GPU"})
            self.assertIn("steps, in", log)

    def test_random_forms_agree(self) -> None:
        program = RANDOM.result()["forms"]
        reasons = "\n".join(entry["reason"] for entry in program.report)
        for form in ("reducing", r"cuts [^)]*_records", r"cuts [^)]*_pointers"):
            self.assertRegex(reasons, form)
        self.assertNotIn("isl cannot", reasons)
        for tiles in ("0", "3"):
            log = program.log_of_a_right_run(STREAMPLAN_LOOPS_TILES=tiles, SIM_SEED=tiles)
            self.assertGreater(log.count("on the GPU"), OPTIONS.nests)

    def test_a_real_sum_is_the_same_for_any_count_of_tiles(self) -> None:
        source, stem = WORK / "dot.c", WORK / "dot_gpu"
        source.write_text(
            "#include <stdio.h>\nfloat x[40000];\nint main(void) { float s = 0;\n"
            "for (int i = 0; i < 40000; i++) x[i] = 1.0f / (i + 1);\nfflush(stdout);\n"
            'for (int i = 0; i < 40000; i++) s += x[i];\nprintf("%a", s); }\n'
        )
        must(BUILD / "streamplan-loops", source, "-o", stem, "--reorder-sums")
        program = link(stem, f"{stem}.c", compile_kernels(Path(f"{stem}.cu")))
        sums = {must(program, **settings(STREAMPLAN_LOOPS_TILES=tiles, SIM_SEED=tiles)).stdout for tiles in "137"}
        self.assertEqual(len(sums), 1)
        self.assertNotEqual(sums, {must(program, STREAMPLAN_LOOPS="cpu").stdout})
        self.assertAlmostEqual(float.fromhex(sums.pop()), sum(1 / i for i in range(1, 40001)), delta=1e-5)

    def test_random_recurrences_agree(self) -> None:
        program = RANDOM.result()["recurrences"]
        reasons = "\n".join(entry["reason"] for entry in program.report)
        self.assertRegex(reasons, r"for each [^;]*\w [-+] \w")
        self.assertIn("on copies of c", reasons)
        self.assertNotIn("isl cannot", reasons)
        for tiles in ("0", "3"):
            log = program.log_of_a_right_run(STREAMPLAN_LOOPS_TILES=tiles, SIM_SEED=tiles)
            self.assertLessEqual(set(re.findall("on the CPU: (.*)", log)), {"too little work"})

    def test_samples_agree(self) -> None:
        self.assertEqual(len(SAMPLES.result()), 15)
        for source, report in SAMPLES.result().items():
            with self.subTest(source.stem):
                size = 24 if source.stem in RESCHEDULED else SAMPLE_SIZES.get(source.stem, 5003)
                outcome = must(WORK / f"{source.stem}_gpu", size, **settings(STREAMPLAN_LOOPS_TILES="3"))
                if source.stem in RESCHEDULED:
                    self.assertIn(f"in {RESCHEDULED[source.stem]} kernels", outcome.stderr)
                else:
                    self.assertEqual([entry["verdict"] for entry in report if entry["function"] != "main"], ["streamed"])
                self.assertIn("on the GPU", outcome.stderr)
                self.assertEqual(outcome.stdout, must(WORK / source.stem, size).stdout)


class Fallbacks(unittest.TestCase):
    def test_without_a_gpu_the_original_runs(self) -> None:
        log = SUBJECTS.result()["cases"].log_of_a_right_run(STREAMPLAN_DRIVER=str(WORK / "no-driver.so"))
        self.assertIn("no GPU", log)
        self.assertNotIn("on the GPU", log)

    def test_a_dry_run_prints_the_plan(self) -> None:
        self.assertIn("predicted", SUBJECTS.result()["cases"].log_of_a_right_run("borders", STREAMPLAN_LOOPS="dry-run"))

    @needs_simulator
    def test_a_failure_before_the_launch_loses_nothing(self) -> None:
        self.assertIn("memory", SUBJECTS.result()["cases"].log_of_a_right_run("column_sums", SIM_FAIL="cuFuncLoad").lower())

    @needs_simulator
    def test_a_fault_makes_the_original_start_over(self) -> None:
        SAMPLES.result()
        outcome = must(WORK / "blur_gpu", 99, **settings(STREAMPLAN_LOOPS_TILES="4", SIM_FAULT="4", SIM_SEED="1"))
        self.assertIn("on the CPU", outcome.stderr)
        self.assertEqual(outcome.stdout, must(WORK / "blur", 99).stdout)

    @needs_simulator
    def test_a_time_loop_starts_over_after_a_failure(self) -> None:
        program = SUBJECTS.result()["time_loops"]
        for case, kernel in (("residual", "60"), ("swap", "9"), ("shown", "9")):
            self.assertIn("ILLEGAL_ADDRESS", program.log_of_a_right_run(case, SIM_FAULT=kernel))


@needs_simulator
class UpdatesInPlace(unittest.TestCase):
    def saxpy(self, size: int, **more: str) -> Outcome:
        SAMPLES.result()
        return call(WORK / "saxpy_gpu", size, **settings(**more))

    def saxpy_with_a_fault(self, size: int, **more: str) -> Outcome:
        return self.saxpy(size, STREAMPLAN_LOOPS_TILES="8", SIM_FAULT="8", **more)

    def test_a_fault_loses_nothing(self) -> None:
        asked, gate = {"SIM_PINNED": "1", "STREAMPLAN_LOOPS_BACKUP_MIB": "1"}, {"STREAMPLAN_LOOPS_BACKUP_MIB": "0"}
        for size, more in ((5000, {"SIM_PINNED": "1"}), (200000, {}), (200000, asked), (200000, gate)):
            for seed in "123":
                outcome = self.saxpy_with_a_fault(size, SIM_SEED=seed, **more)
                self.assertIn("on the CPU", outcome.stderr)
                self.assertEqual(outcome.stdout, must(WORK / "saxpy", size).stdout)

    def test_a_backup_survives_the_failure_of_any_kernel_or_copy(self) -> None:
        program = SUBJECTS.result()["running"]
        for case in ("updated_twice", "updated_by"):
            for kernel in "1346":  # of two rounds with three tiles
                log = program.log_of_a_right_run(case, STREAMPLAN_LOOPS_TILES="3", SIM_FAULT=kernel, SIM_SEED=kernel)
                self.assertIn("ILLEGAL_ADDRESS", log)
            nth = 1
            failure = {"STREAMPLAN_LOOPS_TILES": "2", "SIM_FAIL": "cuMemcpyAsync", "SIM_SEED": "1"}
            while "OUT_OF_MEMORY" in program.log_of_a_right_run(case, SIM_NTH=str(nth), **failure):
                nth += 1
            self.assertGreater(nth, 4)

    def test_a_program_whose_input_is_lost_ends_with_the_cause_and_the_cure(self) -> None:
        outcome = self.saxpy_with_a_fault(200000, SIM_PINNED="1", STREAMPLAN_LOOPS_BACKUP_MIB="1G")
        self.assertEqual((outcome.returncode, outcome.stdout), (1, ""))
        for words in ("'1G' is no count", "part of 'y' may have been updated in place", "STREAMPLAN_LOOPS_BACKUP_MIB=1,"):
            self.assertIn(words, outcome.stderr)

    def test_an_array_with_no_backup_may_be_larger_than_the_gpu(self) -> None:
        outcome = self.saxpy(3000000, STREAMPLAN_LOOPS_BACKUP_MIB="0", SIM_MIB="8")
        self.assertEqual(re.findall("on the .PU", outcome.stderr), ["on the GPU"])
        self.assertEqual(outcome.stdout, must(WORK / "saxpy", 3000000).stdout)

    def test_backups_are_not_pinned_again_and_again(self) -> None:
        for case, threads in (("updated_as_they_grow", 1), ("updated_in_threads", 3)):
            with self.subTest(case):
                log = SUBJECTS.result()["running"].log_of_a_right_run(case, SIM_LOG_PINS="1")
                self.assertIn(log.count("pinning"), range(1, 2 * threads + 1))

    def test_allocations_spoil_no_capture(self) -> None:
        for name, case in (("running", "updated_twice"), ("time_loops", "residual")):
            log = SUBJECTS.result()[name].log_of_a_right_run(case, SIM_CAPTURE="1")
            self.assertEqual(set(re.findall("on the CPU: (.*)", log)) - {"too little work"}, set())


@needs_simulator
class Costs(unittest.TestCase):
    """The clock is scripted: each run of a loop takes the milliseconds given for its place."""

    def places(self, case: str, cpu_ms: float, gpu_ms: float) -> str:
        times = {"SIM_CPU_MS": str(cpu_ms), "SIM_GPU_MS": str(gpu_ms)}
        log = SUBJECTS.result()["running"].log_of_a_right_run(case, STREAMPLAN_LOOPS="", **times)
        return "".join(re.findall("on the ([CG])PU", log))

    def test_little_work_stays_on_the_cpu(self) -> None:
        SAMPLES.result()
        self.assertIn("too little work", must(WORK / "map_gpu", 1000, **settings(STREAMPLAN_LOOPS="")).stderr)

    def test_a_short_program_never_starts_cuda(self) -> None:
        SAMPLES.result()
        absent = settings(STREAMPLAN_LOOPS="", STREAMPLAN_DRIVER=str(WORK / "no-driver.so"))
        self.assertIn("starting CUDA does not pay", must(WORK / "tall_gpu", 9000, **absent).stderr)
        self.assertEqual(self.places("repeated", 20, 1), "C" * 12)

    def test_a_wavefront_of_small_launches_stays_on_the_cpu(self) -> None:
        SAMPLES.result()
        absent = settings(STREAMPLAN_LOOPS="", STREAMPLAN_DRIVER=str(WORK / "no-driver.so"))
        self.assertIn("the CPU is as fast", must(WORK / "floyd_gpu", 150, **absent).stderr)
        self.assertIn("starting CUDA does not pay", must(WORK / "floyd_gpu", 500, **absent).stderr)
        self.assertIn("starting CUDA does not pay", must(WORK / "chain_gpu", 900, **absent).stderr)

    def test_a_repeated_nest_moves_once_that_pays(self) -> None:
        self.assertEqual(self.places("repeated", 50, 1), "C" * 6 + "G" * 6)

    def test_a_nest_that_proves_slower_on_the_gpu_comes_back(self) -> None:
        self.assertEqual(self.places("repeated", 50, 90), "C" * 6 + "G" + "C" * 5)

    def test_a_counted_loop_decides_after_two_rounds(self) -> None:
        self.assertEqual(self.places("counted", 50, 1), "C" * 2 + "G" * 10)
        self.assertEqual(self.places("counted", 20, 1), "C" * 3)  # the last for all other rounds

    def test_rounds_that_do_not_pay_run_as_written(self) -> None:
        program = SUBJECTS.result()["repetitions"]
        log = program.log_of_a_right_run(STREAMPLAN_LOOPS="")
        found = {int(line) for line in re.findall(r":(\d+): on the CPU: its other rounds", log)}
        lines = enumerate(program.source.read_text().splitlines(), 1)
        self.assertEqual(found, {number for number, line in lines if "/* as written */" in line})

    def test_no_round_runs_as_written_while_its_arrays_are_on_the_gpu(self) -> None:
        log = SUBJECTS.result()["repetitions"].log_of_a_right_run("inside", STREAMPLAN_LOOPS="", SIM_CPU_MS="900")
        self.assertIn("on the GPU for", log)

    def recordings(self, case: str, cpu_ms: float, gpu_ms: float) -> list[int]:
        times = {"SIM_CPU_MS": str(cpu_ms), "SIM_GPU_MS": str(gpu_ms)}
        log = SUBJECTS.result()["time_loops"].log_of_a_right_run(case, STREAMPLAN_LOOPS="", **times)
        return [int(steps) for steps in re.findall(r"on the GPU for (\d+) steps", log)]

    def test_a_time_loop_times_two_steps_and_then_decides(self) -> None:
        self.assertEqual(self.recordings("long_count", 2, 1), [])
        self.assertEqual(self.recordings("long_count", 10, 1), [98])

    def test_a_loop_that_cannot_see_ahead_moves_once_that_pays(self) -> None:
        self.assertEqual(self.recordings("long_test", 1, 0.1), [])
        (steps,) = self.recordings("long_test", 60, 0.1)
        self.assertIn(steps, range(2, 99))


class OtherFlags(unittest.TestCase):
    def test_what_the_compiler_sees_differently_keeps_its_nest_on_the_cpu(self) -> None:
        program = SUBJECTS.result()["settings"]
        lines = program.source.read_text().splitlines()
        flags = [f"-D{name}" for name in re.findall(r"OTHER_\w+", "".join(lines))]
        flags += ["-DWIDTH=90", "-Dfabsf=floorf", "-funsigned-char", f"-I{HERE}", "-O0", "-w"]
        must("gcc", *flags, "-c", f"{program.path}.c", "-o", WORK / "other.o")
        link(WORK / "other_gpu", HERE / "main.c", WORK / "other.o", WORK / "subjects.cu.o")
        must("gcc", *flags, program.source, WORK / "main.o", "-lm", "-o", WORK / "other")
        outcome = must(WORK / "other_gpu", **settings())
        self.assertEqual(outcome.stdout, must(WORK / "other").stdout)
        stale = {int(line) for line in re.findall(r":(\d+): on the CPU: translate again", outcome.stderr)}
        self.assertEqual(stale, {number for number, line in enumerate(lines, 1) if "/* stale */" in line})


class Command(unittest.TestCase):
    LOOP = "for (int i = 0; i < n; i++) a[i] = 1;\n"

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.source = Path(folder.name) / "in.c"

    def verdicts(self, body: str, *flags: str) -> list[str]:
        self.source.write_text(f"void f(int n, float *a) {{\n{body}}}\n")
        return [entry["verdict"] for entry in translate(self.source, self.source.with_name("out"), *flags)]

    def test_a_syntax_error_gives_clangs_message_and_no_file(self) -> None:
        self.source.write_text("int f(void) { return 1 }\n")
        outcome = call(BUILD / "streamplan-loops", self.source)
        self.assertEqual(outcome.returncode, 1)
        self.assertIn("in.c:1:23: error: expected ';'", outcome.stderr)
        self.assertEqual(list(self.source.parent.iterdir()), [self.source])

    def test_old_c_is_accepted(self) -> None:
        self.source.write_text(f"f(a, n) float *a; {{\nint *p = n;\n{self.LOOP}if (n) return;\nreturn time(p);\n}}\n")
        report = translate(self.source, self.source.with_name("out"), "-Werror")
        self.assertEqual([entry["verdict"] for entry in report], ["streamed"])

    def test_a_repeated_function_may_be_another_for_the_compiler(self) -> None:
        function = f"static void f(int n, float *a) {{ {self.LOOP} }}\n"
        repeats = "void g(int n, float *a) { for (int r = 0; r < 9; r++) f(n, a); }\n"
        self.source.write_text(f"#ifndef OTHER\n{function}#else\n{function}#endif\n{repeats}")
        translate(self.source, self.source.with_name("out"))
        self.assertIn("as_written", self.source.with_name("out.c").read_text())
        for flag in ("-DOTHER", "-UOTHER"):
            must("gcc", flag, "-Wall", "-Wextra", "-Werror", "-fsyntax-only", self.source.with_name("out.c"))

    def test_wrong_calls_exit_with_2_and_bad_files_with_1(self) -> None:
        self.source.write_text("int x;\n")
        wrong: list[list[object]] = [[], [self.source, "--report", "xml"], [self.source, self.source], ["-DN=1"]]
        for words in [*wrong, [self.source, "-o", self.source.with_suffix("")]]:
            self.assertEqual(call(BUILD / "streamplan-loops", *words).returncode, 2, words)
        bad: list[list[object]] = [[self.source.parent], ["absent.c"], [self.source, "-o", self.source.parent / "no/out"]]
        for words in bad:
            self.assertEqual(call(BUILD / "streamplan-loops", *words).returncode, 1, words)
        self.assertEqual(self.source.read_text(), "int x;\n")

    def test_scop_regions_narrow_the_choice(self) -> None:
        body = f"{self.LOOP}#ifdef MARKS\n#pragma scop\n#endif\n{self.LOOP}#pragma endscop\n{self.LOOP}"
        self.assertEqual(self.verdicts(body, "-DMARKS"), ["kept", "streamed", "kept"])
        self.assertEqual(self.verdicts(body), ["streamed"] * 3)

    def test_flags_and_pragmas_that_change_a_loops_meaning_keep_it(self) -> None:
        self.assertEqual(self.verdicts(self.LOOP, "-fwrapv"), ["kept"])
        self.assertEqual(self.verdicts(f"#pragma omp for\n{self.LOOP}"), ["kept"])
        self.assertEqual(self.verdicts(f"#pragma omp parallel for\n{self.LOOP}"), ["streamed"])

    def test_the_pragma_operator_may_hide_a_barrier(self) -> None:
        macros = "#define PRAGMA(text) _Pragma(#text)\n#define BARRIER PRAGMA(omp barrier)\n"
        for barrier, verdicts in (("BARRIER", ["kept"] * 2), ('_Pragma("omp barrier")', ["kept"] * 2), ("", ["streamed"])):
            self.source.write_text(f"{macros}void f(int n, float *a) {{\nfor (int t = 0; t < 9; t++) {{\n{self.LOOP}{barrier}\n}} }}")
            self.assertEqual([entry["verdict"] for entry in translate(self.source, self.source.with_name("out"))], verdicts)

    def test_a_time_loop_restores_all_that_its_header_declares(self) -> None:
        self.verdicts(f"for (int t = 0, steps = n / 2; t < steps; t++, a++) {self.LOOP}")
        self.assertRegex(self.source.with_name("out.c").read_text(), r"_again:;[^}]* steps = ")

    def test_openmp_flags_hide_no_loop(self) -> None:
        for flag, pragma in (("-fopenmp", "parallel for"), ("-fopenmp=libomp", "parallel for"), ("-fopenmp-simd", "simd")):
            loop = f"int i = 0;\n#pragma omp {pragma}\nfor (i = 0; i < n; i++) a[i] = 1;\n"
            self.assertEqual(self.verdicts(loop, flag), ["streamed"])
            self.assertEqual(self.verdicts(f"{loop}a[0] = i;\n", flag), ["kept"])
        self.assertEqual(self.verdicts(f"#ifdef _OPENMP\n#pragma omp for\n{self.LOOP}#endif\n", "-fopenmp"), ["kept"])

    def test_a_time_loop_has_its_note_to_itself(self) -> None:
        body = f"while (n > 99) n /= 2; for (int t = 0; t < 9; t++, a++) {self.LOOP}"
        self.source.write_text(f"void f(int n, float *a) {{\n{body}}}\n")
        report = translate(self.source, self.source.with_name("out"))
        self.assertEqual(["stay on the GPU" in entry["reason"] for entry in report], [False, True, False])

    def test_huge_nests_are_kept(self) -> None:
        self.assertEqual(self.verdicts("for (int i = 0; i < n; i++) a[i] = " + "a[i] + " * 2000 + "1;\n"), ["kept"])
        self.assertEqual(self.verdicts("for (int i = 0; i < n; i++) {" + "a[i] += 1;" * 500 + "}\n"), ["kept"])


RESULT = unittest.main(argv=[sys.argv[0], *TEST_NAMES], exit=False).result
FAILED = len({getattr(test, "test_case", test) for test, _ in RESULT.failures + RESULT.errors})  # subtests count once
print(f"{RESULT.testsRun - FAILED - len(RESULT.skipped)} passed, {FAILED} failed, {len(RESULT.skipped)} skipped")
sys.exit(FAILED > 0 or not RESULT.testsRun)
