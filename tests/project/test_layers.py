"""A layer of the library includes only itself and the layers before it."""

import re
import unittest

from project import SOURCE

LAYERS = re.search(r"set\(LUCID_LAYERS ([^)]+)\)",
                   (SOURCE / "CMakeLists.txt").read_text())[1].split()
FILES = [path for path in SOURCE.glob("src/*/**/*") if path.is_file()]


def layer_of(path):
    return str(path.parent.relative_to(SOURCE / "src"))


def wrong_includes(layer, text):
    allowed = LAYERS[:LAYERS.index(layer) + 1]
    paths = re.findall(r'^\s*#\s*include\s*["<]([\w./]+/[^">]+)', text, re.MULTILINE)
    return [path for path in paths
            if ".." in path or path.rpartition("/")[0] in set(LAYERS) - {*allowed}]


class Layers(unittest.TestCase):
    def test_every_folder_is_a_layer(self):
        folders = {layer_of(path) for path in FILES}
        self.assertEqual(folders - set(LAYERS), set())

    def test_includes_point_one_way(self):
        wrong = [f"{path.relative_to(SOURCE)} includes {name}" for path in FILES
                 for name in wrong_includes(layer_of(path), path.read_text())]
        self.assertEqual(wrong, [])

    def test_a_wrong_include_is_seen(self):
        text = '#include "base/list.h"\n#include "rma/win.h"\n#include "../core/comm.h"\n'
        self.assertEqual(wrong_includes("boot", text), ["rma/win.h", "../core/comm.h"])


if __name__ == "__main__":
    unittest.main()
