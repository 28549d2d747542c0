// Predefined datatypes that are found by their properties: Fortran's kinds and sizes, and pairs.
#include "build.h"
#include "datatype/constructor_api.h"

static struct lock unnamed_lock = LOCK_INIT(object);
static struct datatype *unnamed_types;

static bool same_definition(const struct definition *a, const struct definition *b)
{
    bool same = a->combiner == b->combiner;
    for (int64_t i = 0; same && i < a->number_count; i++)
        same = a->numbers[i] == b->numbers[i];
    return same;
}

// The same arguments always give the same type.
static int find_or_create(struct definition definition, const struct argument *arguments,
                          struct datatype **result)
{
    struct datatype *fresh;
    TRY(type_create(definition, arguments, &fresh));
    fresh->committed = fresh->permanent = true;
    lock_acquire(&unnamed_lock);
    struct datatype *type = unnamed_types;
    while (type && !same_definition(&type->definition, &fresh->definition))
        type = type->next;
    if (!type) {
        fresh->next = unnamed_types;
        type = unnamed_types = object_retain(fresh);
    }
    lock_release(&unnamed_lock);
    object_release(fresh);
    *result = type;
    return MPI_SUCCESS;
}

// The standard allows unnamed pair types too, but mpi4py fails on them, so none is returned.
int lu_type_get_value_index(struct datatype *value, struct datatype *index, struct datatype **pair)
{
    *pair = type_named_pair(value, index);
    return MPI_SUCCESS;
}

// In the order in which gfortran's selected_real_kind and selected_int_kind try them.
static const struct {
    int precision, range;
    MPI_Datatype real, complex;
} real_kinds[] = {
    {6, 37, MPI_REAL4, MPI_COMPLEX8},
    {15, 307, MPI_REAL8, MPI_COMPLEX16},
    {LDBL_DIG, 4931, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
    {33, 4931, MPI_REAL16, MPI_COMPLEX32},
};

static const struct {
    int range;
    MPI_Datatype type;
} integer_kinds[] = {
    {2, MPI_INTEGER1},  {4, MPI_INTEGER2},   {9, MPI_INTEGER4},
    {18, MPI_INTEGER8}, {38, MPI_INTEGER16},
};

static int create_kind(int combiner, MPI_Datatype named, const struct argument *arguments,
                       struct datatype **newtype)
{
    struct datatype *type = predefined(named);
    return find_or_create((struct definition){combiner, .types = &type, .type_count = 1}, arguments,
                          newtype);
}

int lu_type_f90_floating(int p, int r, struct datatype **newtype, int combiner)
{
    if (p == MPI_UNDEFINED && r == MPI_UNDEFINED)
        return error_set(MPI_ERR_ARG, "p and r are both MPI_UNDEFINED; give at least one");
    const bool is_real = combiner == MPI_COMBINER_F90_REAL;
    for (size_t i = 0; i < length_of(real_kinds); i++)
        if (p <= real_kinds[i].precision && r <= real_kinds[i].range)
            return create_kind(combiner, is_real ? real_kinds[i].real : real_kinds[i].complex,
                               ARGUMENTS(NUMBER(p), NUMBER(r)), newtype);
    return error_set(MPI_ERR_ARG, "p is %d and r is %d; they must be at most 33 and 4931", p, r);
}

int lu_type_create_f90_integer(int r, struct datatype **newtype)
{
    for (size_t i = 0; i < length_of(integer_kinds); i++)
        if (r <= integer_kinds[i].range)
            return create_kind(MPI_COMBINER_F90_INTEGER, integer_kinds[i].type,
                               ARGUMENTS(NUMBER(r)), newtype);
    return error_set(MPI_ERR_ARG, "r is %d; it must be at most 38", r);
}

int lu_type_match_size(int typeclass, int size, struct datatype **datatype)
{
    static const MPI_Datatype sized[] = {
        MPI_INTEGER1, MPI_INTEGER2,  MPI_INTEGER4,  MPI_INTEGER8, MPI_INTEGER16,
        MPI_REAL2,    MPI_REAL4,     MPI_REAL8,     MPI_REAL16,   MPI_COMPLEX4,
        MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32,
    };
    const enum family family = typeclass == MPI_TYPECLASS_INTEGER ? FAMILY_INTEGER
                               : typeclass == MPI_TYPECLASS_REAL  ? FAMILY_REAL
                                                                  : FAMILY_COMPLEX;
    for (size_t i = 0; i < length_of(sized); i++) {
        struct datatype *type = predefined(sized[i]);
        if (type->family == family && type->size == size) {
            *datatype = type;
            return MPI_SUCCESS;
        }
    }
    return error_set(MPI_ERR_ARG,
                     "size is %d; it must be a power of two: 1 to 16 for integers, 2 to 16 for "
                     "reals, 4 to 32 for complex numbers",
                     size);
}
