"""For the scripts that run steps.c, in a folder beside that of its checkpoints."""

from launching import mpiexec, run
from checkpoint.saving import LUCID, SavingTest, program

STEPS = program("steps")
KILLED = 137


class SteppingTest(SavingTest):
    def setUp(self):
        super().setUp()
        self.top, self.folder = self.folder, self.folder / "work"
        self.folder.mkdir()

    def take(self, *steps, options=(), status=KILLED, **more):
        result = mpiexec("--timeout", 60, *options, STEPS, *steps, cwd=self.folder, **more)
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def try_restart(self, *options, **more):
        return run(LUCID, "restart", "--timeout", 60, *options, self.saved, **more)

    def run_on(self, *options, **more):
        result = self.try_restart(*options, **more)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def write(self, **files):
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def texts(self):
        return {str(path.relative_to(self.folder)): path.read_text()
                for path in self.folder.rglob("*") if path.is_file()}

    def journal_bytes(self):
        """The disk space of the journal's copies, without its links to the job's own files."""
        own = {path.stat().st_ino for path in self.folder.rglob("*")}
        files = {path.stat().st_ino: path.stat() for path in self.saved.glob("journal-*/*/*/*")}
        return sum(status.st_blocks * 512 for inode, status in files.items() if inode not in own)
