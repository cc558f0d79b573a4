"""The contests: who enters each, at which sizes, and how each peer is tuned."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

GRAPHS = ("independent", "chain", "stencil")
GRAIN = "stencil by task size in us"
CHAIN = "chain of tiny kernels"
PRODUCTS = "independent products of 256 x 256, with no batch function"
SMALL_CHOLESKY = "Cholesky on a GPU, n = 8192, by tile"
LARGE_CHOLESKY = "Cholesky on a GPU, n = 32768, by tile"
CPU_CHOLESKY = "Cholesky on CPUs, n = 8192, by tile"
CG = "conjugate gradient, 100,000 unknowns"
COPIES = "a matrix of 512 MiB to the GPU and back"
STENCIL = "3-D stencil from malloc, with copies, {0} x {0} blocks"
SORT = "recursive sort of 16 million numbers"
FIBONACCI = "Fibonacci in 240,000 tasks that wait, by the n of a leaf"
SUBMITTERS = "empty tasks on their own data, by submitting threads"
WIDE = "an OpenMP loop on all cores"
ROUTINES = ("gemm", "potrf", "getrf", "geqrf")
DENSE = "{0} from malloc and back, by n"
STAND_IN = "{0} in a program that knows only LAPACK, by n"
CPU_START = "start to first task, CPUs only"
GPU_START = "start to first task, with a GPU"

# The bound on submitted tasks is the one in StarPU's manual.
STARPU_BOUND = {"STARPU_LIMIT_MAX_SUBMITTED_TASKS": "10000", "STARPU_LIMIT_MIN_SUBMITTED_TASKS": "9000"}
OPENMP = {"OMP_PROC_BIND": "true", "OMP_WAIT_POLICY": "active"}


@dataclass
class Entrant:
    name: str
    program: str
    settings: dict[str, str] = field(default_factory=dict)
    options: dict[str, object] = field(default_factory=dict)  # Beyond the contest's.

    @property
    def is_own(self) -> bool:
        return self.name.startswith("Heddle")


@dataclass
class Contest:
    title: str
    options: dict[str, object]
    entrants: list[Entrant]
    rounds: int  # Runs of each program, most of which repeat their work too.
    seconds: float = 10  # The limit on one run of a peer.
    uses_gpu: bool = False


@dataclass
class Plan:
    workers: int  # Beside the submitting thread.
    shrink: int  # Divides the sizes.


def empty_tasks_title(graph: str, workers: int) -> str:
    return f"empty tasks, {graph}, {workers + 1} cores"


def starpu(work: str, scheduler: str, streams: int = 0, **settings: str) -> Entrant:
    """One warm-up gives each model its samples. On a GPU, each stream keeps several kernels in flight."""
    settings |= {"STARPU_SILENT": "1", "STARPU_SCHED": scheduler, "STARPU_CALIBRATE_MINIMUM": "4"}
    if streams:
        settings |= {"STARPU_NWORKER_PER_CUDA": str(streams), "STARPU_CUDA_PIPELINE": "4"}
    name = f"StarPU, {scheduler}" + (f", {streams} streams" if streams > 1 else "")
    return Entrant(name, f"bench_{work}_starpu", settings)


def task_runtimes(graph: str) -> list[Entrant]:
    """On the stencil, GCC's OpenMP slows with its backlog unless the program bounds it."""
    bounded = Entrant("OpenMP, GCC, taskwait", "bench_tasks_openmp_gcc", OPENMP | {"BENCH_TASKWAIT": "1"})
    return [
        Entrant("Heddle", "bench_tasks_heddle"),
        starpu("tasks", "lws", 0, **STARPU_BOUND),
        starpu("tasks", "eager", 0, **STARPU_BOUND),
        bounded if graph == "stencil" else Entrant("OpenMP, GCC", "bench_tasks_openmp_gcc", OPENMP),
        Entrant("OpenMP, LLVM", "bench_tasks_openmp_clang", OPENMP),
    ]


def tasks(plan: Plan) -> Iterator[Contest]:
    for workers in sorted({1, plan.workers}):
        for graph in GRAPHS:
            options = {"graph": graph, "workers": workers, "tasks": 15_000 // plan.shrink}
            yield Contest(empty_tasks_title(graph, workers), options, task_runtimes(graph), rounds=2, seconds=5)


def grain(plan: Plan) -> Iterator[Contest]:
    options = {"graph": "stencil", "workers": plan.workers, "tasks": 6000 // plan.shrink}
    yield Contest(GRAIN, options | {"nanoseconds": 125, "sizes": 11}, task_runtimes("stencil"), rounds=1)


def nested(plan: Plan) -> Iterator[Contest]:
    """Heddle keeps its GPUs, and so the policy that it has on this machine."""
    entrants = [
        Entrant("Heddle", "bench_nested_heddle"),
        Entrant("OpenMP, LLVM", "bench_nested_openmp_clang", OPENMP),
        Entrant("oneTBB", "bench_nested_tbb"),
    ]
    for title, work, size in [(SORT, "sort", 2**24 // plan.shrink**2), (FIBONACCI, "fibonacci", 24 if plan.shrink == 1 else 8),
                              (SUBMITTERS, "submitters", 200_000 // plan.shrink**2)]:
        options: dict[str, object] = {"work": work, "threads": plan.workers + 1, "size": size}
        yield Contest(title, options, entrants[:2] if work == "submitters" else entrants, rounds=1, seconds=30)
    yield Contest(WIDE, {"size": 2**26 // plan.shrink**2}, [Entrant("Heddle", "bench_wide")], rounds=1)


def chain(plan: Plan) -> Iterator[Contest]:
    entrants = [Entrant(name, f"bench_chain_{name.lower()}") for name in ("Heddle", "bare", "CUDASTF")]
    entrants.append(starpu("chain", "eager", 1))
    yield Contest(CHAIN, {"kernels": 10_000 // plan.shrink}, entrants, rounds=2, seconds=15, uses_gpu=True)


def products(plan: Plan) -> Iterator[Contest]:
    yield Contest(PRODUCTS, {"products": 4096 // plan.shrink}, [Entrant("Heddle", "bench_products")], rounds=2, uses_gpu=True)


def cholesky_sizes(plan: Plan, size: int, tile: int, largest: int) -> dict[str, object]:
    return {"size": size // plan.shrink, "tile": tile // plan.shrink, "largest-tile": largest // plan.shrink}


def gpu_choleskys(cusolver_tile: int) -> list[Entrant]:
    """To cuSOLVER a tile is only the unit of the copies."""
    return [
        Entrant("Heddle", "bench_cholesky_heddle"),
        starpu("cholesky", "dmdas", 1),
        starpu("cholesky", "dmdas", 4),
        Entrant("CUDASTF", "bench_cholesky_cudastf"),
        Entrant("cuSOLVER", "bench_cholesky_cusolver", options={"tile": cusolver_tile, "largest-tile": cusolver_tile}),
    ]


def small_cholesky(plan: Plan) -> Iterator[Contest]:
    entrants = gpu_choleskys(512 // plan.shrink) + [
        Entrant("Heddle with no batches", "bench_cholesky_heddle", {"BENCH_NO_BATCHES": "1"}),
        starpu("cholesky", "eager", 4),
        Entrant("CUDASTF, graph", "bench_cholesky_cudastf_graph"),
        Entrant("CUDASTF, copies at end", "bench_cholesky_cudastf", {"BENCH_COPY_AT_END": "1"}),
    ]
    yield Contest(SMALL_CHOLESKY, cholesky_sizes(plan, 8192, 256, 1024), entrants, rounds=2, seconds=15, uses_gpu=True)


def large_cholesky(plan: Plan) -> Iterator[Contest]:
    options = cholesky_sizes(plan, 32768, 1024, 2048)
    yield Contest(LARGE_CHOLESKY, options, gpu_choleskys(1024 // plan.shrink), rounds=1, seconds=20, uses_gpu=True)


def with_best_blas(entrants: list[Entrant]) -> list[Entrant]:
    """An OpenBLAS that is older than the processor falls back on its slowest kernels."""
    if " avx512vl" in Path("/proc/cpuinfo").read_text():
        for entrant in entrants:
            entrant.settings["OPENBLAS_CORETYPE"] = "SkylakeX"
    return entrants


def cpu_cholesky(plan: Plan) -> Iterator[Contest]:
    tile = 512 // plan.shrink
    entrants = [
        Entrant("Heddle", "bench_cholesky_heddle"),
        Entrant("OpenBLAS", "bench_cholesky_openblas", options={"tile": tile}),
        starpu("cholesky", "lws"),
        starpu("cholesky", "dmdas"),
    ]
    options = cholesky_sizes(plan, 8192, 256, 512) | {"cpus": plan.workers + 1}
    yield Contest(CPU_CHOLESKY, options, with_best_blas(entrants), rounds=1, seconds=10 + 160 / (plan.workers + 1))


def dense(plan: Plan) -> Iterator[Contest]:
    nvblas = {"NVBLAS_CONFIG_FILE": str(Path(__file__).resolve().parents[1] / "linalg/nvblas.conf")}
    for routine, size in itertools.product(ROUTINES, (16384, 32768) if plan.shrink == 1 else (256,)):
        entrants = [
            Entrant("Heddle, whole GPU", "bench_linalg_heddle"),
            Entrant("Heddle, budget of a quarter", "bench_linalg_heddle", {"BENCH_QUARTER": "1"}),
            Entrant("cublasXt" if routine == "gemm" else "cuSOLVER, pinned", "bench_linalg_nvidia"),
        ]
        if routine == "gemm":
            entrants.append(Entrant("cublasXt, pinning", "bench_linalg_nvidia", {"BENCH_PINS": "1"}))
            entrants.append(Entrant("NVBLAS", "bench_linalg_nvblas", nvblas))
        options: dict[str, object] = {"routine": routine, "size": size}
        yield Contest(DENSE.format(routine), options, with_best_blas(entrants), rounds=1, seconds=45, uses_gpu=True)


def stand_in(plan: Plan) -> Iterator[Contest]:
    for routine, size in itertools.product(ROUTINES, (8, 32, 128, 512, 2048, 8192) if plan.shrink == 1 else (8,)):
        entrants = [Entrant("Heddle", "bench_linalg_stand_in"), Entrant("OpenBLAS", "bench_linalg_openblas")]
        options: dict[str, object] = {"routine": routine, "size": size, "later-calls": 3}
        yield Contest(STAND_IN.format(routine), options, with_best_blas(entrants), rounds=3 if size < 8192 else 1,
                      seconds=120, uses_gpu=True)


def cg(plan: Plan) -> Iterator[Contest]:
    entrants = [Entrant("Heddle", "bench_cg_heddle"), Entrant("cuSPARSE", "bench_cg_cusparse")]
    yield Contest(CG, {"size": 100_000 // plan.shrink}, entrants, rounds=2, uses_gpu=True)


def copies(plan: Plan) -> Iterator[Contest]:
    yield Contest(COPIES, {"size": 8192 // plan.shrink}, [Entrant("Heddle", "bench_copies")], rounds=1, uses_gpu=True)


def stencil(plan: Plan) -> Iterator[Contest]:
    for blocks in (4, 8):
        options: dict[str, object] = {"size": 256 // plan.shrink, "blocks": blocks}
        yield Contest(STENCIL.format(blocks), options, [Entrant("Heddle", "bench_stencil")], rounds=1, uses_gpu=True)


def start(plan: Plan) -> Iterator[Contest]:
    heddle = Entrant("Heddle", "bench_start_heddle")
    yield Contest(CPU_START, {"cpus": plan.workers + 1}, [heddle], rounds=9)
    yield Contest(GPU_START, {}, [heddle, Entrant("bare, context", "bench_start_bare")], rounds=5, uses_gpu=True)


def scale(plan: Plan) -> Iterator[Contest]:
    for title, graph, most in (
        ("tasks submitted in a loop", "loop", 10_000_000),
        ("pending readers of one buffer", "readers", 1_000_000),
        ("buffers, each registered, used once and unregistered", "buffers", 1_000_000),
    ):
        counts = (most // plan.shrink // 10, most // plan.shrink)
        entrants = [Entrant(f"Heddle, {count:,}", "bench_scale", options={"tasks": count}) for count in counts]
        yield Contest(title, {"graph": graph, "workers": plan.workers}, entrants, rounds=1)


def parts(plan: Plan) -> Iterator[Contest]:
    for pattern in ("rectangles", "windows", "prefixes", "retilings", "repeats", "rows"):
        entrants = [
            Entrant(f"Heddle, {device}, {count:,}", "bench_parts", options={"device": device, "tasks": count})
            for device in ("cpu", "simulated-gpu")
            for count in (10_000 // plan.shrink, 100_000 // plan.shrink)
        ]
        yield Contest(f"tasks on parts: {pattern}", {"pattern": pattern}, entrants, rounds=1)


GROUPS: dict[str, Callable[[Plan], Iterator[Contest]]] = {
    group.__name__.replace("_", "-"): group
    for group in (tasks, grain, nested, chain, products, small_cholesky, large_cholesky, cpu_cholesky, dense, stand_in,
                  cg, copies, stencil, start, scale, parts)
}
