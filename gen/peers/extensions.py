"""Reads spec/peers/extensions.txt, and writes the functions that only report an error."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..entries import block
from ..headers import BANNER
from ..tables import read_sections


def alternatives(word: str) -> list[str]:
    """Expands braces as a shell does."""
    match = re.search(r"{([^}]*)}", word)
    if not match:
        return [word]
    return [name for part in match[1].split(",")
            for name in alternatives(word[:match.start()] + part + word[match.end():])]


@dataclass(frozen=True)
class Unsupported:
    c_name: str
    parameters: list[str]
    has_error_code: bool

    @property
    def has_choice(self) -> bool:
        return any(name.endswith("buf") or name == "value" for name in self.parameters)

    def prototype(self, comm_type: str) -> str:
        """Only `comm` is read. Each argument takes one word, whatever its real type."""
        declared = [f"{comm_type} comm" if name == "comm" else f"uintptr_t {name}"
                    for name in self.parameters]
        return f"int P{self.c_name}({', '.join(declared)})"

    def in_c(self) -> list[str]:
        comm = "comm" if "comm" in self.parameters else "peer_null(MPI_COMM_NULL)"
        body = f'return peer_unsupported("{self.c_name}", {comm}, __builtin_return_address(0));'
        if not self.has_error_code:
            body = f'peer_unsupported_fatally("{self.c_name}");'
        return [*block("EXPORT " + self.prototype("peer_handle"), [body]),
                f"INTERCEPTABLE({self.c_name});", ""]

    def in_fortran(self, name: str) -> list[str]:
        declared = [f"const MPI_Fint *{parameter}" for parameter in self.parameters]
        passed = ["TO_C(Comm, *comm)" if each == "comm" else "0" for each in self.parameters]
        return [self.prototype("MPI_Comm") + ";",
                *block(f"static void {name}({', '.join(declared)}, MPI_Fint *ierror)",
                       ["ENTER();", f"finish(ierror, P{self.c_name}({', '.join(passed)}));"])]


def full_name(name: str) -> str:
    return name if name.startswith(("MPI_", "OMPI_")) else "MPIX_" + name


class Extensions:
    def __init__(self, spec: Path) -> None:
        self.table = read_sections(spec / "peers/extensions.txt")
        # By the C name of the standard function.
        self.aliases = {"MPI_" + function.replace("<same>", name): full_name(name)
                        for names, function in self.table["aliases"]
                        for name in alternatives(names)}

    def unsupported(self, peer: str) -> list[Unsupported]:
        return [Unsupported(full_name(name), parameters.split(), "no_error_code" not in flags)
                for names, parameters, *flags in self.table[peer] for name in alternatives(names)]

    def source(self, peer: str) -> str:
        lines = [BANNER, '#include "api/peer/entry.h"', ""]
        return "\n".join(lines + [line for each in self.unsupported(peer) for line in each.in_c()])
