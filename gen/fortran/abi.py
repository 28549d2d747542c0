"""Reads one ABI's constants, handles and callbacks, as Fortran sees them."""

from dataclasses import dataclass
from pathlib import Path

from ..tables import HANDLE_TYPES, read_constants, read_lines, read_sections


@dataclass(frozen=True)
class Sentinel:
    """A constant that is recognized by its address, such as MPI_IN_PLACE."""

    name: str
    symbol: str
    type: str
    shape: str = ""


@dataclass(frozen=True)
class Callback:
    name: str
    arguments: dict[str, str]
    predefined: list[str]


def parse_callback(line: str) -> Callback:
    signature, _, predefined = line.partition(" ; ")
    name, *words = signature.split()
    arguments = {word.partition(":")[0]: word.partition(":")[2] or "int" for word in words}
    return Callback(name.rstrip(":"), arguments, predefined.split())


def value_in_fortran(name: str, value: str) -> int:
    """Fortran's limits on string lengths are one less, since they include no NUL."""
    return int(value, 0) - name.startswith("MPI_MAX_")


class Abi:
    def __init__(self, spec: Path, table: str) -> None:
        in_c, own = read_constants(spec / table), read_sections(spec / "fortran" / table)
        self.integers = [(name, int(value)) for name, value in own["constants"]]
        self.integers += [(name, value_in_fortran(name, value)) for name, value in in_c["int"]
                          if not name.startswith(("MPI_T_", "MPI_F_"))]
        self.offsets = [(name, int(value, 0)) for name, value in in_c["MPI_Offset"]]
        self.handles = {c_type: [(name, int(value, 0)) for name, value in in_c[c_type]]
                        for c_type in HANDLE_TYPES}
        self.same_handles_below = int(own["handles"][0][1])
        self.status = [line for line, in own["status"]]
        self.sentinels, self.integer_sentinels, self.f08_sentinels = (
            [Sentinel(*columns) for columns in own[heading]]
            for heading in ("sentinels", "integer sentinels", "f08 sentinels"))
        self.places: dict[str, list[str]] = {}
        for sentinel in self.sentinels + self.integer_sentinels + self.f08_sentinels:
            self.places.setdefault(sentinel.name, []).append(sentinel.symbol)
        self.callbacks = [parse_callback(c) for c in read_lines(spec / "fortran/callbacks.txt")]
        self.predefined_procedures = [
            name for c_type, constants in in_c.items() if c_type.endswith("_function *")
            for name, _ in constants]
