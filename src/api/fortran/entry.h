// What the generated Fortran routines are made of. They follow gfortran's conventions: arguments
// by reference, an absent one as NULL, and the lengths of strings at the end.
#pragma once

#include "api/abi/binding.h"
#include "fortran/sentinels.h"

#include <stdlib.h>

// Every name is weak, so that a tool can define it in a static link too.
#define NAME(name, body) EXPORT extern __typeof__(body) name __attribute__((weak, alias(#body)))

static always_inline const void *enter(const void *caller)
{
    const void *outer = lucid_binding.caller;
    lucid_binding.caller = outer ? outer : caller;
    return outer;
}

static always_inline void leave(const void *const *outer)
{
    lucid_binding.caller = *outer;
}

// Until the end of the block, reports name the place where the program called the first routine.
#define ENTER()                                                        \
    const void *const outer_ __attribute__((cleanup(leave), unused)) = \
        enter(__builtin_return_address(0))

static always_inline void finish(MPI_Fint *ierror, int outcome)
{
    if (ierror)
        *ierror = outcome;
}

// Whether a handle is the same number in both languages.
static always_inline bool is_same(uintptr_t handle, size_t bytes_in_c)
{
    const uintptr_t limit = FORTRAN_SAME_HANDLES;
    return bytes_in_c == sizeof(MPI_Fint) || handle < limit;
}

#define TO_C(Class, integer)                                           \
    (is_same((unsigned)(integer), sizeof PMPI_##Class##_fromint(0))    \
         ? (__typeof__(PMPI_##Class##_fromint(0)))(uintptr_t)(integer) \
         : PMPI_##Class##_fromint(integer))
#define TO_FORTRAN(Class, handle)                                                 \
    (is_same((uintptr_t)(handle), sizeof(handle)) ? (MPI_Fint)(uintptr_t)(handle) \
                                                  : PMPI_##Class##_toint(handle))

static always_inline void *buffer_to_c(void *address)
{
    return IS_FORTRAN_IN_PLACE(address) ? MPI_IN_PLACE
           : IS_FORTRAN_BOTTOM(address) ? MPI_BOTTOM
                                        : address;
}

static inline void *memory_to_c(void *address)
{
    return IS_FORTRAN_BUFFER_AUTOMATIC(address) ? MPI_BUFFER_AUTOMATIC : buffer_to_c(address);
}

// Programs mix the two constants up, and in C they are one.
static always_inline MPI_Status *status_to_c(void *status)
{
    const bool ignored = IS_FORTRAN_STATUS_IGNORE(status) || IS_FORTRAN_STATUSES_IGNORE(status);
    return ignored ? MPI_STATUS_IGNORE : status;
}

static inline int *weights_to_c(void *weights)
{
    return IS_FORTRAN_UNWEIGHTED(weights)      ? MPI_UNWEIGHTED
           : IS_FORTRAN_WEIGHTS_EMPTY(weights) ? MPI_WEIGHTS_EMPTY
                                               : weights;
}

static inline MPI_Fint index_to_fortran(int index)
{
    return index == MPI_UNDEFINED ? index : index + 1;
}

// Ends the program when there is no memory, as Fortran does for its own temporaries.
void *temporary(size_t bytes) __attribute__((returns_nonnull));

static inline void free_temporary(void *variable)
{
    free(*(void **)variable);
}

#define TEMPORARY __attribute__((cleanup(free_temporary)))

enum { FEW_HANDLES = 64 };

// Declares an array for so many handles, on the stack if it is short.
#define HANDLES(type, name, count)                                        \
    type name##_few[FEW_HANDLES];                                         \
    TEMPORARY type *name##_many =                                         \
        (count) > FEW_HANDLES ? temporary((count) * sizeof(type)) : NULL; \
    type *const name = name##_many ? name##_many : name##_few

// Strings. Each result is a temporary.

// Without its trailing blanks, and without the leading ones too.
char *name_to_c(const char *text, size_t length);
char *text_to_c(const char *text, size_t length);
// Room for any string that the library returns.
char *text_room(void);
// A Fortran length of such room, as C counts it.
int text_room_to_c(MPI_Fint length);
void text_to_fortran(const char *text, char *variable, size_t length);
// So many words, or those before the first blank one.
char **commands_to_c(const char *words, size_t length, int count);
char **arguments_to_c(const char *words, size_t length);
// The rows of a matrix of words.
char ***argument_lists_to_c(const char *words, size_t length, int rows);

// Callbacks and attributes.

// C's constant for a predefined procedure such as MPI_COMM_DUP_FN; any other is itself.
void (*procedure_to_c(void (*procedure)(void)))(void);

static inline void withdraw(const struct lucid_procedure *procedure)
{
    lucid_binding.procedures = procedure->next;
}

// Until the end of the block, the library knows that the procedure is Fortran.
#define HAND_OVER(name, narrow)                                                        \
    const struct lucid_procedure name##_handed                                         \
        __attribute__((cleanup(withdraw))) = {name, narrow, lucid_binding.procedures}; \
    lucid_binding.procedures = &name##_handed

int keyval_to_c(MPI_Fint keyval);
MPI_Aint attribute_to_fortran(int keyval, const void *value);
