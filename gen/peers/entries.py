"""Writes the entry points of the peers' ABIs: one source, compiled with each peer's headers."""

from ..entries import (Argument, block, checked_function, entry_body, shortcut_function,
                       source_opening, with_shortcut)
from ..headers import declare, public_parameters, return_type
from ..tables import HANDLE_TYPES, Chapter, Function, Parameter
from .arguments import Roles, Translator, handle_arguments, object_class, peer_type


class PeerHandle(Argument):
    """Converts a peer's handle straight to its object, which is faster than two steps."""

    def __init__(self, function: Function, parameter: Parameter) -> None:
        super().__init__(function, parameter)
        self.of_kind = handle_arguments(self.c_type)

    def prototype(self) -> str:
        return super().prototype().replace(self.c_type, "peer_handle")

    def standard_handle(self, given: str) -> str:
        return f"peer_handle_in({given}, {self.of_kind})"

    def null_handle(self) -> str:
        return f"peer_null({self.kind.null})"

    def to_core(self, given: str) -> str:
        return f"peer_to_object({given}, {self.of_kind})"

    def from_core(self, value: str) -> str:
        return f"peer_from_object({value}, {self.of_kind})"


def exported(function: Function, result: str, parameters: list[str], body: list[str]) -> list[str]:
    listed = ", ".join(parameters + ["..."] * function.variadic) or "void"
    return [*block(f"EXPORT {declare(result, 'P' + function.c_name)}({listed})", body),
            f"INTERCEPTABLE({function.c_name});", ""]


def conversion(function: Function) -> list[str]:
    c_type = function.parameters[0].kind.small
    name = "peer_file" if c_type == "MPI_File" else "peer_handle"
    if "to_int" in function.flags:
        handle = f"{name}_in(given, {handle_arguments(c_type)})"
        return exported(function, "int", [declare(peer_type(c_type), "given")],
                        [f"return peer_integer_of({handle}, {c_type.upper()}_NULL);"])
    handle = f"peer_from_integer(given, {handle_arguments(c_type)})"
    return exported(function, peer_type(c_type), ["int given"],
                    [f"return {name}_out({handle}, {handle_arguments(c_type)});"])


def entry(function: Function, roles: Roles) -> list[str]:
    given = [parameter.name + "_" for parameter in function.parameters]
    if function.converts_handle:
        return conversion(function)
    if "returns" in function.flags:
        return exported(function, return_type(function), public_parameters(function, "_"),
                        entry_body(function, given))
    translators = [Translator(function, p, roles) for p in function.parameters]
    parts = [translator.translate() for translator in translators]
    arguments = [(PeerHandle if t.is_direct else Argument)(function, t.parameter)
                 for t in translators]
    declared = [part.declared for part in parts]
    passed = [part.passed for part in parts]
    before = [line for part in sorted(parts, key=lambda part: part.is_late) for line in part.before]
    after = [line for part in parts for line in part.after]
    lines = checked_function(function, arguments) + block(
        f"static always_inline int translated_{function.name}"
        f"({', '.join(['struct call *call', *declared])})",
        [*before, f"const int outcome = checked_{function.name}({', '.join(['call', *passed])});",
         *after, "return outcome;"])
    *steps, last = entry_body(function, given, "translated")
    body = [*steps, f"return peer_error_out({last[len('return '):-1]});"]
    if function.has_shortcut and not any(t.role == "statuses" for t in translators):
        lines += shortcut_function(function, arguments) + block(
            f"static always_inline int try_translated_{function.name}({', '.join(declared)})",
            [*before, f"if (try_{function.name}({', '.join(passed)}))", "    return DECLINED;",
             *(line for translator, part in zip(translators, parts) if translator.role != "status"
               for line in part.after), "return MPI_SUCCESS;"])
        full, body = with_shortcut(function, declared, body, "try_translated")
        lines += full
    return lines + exported(function, "int", declared, body)


def entry_source(chapter: Chapter, roles: Roles, aliases: dict[str, str]) -> str:
    lines = [*source_opening(chapter), '#include "api/peer/entry.h"']
    lines += [f"extern struct object_class {object_class(c_type)};" for c_type in HANDLE_TYPES]
    lines += [line for f in chapter.functions for line in entry(f, roles)]
    lines += [f"EARLIER_NAME({aliases[f.c_name]}, {f.c_name});"
              for f in chapter.functions if f.c_name in aliases]
    return "\n".join(lines)
