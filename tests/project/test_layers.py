"""The folders show the design: what each may include, and how many files it may hold.

Each check takes a tree, which maps the paths of files to their text, and returns what is wrong.
"""

import os
import re
import unittest
from collections import Counter
from os.path import dirname

from project import SOURCE

LAYERS = re.search(r"set\(LUCID_LAYERS ([^)]+)\)",
                   (SOURCE / "CMakeLists.txt").read_text())[1].split()
MOST_FILES = 45
CODE = ("src/", "tools/", "common/")
GENERATOR = ("gen/", "spec/")
TREE = {str(path.relative_to(SOURCE)): path.read_text(errors="replace")
        for top in CODE + GENERATOR for path in sorted(SOURCE.glob(f"{top}**/*"))
        if path.is_file() and "__pycache__" not in path.parts}


def includes(tree):
    """Yields (file, header) for each include, with the paths of both from the top of the tree.

    The generator and its tables count as including the headers that they name for generated code.
    A generated header counts as being in the folder of src/ that its name starts with.
    """
    for path, text in tree.items():
        pattern = (r'(?:"|^include )([\w/]+\.(?:h|def))\b' if path.startswith(GENERATOR)
                   else r'^\s*#\s*include\s*["<]([^">]+)')
        for name in re.findall(pattern, text, re.MULTILINE):
            roots = [dirname(path), ".", *(["src", "tools"] if path.startswith("src/")
                                           else ["tools", "src"])]
            places = [os.path.normpath(f"{root}/{name}") for root in roots]
            places = [place for place in places if place in tree]
            if places or dirname(name) in LAYERS:
                yield path, places[0] if places else f"src/{name}"


def layer_of(path):
    return dirname(path).removeprefix("src/")


def upward_includes(tree):
    """A layer of the library includes only itself, the layers before it and common/.

    It may also include its parent folder, which declares the interface that it implements.
    """
    return [f"{path} includes {header}" for path, header in includes(tree)
            if path.startswith("src/") and not header.startswith("common/")
            and dirname(header) != dirname(dirname(path))
            and layer_of(header) not in LAYERS[:LAYERS.index(layer_of(path)) + 1]]


def is_private(text):
    first_comment = re.match(r"(//.*\n)*", text)[0]
    return "Private to " in re.sub(r"\s*\n// *", " ", first_comment)


def outside_includes(tree):
    return [(path, header) for path, header in includes(tree)
            if header.startswith("src/") and not path.startswith(dirname(header) + "/")]


def private_includes(tree):
    """A header whose first comment says "Private to ..." is included only inside its folder."""
    return [f"{path} includes {header}" for path, header in outside_includes(tree)
            if is_private(tree.get(header, ""))]


def unmarked_headers(tree):
    """A header that no other folder includes says "Private to this folder."."""
    public = {header for _, header in outside_includes(tree)}
    return [path for path, text in tree.items() if path.startswith("src/") and path.endswith(".h")
            and path not in public and not is_private(text)]


def border_crossings(tree):
    """The commands use no file of src/, and common/ uses none of src/ or tools/."""
    wrong = []
    for top, forbidden in ("tools/", ("src/",)), ("common/", ("src/", "tools/")):
        wrong += [f"{path} includes {header}" for path, header in includes(tree)
                  if path.startswith(top) and header.startswith(forbidden)]
        wrong += [f"{path} names {folder}" for path, text in tree.items() for folder in forbidden
                  if path.startswith(top) and path.endswith(("CMakeLists.txt", ".cmake"))
                  and re.search(rf"/{folder[:-1]}\b", re.sub("#.*", "", text))]
    return wrong


def crowded_folders(tree):
    counts = Counter(dirname(path) for path in tree if path.startswith(CODE))
    return [f"{folder} has {count} files" for folder, count in counts.items() if count > MOST_FILES]


class TheSource(unittest.TestCase):
    maxDiff = None

    def test_every_folder_of_the_library_is_a_layer(self):
        folders = {layer_of(path) for path in TREE if path.startswith("src/")}
        self.assertEqual(folders - {"src"}, set(LAYERS))

    def test_includes_point_one_way(self):
        self.assertEqual(upward_includes(TREE), [])

    def test_private_headers_stay_in_their_folders(self):
        self.assertEqual(private_includes(TREE), [])

    def test_headers_that_no_other_folder_includes_are_marked_private(self):
        self.assertEqual(unmarked_headers(TREE), [])

    def test_commands_and_common_use_nothing_of_the_library(self):
        self.assertEqual(border_crossings(TREE), [])

    def test_no_folder_is_crowded(self):
        self.assertEqual(crowded_folders(TREE), [])


class EachCheckCanFail(unittest.TestCase):
    HEADERS = {"src/base/list.h": "// Lists.\n#pragma once\n// Private to nobody.\n",
               "src/core/queue.h": "// Queues. Private\n// to this folder.\n",
               "tools/text.h": "", "common/log.h": ""}

    def tree(self, path, *headers):
        return self.HEADERS | {path: "".join(f'#include "{name}"\n' for name in headers)}

    def test_an_upward_include(self):
        tree = self.tree("src/boot/a.c", "base/list.h", "common/log.h", "rma/rma_api.h",
                         "../core/queue.h", "tools/text.h")
        self.assertEqual(upward_includes(tree),
                         [f"src/boot/a.c includes {header}" for header in
                          ("src/rma/rma_api.h", "src/core/queue.h", "tools/text.h")])

    def test_a_private_header(self):
        tree = self.tree("src/rma/a.c", "base/list.h", "core/queue.h") | {
            "src/core/a.c": '#include "core/queue.h"\n#include "queue.h"\n',
            "spec/a.txt": "include core/queue.h\n", "gen/a.py": 'names = ["core/queue.h"]\n'}
        self.assertEqual(private_includes(tree), [f"{path} includes src/core/queue.h" for path in
                                                  ("src/rma/a.c", "spec/a.txt", "gen/a.py")])

    def test_an_unmarked_header(self):
        self.assertEqual(unmarked_headers(self.tree("src/base/a.c", "list.h")), ["src/base/list.h"])
        self.assertEqual(unmarked_headers(self.tree("src/core/a.c", "base/list.h")), [])

    def test_a_command_that_includes_the_library(self):
        tree = self.tree("tools/lucid/a.c", "text.h", "common/log.h", "base/list.h")
        self.assertEqual(border_crossings(tree), ["tools/lucid/a.c includes src/base/list.h"])

    def test_a_command_that_compiles_the_library(self):
        tree = {"tools/lucid/CMakeLists.txt": "add_command(lucid ../../src/mpit/names.c)\n",
                "tools/CMakeLists.txt": "# Nothing of ../src\n"}
        self.assertEqual(border_crossings(tree), ["tools/lucid/CMakeLists.txt names src/"])

    def test_common_that_includes_its_users(self):
        tree = self.tree("common/a.c", "log.h", "src/base/list.h", "../tools/text.h")
        self.assertEqual(border_crossings(tree), ["common/a.c includes src/base/list.h",
                                                  "common/a.c includes tools/text.h"])

    def test_a_crowded_folder(self):
        tree = {f"{folder}/{i}.c": "" for folder, count in
                (("tools/a", MOST_FILES), ("tools/a/b", MOST_FILES + 1)) for i in range(count)}
        self.assertEqual(crowded_folders(tree), [f"tools/a/b has {MOST_FILES + 1} files"])


if __name__ == "__main__":
    unittest.main()
