#!/usr/bin/env python3
"""Measures jobs on several hosts, which are network namespaces of this machine. It needs root."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import libraries
from libraries import LUCID, OUTPUT, ROOT, Library
from rows import ROWS
from table import figure, markdown

TEST_HOSTS = str(ROOT / "tests/hosts/test-hosts")
BARE = "libfabric"
PARTS = ["speed", "steps", "scale"]
JOB_SECONDS = 120
DELAY = 1e-3
ROW_NAMES = ["pingpong-8", "pingpong-64k", "pingpong-4m", "rate", "allreduce-8", "allreduce-1m",
             "put-8", "put-1m", "get-8", "get-1m"]
TITLES = {row.argument: row.title for row in ROWS if row.name in ROW_NAMES}
STEPS = {"barrier": "Barrier", "allreduce:8": "Allreduce, 8 B"}

Rounds = dict[int, float]  # seconds, for each round that gave a result

failures: list[list[str]] = []


@contextmanager
def hosts(count: int) -> Iterator[str]:
    """Creates the hosts, and yields the command that replaces ssh."""
    made = subprocess.run([TEST_HOSTS, "up", str(count)], stdout=subprocess.PIPE, text=True)
    if made.returncode:
        sys.exit("This machine cannot make the hosts, so nothing was measured.")
    try:
        yield made.stdout.strip()
    finally:
        subprocess.run([TEST_HOSTS, "down"], check=True)


def on(host: int, *command: str | Path | int) -> list[str]:
    return [TEST_HOSTS, "on", f"hn{host}", *map(str, command)]


def launch_command(library: Library, ssh: str, count: int, each: int) -> list[str]:
    """Binding is off, since the first rank of every host would get the same core."""
    places = ",".join(f"hn{host}:{each}" for host in range(1, count + 1))
    if library.name in (LUCID, libraries.BASELINE):
        options = ["--hosts", places, "--bind-to", "none"]
    elif library.name.startswith("mpich"):
        options = ["-launcher", "ssh", "-launcher-exec", ssh, "-hosts", places]
    else:
        agent = "plm_rsh_agent" if library.name == "openmpi4" else "plm_ssh_agent"
        options = ["--allow-run-as-root", "--mca", agent, ssh, "--bind-to", "none",
                   "--host", places]
        if library.name == "openmpi4":  # as Debian sets it up, it has no windows over TCP
            options += ["--mca", "osc", "pt2pt"]
    return on(1, "env", f"LUCID_SSH={ssh}", "timeout", JOB_SECONDS, library.launcher, *options,
              "-n", count * each)


def measure(command: list[str], rows: list[str]) -> dict[str, float]:
    """The median batch of each row. MPICH 4 may hang in MPI_Finalize, so it gets only 2 s."""
    batches: dict[str, list[float]] = defaultdict(list)
    with subprocess.Popen([*command, *rows, "barrier:1"], stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, text=True) as job:
        for line in job.stdout or []:
            if line.startswith("result barrier:1 "):
                break
            if line.startswith("result "):
                batches[line.split()[1]].append(float(line.split()[2]))
        else:
            failures.append(command)
        try:
            job.wait(2)
        except subprocess.TimeoutExpired:
            job.terminate()
    return {row: median(seconds) for row, seconds in batches.items()}


def bare_latency() -> float:
    """The latency of libfabric's own ping-pong, with the provider and settings that Lucid uses."""
    alike = ["FI_OFI_RXM_ENABLE_PASSTHRU=1", f"LD_PRELOAD={os.getenv('LUCID_NET_LIBRARY', '')}"]
    command = ["timeout", str(JOB_SECONDS), "env", *alike, "fi_pingpong", "-e", "rdm", "-p", "tcp",
               "-d", "eth0", "-S", "8", "-I", "10000"]
    with subprocess.Popen(on(1, *command), stdout=subprocess.DEVNULL) as server:
        while server.poll() is None:
            client = subprocess.run(on(2, *command, "hn1"), capture_output=True, text=True)
            if client.returncode == 0:
                return float(client.stdout.split()[-2]) * 1e-6
    sys.exit("fi_pingpong has failed.")


def print_table(*rows: list[str]) -> None:
    print(*markdown(list(rows)), "", sep="\n", flush=True)


def time_rounds(programs: dict[Library, Path], rounds: int) -> dict[tuple[str, str], Rounds]:
    """Returns the times by library and row."""
    found: dict[tuple[str, str], Rounds] = defaultdict(dict)
    order = list(programs)
    with hosts(2) as ssh:
        for turn in range(rounds):
            found[BARE, ""][turn] = bare_latency()
            for library in order:
                command = [*launch_command(library, ssh, 2, 1), str(programs[library])]
                for row, seconds in measure(command, list(TITLES)).items():
                    found[library.name, row][turn] = seconds
            order = order[1:] + order[:1]
    return found


def ratio(above: Rounds, below: Rounds) -> float | None:
    """The median of the ratios within each round. A virtual machine's speed changes between rounds,
    so a ratio of medians could compare a fast round with a slow one."""
    turns = above.keys() & below.keys()
    return median(above[turn] / below[turn] for turn in turns) if turns else None


def microseconds(times: Rounds) -> str:
    return figure(median(times.values()) * 1e6) if times else "failed"


def compare_speed(programs: dict[Library, Path], rounds: int) -> None:
    found = time_rounds(programs, rounds)
    names = [library.name for library in programs]
    table = [["2 hosts, in µs", *names, "Best peer / Lucid"]]
    for row, title in TITLES.items():
        gains = [gain for name in names
                 if name != LUCID and (gain := ratio(found[name, row], found[LUCID, row]))]
        table.append([title, *(microseconds(found[name, row]) for name in names),
                      f"{min(gains):.2f}" if gains else ""])
    print_table(*table)
    if cost := ratio(found[LUCID, "pingpong:8"], found[BARE, ""]):
        print(f"Bare libfabric takes {microseconds(found[BARE, ''])} µs for 8 B;",
              f"Lucid takes {cost:.2f} times that.\n")


@contextmanager
def slow_switch(count: int) -> Iterator[None]:
    inside = ["nsenter", f"--net={tempfile.gettempdir()}/test-hosts/net/switch"]
    program = libraries.compile_program(Path("cc"), ROOT / "bench/net/delay.c", OUTPUT / "delay")
    subprocess.run([*inside, "ip", "link", "delete", "br0"], check=True)
    with subprocess.Popen([*inside, str(program), str(round(DELAY * 1e6)),
                           *(f"hn{host}" for host in range(1, count + 1))]) as switch:
        try:
            yield
        finally:
            switch.terminate()


def count_steps(lucid: Library, program: Path) -> None:
    """The ranks do not spin, since there are more of them than cores."""
    table = [["Hosts of 2 ranks", *STEPS.values()]]
    with hosts(16) as ssh, slow_switch(16):
        for count in 2, 4, 8, 16:
            times = measure([*launch_command(lucid, ssh, count, 2), "--set", "spin_time=0",
                             str(program)], list(STEPS))
            table.append([str(count), *(f"{times[row] / DELAY:.1f}" for row in STEPS)])
    print("With 1 ms added to each crossing, in ms:\n")
    print_table(*table)


def measure_scale(lucid: Library, most: int) -> None:
    program = libraries.compile_program(lucid.compiler, ROOT / "bench/net/load.c", OUTPUT / "load")
    table = [["Ranks", "Private KiB at the start", "Peers after collectives", "Peers after a halo",
              "Look-ups", "Private KiB then", "Shared KiB", "Seconds"]]
    with hosts(most // 8) as ssh:
        for count in [count for count in (2, 8, 32, 64) if count * 8 <= most]:
            start = time.perf_counter()
            command = launch_command(lucid, ssh, count, 8)
            command[command.index("timeout") + 1] = str(10 * JOB_SECONDS)
            output = subprocess.check_output([*command, str(program)], text=True)
            table.append([str(count * 8), *re.findall(r"\d+", output),
                          f"{time.perf_counter() - start:.0f}"])
    print_table(*table)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", default=21, type=int, help="of `speed` (default: 21)")
    parser.add_argument("--most-ranks", default=512, type=int, help="for `scale` (default: 512)")
    libraries.add_arguments(parser, libraries.BETWEEN_HOSTS)
    arguments = parser.parse_args()
    if LUCID not in arguments.libraries:
        parser.error(f"--libraries must include {LUCID}")
    programs = {library: libraries.compile_program(library.compiler, ROOT / "bench",
                                                   OUTPUT / library.name, *library.link_flags)
                for library in libraries.chosen_by(arguments)}
    lucid = next(iter(programs))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TMPDIR"] = tempfile.tempdir = folder
        if "speed" in arguments.parts:
            compare_speed(programs, arguments.rounds)
        if "steps" in arguments.parts:
            count_steps(lucid, programs[lucid])
        if "scale" in arguments.parts:
            measure_scale(lucid, arguments.most_ranks)
    for command in failures:
        print("This has failed:", *command, file=sys.stderr)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
