// Builds the datatype of a message inside a Fortran array section, so that it needs no copy.
//
// The standard applies the count and datatype as if the section's elements were contiguous. Below,
// an "offset" is a displacement in that imagined copy, and a "position" is one in the real array.
#include "datatype/constructor_api.h"
#include "datatype/datatype_api.h"
#include "datatype/runs.h"
#include "entry.h"
#include "translate.h"

#include <stdio.h>

static int64_t position_of(const struct lucid_section *section, int64_t offset)
{
    int64_t position = offset % section->run, rest = offset / section->run;
    for (int d = 0; d < section->rank; d++) {
        position += rest % section->dimensions[d].count * section->dimensions[d].stride;
        rest /= section->dimensions[d].count;
    }
    return position;
}

// The bytes in the first `dimensions` dimensions of the section.
static int64_t bytes_in(const struct lucid_section *section, int dimensions)
{
    int64_t bytes = section->run;
    for (int d = 0; d < dimensions; d++)
        bytes *= section->dimensions[d].count;
    return bytes;
}

static bool tiles_the_runs(const struct lucid_section *section, const struct datatype *type)
{
    return type->extent > 0 && section->run % type->extent == 0 && type->true_lb >= 0 &&
           type->true_lb + type->true_extent <= type->extent;
}

// Builds nested vectors: items make a run, and each dimension repeats the level below. A count that
// does not fill the section is split into a part for each level, like the digits of a number.
static int nest_vectors(const struct lucid_section *section, int64_t count, struct datatype *item,
                        struct datatype **made)
{
    enum { LEVELS = LUCID_MOST_DIMENSIONS + 1 };
    struct datatype *wholes[LEVELS] = {0}, *parts[LEVELS] = {0}, *below = item;
    int64_t ones[LEVELS], positions[LEVELS], items_below = 1;
    int error = MPI_SUCCESS;
    for (int level = 0, place = section->rank; place >= 0 && !error; level++, place--) {
        const int64_t all =
            level ? section->dimensions[level - 1].count : section->run / item->extent;
        const int64_t stride = level ? section->dimensions[level - 1].stride : item->extent;
        const int64_t left = place ? count % (items_below * all) : count;
        ones[place] = 1;
        positions[place] = position_of(section, (count - left) * item->extent);
        error = lu_type_hvector(left / items_below, 1, stride, below, &parts[place], true);
        if (place && !error)
            error = lu_type_hvector(all, 1, stride, below, &wholes[level], true);
        below = wholes[level];
        items_below *= all;
    }
    if (!error)
        error = lu_type_struct(section->rank + 1, ones, positions, parts, made, true);
    for (int level = 0; level < LEVELS; level++) {
        object_release(wholes[level]);
        object_release(parts[level]);
    }
    return error;
}

struct blocks {
    int64_t count;
    int64_t *lengths, *positions; // NULL in the first pass, which only counts
    struct datatype *unit;        // becomes MPI_BYTE if a block ends inside a unit
};

static void add_blocks(struct blocks *blocks, const struct lucid_section *section, int64_t offset,
                       int64_t bytes)
{
    for (int64_t part; bytes; offset += part, bytes -= part, blocks->count++) {
        part = min64(bytes, section->run - offset % section->run);
        if (part % blocks->unit->size)
            blocks->unit = predefined(MPI_BYTE);
        if (blocks->lengths) {
            blocks->lengths[blocks->count] = part / blocks->unit->size;
            blocks->positions[blocks->count] = position_of(section, offset);
        }
    }
}

static void find_blocks(struct blocks *blocks, const struct lucid_section *section, int64_t count,
                        const struct datatype *type)
{
    struct walk walk;
    walk_start(&walk, type, 0, count * type->size);
    blocks->count = 0;
    for (struct runs runs; walk_next(&walk, &runs);)
        for (int64_t i = 0; i < runs.count; i++)
            add_blocks(blocks, section, runs.offset + i * runs.stride, runs.length);
    walk_end(&walk);
}

// The general case: works for any datatype, but lists every block.
static int list_blocks(const struct lucid_section *section, int64_t count, struct datatype *type,
                       struct datatype **made)
{
    const bool uniform = type->basic && type->basic->dense;
    struct blocks blocks = {.unit = uniform ? type->basic : predefined(MPI_BYTE)};
    find_blocks(&blocks, section, count, type);
    blocks.lengths = reallocarray(NULL, 2 * blocks.count + 1, sizeof(int64_t));
    if (!blocks.lengths)
        return MPI_ERR_NO_MEM;
    blocks.positions = blocks.lengths + blocks.count;
    find_blocks(&blocks, section, count, type);
    const int error =
        lu_type_hindexed(blocks.count, blocks.lengths, blocks.positions, blocks.unit, made, true);
    free(blocks.lengths);
    return error;
}

// Resizes the type of the first partition, so that its extent is the distance to the next one.
static int space_partitions(const struct lucid_section *section, int64_t bytes,
                            struct datatype **type)
{
    struct datatype *first = *type;
    const int error = lu_type_resized(first, 0, position_of(section, bytes), type, true);
    object_release(first);
    return error;
}

#define FAULT(message, class, ...) \
    (snprintf((message)->fault, sizeof(message)->fault, __VA_ARGS__), abi_error_out(class))

int lucid_section_type(const struct lucid_section *section, struct lucid_message *message)
{
    WITHIN_LIBRARY();
    struct datatype *type = abi_object(message->datatype, MPI_DATATYPE_NULL, &datatype_class),
                    *made = NULL;
    const int64_t count = message->count, partitions = message->partitions;
    message->in_section = 0;
    if (!type || !type->committed || !type->size || count <= 0 || partitions <= 0)
        return MPI_SUCCESS;

    int64_t items, last, end;
    const int64_t section_bytes = bytes_in(section, section->rank);
    if (__builtin_mul_overflow(count, partitions, &items) ||
        __builtin_mul_overflow(items - 1, type->extent, &last) ||
        __builtin_add_overflow(max64(last, 0), type->true_lb + type->true_extent, &end) ||
        end > section_bytes || type->true_lb + min64(last, 0) < 0)
        return FAULT(message, MPI_ERR_BUFFER,
                     "of %lld bytes; the count and the datatype reach outside it",
                     (long long)section_bytes);
    if (end <= section->run)
        return MPI_SUCCESS;
    const int64_t slice = bytes_in(section, section->rank - 1);
    if (partitions > 1 && (type->extent <= 0 || count * type->extent % slice))
        return FAULT(message, MPI_ERR_BUFFER,
                     "whose partitions differ in shape; each must be a multiple of %lld bytes",
                     (long long)slice);

    int error =
        (tiles_the_runs(section, type) ? nest_vectors : list_blocks)(section, count, type, &made);
    if (!error && partitions > 1)
        error = space_partitions(section, count * type->extent, &made);
    if (error)
        return FAULT(message, error, "for which no datatype could be made");
    message->in_section = abi_integer((struct object *)made, MPI_DATATYPE_NULL);
    return abi_error_out(lu_type_commit(&made));
}

void lucid_section_type_free(MPI_Fint in_section)
{
    WITHIN_LIBRARY();
    object_release(abi_object(in_section, MPI_DATATYPE_NULL, &datatype_class));
}
