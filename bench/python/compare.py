#!/usr/bin/env python3
"""Usage: compare.py KERNELS [SIZE]

Times the Python package beside its peers, in turns, and prints medians. KERNELS is the build's lib/libpython_kernels.so,
and SIZE the Cholesky's. Rows that need Dask, CuPy, PyTorch or a card are left out without them.
"""

import concurrent.futures
import ctypes
import importlib
import importlib.util
import itertools
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For all entrants, whose own threads fill the cores.

import numpy  # noqa: E402

import heddle  # noqa: E402
from heddle import In, InOut  # noqa: E402

TASKS, ROUNDS, CORES = 10_000, 3, len(os.sched_getaffinity(0))
SAXPY = """extern "C" __global__ void saxpy(int n, float a, const float *x, float *y) {
    if (threadIdx.x < n) y[threadIdx.x] += a * x[threadIdx.x];
}"""
Step = tuple[Callable[..., None], list[tuple[int, int]]]  # It updates the last of those tiles.


def optional(name: str) -> Any:
    return importlib.import_module(name) if importlib.util.find_spec(name.partition(".")[0]) else None


def compare(title: str, scale: float, entrants: dict[str, Callable[[], float]]) -> None:
    rounds = [[entrant() for entrant in entrants.values()] for _ in range(1 + ROUNDS)][1:]
    cells = (f"{name} {scale * statistics.median(times):.3g}" for name, times in zip(entrants, zip(*rounds)))
    print(f"{title}: {'; '.join(cells)}", flush=True)


def timed(call: Callable[..., object], *arguments: object, end: Callable[[], object], times_end: bool = True) -> float:
    start = time.perf_counter()
    for _ in range(TASKS):
        call(*arguments)
    submitted = time.perf_counter()
    end()
    return ((time.perf_counter() if times_end else submitted) - start) / TASKS


def nothing(x: InOut[Any]) -> None:
    pass


def small_tasks(runtime: heddle.Runtime) -> None:
    saxpy = runtime.kernel("void saxpy(int n, float a, const float *x, float *y)", cpu=ctypes.CDLL(sys.argv[1]).saxpy)
    x, y = (runtime.register(numpy.ones(4, numpy.float32)) for _ in range(2))
    empty, array, dask = heddle.task(nothing), numpy.ones(4), optional("dask.threaded")
    compare(
        "us to submit a compiled kernel with four arguments",
        1e6,
        {"Heddle": lambda: timed(runtime.submit, saxpy, 4, 1.0, x, y, end=runtime.wait, times_end=False)},
    )

    def in_pool() -> float:
        pool = concurrent.futures.ThreadPoolExecutor(CORES)
        return timed(pool.submit, nothing, array, end=pool.shutdown)

    def in_dask() -> float:
        graph = {("task", i): (nothing, array) for i in range(TASKS)}
        start = time.perf_counter()
        dask.get(graph, list(graph), num_workers=CORES)
        return (time.perf_counter() - start) / TASKS

    entrants = {"Heddle": lambda: timed(runtime.submit, empty, x, end=runtime.wait), "ThreadPoolExecutor": in_pool}
    compare("us for an empty Python task with one array", 1e6, entrants | ({"Dask": in_dask} if dask else {}))


def gpu_tasks(runtime: heddle.Runtime) -> None:
    if cupy := optional("cupy"):
        raw, xs, ys = cupy.RawKernel(SAXPY, "saxpy"), cupy.ones(4, "f"), cupy.ones(4, "f")
        x, y = runtime.register(xs.copy()), runtime.register(ys.copy())
        kernel, values = runtime.kernel(raw, grid=1, block=32), (numpy.int32(4), numpy.float32(1), xs, ys)
        compare(
            "us for a CuPy kernel",
            1e6,
            {
                "Heddle": lambda: timed(runtime.submit, kernel, 4, 1.0, x, y, end=runtime.wait),
                "CuPy alone": lambda: timed(raw, (1,), (32,), values, end=cupy.cuda.Device().synchronize),
            },
        )
    if torch := optional("torch"):

        def add(x: InOut[Any]) -> None:
            x.add_(1)

        task, tensor = heddle.task(add, device="gpu"), torch.ones(4, device="cuda")
        data = runtime.register(tensor.clone())
        compare(
            "us for a PyTorch operation",
            1e6,
            {
                "Heddle": lambda: timed(runtime.submit, task, data, end=runtime.wait),
                "PyTorch alone": lambda: timed(add, tensor, end=torch.cuda.synchronize),
            },
        )


def factor(a: InOut[Any]) -> None:
    a[:] = numpy.linalg.cholesky(a)


def solve(diagonal: In[Any], a: InOut[Any]) -> None:
    a[:] = numpy.linalg.solve(diagonal, a.T).T


def update(left: In[Any], right: In[Any], a: InOut[Any]) -> None:
    a -= left @ right.T


def phases(count: int) -> Iterator[list[Step]]:
    """The steps within one are independent."""
    for k in range(count):
        yield [(factor, [(k, k)])]
        yield [(solve, [(k, k), (i, k)]) for i in range(k + 1, count)]
        yield [(update, [(i, k), (j, k), (i, j)]) for j in range(k + 1, count) for i in range(j, count)]


def cholesky(runtime: heddle.Runtime, size: int, tile: int) -> None:
    matrix = numpy.minimum.outer(*[numpy.arange(1.0, size + 1)] * 2)  # Its factor is a triangle of ones.
    steps, dask = list(phases(size // tile)), optional("dask.threaded")
    tasks = {function: heddle.task(function) for function, _ in itertools.chain(*steps)}

    def tiles_of(a: Any, places: list[tuple[int, int]]) -> list[Any]:
        return [a[i * tile : (i + 1) * tile, j * tile : (j + 1) * tile] for i, j in places]

    def in_heddle(a: Any) -> None:
        tiles = runtime.register(a).tiles(tile, tile)
        for function, places in itertools.chain(*steps):
            runtime.submit(tasks[function], *[tiles[place] for place in places])
        runtime.wait()

    def in_pool(a: Any) -> None:
        with concurrent.futures.ThreadPoolExecutor(CORES) as pool:
            for phase in steps:
                concurrent.futures.wait([pool.submit(function, *tiles_of(a, places)) for function, places in phase])

    def in_dask(a: Any) -> None:
        graph: dict[str, Any] = {}
        writers: dict[tuple[int, int], str] = {}
        for function, places in itertools.chain(*steps):
            before = [writers[place] for place in places if place in writers]
            writers[places[-1]] = f"step-{len(graph)}"
            graph[writers[places[-1]]] = (lambda _, f=function, p=places: f(*tiles_of(a, p)), before)
        dask.get(graph, list(writers.values()), num_workers=CORES)

    def checked(way: Callable[[Any], None]) -> Callable[[], float]:
        def run() -> float:
            a, start = matrix.copy(), time.perf_counter()
            way(a)
            seconds = time.perf_counter() - start
            if not numpy.allclose(numpy.tril(a), numpy.tri(size)):
                sys.exit(f"{way.__name__} gave a wrong factor")
            return seconds

        return run

    ways = {"Heddle": in_heddle, "concurrent.futures": in_pool} | ({"Dask": in_dask} if dask else {})
    compare(f"ms for a Cholesky of {size} in tiles of {tile}", 1e3, {name: checked(way) for name, way in ways.items()})


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    size = int(sys.argv[2]) if sys.argv[2:] else 4096
    print(f"{CORES} cores")
    with heddle.Runtime() as runtime:
        small_tasks(runtime)
        if runtime.gpus:
            gpu_tasks(runtime)
        for tile in size // 32, size // 16, size // 8:
            cholesky(runtime, size, tile)


if __name__ == "__main__":
    main()
