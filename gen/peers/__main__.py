"""Usage: python3 -m gen.peers SPEC_DIR BUILD_DIR"""

import argparse
import sys
from pathlib import Path

from ..files import write_if_changed
from ..headers import core_header
from ..tables import TableError, read_chapter, read_chapters, read_kinds
from .arguments import Roles
from .constants import constants_header, handles_table, read_sections, read_standard
from .entries import entry_source

PEERS = ["mpich", "openmpi"]


def generate(spec: Path, folder: Path) -> None:
    standard = read_standard(spec)
    for peer in PEERS:
        sections = read_sections(spec / f"peers/{peer}.txt")
        write_if_changed(folder / peer / "constants.h", constants_header(sections, standard))
        write_if_changed(folder / peer / "handles.def", handles_table(sections, standard))
    legacy = read_chapter(spec / "peers/legacy.txt", read_kinds(spec / "kinds.txt"))
    write_if_changed(folder / "legacy_api.h", core_header(legacy))
    roles = Roles(spec / "peers/parameters.txt")
    for chapter in [*read_chapters(spec), legacy]:
        write_if_changed(folder / f"{chapter.layer}_{chapter.name}.c", entry_source(chapter, roles))


def main() -> None:
    parser = argparse.ArgumentParser(prog="gen.peers", description="Make the peers' faces.")
    parser.add_argument("spec", type=Path)
    parser.add_argument("build", type=Path)
    options = parser.parse_args()
    try:
        generate(options.spec, options.build / "generated/peers")
    except TableError as error:
        sys.exit(str(error))


main()
