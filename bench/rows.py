"""The rows of the benchmark table, and the job in which each is measured."""

from dataclasses import dataclass

KIB = 1 << 10
MIB = 1 << 20
LINE = "line"
UNIT_SCALES = {"us": 1e6, "ms": 1e3, "%": 100.0}


@dataclass(frozen=True)
class Job:
    """Rows with equal jobs share one launch."""

    ranks: int = 2
    multiple: bool = False  # asks for MPI_THREAD_MULTIPLE
    threads: bool = False  # starts threads, so a rank must not be pinned to one core
    empty: bool = False  # runs no row: the launch itself is timed
    fortran: bool = False  # runs the program in fortran/, for the libraries that can build it
    most_rounds: int | None = None  # for the jobs that take seconds
    options: tuple[str, ...] = ()  # of the benchmark program
    label: str = ""  # splits rows that would take too long in one launch

    def rounds(self, wanted: int) -> int:
        return min(wanted, self.most_rounds or wanted)


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    argument: str  # of the benchmark program
    floor: str | None = None  # argument of the floor program
    job: Job = Job()
    unit: str = "us"
    size: int = 0  # in a sweep

    @property
    def is_in_means(self) -> bool:
        """Start-up and deep queues differ tenfold and more, and would swamp the other rows."""
        return not self.job.empty and self.name != "reverse"

    @property
    def target(self) -> float | None:
        return TARGETS.get(self.name)


def copy(size: int) -> str:
    return f"copy:{size}"


CROWDED = Job(ranks=8)
TURNS = "turns:8"

ROWS = [
    Row("pingpong-8", "Ping-pong, 8 B", "pingpong:8", LINE),
    Row("pingpong-1k", "Ping-pong, 1 KiB", f"pingpong:{KIB}", LINE),
    Row("pingpong-64k", "Ping-pong, 64 KiB", f"pingpong:{64 * KIB}", copy(64 * KIB)),
    Row("pingpong-4m", "Ping-pong, 4 MiB", f"pingpong:{4 * MIB}", copy(4 * MIB)),
    Row("pingpong-multiple", "Ping-pong, 8 B, MPI_THREAD_MULTIPLE", "pingpong:8", LINE,
        Job(multiple=True)),
    *(Row(f"fortran-{binding}", f"Ping-pong, 8 B, {title}: share of C's time", binding,
          job=Job(fortran=True), unit="%")
      for binding, title in [("mpif", "mpif.h"), ("mpi", "use mpi"), ("mpi_f08", "use mpi_f08")]),
    Row("vector", "Ping-pong, 8,192 doubles with stride 4", "vector:8192", copy(64 * KIB)),
    Row("rate", "Windows of 64 messages, per message", "rate:64"),
    Row("reverse", "4,096 receives in reverse, per message", "reverse:4096"),
    Row("overlap", "4 MiB from a sender that computes", f"overlap:{4 * MIB}", copy(4 * MIB)),
    Row("testany", "MPI_Testany of 4 idle receives", "testany:4"),
    Row("barrier", "Barrier", "barrier", LINE),
    Row("allreduce-8", "Allreduce, 8 B", "allreduce:8", LINE),
    Row("allreduce-1m", "Allreduce, 1 MiB", f"allreduce:{MIB}", copy(MIB)),
    Row("bcast-1m", "Broadcast, 1 MiB", f"bcast:{MIB}", copy(MIB)),
    Row("alltoall-64k", "Alltoall, 64 KiB to each", f"alltoall:{64 * KIB}", copy(128 * KIB)),
    Row("fetchadd", "Fetch-and-add with flush", "fetchadd", "atomic:0"),
    Row("put-8", "Put with flush, 8 B", "put:8"),
    Row("put-1m", "Put with flush, 1 MiB", f"put:{MIB}", copy(MIB)),
    Row("get-8", "Get with flush, 8 B", "get:8"),
    Row("get-1m", "Get with flush, 1 MiB", f"get:{MIB}", copy(MIB)),
    Row("write", "Collective write, interleaved 16 MiB cube", "write:128", copy(16 * MIB),
        unit="ms"),
    Row("threads-self", "1 rank of 2 threads, per exchange", "threads:2",
        job=Job(ranks=1, multiple=True, threads=True)),
    Row("threads-twin", "2 ranks of 4 threads, per exchange", "threads:4",
        job=Job(multiple=True, threads=True)),
    Row("crowded-barrier", "8 ranks: barrier", "barrier", TURNS, CROWDED),
    Row("crowded-allreduce", "8 ranks: allreduce, 8 B", "allreduce:8", TURNS, CROWDED),
    Row("crowded-alltoall", "8 ranks: alltoall, 64 KiB", f"alltoall:{64 * KIB}",
        copy(2 * MIB), CROWDED),
    Row("start-2", "Empty job, 2 ranks", "", "spawn:2", Job(empty=True), unit="ms"),
    Row("start-32", "Empty job, 32 ranks", "", "spawn:32", Job(32, empty=True, most_rounds=3),
        unit="ms"),
    Row("idle", "Core used while blocked for 10 s", "idle:10", job=Job(most_rounds=1), unit="%"),
]

# The project's targets, as the best peer's time divided by Lucid's.
TARGETS = {
    "pingpong-8": 1.5, "pingpong-1k": 1.3, "pingpong-64k": 1.8, "pingpong-4m": 2,
    "pingpong-multiple": 2, "vector": 1.3, "rate": 3, "reverse": 20, "barrier": 1.5,
    "allreduce-8": 2, "allreduce-1m": 2, "bcast-1m": 2, "alltoall-64k": 1.3, "fetchadd": 1.5,
    "threads-self": 3, "threads-twin": 3, "crowded-barrier": 1.5, "crowded-allreduce": 1.5,
    "crowded-alltoall": 1.5, "start-2": 10, "start-32": 20}

# The patterns of a sweep, in families that each get a launch of their own.
FOR_PAIRS = ["send", "send-alloc_mem", "stream"]
MESSAGES = [*FOR_PAIRS, "sendrecv", "exchange", "exchange-alloc_mem", "exchange2", "exchanges",
            "startall", "column", "face"]
FOR_EACH_RANK = ["gather", "gatherv", "scatter", "scatterv", "allgather", "allgatherv", "alltoall",
                 "alltoallv", "alltoallw", "reduce_scatter", "reduce_scatter_block"]
COLLECTIVES = ["barrier", "bcast", *FOR_EACH_RANK, "reduce", "allreduce", "scan", "exscan",
               "neighbor_allgather", "neighbor_alltoall"]
WINDOWS = ["create", "alloc_mem", "dynamic", "allocate", "shared"]
FAMILIES = {
    "messages": MESSAGES,
    **{form: [f"{name}-{form}".removesuffix("-blocking") for name in COLLECTIVES]
       for form in ["blocking", "nonblocking", "persistent"]},
    **{f"{window} window": [f"{action}-{window}-{synchronization}"
                            for action in ["put", "get", "accumulate"]
                            for synchronization in ["fence", "pscw", "lock", "flush"]]
       for window in WINDOWS}}
SWEPT = [name for names in FAMILIES.values() for name in names]
WIDTHS = {"exchange2": 2, "column": 4, "face": 2}  # of a buffer, in messages


def has_fixed_buffers(pattern: str) -> bool:
    return pattern == "startall" or ("-" in pattern and not pattern.endswith("-nonblocking"))


def sweep_rows(patterns: list[str], rank_counts: list[int], largest: int, step: int,
               options: tuple[str, ...]) -> list[Row]:
    """Sizes of one block, for as long as a rank's whole buffer is small enough."""
    rows = []
    for ranks in rank_counts:
        for family, names in FAMILIES.items():
            for name in (name for name in names if name in patterns):
                if (name in FOR_PAIRS and ranks > 2) or (
                        "--cold" in options and has_fixed_buffers(name)):
                    continue
                base = name.split("-")[0]
                width = ranks if base in FOR_EACH_RANK else WIDTHS.get(base, 1)
                sizes = [8 * step**i for i in range(1 if base == "barrier" else 32)]
                job = Job(ranks, options=("--sweep", *options), label=family)
                rows += [Row(f"sweep-{name}-{ranks}-{size}", f"{name}, {ranks} ranks",
                             f"{name}:{size}", size=size, job=job)
                         for size in sizes if size * width <= largest and size <= 16 * MIB]
    return rows
