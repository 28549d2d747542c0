"""What the fuzzers share: seeded damage to good input. TEST_EFFORT multiplies their rounds."""

import os
import random
import re
import tempfile
from pathlib import Path

from launching import SANITIZE, JobTest

NUMBERS = [0, 1, -1, 2, 255, 256, 65536, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63 - 1, 2**63,
           10**30]
PIECES = [b" ", b"\t", b"\r\n", b"\n", b"=", b":", b",", b"#", b"-", b".", b'"', b"%n%s", b"\\",
          b"\x1b[2J", b"\xff", b"\xef\xbb\xbf", b"e99", b"nan", b"9" * 40, b"x" * 5000]


class FuzzTest(JobTest):
    def setUp(self):
        super().setUp()
        self.dice = random.Random(int(os.environ.get("TEST_SEED", 1)))
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def rounds(self, count):
        return range(int(count * float(os.environ.get("TEST_EFFORT", 0.3 if SANITIZE else 1))))

    def damaged_text(self, text):
        for _ in range(self.dice.choice([1, 1, 2, 4])):
            start = self.dice.randint(0, len(text))
            end = start + self.dice.choice([0, 0, 1, 3, 20])
            numbers = list(re.finditer(rb"\d+", text))
            new = self.dice.choice([b"", self.dice.choice(PIECES), self.dice.randbytes(1),
                                    text[start:end] * 2, None, None])
            if new is None:
                new = b"%d" % self.dice.choice(NUMBERS)
                start, end = self.dice.choice(numbers).span() if numbers else (start, end)
            text = text[:start] + new + text[end:]
        return text

    def damaged_words(self, data):
        """Small numbers are likely to be counts and offsets, so most changes go to them."""
        words = [data[i:i + 4] for i in range(0, len(data), 4)]
        small = [i for i, word in enumerate(words) if word[2:] == b"\0\0" and any(word)]
        for _ in range(self.dice.choice([1, 1, 3, 10])):
            place = self.dice.choice(small if small and self.dice.random() < 0.7
                                     else range(len(words)))
            old = int.from_bytes(words[place], "little")
            new = self.dice.choice([*NUMBERS, old + 1, old - 1, old * 2]) % 2**32
            words[place] = new.to_bytes(4, "little")[:len(words[place])]
        return b"".join(words)

    def assert_orderly(self, result, statuses, given):
        """It succeeded or said why not, and no sanitizer spoke."""
        self.assertIn(result.returncode, statuses, (given, result.stderr))
        self.assertNotRegex(result.stderr, "Sanitizer|runtime error|#0 ", given)
        self.assertTrue(result.returncode == 0 or result.stderr or result.stdout, given)
