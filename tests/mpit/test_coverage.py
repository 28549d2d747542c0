"""No variable or event is declared without a test that watches it."""

import re
import unittest

from commands import SOURCE, listed

TESTS = "\n".join(path.read_text() for path in SOURCE.glob("tests/**/*.[ch]"))
VARIABLES = listed("variables")


def family(test, enumeration, prefix):
    """What a test watches for each item of an enumeration. It fails on an item that it lacks."""
    text = (SOURCE / "tests/mpit" / test).read_text()
    items = next(entry["items"] for entry in VARIABLES if entry["name"] == enumeration)
    return {(f"{prefix}{item}_{suffix}", kind) for item in items for suffix, kind in
            re.findall(r'watch_variable\(\s*\w+\(\w+, "(\w+)"\),\s*(\w+)', text)}


WATCHED = (set(re.findall(r'watch_variable\(\s*"(\w+)",\s*(\w+)', TESTS))
           | family("collectives.c", "lucid_last_collective", "")
           | family("lock_classes.c", "lucid_lock_last_contended", "lock_"))


def unwatched(variables):
    return [f"{entry['name']} ({entry['class']})" for entry in variables
            if (entry["name"].removeprefix("lucid_"), entry["class"]) not in WATCHED]


class Coverage(unittest.TestCase):
    maxDiff = None

    def test_every_variable_is_watched(self):
        self.assertEqual(unwatched(VARIABLES), [], "see tests/watch.h")

    def test_every_event_is_watched(self):
        watched = {"lucid_" + name for name in re.findall(r'watch_event\(\s*"(\w+)"', TESTS)}
        self.assertEqual({entry["name"] for entry in listed("events")} - watched, set())

    def test_a_new_variable_is_noticed(self):
        new = [{"name": "lucid_bcast_mood", "class": "COUNTER"},
               {"name": "lucid_stalls", "class": "LEVEL"}]
        self.assertEqual(len(unwatched(new)), 2)


if __name__ == "__main__":
    unittest.main()
