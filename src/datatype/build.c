// Computes a datatype's layout, bounds and signature from its constructor's arguments.
#include "build.h"

static int default_block_size = MPI_DISTRIBUTE_DFLT_DARG;

void darray_set_default_block_size(int constant)
{
    default_block_size = constant;
}

bool darray_is_default_block_size(int64_t argument)
{
    return argument == default_block_size;
}

struct builder {
    struct layout_maker maker;
    bool overflow;
};

// The geometry of a datatype under construction: where its bytes are, but not what they are.
struct shape {
    struct piece layout;
    int64_t size;
    int64_t low, high; // the true bounds; meaningless if `size` is 0
    bool has_lb, has_ub;
    int64_t lb, ub;
};

// Shapes that are being concatenated.
struct series {
    struct shape whole;
    struct sequence sequence;
};

// These three record an overflow in the builder. Some calls are made only for that check.
static int64_t add(struct builder *builder, int64_t a, int64_t b)
{
    int64_t sum;
    builder->overflow |= __builtin_add_overflow(a, b, &sum);
    return sum;
}

static int64_t subtract(struct builder *builder, int64_t a, int64_t b)
{
    int64_t difference;
    builder->overflow |= __builtin_sub_overflow(a, b, &difference);
    return difference;
}

static int64_t multiply(struct builder *builder, int64_t a, int64_t b)
{
    int64_t product;
    builder->overflow |= __builtin_mul_overflow(a, b, &product);
    return product;
}

static struct shape shape_of(const struct datatype *type)
{
    return (struct shape){.layout = type->layout,
                          .size = type->size,
                          .low = type->true_lb,
                          .high = type->true_lb + type->true_extent,
                          .has_lb = type->has_lb,
                          .has_ub = type->has_ub,
                          .lb = type->lb,
                          .ub = type->lb + type->extent};
}

// Adds `low` to the lower bounds and `high` to the upper ones.
static void move_bounds(struct builder *builder, struct shape *shape, int64_t low, int64_t high)
{
    if (shape->size) {
        shape->low = add(builder, shape->low, low);
        shape->high = add(builder, shape->high, high);
        subtract(builder, shape->high, shape->low);
    }
    if (shape->has_lb)
        shape->lb = add(builder, shape->lb, low);
    if (shape->has_ub)
        shape->ub = add(builder, shape->ub, high);
}

static struct shape shift(struct builder *builder, struct shape shape, int64_t distance)
{
    move_bounds(builder, &shape, distance, distance);
    if (shape.size)
        shape.layout.offset = add(builder, shape.layout.offset, distance);
    return shape;
}

static struct shape repeat(struct builder *builder, struct shape shape, int64_t count,
                           int64_t stride)
{
    if (!count)
        return (struct shape){0};
    const int64_t span = multiply(builder, count - 1, stride);
    move_bounds(builder, &shape, min64(span, 0), max64(span, 0));
    shape.size = multiply(builder, shape.size, count);
    if (builder->overflow)
        return (struct shape){0};
    shape.layout = piece_repeat(&builder->maker, shape.layout, count, stride);
    return shape;
}

static struct shape resize(struct builder *builder, struct shape shape, int64_t lb, int64_t extent)
{
    shape.has_lb = shape.has_ub = true;
    shape.lb = lb;
    shape.ub = add(builder, lb, extent);
    return shape;
}

static void series_add(struct builder *builder, struct series *series, struct shape shape)
{
    struct shape *whole = &series->whole;
    if (shape.has_lb)
        whole->lb = whole->has_lb ? min64(whole->lb, shape.lb) : shape.lb;
    if (shape.has_ub)
        whole->ub = whole->has_ub ? max64(whole->ub, shape.ub) : shape.ub;
    whole->has_lb |= shape.has_lb;
    whole->has_ub |= shape.has_ub;
    if (!shape.size)
        return;
    whole->low = whole->size ? min64(whole->low, shape.low) : shape.low;
    whole->high = whole->size ? max64(whole->high, shape.high) : shape.high;
    whole->size = add(builder, whole->size, shape.size);
    subtract(builder, whole->high, whole->low);
    if (!builder->overflow)
        sequence_add(&builder->maker, &series->sequence, shape.layout);
}

static struct shape series_finish(struct builder *builder, struct series *series)
{
    series->whole.layout = sequence_finish(&builder->maker, &series->sequence);
    return series->whole;
}

static struct shape block_of(struct builder *builder, const struct datatype *type, int64_t count)
{
    return repeat(builder, shape_of(type), count, type->extent);
}

// The four indexed constructors, and struct.
static struct shape blocks(struct builder *builder, const struct definition *definition)
{
    const int combiner = definition->combiner;
    const bool one_length =
        combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    const bool in_items =
        combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_INDEXED_BLOCK;
    const int64_t count = definition->numbers[0], *lengths = definition->numbers + 1;
    const int64_t *displacements = lengths + (one_length ? 1 : count);

    struct series series = {0};
    struct shape block = {0};
    const struct datatype *block_type = NULL;
    for (int64_t i = 0, block_length = 0; i < count; i++) {
        const struct datatype *type = definition->types[combiner == MPI_COMBINER_STRUCT ? i : 0];
        const int64_t length = lengths[one_length ? 0 : i];
        if (!length)
            continue;
        if (length != block_length || type != block_type)
            block = block_of(builder, type, length);
        block_type = type;
        block_length = length;
        const int64_t offset = multiply(builder, displacements[i], in_items ? type->extent : 1);
        series_add(builder, &series, shift(builder, block, offset));
    }
    return series_finish(builder, &series);
}

// The indices that a subarray or darray takes from a dimension of `size`: `block` indices starting
// at `first`, and again every `period`, to the end of the dimension.
struct selection {
    int64_t size;
    int64_t first, block, period;
};

static struct shape select_from(struct builder *builder, struct shape item, int64_t stride,
                                struct selection taken)
{
    struct series series = {0};
    const int64_t room = taken.size - taken.first;
    if (room > 0 && taken.block) {
        const int64_t whole = room < taken.block ? 0 : (room - taken.block) / taken.period + 1;
        const int64_t period = whole > 1 ? multiply(builder, taken.period, stride) : 0;
        if (whole)
            series_add(builder, &series,
                       repeat(builder, repeat(builder, item, taken.block, stride), whole, period));
        const int64_t rest_at = multiply(builder, whole, taken.period);
        if (rest_at < room)
            series_add(builder, &series,
                       shift(builder, repeat(builder, item, room - rest_at, stride),
                             multiply(builder, rest_at, stride)));
    }
    const struct shape selected = series_finish(builder, &series);
    return shift(builder, selected, selected.size ? multiply(builder, taken.first, stride) : 0);
}

static struct selection subarray_selection(const int64_t *numbers, int64_t dimension)
{
    const int64_t dimensions = numbers[0], *own = numbers + 1 + dimension;
    return (struct selection){own[0], own[2 * dimensions], own[dimensions], own[0]};
}

static struct selection darray_selection(struct builder *builder, const int64_t *numbers,
                                         int64_t dimension)
{
    const int64_t dimensions = numbers[2], *own = numbers + 3 + dimension;
    const int64_t size = own[0], distribution = own[dimensions], argument = own[2 * dimensions];
    const int64_t *grid = own + 3 * dimensions;
    int64_t place = numbers[1]; // the process grid is row-major, whatever the array's order
    for (int64_t later = 1; dimension + later < dimensions; later++)
        place /= grid[later];

    int64_t block = argument;
    if (distribution == MPI_DISTRIBUTE_NONE)
        block = size;
    else if (darray_is_default_block_size(argument))
        block = distribution == MPI_DISTRIBUTE_CYCLIC ? 1 : (size - 1) / *grid + 1;
    return (struct selection){size, multiply(builder, place % *grid, block), block,
                              multiply(builder, *grid, block)};
}

// Subarray and darray.
static struct shape part_of_array(struct builder *builder, const struct definition *definition)
{
    const int64_t *numbers = definition->numbers;
    const bool is_subarray = definition->combiner == MPI_COMBINER_SUBARRAY;
    const int64_t dimensions = numbers[is_subarray ? 0 : 2];
    const bool last_is_fastest = numbers[definition->number_count - 1] == MPI_ORDER_C;
    struct shape shape = shape_of(definition->types[0]);
    int64_t stride = definition->types[0]->extent;
    for (int64_t i = 0; i < dimensions && !builder->overflow; i++) {
        const int64_t dimension = last_is_fastest ? dimensions - 1 - i : i;
        const struct selection taken = is_subarray ? subarray_selection(numbers, dimension)
                                                   : darray_selection(builder, numbers, dimension);
        shape = select_from(builder, shape, stride, taken);
        stride = multiply(builder, stride, taken.size);
    }
    return resize(builder, shape, 0, stride);
}

static struct shape pair_shape(struct builder *builder, const struct datatype *value,
                               const struct datatype *index)
{
    struct series series = {0};
    series_add(builder, &series, shape_of(value));
    series_add(builder, &series,
               shift(builder, shape_of(index), round_up(value->size, index->alignment)));
    return series_finish(builder, &series);
}

static struct shape shape_from(struct builder *builder, const struct definition *definition)
{
    const int64_t *numbers = definition->numbers;
    struct datatype *const *types = definition->types;
    switch (definition->combiner) {
    case MPI_COMBINER_CONTIGUOUS:
        return block_of(builder, types[0], numbers[0]);
    case MPI_COMBINER_VECTOR:
        return repeat(builder, block_of(builder, types[0], numbers[1]), numbers[0],
                      numbers[0] > 1 ? multiply(builder, numbers[2], types[0]->extent) : 0);
    case MPI_COMBINER_HVECTOR:
        return repeat(builder, block_of(builder, types[0], numbers[1]), numbers[0], numbers[2]);
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT:
        return blocks(builder, definition);
    case MPI_COMBINER_SUBARRAY:
    case MPI_COMBINER_DARRAY:
        return part_of_array(builder, definition);
    case MPI_COMBINER_RESIZED:
        return resize(builder, shape_of(types[0]), numbers[0], numbers[1]);
    case MPI_COMBINER_VALUE_INDEX:
        return pair_shape(builder, types[0], types[1]);
    default: // a duplicate, or a Fortran type that stands for a named one
        return shape_of(types[0]);
    }
}

// How many items of `definition->types[which]` the new type holds.
static int64_t items_of(const struct datatype *type, const struct definition *definition,
                        int64_t which)
{
    const int64_t item_size = definition->types[which]->size;
    if (!item_size)
        return 0;
    if (definition->combiner == MPI_COMBINER_STRUCT)
        return definition->numbers[1 + which];
    return definition->combiner == MPI_COMBINER_VALUE_INDEX ? 1 : type->size / item_size;
}

// Sets the fields that depend on the types of the elements, and not on their positions.
static void describe_elements(struct layout_maker *maker, struct datatype *type,
                              const struct definition *definition)
{
    struct sequence signature = {0};
    type->alignment = 1;
    type->basic = definition->type_count ? definition->types[0]->basic : NULL;
    for (int64_t i = 0; i < definition->type_count; i++) {
        const struct datatype *part = definition->types[i];
        const int64_t items = items_of(type, definition, i);
        if (!items)
            continue;
        const bool is_first = !type->external_size;
        type->basic = is_first || type->basic == part->basic ? part->basic : NULL;
        type->alignment = (int)max64(type->alignment, part->alignment);
        type->external_size += items * part->external_size;
        sequence_add(maker, &signature, piece_repeat(maker, part->signature, items, 0));
    }
    type->signature = sequence_finish(maker, &signature);
    if (definition->combiner == MPI_COMBINER_VALUE_INDEX) {
        type->basic = type;
        type->family = FAMILY_PAIR;
        type->pair[0] = definition->types[0]->basic;
        type->pair[1] = definition->types[1]->basic;
    }
}

// A type made of copies of one datatype keeps the trailing padding of the last copy. This differs
// from the standard's extent only if the copies are misaligned, and programs rely on a type's
// extent covering the extents of its parts.
static int64_t inherited_padding(const struct definition *definition)
{
    if (definition->combiner == MPI_COMBINER_STRUCT || definition->type_count != 1)
        return 0;
    const struct datatype *part = definition->types[0];
    return (part->lb + part->extent) - (part->true_lb + part->true_extent);
}

// For a type whose upper bound was not set.
static int64_t padded_extent(struct builder *builder, const struct datatype *type,
                             const struct definition *definition)
{
    if (!type->size)
        return 0;
    const int64_t span = subtract(builder, type->true_lb + type->true_extent, type->lb);
    return add(builder, span, inherited_padding(definition) + type->alignment - 1) &
           -type->alignment;
}

static void set_bounds(struct builder *builder, struct datatype *type,
                       const struct definition *definition, const struct shape *shape)
{
    type->true_lb = shape->size ? shape->low : 0;
    type->true_extent = shape->size ? shape->high - shape->low : 0;
    type->has_lb = shape->has_lb;
    type->has_ub = shape->has_ub;
    type->lb = shape->has_lb ? shape->lb : type->true_lb;
    type->extent = shape->has_ub ? subtract(builder, shape->ub, type->lb)
                                 : padded_extent(builder, type, definition);
    add(builder, type->lb, type->extent);
    type->contiguous = !type->layout.inner && type->layout.count <= 1;
    type->dense = type->contiguous && (type->extent == type->size || !type->size);
}

int type_build(struct datatype *type, const struct definition *definition)
{
    struct builder builder = {0};
    const struct shape shape = shape_from(&builder, definition);
    if (!builder.overflow) {
        type->size = shape.size;
        type->layout = shape.layout;
        describe_elements(&builder.maker, type, definition);
        set_bounds(&builder, type, definition, &shape);
    }
    type->lists = builder.maker.lists;
    if (builder.overflow)
        return error_set(MPI_ERR_ARG, "the new datatype's size or bounds do not fit in 64 bits; "
                                      "check its counts, strides and displacements");
    return builder.maker.out_of_memory ? error_no_memory() : MPI_SUCCESS;
}
