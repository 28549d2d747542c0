"""The command line and file output that the three generators share."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from .tables import TableError


def run(name: str, generate: Callable[..., None], *further_arguments: str) -> None:
    parser = argparse.ArgumentParser(prog=name)
    parser.add_argument("spec", type=Path)
    parser.add_argument("build", type=Path)
    for argument in further_arguments:
        parser.add_argument(argument)
    try:
        generate(**vars(parser.parse_args()))
    except TableError as error:
        sys.exit(str(error))


def write_if_changed(path: Path, text: str) -> None:
    """Leaves an unchanged file untouched, so that nothing that depends on it is rebuilt."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
