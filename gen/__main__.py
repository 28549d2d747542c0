"""Usage: python3 -m gen SPEC_DIR BUILD_DIR VERSION"""

import argparse
import sys
from pathlib import Path

from .entries import entry_source
from .files import write_if_changed
from .headers import core_header, handle_names, public_header
from .tables import TableError, read_chapters


def main() -> None:
    parser = argparse.ArgumentParser(prog="gen", description="Make C from the tables.")
    parser.add_argument("spec", type=Path)
    parser.add_argument("build", type=Path)
    parser.add_argument("version")
    options = parser.parse_args()
    try:
        chapters = read_chapters(options.spec)
    except TableError as error:
        sys.exit(str(error))
    header = public_header(options.spec, chapters, options.version)
    write_if_changed(options.build / "include/mpi.h", header)
    types_only = public_header(options.spec, [], options.version)
    write_if_changed(options.build / "generated/types_only/mpi.h", types_only)
    write_if_changed(options.build / "generated/handle_names.def", handle_names(options.spec))
    for chapter in chapters:
        folder = options.build / "generated" / chapter.layer
        write_if_changed(folder / f"{chapter.name}_api.h", core_header(chapter))
        write_if_changed(folder / f"{chapter.name}_entry.c", entry_source(chapter))


main()
