// The routines that C does not have.
#include "descriptor.h"
#include "entry.h"

// Being called is all that it is for: the compiler must then assume that the variable changed.
static void sync_reg(void *buf)
{
}

NAME(mpi_f_sync_reg_, sync_reg);
NAME(mpi_f_sync_reg_fts_, sync_reg);
NAME(mpi_f_sync_reg_f08ts_, sync_reg);
NAME(pmpi_f_sync_reg_, sync_reg);
NAME(pmpi_f_sync_reg_fts_, sync_reg);
NAME(pmpi_f_sync_reg_f08ts_, sync_reg);

// The descriptor has the answer for every type, kind and rank, so a tool replaces one routine.
static void size_of(const struct descriptor *x, MPI_Fint *size, MPI_Fint *ierror)
{
    *size = (MPI_Fint)x->element_size;
    finish(ierror, MPI_SUCCESS);
}

NAME(mpi_sizeof_fts_, size_of);
NAME(mpi_sizeof_f08ts_, size_of);
NAME(pmpi_sizeof_fts_, size_of);
NAME(pmpi_sizeof_f08ts_, size_of);

#define RELAY_SIZEOF(name)                                                                   \
    EXPORT void lucid_##name(const struct c_descriptor *x, MPI_Fint *size, MPI_Fint *ierror) \
    {                                                                                        \
        struct descriptor room;                                                              \
        name##_(descriptor_from_c(x, &room), size, ierror);                                  \
    }

RELAY_SIZEOF(mpi_sizeof_fts)
RELAY_SIZEOF(mpi_sizeof_f08ts)
RELAY_SIZEOF(pmpi_sizeof_fts)
RELAY_SIZEOF(pmpi_sizeof_f08ts)

// What follows the address or the descriptor of an argument that is CLASS(*).
struct dynamic_type {
    const struct {
        int hash;
        ptrdiff_t size;
    } * table;
    size_t length; // of a string
};

static void size_of_class(__typeof__(size_of) *next, const char *x, int rank, MPI_Fint *size,
                          MPI_Fint *ierror)
{
    const size_t place = rank ? offsetof(struct descriptor, dimensions[rank]) : sizeof(void *);
    const struct dynamic_type *type = (const void *)(x + place);
    const ptrdiff_t bytes = type->table->size * max64(type->length, 1);
    next(&(struct descriptor){*(void *const *)x, .element_size = bytes, .span = bytes}, size,
         ierror);
}

// mpif.h has one for each rank.
#define CLASS_SIZEOF(name, rank)                                                          \
    EXPORT void lucid_##name##_##rank##_(const void *x, MPI_Fint *size, MPI_Fint *ierror) \
    {                                                                                     \
        size_of_class(name##_fts_, x, rank, size, ierror);                                \
    }
#define BOTH(rank) CLASS_SIZEOF(mpi_sizeof, rank) CLASS_SIZEOF(pmpi_sizeof, rank)
#define FOUR(a, b, c, d) BOTH(a) BOTH(b) BOTH(c) BOTH(d)

FOUR(0, 1, 2, 3)
FOUR(4, 5, 6, 7)
FOUR(8, 9, 10, 11)
FOUR(12, 13, 14, 15)
