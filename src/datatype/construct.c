// The constructors of derived datatypes, and the calls that decode their recorded arguments.
#include "build.h"
#include "datatype/constructor_api.h"

// For a constructor whose plain form has `integers` ints and then `addresses` MPI_Aints, and whose
// _c form has an MPI_Count for each of them.
static struct definition definition_of(int combiner, bool large, int64_t integers,
                                       int64_t addresses, struct datatype **oldtype)
{
    return (struct definition){.combiner = combiner,
                               .large = large,
                               .wide_first = large ? 0 : integers,
                               .wide_count = large ? integers + addresses : addresses,
                               .types = oldtype,
                               .type_count = 1};
}

int lu_type_contiguous(int64_t count, struct datatype *oldtype, struct datatype **newtype,
                       int large)
{
    return type_create(definition_of(MPI_COMBINER_CONTIGUOUS, large, 1, 0, &oldtype),
                       ARGUMENTS(NUMBER(count)), newtype);
}

int lu_type_vector(int64_t count, int64_t blocklength, int64_t stride, struct datatype *oldtype,
                   struct datatype **newtype, int large)
{
    return type_create(definition_of(MPI_COMBINER_VECTOR, large, 3, 0, &oldtype),
                       ARGUMENTS(NUMBER(count), NUMBER(blocklength), NUMBER(stride)), newtype);
}

int lu_type_hvector(int64_t count, int64_t blocklength, int64_t stride, struct datatype *oldtype,
                    struct datatype **newtype, int large)
{
    return type_create(definition_of(MPI_COMBINER_HVECTOR, large, 2, 1, &oldtype),
                       ARGUMENTS(NUMBER(count), NUMBER(blocklength), NUMBER(stride)), newtype);
}

static int create_blocks(struct definition definition, int64_t count, struct argument lengths,
                         const int64_t *displacements, struct datatype **newtype)
{
    return type_create(definition, ARGUMENTS(NUMBER(count), lengths, WIDE(count, displacements)),
                       newtype);
}

int lu_type_indexed(int64_t count, const int64_t *lengths, const int64_t *displacements,
                    struct datatype *oldtype, struct datatype **newtype, int large)
{
    return create_blocks(definition_of(MPI_COMBINER_INDEXED, large, 1 + 2 * count, 0, &oldtype),
                         count, WIDE(count, lengths), displacements, newtype);
}

int lu_type_hindexed(int64_t count, const int64_t *lengths, const int64_t *displacements,
                     struct datatype *oldtype, struct datatype **newtype, int large)
{
    return create_blocks(definition_of(MPI_COMBINER_HINDEXED, large, 1 + count, count, &oldtype),
                         count, WIDE(count, lengths), displacements, newtype);
}

int lu_type_indexed_block(int64_t count, int64_t length, const int64_t *displacements,
                          struct datatype *oldtype, struct datatype **newtype, int large)
{
    return create_blocks(definition_of(MPI_COMBINER_INDEXED_BLOCK, large, 2 + count, 0, &oldtype),
                         count, NUMBER(length), displacements, newtype);
}

int lu_type_hindexed_block(int64_t count, int64_t length, const int64_t *displacements,
                           struct datatype *oldtype, struct datatype **newtype, int large)
{
    return create_blocks(definition_of(MPI_COMBINER_HINDEXED_BLOCK, large, 2, count, &oldtype),
                         count, NUMBER(length), displacements, newtype);
}

int lu_type_struct(int64_t count, const int64_t *lengths, const int64_t *displacements,
                   struct datatype *const *types, struct datatype **newtype, int large)
{
    struct definition definition =
        definition_of(MPI_COMBINER_STRUCT, large, 1 + count, count, (struct datatype **)types);
    definition.type_count = count;
    return create_blocks(definition, count, WIDE(count, lengths), displacements, newtype);
}

int lu_type_resized(struct datatype *oldtype, int64_t lb, int64_t extent, struct datatype **newtype,
                    int large)
{
    return type_create(definition_of(MPI_COMBINER_RESIZED, large, 0, 2, &oldtype),
                       ARGUMENTS(NUMBER(lb), NUMBER(extent)), newtype);
}

int lu_type_subarray(int ndims, const int64_t *sizes, const int64_t *subsizes,
                     const int64_t *starts, int order, struct datatype *oldtype,
                     struct datatype **newtype, int large)
{
    for (int i = 0; i < ndims; i++)
        if (starts[i] > sizes[i] - subsizes[i])
            return error_set(MPI_ERR_ARG,
                             "in dimension %d the start, %lld, plus the subsize, %lld, exceeds "
                             "the size, %lld",
                             i, (long long)starts[i], (long long)subsizes[i], (long long)sizes[i]);
    struct definition definition =
        definition_of(MPI_COMBINER_SUBARRAY, large, 3 * (int64_t)ndims, 0, &oldtype);
    definition.wide_first = 1;
    return type_create(definition,
                       ARGUMENTS(NUMBER(ndims), WIDE(ndims, sizes), WIDE(ndims, subsizes),
                                 WIDE(ndims, starts), NUMBER(order)),
                       newtype);
}

static int check_distribution(int i, int64_t gsize, int distribution, int darg, int psize)
{
    if (distribution == MPI_DISTRIBUTE_NONE && psize != 1)
        return error_set(MPI_ERR_ARG,
                         "array_of_psizes[%d] is %d; it must be 1 with MPI_DISTRIBUTE_NONE", i,
                         psize);
    if (distribution == MPI_DISTRIBUTE_NONE || darray_is_default_block_size(darg))
        return MPI_SUCCESS;
    const int64_t least = distribution == MPI_DISTRIBUTE_BLOCK ? (gsize - 1) / psize + 1 : 1;
    if (darg < least)
        return error_set(MPI_ERR_ARG,
                         "array_of_dargs[%d] is %d; it must be %lld or more, or "
                         "MPI_DISTRIBUTE_DFLT_DARG",
                         i, darg, (long long)least);
    return MPI_SUCCESS;
}

int lu_type_darray(int size, int rank, int ndims, const int64_t *gsizes, const int *distribs,
                   const int *dargs, const int *psizes, int order, struct datatype *oldtype,
                   struct datatype **newtype, int large)
{
    if (rank >= size)
        return error_set(MPI_ERR_ARG, "rank is %d; it must be less than size, %d", rank, size);
    int64_t processes = 1;
    for (int i = 0; i < ndims && processes <= size; i++) {
        TRY(check_distribution(i, gsizes[i], distribs[i], dargs[i], psizes[i]));
        processes *= psizes[i];
    }
    if (processes != size)
        return error_set(MPI_ERR_ARG, "size is %d; it must be the product of array_of_psizes",
                         size);
    struct definition definition = definition_of(MPI_COMBINER_DARRAY, large, ndims, 0, &oldtype);
    definition.wide_first = 3;
    return type_create(definition,
                       ARGUMENTS(NUMBER(size), NUMBER(rank), NUMBER(ndims), WIDE(ndims, gsizes),
                                 NARROW(ndims, distribs), NARROW(ndims, dargs),
                                 NARROW(ndims, psizes), NUMBER(order)),
                       newtype);
}

int lu_type_get_envelope_c(struct datatype *datatype, int64_t *integers, int64_t *addresses,
                           int64_t *large_counts, int64_t *datatypes, int *combiner)
{
    const struct definition *definition = &datatype->definition;
    *integers = definition->number_count - definition->wide_count;
    *addresses = definition->large ? 0 : definition->wide_count;
    *large_counts = definition->large ? definition->wide_count : 0;
    // A type from MPI_Type_create_f90_* records its named type, which was not an argument.
    *datatypes = datatype->permanent && definition->number_count ? 0 : definition->type_count;
    *combiner = definition->combiner;
    return MPI_SUCCESS;
}

static int refuse_large(const struct datatype *type)
{
    if (!type->definition.large)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_TYPE, "datatype was made by a large-count constructor; decode it with "
                                   "the _c form of this call");
}

int lu_type_get_envelope(struct datatype *datatype, int64_t *integers, int64_t *addresses,
                         int64_t *datatypes, int *combiner)
{
    TRY(refuse_large(datatype));
    int64_t large_counts;
    return lu_type_get_envelope_c(datatype, integers, addresses, &large_counts, datatypes,
                                  combiner);
}

static int check_room(const char *name, int64_t room, int64_t needed)
{
    if (room >= needed)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_ARG, "%s is %lld; it must be at least %lld, as in the envelope", name,
                     (long long)room, (long long)needed);
}

int lu_type_get_contents_c(struct datatype *datatype, int64_t max_integers, int64_t max_addresses,
                           int64_t max_large_counts, int64_t max_datatypes, int *integers,
                           int64_t *addresses, int64_t *large_counts, struct datatype **datatypes)
{
    int64_t integer_count, address_count, large_count, type_count;
    int combiner;
    lu_type_get_envelope_c(datatype, &integer_count, &address_count, &large_count, &type_count,
                           &combiner);
    if (combiner == MPI_COMBINER_NAMED)
        return error_set(MPI_ERR_TYPE, "datatype is %s; a named datatype has no contents",
                         datatype->standard_name);
    TRY(check_room("max_integers", max_integers, integer_count));
    TRY(check_room("max_addresses", max_addresses, address_count));
    TRY(check_room("max_large_counts", max_large_counts, large_count));
    TRY(check_room("max_datatypes", max_datatypes, type_count));

    const struct definition *definition = &datatype->definition;
    for (int64_t i = 0; i < integer_count; i++)
        integers[i] =
            (int)definition->numbers[i < definition->wide_first ? i : i + definition->wide_count];
    int64_t *wide = definition->large ? large_counts : addresses;
    for (int64_t i = 0; i < definition->wide_count; i++)
        wide[i] = definition->numbers[definition->wide_first + i];
    for (int64_t i = 0; i < type_count; i++) {
        struct datatype *part = datatypes[i] = definition->types[i];
        if (!part->permanent) {
            object_retain(part);
            atomic_fetch_add_explicit(&part->handles, 1, memory_order_relaxed);
        }
    }
    return MPI_SUCCESS;
}

int lu_type_get_contents(struct datatype *datatype, int max_integers, int max_addresses,
                         int max_datatypes, int *integers, int64_t *addresses,
                         struct datatype **datatypes)
{
    TRY(refuse_large(datatype));
    return lu_type_get_contents_c(datatype, max_integers, max_addresses, 0, max_datatypes, integers,
                                  addresses, NULL, datatypes);
}
