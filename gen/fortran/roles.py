"""The roles of parameters in Fortran: how each is declared, and converted to C and back.

The templates may use these fields:
  {n}         its name; in C, the pointer that Fortran passed
  {number}    the Fortran type of its number
  {type}      its C type without const or star, and {Class} the middle of MPI_Type_toint
  {null}      its null handle
  {length}    the length of its array, and {previous} the parameter before it
  {flag}      the flag that the call returned, or true
  {answered}  whether the call succeeded and set its outputs
"""

from dataclasses import dataclass, replace

NUMBERS = {
    "int": "integer",
    "MPI_Aint": "integer(kind=MPI_ADDRESS_KIND)",
    "MPI_Offset": "integer(kind=MPI_OFFSET_KIND)",
    "MPI_Count": "integer(kind=MPI_COUNT_KIND)",
    "double": "real(kind=kind(1d0))",
}
ADDRESS = NUMBERS["MPI_Aint"]
CHOICE = "type(*), dimension(..)"
CHARACTERS = "character(len=*)"


@dataclass(frozen=True)
class Role:
    type: str  # in the module mpi; empty if Fortran has no such argument
    shape: str = ""
    f08_type: str = ""  # where mpi_f08 differs
    f08_shape: str | None = None
    intent: str | None = None  # where the table's direction does not give it
    c_type: str = "MPI_Fint *"
    before: tuple[str, ...] = ()
    passed: str = "{n}"
    after: tuple[str, ...] = ()
    late: bool = False  # its conversion may use those of the other arguments


EACH = "for (int64_t i = 0; i < {n}_count; i++) "

NUMBER = Role("{number}", c_type="{type} *")
LOGICAL = Role("logical")
HANDLE = Role("integer", f08_type="type({type})", before=("{type} {n}_c = TO_C({Class}, *{n});",))
HANDLES = replace(HANDLE, shape="(*)", passed="{n}_c", late=True, before=(
    "const int64_t {n}_count = {length};", "HANDLES({type}, {n}_c, {n}_count);"))
HANDLES_IN = replace(HANDLES, before=(*HANDLES.before, EACH + "{n}_c[i] = TO_C({Class}, {n}[i]);"))
STATUS = Role("integer", "(MPI_STATUS_SIZE)", "type(MPI_Status)", "", c_type="void *",
              passed="status_to_c({n})")
TEXT = Role(CHARACTERS, c_type="char *", passed="{n}_c")
WORDS = replace(TEXT, shape="(*)", intent="in", late=True)
BUFFER = Role(CHOICE, c_type="void *", passed="buffer_to_c({n})")
CALLBACK = Role("external", f08_type="procedure({type})", intent="", c_type="void (*)(void)",
                passed="({type} *)procedure_to_c({n})", before=("MARK_AS_FORTRAN({n}, false);",))
STATE = Role(ADDRESS, intent="in", c_type="MPI_Aint *", passed="(void *)(MPI_Aint)*{n}")
ATTRIBUTE = replace(STATE, passed="{n}_c", before=("void *{n}_c = lucid_number_make(*{n});",),
                    after=("lucid_number_drop({n}_c);",))
ATTRIBUTE_OUT = replace(
    STATE, intent="out", passed="&{n}_c", before=("void *{n}_c = NULL;",),
    after=("if ({answered}) *{n} = attribute_to_fortran({previous}_c, {n}_c);",))


def narrow(role: Role) -> Role:
    return replace(role, type="integer", c_type="MPI_Fint *")


# A key is a name in roles.txt, with "[]" for an array, and then with the direction ("<", ">" or
# "&") where that matters.
ROLES = {
    "absent": Role("", passed="0"),
    "number<": replace(NUMBER, passed="*{n}"),
    "number": NUMBER,
    "number[]": replace(NUMBER, shape="(*)"),
    "null_handle": Role("", passed="{null}"),
    "narrow_number<": narrow(replace(NUMBER, passed="*{n}")),
    "narrow_number>": narrow(replace(NUMBER, before=("{type} {n}_c = 0;",), passed="&{n}_c",
                                     after=("*{n} = (MPI_Fint){n}_c;",))),
    "narrow_number[]<": narrow(replace(
        HANDLES, before=(*HANDLES.before, EACH + "{n}_c[i] = {n}[i];"))),
    "keyval": Role("integer", before=("const int {n}_c = keyval_to_c(*{n});",), passed="{n}_c"),
    "ranges": Role("integer", "(3,*)", intent="in", passed="(int (*)[3]){n}"),
    "weights": Role("integer", "(*)", passed="weights_to_c({n})"),
    "errcodes[]": Role("integer", "(*)", intent="",
                       passed="IS_FORTRAN_ERRCODES_IGNORE({n}) ? MPI_ERRCODES_IGNORE : {n}"),
    "index>": Role("integer", before=("int {n}_c = MPI_UNDEFINED;",), passed="&{n}_c",
                   after=("*{n} = index_to_fortran({n}_c);",)),
    "indices[]>": Role("integer", "(*)", before=("{length} = MPI_UNDEFINED;",),
                       after=("for (int i = 0; i < {length}; i++) {n}[i]++;",)),
    "logical<": replace(LOGICAL, passed="*{n} != 0"),
    "logical>": replace(LOGICAL, before=("int {n}_c = 0;",), passed="&{n}_c",
                        after=("*{n} = {n}_c != 0;",)),
    "logical[]": replace(LOGICAL, shape="(*)"),
    "any_logical": Role("type(*)", intent="", c_type="void *"),
    "handle<": replace(HANDLE, passed="{n}_c"),
    "handle>": replace(HANDLE, before=("{type} {n}_c = {null};",), passed="&{n}_c",
                       after=("*{n} = TO_FORTRAN({Class}, {n}_c);",)),
    "handle&": replace(
        HANDLE, before=(*HANDLE.before, "const {type} {n}_given = {n}_c;"), passed="&{n}_c",
        after=("if ({n}_c != {n}_given) *{n} = TO_FORTRAN({Class}, {n}_c);",)),
    "unchanged_handle": replace(HANDLE, intent="in", passed="&{n}_c"),
    "handles[]<": HANDLES_IN,
    "handles[]>": replace(
        HANDLES, before=(*HANDLES.before, EACH + "{n}_c[i] = 0;"),
        after=(EACH + "if ({n}_c[i]) {n}[i] = TO_FORTRAN({Class}, {n}_c[i]);",)),
    # A call changes such a handle only to free it.
    "handles[]&": replace(HANDLES_IN, after=(
        EACH + "if ({n}_c[i] == {null}) {n}[i] = TO_FORTRAN({Class}, {null});",)),
    "status": STATUS,
    "changed_status": replace(STATUS, intent="inout"),
    "statuses": replace(STATUS, shape="(MPI_STATUS_SIZE,*)", f08_shape="(*)"),
    "f_status": Role("integer", "(MPI_STATUS_SIZE)"),
    "f08_status": Role("type(MPI_Status)", c_type="void *"),
    "text<": replace(TEXT, before=("TEMPORARY char *{n}_c = text_to_c({n}, {n}_length);",)),
    "text>": replace(TEXT, before=("TEMPORARY char *{n}_c = text_buffer();",),
                     after=("if ({answered}) text_to_fortran({n}_c, {n}, {n}_length);",)),
    "name<": replace(TEXT, before=("TEMPORARY char *{n}_c = name_to_c({n}, {n}_length);",)),
    "text_buffer&": Role("integer", passed="&{n}_c", before=(
        "const MPI_Fint {n}_given = *{n};", "int {n}_c = text_length_to_c({n}_given);"),
        after=("if (outcome == MPI_SUCCESS && {flag}) *{n} = {n}_c - 1;",)),
    "arguments": replace(WORDS, before=(
        "TEMPORARY char **{n}_c = {length} ? arguments_to_c({n}, {n}_length) : NULL;",)),
    "commands": replace(WORDS, before=(
        "TEMPORARY char **{n}_c = commands_to_c({n}, {n}_length, {length});",)),
    "argument_lists": replace(WORDS, shape="(count,*)", before=(
        "TEMPORARY char ***{n}_c = argument_lists_to_c({n}, {n}_length, {length});",)),
    # A buffer is data to move, memory is kept by MPI, and of a location only the address is used.
    "buffer": BUFFER,
    "memory": replace(BUFFER, passed="memory_to_c({n})"),
    "location": BUFFER,
    "unused_location": replace(BUFFER, before=("void *{n}_c;",), passed="&{n}_c"),
    "allocated": Role(ADDRESS, f08_type="type(c_ptr)", intent="out", c_type="void *"),
    "detached": Role("type(c_ptr)", intent="out", c_type="void **", after=(
        "if (*{n} == MPI_BUFFER_AUTOMATIC) *{n} = FORTRAN_BUFFER_AUTOMATIC;",)),
    "callback": CALLBACK,
    "narrow_callback": replace(CALLBACK, before=("MARK_AS_FORTRAN({n}, true);",)),
    "state": STATE,
    "narrow_state": narrow(STATE),
    "state_address": replace(STATE, type=ADDRESS + ", target", passed="{n}"),
    "attribute": ATTRIBUTE,
    "narrow_attribute": narrow(ATTRIBUTE),
    "attribute_out": ATTRIBUTE_OUT,
    "narrow_attribute_out": narrow(ATTRIBUTE_OUT),
}
