"""NumPy and other unchanged programs over libstreamplan-blas, on the simulated driver. `make check-blas` runs this.

Each test is a process of its own with the library preloaded, and reads its own log.
"""

import ctypes
import itertools
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
HERE = BUILD / "tests/blas"
TYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
ROW_MAJOR, COLUMN_MAJOR = 101, 102
FORCED = {"STREAMPLAN_BLAS": "gpu", "STREAMPLAN_BLAS_BLOCK": "4"}
LINE = re.compile(r"streamplan-blas: (\w+) on the (CPU|GPU) \(.*?\): (.*)")

Test = Callable[[], None]
tests: dict[str, dict[str, str]] = {}  # the variables of each
process = ctypes.CDLL(None)  # the names that all code sees
random = np.random.default_rng(1)
log_read = 0


def test(**variables: str) -> Callable[[Test], Test]:
    def register(function: Test) -> Test:
        tests[function.__name__] = variables
        return function

    return register


def logged() -> list[tuple[str, str, str]]:
    """The name, place and reason of each call since this was last asked."""
    global log_read
    text = os.pread(2, 1 << 24, log_read)
    log_read += len(text)
    return LINE.findall(text.decode())


def places() -> list[str]:
    return [place for _, place, _ in logged()]


def is_loaded(library: str) -> bool:
    return library in Path("/proc/self/maps").read_text()


def matrix(rows: int, columns: int, p: str = "d") -> Any:
    parts = random.uniform(-1, 1, (2, rows, columns))
    return (parts[0] + 1j * parts[1] if p in "cz" else parts[0]).astype(TYPES[p])


def product(a: Any, b: Any) -> Any:
    return np.einsum("ik,kj->ij", a, b)  # without BLAS


def definite(n: int, p: str = "d") -> Any:
    a = matrix(n, n, p)
    return (a + a.conj().T + 3 * n * np.eye(n)).astype(TYPES[p])


def assert_close(got: Any, expected: Any, what: object = "") -> None:
    tolerance = 1000 * np.finfo(got.dtype).eps * np.abs(expected).max() if got.dtype.kind != "i" else 0
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance, err_msg=str(what))


def call(name: str, *arguments: Any, library: Any = process) -> int:
    def convert(x: Any) -> Any:
        if isinstance(x, np.ndarray):
            return ctypes.c_void_p(x.ctypes.data)
        return ord(x) if isinstance(x, str) else x

    return int(getattr(library, name)(*map(convert, arguments)))


def without_preload(function: Callable[[], Any]) -> Any:
    plain = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    return pickle.loads(
        subprocess.check_output([sys.executable, "-B", __file__, "--value", function.__name__], env=plain)
    )


@test(**FORCED)
def numpy_runs_on_the_gpu() -> None:
    assert not hasattr(process, "ilaver_"), "NumPy's LAPACK is no longer local"
    for p in TYPES:
        a, b, tall, positive = matrix(13, 13, p), matrix(13, 6, p), matrix(17, 9, p), definite(11, p)
        assert_close(a @ b, product(a, b))
        assert_close(b.T @ a[:, 2:9], product(b.T, a[:, 2:9]))
        assert_close(tall @ tall.T, product(tall, tall.T))
        assert_close(product(a, np.linalg.solve(a, b)), b)
        assert_close(product(a, np.linalg.inv(a)), np.eye(13))
        lower = np.linalg.cholesky(positive)
        assert_close(product(lower, lower.conj().T), positive)
        assert_close(product(*np.linalg.qr(tall)), tall)
        assert_close(np.linalg.det(positive[::-1]), -(np.prod(np.diag(lower)) ** 2))  # five swaps
        u, values, v = np.linalg.svd(tall, full_matrices=False)  # none of our routines, but it calls them
        assert_close(product(u * values, v), tall)
    for solver, argument in (np.linalg.inv, np.ones((9, 9))), (np.linalg.cholesky, -np.eye(9)):
        with np.testing.assert_raises(np.linalg.LinAlgError):
            solver(argument)
    calls = [line for line in logged() if line[2] not in ("a workspace query", "nothing to compute")]
    assert all(place == "GPU" for _, place, _ in calls), calls
    expected = {f"cblas_{p}{routine}" for p in TYPES for routine in ("gemm", "syrk")} | {"dorgqr_", "zungqr_"}
    expected |= {f"{p}{routine}_" for p in "dz" for routine in ("gesv", "potrf", "getrf", "geqrf")}
    assert expected <= {name for name, _, _ in calls}, calls


@test(**FORCED)
def lu_hands_large_entries_and_nans_to_lapack() -> None:
    a, b = matrix(13, 13), matrix(13, 2)
    assert_close(product(a, np.linalg.solve(1e250 * a, 1e250 * b)), b)
    a[3, 7] = np.nan
    assert np.isnan(np.linalg.solve(a, b)).all()
    assert places() == ["GPU"] * 2  # LAPACK's part comes back through this library, and must go straight on


def numpy_results() -> list[bytes]:
    a, b = definite(300), matrix(300, 300)
    return [x.tobytes() for x in (a @ b, b[:5, :5] @ a[:5, :5], np.linalg.solve(b, a), np.linalg.qr(b[:, :50])[0])]


@test()
def brief_calls_give_the_same_bits_and_load_nothing() -> None:
    assert numpy_results() == without_preload(numpy_results)
    calls = [(name, place, why.split()[0]) for name, place, why in logged() if why != "a workspace query"]
    # Once each, though the library's dgeqrf_ and dorgqr_ call others of these names.
    assert calls == [
        ("cblas_dgemm", "CPU", "predicted"),
        ("cblas_dgemm", "CPU", "too"),
        ("dgesv_", "CPU", "predicted"),
        ("dgeqrf_", "CPU", "too"),
        ("dorgqr_", "CPU", "too"),
    ], calls
    assert not is_loaded("libstreamplan.so")
    assert not is_loaded("libsimcuda")


@test(**FORCED, STREAMPLAN_DRIVER="/no/such/driver")
def without_a_gpu_the_bits_are_the_same() -> None:
    assert numpy_results() == without_preload(numpy_results)
    assert {why.split(":")[0] for _, _, why in logged()} == {"no GPU", "a workspace query"}
    assert not is_loaded("libstreamplan-linalg")


@test(**FORCED, STREAMPLAN_BLAS_LOG="")
def nothing_is_printed_unasked() -> None:
    assert_close(np.eye(9) @ np.ones((9, 9)), np.ones((9, 9)))
    assert is_loaded("libstreamplan-linalg")
    assert not os.pread(2, 1, 0)


def own_blas(file: str, mark: int, delay_us: int = 0) -> Callable[[int, int], float]:
    """A module with a BLAS of its own, loaded locally. It squares a matrix of ones, and gives the first entry."""
    with tempfile.TemporaryDirectory() as folder:
        module = ctypes.CDLL(shutil.copy(HERE / file, f"{folder}/{mark}.so"))
    module.own_blas_set(ctypes.c_double(mark), delay_us)
    module.own_blas_square.restype = ctypes.c_double
    module.own_blas_square.argtypes = [ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64]

    def square(n: int, ldc: int) -> float:
        a, c = np.ones((n, n)), np.ones((n, n))
        return float(module.own_blas_square(n, a.ctypes.data, c.ctypes.data, ldc))

    return square


@test()
def each_module_keeps_its_own_library() -> None:
    first, second = own_blas("own_blas.so", 100), own_blas("own_blas.so", 200)
    for _ in range(2):
        assert (first(3, 3), second(3, 3), (np.ones((3, 3)) @ np.ones((3, 3)))[0, 0]) == (103, 203, 3)
    assert places() == ["CPU"] * 6


@test(**FORCED)
def a_library_with_64_bit_integers_gets_its_calls_whole() -> None:
    assert own_blas("own_blas_wide.so", 100)(3, 2**32 + 3) == 2**32 + 103
    assert logged() == [("cblas_dgemm", "CPU", "its library has 64-bit integers")]


@test()
def a_repeated_call_moves_over_once_that_pays() -> None:
    square = own_blas("own_blas.so", 1000, delay_us=400_000)
    assert square(256, 256) == 1256
    assert not is_loaded("libsimcuda")
    square(256, 256)
    assert square(256, 256) == 256  # the third has 1.2 s to gain, and the start is priced at 1.1
    assert square(8, 8) == 1008
    first, _, third, small = places()
    assert (first, third, small) == ("CPU", "GPU", "CPU")


@test()
def a_library_that_is_faster_keeps_its_calls() -> None:
    square = own_blas("own_blas.so", 1000)
    assert {square(400, 400) for _ in range(100)} == {1400}
    assert not is_loaded("libsimcuda")


@test(STREAMPLAN_BLAS="cpu")
def the_gpu_can_be_forbidden() -> None:
    np.ones((300, 300)) @ np.ones((300, 300))
    assert logged() == [("cblas_dgemm", "CPU", "STREAMPLAN_BLAS=cpu")]


@test(**FORCED)
def linking_first_serves_as_preloading() -> None:
    del os.environ["LD_PRELOAD"]
    # The linker has dropped the LAPACK of the second.
    for program, place in itertools.product(("linked", "linked-alone"), ("gpu", "cpu")):
        printed = subprocess.check_output([HERE / program], env=os.environ | {"STREAMPLAN_BLAS": place}, text=True)
        assert printed == "x 1 2, pivots 2 2, info 0\nxerbla DGESV 4\nx 1 2, info -4\nat exit x 3\n", printed
        assert [line[1:] for line in logged()] == [
            (place.upper(), f"STREAMPLAN_BLAS={place}"),
            ("CPU", "a bad argument"),
            ("CPU", "the process is exiting" if place == "gpu" else "STREAMPLAN_BLAS=cpu"),
        ]


def lapacke() -> Any:
    """LAPACKE's names as a program that links it finds them."""
    ctypes.CDLL("liblapacke.so.3", os.RTLD_GLOBAL)
    return process


def lapacke_results_of(p: str, layout: int, suffix: str) -> list[tuple[str, int, list[Any]]]:
    """Each routine's name, info and arrays, padding included."""
    results = []

    def stored(values: Any) -> tuple[Any, int]:
        lines = values if layout == ROW_MAJOR else values.T
        padded = np.ascontiguousarray(np.pad(lines, ((0, 0), (0, 2)), constant_values=7))
        return padded, padded.shape[1]

    def run(routine: str, *arguments: Any) -> None:
        name = f"LAPACKE_{p}{routine}{suffix}"
        work = (np.zeros(20, TYPES[p]), 20) if suffix and ("qr" in routine or routine == "gels") else ()
        info = call(name, layout, *arguments, *work)
        results.append((name, info, [x.copy() for x in arguments if isinstance(x, np.ndarray)]))

    n, q, adjoint = 9, "un" if p in "cz" else "or", "C" if p in "cz" else "T"
    pivots, tau = np.zeros(n, np.int32), np.zeros(6, TYPES[p])
    for uplo in "LU":
        a = stored(definite(n, p))
        run("potrf", uplo, n, *a)
        run("potrs", uplo, n, 2, *a, *stored(matrix(n, 2, p)))
        run("posv", uplo, n, 2, *stored(definite(n, p)), *stored(matrix(n, 2, p)))
    run("getrf", n, 6, *stored(matrix(n, 6, p)), pivots)
    a = stored(definite(n, p)[::-1])
    run("gesv", n, 2, *a, pivots, *stored(matrix(n, 2, p)))
    run("getrs", adjoint, n, 2, *a, pivots, *stored(matrix(n, 2, p)))
    run("gesv", n, 2, *stored(np.diag(np.arange(n) != 5).astype(TYPES[p])), pivots, *stored(matrix(n, 2, p)))
    a = stored(matrix(n, 6, p))
    run("geqrf", n, 6, *a, tau)
    run(f"{q}mqr", "L", adjoint, n, 3, 6, *a, tau, *stored(matrix(n, 3, p)))
    run(f"{q}mqr", "R", "N", 3, n, 5, *a, tau, *stored(matrix(3, n, p)))
    run(f"{q}gqr", n, 6, 5, *a, tau)
    run("gels", "N", n, 5, 2, *stored(matrix(n, 5, p)), *stored(matrix(n, 2, p)))
    run("gels", "N", 5, n, 2, *stored(matrix(5, n, p)), *stored(matrix(n, 2, p)))
    return results


def lapacke_results() -> list[tuple[str, int, list[Any]]]:
    lapacke()
    forms = itertools.product(TYPES, (ROW_MAJOR, COLUMN_MAJOR), ("", "_work"))
    return [result for form in forms for result in lapacke_results_of(*form)]


@test(**FORCED)
def lapacke_agrees_with_its_own_library_in_every_form() -> None:
    ours, theirs = lapacke_results(), without_preload(lapacke_results)
    for (name, info, arrays), (_, their_info, their_arrays) in zip(ours, theirs, strict=True):
        assert info == their_info, name
        for array, their_array in zip(arrays, their_arrays, strict=True):
            assert_close(array, their_array, name)
    calls = [(name, place) for name, place, why in logged() if why != "a workspace query"]
    assert calls == [(name, "GPU") for name, _, _ in ours], calls
    assert len(set(calls)) == 80


@test(**FORCED)
def lapacke_keeps_its_errors() -> None:
    lapacke()
    a, b, pivots = definite(6), matrix(6, 2), np.zeros(6, np.int32)
    b[5, 1] = np.nan
    before = a.tobytes() + b.tobytes()
    assert call("LAPACKE_dgesv", ROW_MAJOR, 6, 2, a, 6, pivots, b, 2) == -7
    assert call("LAPACKE_dgesv_work", ROW_MAJOR, 6, 2, a, 6, pivots, b, 1) == -8
    assert call("LAPACKE_dgesv", 5, 6, 2, a, 6, pivots, b, 6) == -1
    python = ctypes.PyDLL(None)  # NumPy's xerbla raises an exception
    with np.testing.assert_raises_regex(ValueError, "DPOTRF parameter number 1"):
        call("LAPACKE_dpotrf", COLUMN_MAJOR, "X", 6, a, 6, library=python)
    with np.testing.assert_raises_regex(ValueError, "DGEQRF parameter number 7"):
        call("LAPACKE_dgeqrf_work", COLUMN_MAJOR, 6, 6, a, 6, np.zeros(6), np.zeros(6), 5, library=python)
    assert call("LAPACKE_dorgqr", COLUMN_MAJOR, 6, 6, 2, a, 6, np.array([1, np.nan])) == -7
    assert a.tobytes() + b.tobytes() == before
    assert "GPU" not in places()
    a[0, 5] = np.nan  # in the triangle that is not read
    assert call("LAPACKE_dpotrf", ROW_MAJOR, "L", 6, a, 6) == 0
    assert places() == ["GPU"]


@test(**FORCED)
def the_best_workspace_is_that_of_the_own_library() -> None:
    lapacke()
    a, tau, work, info = matrix(6, 6), np.zeros(6), np.zeros(6), np.ones(1, np.int32)
    before, six = a.copy(), np.array([6], np.int32)
    call("dgeqrf_", six, six, a, six, tau, work, np.array([-1], np.int32), info)
    best = work[0]
    assert best > 6
    assert info == 0
    assert (a == before).all()
    assert places() == ["CPU"]
    work[0] = info[0] = 1
    call("dgeqrf_", six, six, a, six, tau, work, six, info)
    assert work[0] == best
    assert info == 0
    assert places() == ["GPU"]
    work[0] = 1
    assert call("LAPACKE_dgeqrf_work", ROW_MAJOR, 6, 6, a, 6, tau, work, 6) == 0
    assert work[0] == best
    assert places()[0] == "GPU"


@test(STREAMPLAN_BLAS="gpu")
def matrices_large_enough_for_several_threads_are_copied_whole() -> None:
    lapacke()
    nrhs, factor = 150_000, np.diag(np.arange(1.0, 9))
    b = matrix(8, nrhs)
    x = b.copy()
    assert call("LAPACKE_dpotrs", ROW_MAJOR, "L", 8, nrhs, factor, 8, x, nrhs) == 0
    assert places() == ["GPU"]
    assert_close(x, b / np.diag(factor)[:, None] ** 2)


@test(**FORCED)
def a_failure_on_the_gpu_never_loses_the_input() -> None:
    lapacke()
    np.eye(2) @ np.ones((2, 2))
    standins = ctypes.CDLL(str(HERE / "libstreamplan-linalg.so.0"))
    standins.standin_failed_call.restype = ctypes.c_char_p
    given, right = definite(12), matrix(12, 12)

    def solve(layout: int) -> None:
        a, x = given.copy(), right.copy()
        assert call("LAPACKE_dposv", layout, "L", 12, 12, a, 12, x, 12) == 0
        assert_close(product(given, x) if layout == ROW_MAJOR else product(x, given), right)
        assert_close(np.triu(a, 1) if layout == ROW_MAJOR else np.tril(a, -1).T, np.triu(given, 1))

    def accumulate(layout: int) -> None:
        c, one = right.copy(), ctypes.c_double(1)
        call("cblas_dgemm", layout, 111, 111, 12, 12, 12, one, given, 12, given, 12, one, c, 12)
        assert_close(c, right + product(given, given))

    for routine, layout in (solve, COLUMN_MAJOR), (solve, ROW_MAJOR), (accumulate, ROW_MAJOR):
        for nth in itertools.count(1):
            logged()
            standins.standin_fail_call(ctypes.c_int64(nth))
            routine(layout)
            if not standins.standin_failed_call():
                break
            ((_, place, why),) = logged()
            assert (place, "failed with" in why) == ("CPU", True), why
            standins.standin_fail_call(ctypes.c_int64(0))
            routine(layout)
            assert places() == ["GPU"]
        assert nth > 10
    for _ in range(4):
        standins.standin_fail_call(ctypes.c_int64(1))
        solve(COLUMN_MAJOR)
    assert ["keeps failing" in why for _, _, why in logged()[-4:]] == [False, False, True, True]


def solves(seed: int) -> None:
    a = np.random.default_rng(seed).uniform(size=(14, 14)) + 14 * np.eye(14)
    assert_close(a @ np.linalg.solve(a, a), a)


@test(**FORCED)
def threads_take_turns() -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(solves, range(40)))
    assert places() == ["GPU"] * 80


def solves_in_a_child() -> None:
    if (child := os.fork()) == 0:
        try:
            solves(0)
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


@test(**FORCED)
def a_forked_child_computes_even_while_the_gpu_is_held() -> None:
    solves_in_a_child()
    assert places() == ["GPU"] * 2  # the parent had not started CUDA
    solves(0)
    done = threading.Event()

    def keep_busy() -> None:
        while not done.is_set():
            np.ones((24, 24)) @ np.ones((24, 24))

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        try:
            for _ in range(10):
                solves_in_a_child()
        finally:
            done.set()
        busy.result()
    assert [why for _, place, why in logged() if place == "CPU"] == [
        "this process was forked after CUDA had started"
    ] * 20


def passes(name: str) -> bool:
    with tempfile.TemporaryDirectory() as cache, open(f"{cache}/log", "a+") as log:
        variables = {key: value for key, value in os.environ.items() if not key.startswith("STREAMPLAN_")} | {
            "LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {BUILD}/libstreamplan-blas.so",
            "LD_LIBRARY_PATH": f"{HERE}:{BUILD}",
            "STREAMPLAN_DRIVER": str(BUILD / "tests/libsimcuda.so"),
            "STREAMPLAN_BLAS_LOG": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "XDG_CACHE_HOME": cache,
        }
        command = ["timeout", "120", sys.executable, "-B", __file__, name]
        ended = subprocess.run(command, env=variables | tests[name], stdout=subprocess.PIPE, stderr=log, text=True)
        if ended.returncode:
            log.seek(0)
            print(f"FAILED {name}, with status {ended.returncode}", ended.stdout[-3000:], log.read()[-1000:], sep="\n")
        return not ended.returncode


def main() -> int:
    if sys.argv[1:2] == ["--value"]:
        pickle.dump(globals()[sys.argv[2]](), sys.stdout.buffer)
        return 0
    if sys.argv[1:]:
        sys.excepthook = lambda *error: traceback.print_exception(*error, file=sys.stdout)  # apart from the log
        globals()[sys.argv[1]]()
        return 0
    names = os.environ.get("ONLY", "").split() or list(tests)
    passed = sum(map(passes, names))
    print(f"{passed} passed, {len(names) - passed} failed, 0 skipped")
    return passed != len(names)


if __name__ == "__main__":
    sys.exit(main())
