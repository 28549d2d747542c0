"""Writes the generated files."""

from pathlib import Path


def write_if_changed(path: Path, text: str) -> None:
    """An untouched file spares the build everything that depends on it."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
