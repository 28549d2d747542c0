#!/usr/bin/env python3
"""Compares a Lucid build with the MPI standard's list of functions and its ABI header."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fortran_faults import fortran_faults

FUNCTION = re.compile(r"(?!typedef)[\w *]+?\b(P?MPIX?_\w+) ?\(.*\)$")
PARAMETER = re.compile(r"(\w+|\.\.\.)(?:\[\w*\])*[,)]")
STATUS_FIELDS = ["MPI_SOURCE", "MPI_TAG", "MPI_ERROR"]

Signatures = dict[str, list[str]]


def output_of(*command: str | Path, source: str = "") -> str:
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True,
                          check=True).stdout


def exports_of(library: Path) -> list[str]:
    return output_of("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()


class Header:
    """What an mpi.h declares."""

    def __init__(self, path: Path) -> None:
        self.include = f'#include "{path.resolve()}"\n'
        text = output_of("cc", "-E", "-P", "-xc", "-", source=self.include)
        macros = output_of("cc", "-E", "-dM", "-xc", "-", source=self.include)
        outline = re.sub(r"{[^}]*}", "{}", text)
        self.statements = [" ".join(s.split()) for s in outline.split(";") if "MPI" in s]
        self.constants = {*re.findall(r"^#define (MPI_\w+) \S", macros, re.MULTILINE),
                          *re.findall(r"\b(MPI_\w+)\s*=", text)}
        self.types = {match[1] for statement in self.statements
                      if (match := re.match(r"typedef[^(]*\b(MPI_\w+)$", statement))
                      and not match[1].endswith("_fn")}

    def prototypes(self) -> dict[str, str]:
        return {m[1]: m[0] for m in map(FUNCTION.match, self.statements) if m}

    def signatures(self) -> Signatures:
        """Each function's parameter names."""
        return {function: [name for name in PARAMETER.findall(prototype) if name != "void"]
                for function, prototype in self.prototypes().items()}

    def evaluate(self, expressions: list[str]) -> list[str]:
        lines = "".join(f'printf("%lld\\n", (long long)(intptr_t)({e}));\n' for e in expressions)
        source = (f"{self.include}#include <stddef.h>\n#include <stdint.h>\n#include <stdio.h>\n"
                  f"int main(void) {{\n{lines}}}\n")
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder, "values")
            output_of("cc", "-xc", "-", "-o", program, source=source)
            return output_of(program).split()


def standard_signatures(path: Path) -> Signatures:
    """The standard's C functions and their parameter names, large-count forms included."""
    signatures = {}
    for function in json.loads(path.read_text()).values():
        traits = function["attributes"]
        if not traits["c_expressible"] or traits["callback"] or traits["predefined_function"]:
            continue
        parameters = [p for p in function["parameters"] if "c_parameter" not in p["suppress"]]
        names = ["..." if p["kind"] == "VARARGS" else p["name"] for p in parameters]
        signatures[function["name"]] = [n for n, p in zip(names, parameters) if not p["large_only"]]
        if any(p["kind"].startswith("POLY") for p in parameters):
            signatures[function["name"] + "_c"] = names
    return signatures


def function_faults(standard: Signatures, reference: Header, ours: Header,
                    library: Path) -> Iterator[str]:
    """The list and the header spell a few parameters differently; either spelling will do."""
    declared, respelled = ours.signatures(), reference.signatures()
    exported = exports_of(library)
    for name, parameters in standard.items():
        absent = [n for n in (name, "P" + name) if n not in declared or n not in exported]
        if absent:
            yield f"{absent[0]} is missing"
        elif declared[name] not in (parameters, respelled.get(name)):
            yield f"{name} takes {declared[name]}; the standard says {parameters}"


def prototype_faults(reference: Header, ours: Header) -> Iterator[str]:
    """Repeats the reference's declarations after ours, which C allows only if they agree."""
    repeated = [s for s in reference.statements if "{" not in s]
    source = ours.include + "#line 1\n" + "".join(f"{s};\n" for s in repeated)
    result = subprocess.run(["cc", "-std=c11", "-fsyntax-only", "-xc", "-"], input=source,
                            text=True, stderr=subprocess.PIPE, check=False)
    errors = re.findall(r"<stdin>:(\d+):\d+: error: (.*)", result.stderr)
    if result.returncode and not errors:
        yield result.stderr
    for line, message in errors:
        yield f"{message}; the ABI says {repeated[int(line) - 1]}"


def value_faults(reference: Header, ours: Header) -> Iterator[str]:
    """Compares each constant's value and type, each type's size, and the layout of a status."""
    for name in sorted((reference.constants - ours.constants) | (reference.types - ours.types)):
        yield f"{name} is missing"
    types = sorted(reference.types & ours.types)
    expressions = [f"offsetof(MPI_Status, {field})" for field in STATUS_FIELDS]
    expressions += [f"{query}({name})" for name in types for query in ("sizeof", "_Alignof")]
    for name in sorted(reference.constants & ours.constants):
        expressions += [name, f"sizeof({name})"]
        expressions += [f"_Generic({name}, {kind}: 1, default: 0)" for kind in types]
    for expression, theirs, mine in zip(expressions, reference.evaluate(expressions),
                                        ours.evaluate(expressions), strict=True):
        if theirs != mine:
            yield f"{expression} is {mine}; the ABI says {theirs}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("apis", type=Path, help="the MPI Forum's list of functions, apis.json")
    parser.add_argument("header", type=Path, help="the MPI Forum's mpi.h for the standard ABI")
    parser.add_argument("--lucid", type=Path, default=Path("build/release"), metavar="DIR",
                        help="Lucid's build tree or installation (default: build/release)")
    arguments = parser.parse_args()
    library = arguments.lucid / "lib/libmpi_abi.so.1"
    for path in (arguments.apis, arguments.header, library):
        if not path.is_file():
            parser.error(f"{path} is not a file")
    standard = standard_signatures(arguments.apis)
    reference, ours = Header(arguments.header), Header(arguments.lucid / "include/mpi.h")
    faults = [*function_faults(standard, reference, ours, library),
              *prototype_faults(reference, ours), *value_faults(reference, ours)]
    if (sources := arguments.lucid / "generated/fortran").is_dir():
        faults += fortran_faults(list(json.loads(arguments.apis.read_text()).values()), sources,
                                 exports_of(library.with_name("libmpi_abi_fortran.so.1")))
    else:
        print("Fortran is not compared: that takes a build tree that has it")
    print(*faults, f"{len(faults)} differences in {len(standard)} functions, "
          f"{len(reference.constants)} constants and {len(reference.types)} types", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
