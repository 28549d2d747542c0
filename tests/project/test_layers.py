"""A layer of the library includes only itself and the layers before it."""

import re
import unittest

from project import SOURCE

LAYERS = re.search(r"set\(LUCID_LAYERS ([^)]+)\)",
                   (SOURCE / "CMakeLists.txt").read_text())[1].split()


def wrong_includes(layer, text):
    allowed = LAYERS[:LAYERS.index(layer) + 1]
    folders = re.findall(r'^\s*#\s*include\s*["<](([\w.]+)/[^">]+)', text, re.MULTILINE)
    return [path for path, folder in folders if ".." in path or folder in set(LAYERS) - {*allowed}]


class Layers(unittest.TestCase):
    def test_every_folder_is_a_layer(self):
        folders = {path.parent.name for path in SOURCE.glob("src/*/*")}
        self.assertEqual(folders - set(LAYERS), set())

    def test_includes_point_one_way(self):
        wrong = [f"{path.relative_to(SOURCE)} includes {name}" for path in SOURCE.glob("src/*/*")
                 for name in wrong_includes(path.parent.name, path.read_text())]
        self.assertEqual(wrong, [])

    def test_a_wrong_include_is_seen(self):
        text = '#include "base/list.h"\n#include "abi/entry.h"\n#include "../core/comm.h"\n'
        self.assertEqual(wrong_includes("shm", text), ["abi/entry.h", "../core/comm.h"])


if __name__ == "__main__":
    unittest.main()
