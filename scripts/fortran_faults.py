"""The Fortran half of compare_standard.py: the modules' interfaces and the library's names."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Entry = dict[str, Any]  # a function or a parameter of the standard's list
Dummies = dict[str, str]  # declarations by name, in order

HANDLES = {"COMMUNICATOR": "Comm", "DATATYPE": "Datatype", "ERRHANDLER": "Errhandler",
           "FILE": "File", "GROUP": "Group", "INFO": "Info", "MESSAGE": "Message",
           "OPERATION": "Op", "REQUEST": "Request", "SESSION": "Session", "WINDOW": "Win",
           "STATUS": "Status"}
ADDRESS = "integer(kind=MPI_ADDRESS_KIND)"
# How a declaration starts, in the module mpi and in mpi_f08. The widths of all other kinds, which
# are numbers, follow from the C prototypes.
TYPES = {kind: ("integer", f"type(MPI_{name})") for kind, name in HANDLES.items()} | {
    "BUFFER": ("type(*), dimension(..)",) * 2, "LOGICAL": ("logical",) * 2,
    "LOGICAL_VOID": ("type(*)",) * 2, "F08_STATUS": ("type(MPI_Status)",) * 2,
    "C_BUFFER": (ADDRESS, "type(c_ptr)"), "C_BUFFER2": ("type(*)", "type(c_ptr)"),
    "C_BUFFER3": ("", "type(c_ptr), value"), "C_BUFFER4": ("", "type(c_ptr), value"),
    "ATTRIBUTE_VAL": (ADDRESS,) * 2, "ATTRIBUTE_VAL_10": ("integer, ", ""),
    "EXTRA_STATE": (ADDRESS,) * 2, "EXTRA_STATE2": ("integer, ", ""),
    "FUNCTION": ("external", "procedure"), "POLYFUNCTION": ("external", "procedure"),
    "STRING": ("character",) * 2, "STRING_ARRAY": ("character",) * 2,
    "STRING_2DARRAY": ("character",) * 2}


def read_interfaces(path: Path) -> dict[str, Dummies]:
    text = re.sub(r" &\n +", " ", path.read_text())
    bodies = re.findall(r"^ *(?:subroutine|function) (\w+)\((.*?)\)(.*?)^ *end ", text, re.M | re.S)
    interfaces = {}
    for name, dummies, body in bodies:
        declared = {m[2]: m[1] + " " for m in re.finditer(r"^ *(\w.* :: (\w+).*)", body, re.M)}
        interfaces[name.lower()] = {dummy: declared[dummy] for dummy in re.findall(r"\w+", dummies)}
    return interfaces


def parameter_faults(parameter: Entry, declared: str, f08: bool, callback: bool) -> Iterator[str]:
    kind = parameter["kind"]
    wanted = TYPES.get(kind, ("integer", "integer"))[f08]
    if not declared.replace(" ::", ", ").startswith(wanted):
        yield wanted
    has_shape = kind.endswith("ARRAY") or kind == "F90_STATUS" or kind == "STATUS" and not f08
    has_shape |= parameter["length"] is not None and kind not in ("STRING", "C_BUFFER4")
    if has_shape != (declared[-2] == ")"):
        yield "another rank"
    if not f08 or callback:
        return
    if parameter["optional"] != ("optional" in declared):
        yield "the opposite of optional" if "optional" in declared else "optional"
    if kind == "BUFFER" and parameter["asynchronous"] and "asynchronous" not in declared:
        yield "asynchronous"
    intent = re.search(r"intent\((\w+)\)", declared)
    is_scalar_output = parameter["param_direction"] == "out" and not has_shape and kind != "STRING"
    if intent and intent[1] != ("inout" if is_scalar_output else parameter["param_direction"]):
        yield f"intent({parameter['param_direction']})"


def routine_faults(function: Entry, large: bool, f08: bool, interfaces: dict[str, Dummies],
                   exported: list[str]) -> Iterator[str]:
    suppressed = "f08_parameter" if f08 else "f90_parameter"
    parameters = [p for p in function["parameters"] if suppressed not in p["suppress"]
                  and p["kind"] != "VARARGS" and (large or not p["large_only"])]
    callback = function["attributes"]["callback"]
    choice = any(p["kind"] == "BUFFER" or p["kind"] == "C_BUFFER2" and not f08 for p in parameters)
    suffix = ("_f08ts" if choice else "_f08") if f08 else "_fts" * choice
    name = function["name"] + "_c" * large + ("" if callback else suffix)
    for prefix in ("",) if callback else ("", "P"):
        dummies = interfaces.get((prefix + name).lower())
        if dummies is None or not callback and f"{prefix}{name}_".lower() not in exported:
            yield f"{prefix}{name} is missing in Fortran"
            return
    if list(dummies or {}) != (names := [p["name"] for p in parameters]):
        yield f"{name} takes {list(dummies or {})}; the standard says {names}"
        return
    for parameter, declared in zip(parameters, (dummies or {}).values()):
        for wanted in parameter_faults(parameter, declared, f08, callback):
            yield f"{name} has {declared.strip()}; the standard says {wanted}"


def fortran_faults(functions: list[Entry], sources: Path, exported: list[str]) -> Iterator[str]:
    mpi, mpi_f08 = (read_interfaces(sources / f"{name}.f90") for name in ("mpi", "mpi_f08"))
    for function in functions:
        traits, name = function["attributes"], function["name"]
        by_address = traits["f90_expressible"] and not traits["callback"] and name != "MPI_Sizeof"
        if by_address and name.lower() + "_" not in exported:
            yield f"{name.upper()} is missing in Fortran"
        if traits["predefined_function"]:
            continue
        if traits["f90_expressible"] and not traits["callback"]:
            yield from routine_faults(function, False, False, mpi, exported)
        if traits["f08_expressible"]:
            widens = any(p["kind"].startswith("POLY") for p in function["parameters"])
            for large in (False, True)[:1 + widens]:
                yield from routine_faults(function, large, True, mpi_f08, exported)
