"""The ranks' input and output, through pipes and on a terminal."""

import os
import pty
import random
import signal
import subprocess
import unittest

from launching import MPIEXEC, PATIENCE, JobTest, lines, mpiexec, read_until, state_of


class Pipes(JobTest):
    def test_input_reaches_rank_0_exactly(self):
        data = random.Random(1).randbytes(100_000_000)
        slow = "sleep 0.2; dd bs=1000 count=999 status=none; sleep 0.2; cat"
        self.assertTrue(mpiexec("-n", 3, "sh", "-c", slow, input=data, text=False).stdout == data)

    def test_long_lines_stay_whole_and_in_order(self):
        script = ('for n in 1 70000 5000 300000 65536; do'
                  ' head -c $n /dev/zero | tr "\\0" $(printf %x $LUCID_RANK); echo; done')
        seen = {}
        for line in mpiexec("-n", 16, "--tag-output", "sh", "-c", script).stdout.splitlines():
            tag, text = line.split(" ")
            self.assertEqual(set(text), {f"{int(tag[1:-1]):x}"})
            seen.setdefault(tag, []).append(len(text))
        self.assertEqual(list(seen.values()), [[1, 70000, 5000, 300000, 65536]] * 16)

    def test_line_written_with_a_pause_stays_whole(self):
        result = mpiexec("-n", 3, "sh", "-c", "printf a$LUCID_RANK; sleep 0.3; echo b$LUCID_RANK")
        self.assertEqual(lines(result), ["a0b0", "a1b1", "a2b2"])

    def test_unfinished_last_lines_do_not_run_together(self):
        self.assertEqual(mpiexec("-n", 2, "printf", "end").stdout, "end\nend")

    def test_output_and_error(self):
        command = "--tag-output", "sh", "-c", "echo 1; echo 2 >&2; echo 3"
        result = mpiexec(*command)
        self.assertEqual((result.stdout, result.stderr), ("[0] 1\n[0] 3\n", "[0] 2\n"))
        result = mpiexec(*command, stderr=subprocess.STDOUT)
        self.assertEqual(result.stdout, "[0] 1\n[0] 2\n[0] 3\n")

    def test_prompt_shows(self):
        job = self.start("sh", "-c", 'printf "name? "; read name; echo "hello $name"')
        read_until(job.stdout.fileno(), b"name? ")
        self.assertEqual(job.communicate(b"you\n"), (b"hello you\n", b""))

    def test_closed_reader_ends_the_job(self):
        job = self.start("yes", ":", "sleep", 600)
        job.stdout.readline()
        job.stdout.close()
        self.assertEqual((job.wait(), job.stderr.read()), (128 + signal.SIGPIPE, b""))

    def test_stuck_reader_does_not_block_the_timeout(self):
        self.assertEqual(self.start("--timeout", "50 MS", "yes").wait(PATIENCE), 124)

    def test_full_disk_is_a_failure(self):
        with open("/dev/full", "w") as full:
            self.assert_fails(mpiexec("echo", stdout=full), 1, "No space left")

    def test_closed_streams(self):
        result = mpiexec("-n", 2, "sh", "-c", "cat; echo", preexec_fn=lambda: os.closerange(0, 3))
        self.assertEqual(result.returncode, 0)


class Terminal(JobTest):
    def start_on_terminal(self, *command):
        pid, self.terminal = pty.fork()
        if pid == 0:
            os.execvp("env", ["env", "--default-signal", *command])
        self.addCleanup(os.close, self.terminal)
        return pid

    def test_control_c(self):
        pid = self.start_on_terminal(MPIEXEC, "--timeout", str(PATIENCE), "-n", "2",
                                     "sh", "-c", "echo up; exec sleep 600")
        read_until(self.terminal, b"up\r\nup\r\n")
        os.write(self.terminal, b"\x03")
        read_until(self.terminal, b"ended the job on signal 2 (Interrupt)\r\n")
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), -signal.SIGINT)

    def test_control_z_and_fg(self):
        rank = 'echo $$ up; read word; echo "got $word"'
        pid = self.start_on_terminal("bash", "-mc", '"$@"; echo paused; read; fg', "-", MPIEXEC,
                                     "--timeout", str(PATIENCE), "sh", "-c", rank)
        rank_pid = int(read_until(self.terminal, b" up").split()[-2])
        os.write(self.terminal, b"\x1a")
        read_until(self.terminal, b"paused")
        self.wait_until(lambda: state_of(rank_pid) == "T")
        os.write(self.terminal, b"\nword\n")
        read_until(self.terminal, b"got word")
        self.assertEqual(os.waitpid(pid, 0)[1], 0)

    def test_unanswered_prompt_does_not_hold_others_for_ever(self):
        pid = self.start_on_terminal(MPIEXEC, "--timeout", str(PATIENCE),
                                     "sh", "-c", 'trap "" USR1; printf "? "; read word', ":",
                                     "sh", "-c", 'trap "echo news; exit" USR1; echo up;'
                                     "while :; do sleep 0.02; done")
        if b"? " not in read_until(self.terminal, b"up\r\n"):
            read_until(self.terminal, b"? ")
        os.kill(pid, signal.SIGUSR1)
        self.assertEqual(read_until(self.terminal, b"news\r\n").strip(), b"news")
        os.write(self.terminal, b"\n")
        self.assertEqual(os.waitpid(pid, 0)[1], 0)


if __name__ == "__main__":
    unittest.main()
