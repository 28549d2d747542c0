"""Writes mpi.h, and the prototypes that the library must define."""

from pathlib import Path

from .tables import HANDLE_TYPES, Chapter, Function, Parameter, read_constants

BANNER = "// Generated from the tables in spec/; do not edit.\n"


def declare(c_type: str, name: str) -> str:
    if "(*)" in c_type:
        return c_type.replace("(*)", f"(*{name})")
    return c_type + name if c_type.endswith("*") else f"{c_type} {name}"


def return_type(function: Function) -> str:
    if "from_int" in function.flags:
        return function.parameters[0].kind.small
    return function.flags.get("returns", "int")


def public_parameter(function: Function, parameter: Parameter, name: str) -> str:
    c_type = "int" if "from_int" in function.flags else function.c_type(parameter)
    if parameter.is_array:
        return ("" if parameter.writes else "const ") + declare(c_type, name + "[]")
    return declare(c_type, "*" + name if parameter.writes else name)


def public_parameters(function: Function, suffix: str = "") -> list[str]:
    return [public_parameter(function, p, p.name + suffix) for p in function.parameters]


def public_prototype(function: Function, prefix: str = "", suffix: str = "") -> str:
    parameters = public_parameters(function, suffix) + ["..."] * function.variadic
    return f"{return_type(function)} {prefix}{function.c_name}({', '.join(parameters) or 'void'})"


def core_type(parameter: Parameter) -> str:
    core = parameter.kind.core
    if parameter.writes:
        return declare(core, "*")
    return declare(core, "const *") if parameter.is_array else core


def core_prototype(function: Function) -> str:
    parameters = ["const struct blocks *"] * len(function.blocks)
    parameters += [declare(core_type(p), p.name) for p in function.passed]
    parameters += ["int variant"] * bool(function.variant)
    parameters += ["struct request_form form"] * bool(function.form)
    return f"{return_type(function)} {function.target}({', '.join(parameters) or 'void'});"


def constant_lines(c_type: str, constants: list[tuple[str, str]]) -> list[str]:
    if c_type.startswith("enum "):
        items = ",\n".join(f"    {name} = {value}" for name, value in constants)
        return [f"typedef {c_type} {{\n{items}\n}} {c_type.split()[1]};"]
    if c_type == "int":
        return [f"#define {n} ({v})" if v[0] == "-" else f"#define {n} {v}" for n, v in constants]
    return [f"#define {name} (({c_type}){value})" for name, value in constants]


def public_header(spec: Path, chapters: list[Chapter], version: str,
                  changed: dict[str, str] | None = None) -> str:
    """`changed` overrides the values of some constants."""
    values = changed or {}
    constants = ["\n".join(constant_lines(c_type, [(n, values.get(n, v)) for n, v in pairs]))
                 for c_type, pairs in read_constants(spec / "standard_abi.txt").items()]
    functions = sorted((f for c in chapters for f in c.functions), key=lambda f: f.c_name)
    prototypes = [public_prototype(f, prefix) + ";" for prefix in ("", "P") for f in functions]
    text = (spec / "mpi.h.in").read_text().replace("@VERSION@", version)
    text = text.replace("@CONSTANTS@", "\n\n".join(constants))
    return text.replace("@FUNCTIONS@", "\n".join(prototypes))


def core_header(chapter: Chapter) -> str:
    functions = [f for f in chapter.functions if f.has_target]
    kinds = [p.kind for f in functions for p in f.passed]
    structs = {kind.core.rstrip(" *") for kind in kinds if kind.core.startswith("struct ")}
    structs |= {"struct request_form" for f in functions if f.form}
    structs |= {"struct blocks" for f in functions if f.blocks}
    prototypes = {f.target: core_prototype(f) for f in reversed(functions)}
    lines = [BANNER + "#pragma once\n", "#include <mpi.h>\n"]
    lines += [struct + ";" for struct in sorted(structs)]
    return "\n".join([*lines, "", *sorted(prototypes.values()), ""])


def handle_names(spec: Path) -> str:
    """Initializers that pair each predefined handle with its name, for error messages."""
    sections = read_constants(spec / "standard_abi.txt")
    pairs = [pair for c_type in HANDLE_TYPES for pair in sections[c_type]]
    return BANNER + "".join(f'{{{value}, "{name}"}},\n' for name, value in pairs)
