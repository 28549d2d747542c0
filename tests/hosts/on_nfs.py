"""The tests of files and of checkpoints, with their folders on a real NFS that has two clients.
`make test-nfs` runs this under test-guest. Arguments choose tests, by parts of their names."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from launching import MPIEXEC, ROOT

TESTS = Path(__file__).resolve().parents[1]
SERVER, CLIENT = Path("/run/export"), Path("/run/nfs")
PROGRAM_SECONDS, SCRIPT_SECONDS = 300, 1800


def programs():
    """Each run of tests/io, with its ranks dealt to the clients in turn."""
    for source in sorted(TESTS.glob("io/*.c")):
        runs = re.findall(r"(?m)^// RUN: ranks=(\S+)(.*)", source.read_text())
        for number, (counts, rest) in enumerate(runs, 1):
            if "SIMULATED" in rest or "one_host" in rest:
                continue
            for ranks in counts.split(","):
                yield f"io.{source.stem}.{number}.n{ranks}", [
                    *re.findall(r"\w+=\S+", rest), MPIEXEC, "--timeout", PROGRAM_SECONDS,
                    "--hosts", "c1,c2", "--map-by", "node", "-n", ranks,
                    ROOT / f"tests/io.{source.stem}"]


def scripts():
    """These run on one client; in_guest.py has those for two. test_power.py brings its own disk."""
    for script in sorted(TESTS.glob("checkpoint/test_*.py")):
        if script.stem != "test_power":
            yield f"checkpoint.{script.stem}", [sys.executable, "-B", script, "-v"]
    for script, tests in ("test_saving", []), ("test_saving_files", ["OneMachine"]):
        yield f"hosts.{script}", [sys.executable, "-B", TESTS / f"hosts/{script}.py", "-v", *tests]


def on_client(name, command):
    return ["guest-on", "c1", "env", "-C", CLIENT / name, f"TMPDIR={CLIENT / name}", *command]


def passes(name, command):
    (SERVER / name).mkdir()
    began = time.monotonic()
    result = subprocess.run(["timeout", "-k", "5", str(SCRIPT_SECONDS), *map(str, command)])
    print(f"{name}: {'FAILED' if result.returncode else 'passed'}",
          f"in {time.monotonic() - began:.0f} s", flush=True)
    shutil.rmtree(SERVER / name, ignore_errors=True)
    return result.returncode == 0


def main():
    subprocess.run(["guest-nfs"], check=True)
    os.environ |= {"LUCID_SSH": "guest-ssh", "MPI_ROOT": str(ROOT), "PYTHONPATH": str(TESTS),
                   "LUCID_SPIN_TIME": "20us", "TEST_PERCENT": "10"}
    commands = {name: on_client(name, command) for name, command in [*programs(), *scripts()]}
    chosen = {name: command for part in sys.argv[1:] or [""]
              for name, command in commands.items() if part in name}
    failed = [name for name, command in chosen.items() if not passes(name, command)]
    if failed or not chosen:
        sys.exit(f"Failed: {' '.join(failed)}" if failed else "No test has such a name")


if __name__ == "__main__":
    main()
