"""What scripts share: running the commands, and finding the processes of a job."""

import ctypes
import os
import subprocess
import time
import unittest
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

ROOT = Path(os.environ["MPI_ROOT"]).resolve()
MPIEXEC = str(ROOT / "bin" / "mpiexec")
ACTOR = str(ROOT / "tests" / "tools.actor")
ACTOR_SOURCE = Path(__file__).parent / "tools" / "actor.c"
SANITIZE = [f"-fsanitize={name}" for name in
            os.environ.get("MPI_SANITIZE", "").replace("address", "address,undefined").split()]
PATIENCE = 60  # seconds; only a failing test waits this long
PTRACE_SEIZE = 0x4206

# For tests of what only one host has, when LUCID_HOSTS spreads the suite.
on_one_host = mock.patch.dict(os.environ, LUCID_HOSTS="")

# For tests that leave a connection to a rank half made.
LIBFABRIC_LEAK = Path(__file__).resolve().with_name("libfabric_leak.txt")
with_libfabric_leak = mock.patch.dict(
    os.environ, LSAN_OPTIONS=f"print_suppressions=0:suppressions={LIBFABRIC_LEAK}")


def run(*command, **options):
    options.setdefault("text", True)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    return subprocess.run([str(word) for word in command], timeout=PATIENCE, **options)


def mpiexec(*arguments, **options):
    return run(MPIEXEC, *arguments, **options)


def lines(result):
    return sorted(result.stdout.splitlines())


def shell(script):
    return "sh", "-c", script


def on_small_disk(size):
    """A prefix for a folder and a command, which finds a file system of that size there."""
    return ["unshare", "--map-root-user", "--mount",
            *shell(f'mount -t tmpfs -o size={size} small "$0" && exec "$@"')]


def read_until(fd, ending):
    text = b""
    while not text.endswith(ending):
        byte = os.read(fd, 1)
        assert byte, text
        text += byte
    return text


def listening_port(pid):
    sockets = set()
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):  # it has just been closed
            sockets.add(os.readlink(fd))
    for table in Path(f"/proc/{pid}/net").glob("tcp*"):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            if row[3] == "0A" and f"socket:[{row[9]}]" in sockets:
                return int(row[1].partition(":")[2], 16)
    return None


def isolate_network():
    """Leaves this process and its children only a loopback of their own. False if it may not."""
    new_network, new_user, user, group = 0x40000000, 0x10000000, os.geteuid(), os.getegid()
    if ctypes.CDLL(None).unshare(new_network | (new_user if user else 0)):
        return False
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {user} 1")
        Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    return run("ip", "link", "set", "lo", "up").returncode == 0


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


@contextmanager
def traced(thread):
    """As by a debugger that does nothing. It lets go when its own thread ends."""
    with ThreadPoolExecutor(1) as debugger:
        seize = debugger.submit(ctypes.CDLL(None).ptrace, PTRACE_SEIZE, thread, None, None)
        assert seize.result() == 0
        yield


class JobTest(unittest.TestCase):
    """Marks each job's environment, so that the processes that it leaves can be found."""

    def setUp(self):
        os.environ["JOB_MARK"] = uuid.uuid4().hex

    def tearDown(self):
        self.wait_until(lambda: not self.processes())

    def processes(self):
        found = []
        for path in (Path("/proc", pid, "environ") for pid in os.listdir("/proc") if pid.isdigit()):
            try:
                if os.environ["JOB_MARK"].encode() in path.read_bytes():
                    found.append(int(path.parent.name))
            except OSError:
                pass
        return found

    def wait_until(self, condition, seconds=PATIENCE):
        deadline = time.monotonic() + seconds
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.005)

    def start(self, *arguments, **options):
        options = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")} | options
        # A shorter limit would clean up, in time for tearDown, after a job that failed to.
        limit = [] if "--timeout" in arguments else ["--timeout", str(2 * PATIENCE)]
        job = subprocess.Popen([MPIEXEC, *limit, *map(str, arguments)], **options)
        self.enterContext(job)
        self.addCleanup(job.kill)
        return job

    def assert_fails(self, result, status, *phrases):
        self.assertEqual(result.returncode, status, result.stderr)
        said = [line for line in result.stderr.splitlines() if line.startswith("mpiexec: ")]
        self.assertEqual(len(said), 1, result.stderr)
        for phrase in phrases:
            self.assertIn(phrase, said[0])
