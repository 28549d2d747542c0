"""Translates the arguments of one function between a peer's ABI and the standard one.

In the C text, `name_` is an argument as the program gave it, and `name` is its standard form. Most
handles are not translated here; see PeerHandle in entries.py.
"""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from ..entries import block
from ..headers import declare, public_parameter
from ..tables import HANDLE_TYPES, Function, Parameter, TableError, read_sections


class Roles:
    """Applies spec/peers/parameters.txt."""

    def __init__(self, path: Path) -> None:
        self.patterns = read_sections(path)

    def of(self, function: Function, parameter: Parameter) -> tuple[str, str]:
        """The role and its C code, in which $0 and $1 become the function's first parameters."""
        names = {"parameters": f"{function.name}.{parameter.name}", "kinds": parameter.kind.name}
        for section, name in names.items():
            for pattern, role, *code in self.patterns[section]:
                if fnmatch(name.lower(), pattern.lower()):
                    return role, re.sub(r"\$(\d)", lambda m: function.parameters[int(m[1])].name,
                                        "".join(code))
        return "handle" if parameter.kind.small in HANDLE_TYPES else "plain", ""


@dataclass
class Translation:
    declared: str  # in the peer's prototype
    passed: str
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    is_late: bool = False  # it may use the standard forms of the scalars


def peer_type(c_type: str) -> str:
    return "void *" if c_type == "MPI_File" else "peer_handle"


def object_class(c_type: str) -> str:
    return c_type.removeprefix("MPI_").lower() + "_class"


def handle_arguments(c_type: str) -> str:
    """The arguments that identify a handle type to the functions of src/api/peer."""
    return f"{c_type.upper()}_NULL, &{object_class(c_type)}"


class Translator:
    def __init__(self, function: Function, parameter: Parameter, roles: Roles) -> None:
        self.function, self.parameter = function, parameter
        self.name, self.given = parameter.name, parameter.name + "_"
        self.c_type = function.c_type(parameter)
        self.role, self.code = roles.of(function, parameter)
        self.declared = public_parameter(function, parameter, self.given)
        if self.role == "handle":
            self.declared = self.declared.replace(self.c_type, peer_type(self.c_type))

    @property
    def is_direct(self) -> bool:
        """Whether it is a handle that reaches the checks as the program gave it."""
        return self.role == "handle" and self.parameter.kind.is_handle and self.c_type != "MPI_File"

    def convert(self, way: str, value: str) -> str:
        if self.role == "handle":
            name = "peer_file" if self.c_type == "MPI_File" else "peer_handle"
            return f"{name}_{way}({value}, {handle_arguments(self.c_type)})"
        name = "peer_error" if self.role == "error" else self.role
        return f"({self.c_type})(intptr_t){name}_{way}((intptr_t){value})"

    def unchanged(self) -> Translation:
        local = public_parameter(self.function, self.parameter, self.name)
        local = re.sub(r"(\w+)\[\]$", r"*\1", local)
        return Translation(self.declared, self.name, [f"{local} = {self.given};"])

    def scalar(self) -> Translation:
        name, given, local = self.name, self.given, declare(self.c_type, self.name)
        if not self.parameter.writes:
            return Translation(self.declared, name, [f"{local} = {self.convert('in', given)};"])
        # An output is written only if the call has changed it.
        first = "NULL" if self.role == "handle" else f"({self.c_type})PEER_INVALID"
        if self.parameter.reads:
            first = f"{given} ? {self.convert('in', '*' + given)} : {first}"
        return Translation(
            self.declared, f"{given} ? &{name} : NULL",
            [f"{local} = {first};", f"const {self.c_type} {name}_before = {name};"],
            [f"if ({given} && {name} != {name}_before)",
             f"    *{given} = {self.convert('out', name)};"])

    def length(self) -> str:
        length = self.code or self.parameter.length or ""
        if not self.code and not length.isidentifier():
            if self.role == "handle":
                raise TableError(f"peers/parameters.txt needs the length of {self.function.name}."
                                 f"{self.name}")
            return ""
        return f"const int64_t {self.name}_length = {self.given} ? max64({length}, 0) : 0;"

    def array(self) -> Translation:
        p, name, given = self.parameter, self.name, self.given
        if not self.length():  # an array of ranks that cannot hold constants
            return self.unchanged()
        loop = f"for (int64_t i = 0; i < {name}_length; i++)"
        store = f"{given}[i] = {self.convert('out', f'{name}[i]')};"
        if not p.reads and self.role != "handle":
            local = f"{declare(self.c_type, '*' + name)} = {given};"
            return Translation(self.declared, name, [local, self.length()],
                               block(loop, [store]), is_late=True)
        value = self.convert("in", f"{given}[i]") if p.reads else "NULL"
        before = [self.length(), f"PEER_ARRAY({self.c_type}, {name});",
                  *block(loop, [f"{name}[i] = {value};"])]
        after = block(loop, [f"if ({name}[i])", "    " + store]) if p.writes else []
        return Translation(self.declared, f"{given} ? {name} : NULL", before, after, is_late=True)

    def status_in(self) -> Translation:
        return Translation(f"const struct peer_status *{self.given}",
                           f"peer_status_in({self.given}, &{self.name})",
                           [f"MPI_Status {self.name};"])

    def status_out(self) -> Translation:
        return Translation(f"struct peer_status *{self.given}",
                           f"peer_status_blank({self.given}, &{self.name})",
                           [f"MPI_Status {self.name};"],
                           [f"peer_status_out({self.given}, &{self.name});"])

    def statuses(self) -> Translation:
        name, given = self.name, self.given
        loop = f"for (int64_t i = 0; i < {name}_length; i++)"
        return Translation(
            f"struct peer_status *{given}", f"{name}_length ? {name} : NULL",
            [f"const int64_t {name}_length = peer_status_is_wanted({given}) ? max64({self.code}, 0)"
             " : 0;", f"PEER_ARRAY(MPI_Status, {name});",
             *block(loop, [f"peer_status_blank(&{given}[i], &{name}[i]);"])],
            block(loop, [f"peer_status_out(&{given}[i], &{name}[i]);"]), is_late=True)

    def opaque_status(self) -> Translation:
        """A peer's status has the same layout in C and Fortran, so converting is copying."""
        if not self.parameter.kind.name.endswith("_out"):
            return Translation(f"const void *{self.given}",
                               f"peer_status_load({self.given}, &{self.name})",
                               [f"MPI_Status {self.name};"])
        return Translation(f"void *{self.given}",
                           f"peer_status_is_wanted({self.given}) ? (void *)&{self.name} : NULL",
                           [f"MPI_Status {self.name};"],
                           ["if (!outcome)",
                            f"    memcpy({self.given}, &{self.name}, sizeof(struct peer_status));"])

    def text(self) -> Translation:
        has_length = self.function.parameters[-1].name == "resultlen"
        cut = f"peer_text_out({self.given}, {self.name}, PEER_MAX_{self.code})"
        return Translation(self.declared, f"{self.given} ? {self.name} : NULL",
                           [f"char {self.name}[MPI_MAX_{self.code}];"],
                           ["if (!outcome)", f"    {'*resultlen = ' * has_length}{cut};"])

    def after(self) -> Translation:
        translation = self.unchanged()
        translation.after = ["if (!outcome)", f"    {self.code};"]
        return translation

    def translate(self) -> Translation:
        if self.is_direct:
            return Translation(self.declared, self.given)
        special = {"plain": self.unchanged, "status_in": self.status_in, "text": self.text,
                   "status_out": self.status_out, "statuses": self.statuses, "after": self.after,
                   "opaque_status": self.opaque_status}
        return special.get(self.role, self.array if self.parameter.is_array else self.scalar)()
