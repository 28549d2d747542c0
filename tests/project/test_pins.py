"""What programs and tools rely on stays: symbols, MPI_T's names, and reports that were saved.

New names need no pin to pass. `make pins` adds them all, and never takes one away.
"""

import json
import re
import sys
import unittest

from project import BUILD, SOURCE, WithScratch, exported, run

LUCID = BUILD / "bin/lucid"
PINNED = SOURCE / "tests/project/pinned"


def tool_names():
    names = set()
    for category in json.loads(run(LUCID, "vars", "--json"))["categories"]:
        names.add(f"category {category['name']}")
        names |= {f"setting {entry['name']}" for entry in category["settings"]}
        names |= {f"variable {entry['name']} {entry['class']}" for entry in category["variables"]}
        names |= {f"event {entry['name']}" for entry in category["events"]}
    return names


def symbols(library):
    """Other tests want a profiling name for each function, and lucid_ names are private."""
    names = exported(BUILD / "lib" / library)
    return {name for name in names if not re.match("(?i)pmpi|lucid_", name)}


def present():
    lists = {"tool_names": tool_names(), "c_symbols": symbols("libmpi_abi.so.1")}
    if (BUILD / "lib/libmpi_abi_fortran.so.1").exists():
        lists["fortran_symbols"] = symbols("libmpi_abi_fortran.so.1")
    return lists


def pinned(name):
    return set((PINNED / f"{name}.txt").read_text().splitlines())


class Pins(WithScratch):
    def test_no_name_is_gone(self):
        for name, names in present().items():
            self.assertGreater(len(pinned(name)), 100)
            self.assertEqual(pinned(name) - names, set(), name)

    def test_a_report_of_each_format_opens(self):
        run(BUILD / "bin/mpiexec", "--report", self.scratch / "new.json",
            BUILD / "tests/tools.actor")
        newest = json.loads((self.scratch / "new.json").read_text())["format"]
        for version in range(1, newest + 1):
            path = PINNED / f"report-{version}.json"
            stored, text = json.loads(path.read_text()), run(LUCID, "report", path)
            self.assertEqual(stored["format"], version)
            for words in "4 ranks", "MPI_Allreduce", "heat.c:", stored["findings"][0]["text"][:20]:
                self.assertIn(words, text)
            for name in "again.json", "again.html":
                run(LUCID, "report", path, "-o", self.scratch / name)
            again = json.loads((self.scratch / "again.json").read_text())
            for part in "calls", "places", "traffic":
                self.assertEqual(again[part], stored[part])
            self.assertIn("MPI_Allreduce", (self.scratch / "again.html").read_text())


if __name__ == "__main__" and sys.argv[1:] == ["--extend"]:
    for list_name, all_names in present().items():
        text = "".join(f"{name}\n" for name in sorted(all_names | pinned(list_name)))
        (PINNED / f"{list_name}.txt").write_text(text)
elif __name__ == "__main__":
    unittest.main()
