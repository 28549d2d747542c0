// Random datatypes, each beside its type map as the standard defines it: a plain list.
#pragma once

#include "check.h"

enum { MOST_ELEMENTS = 3000, MOST_BLOCKS = 12 };

struct element {
    MPI_Aint at;
    int size;
};

struct model {
    MPI_Datatype type;
    bool resized;
    MPI_Aint lb, ub;  // the markers, if it is resized
    MPI_Aint padding; // of the one datatype that it is made of, unless it is a struct
    int length;       // past MOST_ELEMENTS the model is incomplete
    struct element elements[MOST_ELEMENTS];
};

struct bounds {
    MPI_Aint size, lb, extent, true_lb, true_extent;
};

static inline struct bounds bounds_of(const struct model *model)
{
    MPI_Aint size = 0, low = 0, high = 0, alignment = 1;
    for (int i = 0; i < model->length; i++) {
        const struct element element = model->elements[i];
        size += element.size;
        low = !i || element.at < low ? element.at : low;
        high = !i || element.at + element.size > high ? element.at + element.size : high;
        alignment = element.size > alignment ? element.size : alignment;
    }
    if (model->resized)
        return (struct bounds){size, model->lb, model->ub - model->lb, low, high - low};
    const MPI_Aint padded =
        (high - low + (size ? model->padding : 0) + alignment - 1) / alignment * alignment;
    return (struct bounds){size, low, padded, low, high - low};
}

static inline void model_append(struct model *model, const struct model *part, MPI_Aint at,
                                int count)
{
    const MPI_Aint extent = bounds_of(part).extent;
    for (; count; count--, at += extent) {
        for (int i = 0; i < part->length; i++, model->length++)
            if (model->length < MOST_ELEMENTS)
                model->elements[model->length] =
                    (struct element){part->elements[i].at + at, part->elements[i].size};
        if (part->resized && (!model->resized || part->lb + at < model->lb))
            model->lb = part->lb + at;
        if (part->resized && (!model->resized || part->ub + at > model->ub))
            model->ub = part->ub + at;
        model->resized |= part->resized;
    }
}

static inline void model_resize(struct model *model, MPI_Aint lb, MPI_Aint extent)
{
    model->resized = true;
    model->lb = lb;
    model->ub = lb + extent;
}

static inline void free_if_derived(MPI_Datatype type)
{
    MPI_Count unused;
    int combiner;
    MPI_Type_get_envelope_c(type, &unused, &unused, &unused, &unused, &combiner);
    if (combiner != MPI_COMBINER_NAMED)
        MPI_Type_free(&type);
}

static inline void model_free(struct model *model)
{
    free_if_derived(model->type);
    free(model);
}

static inline struct model *random_model(uint64_t *seed, int depth);

static inline void make_vector(uint64_t *seed, struct model *model, const struct model *old)
{
    const int count = random_below(seed, 4) ? random_below(seed, 5) : 20;
    const int length = random_below(seed, 4), stride = random_below(seed, 9) - 3;
    MPI_Aint bytes = stride * bounds_of(old).extent;
    const int form = random_below(seed, 4);
    if (form == 0)
        MPI_Type_vector(count, length, stride, old->type, &model->type);
    else if (form == 1)
        MPI_Type_vector_c(count, length, stride, old->type, &model->type);
    else if (form == 2)
        MPI_Type_create_hvector(count, length, ++bytes, old->type, &model->type);
    else
        MPI_Type_create_hvector_c(count, length, bytes, old->type, &model->type);
    for (int i = 0; i < count; i++)
        model_append(model, old, i * bytes, length);
}

static inline void make_indexed(uint64_t *seed, struct model *model, const struct model *old)
{
    const int count = random_below(seed, MOST_BLOCKS + 1), form = random_below(seed, 4);
    int lengths[MOST_BLOCKS] = {random_below(seed, 3)}, places[MOST_BLOCKS] = {0};
    MPI_Aint bytes[MOST_BLOCKS] = {0};
    for (int i = 0; i < count; i++) {
        lengths[i] = form < 2 ? random_below(seed, 3) : lengths[0];
        places[i] = (i ? places[i - 1] : 0) + random_below(seed, 5) - 1;
        bytes[i] = places[i] * bounds_of(old).extent + (form % 2 && !random_below(seed, 4));
        model_append(model, old, bytes[i], lengths[i]);
    }
    if (form == 0)
        MPI_Type_indexed(count, lengths, places, old->type, &model->type);
    else if (form == 1)
        MPI_Type_create_hindexed(count, lengths, bytes, old->type, &model->type);
    else if (form == 2)
        MPI_Type_create_indexed_block(count, lengths[0], places, old->type, &model->type);
    else
        MPI_Type_create_hindexed_block(count, lengths[0], bytes, old->type, &model->type);
}

static inline void make_struct(uint64_t *seed, struct model *model, int depth)
{
    const int count = random_below(seed, random_below(seed, 4) ? 4 : MOST_BLOCKS + 1);
    struct model *parts[MOST_BLOCKS];
    MPI_Datatype types[MOST_BLOCKS] = {0};
    int lengths[MOST_BLOCKS] = {0};
    MPI_Aint places[MOST_BLOCKS] = {0}, next = 0;
    for (int i = 0; i < count; i++) {
        parts[i] = random_model(seed, random_below(seed, depth));
        types[i] = parts[i]->type;
        lengths[i] = random_below(seed, 4);
        places[i] = next + (random_below(seed, 2) ? 0 : random_below(seed, 24) - 4);
        next = places[i] + lengths[i] * bounds_of(parts[i]).extent;
        model_append(model, parts[i], places[i], lengths[i]);
    }
    MPI_Type_create_struct(count, lengths, places, types, &model->type);
    for (int i = 0; i < count; i++)
        model_free(parts[i]);
}

// Which indices of each dimension of an array are taken.
struct grid {
    int dimensions, order, sizes[3];
    bool taken[3][8];
};

static inline void append_grid(struct model *model, const struct model *old,
                               const struct grid *grid)
{
    int cells = 1;
    for (int d = 0; d < grid->dimensions; d++)
        cells *= grid->sizes[d];
    const MPI_Aint extent = bounds_of(old).extent;
    for (int cell = 0; cell < cells; cell++) {
        bool taken = true;
        for (int i = 0, rest = cell; i < grid->dimensions; i++) {
            const int d = grid->order == MPI_ORDER_C ? grid->dimensions - 1 - i : i;
            taken &= grid->taken[d][rest % grid->sizes[d]];
            rest /= grid->sizes[d];
        }
        model_append(model, old, cell * extent, taken);
    }
    model_resize(model, 0, cells * extent);
}

static inline void make_subarray(uint64_t *seed, struct model *model, const struct model *old,
                                 struct grid *grid)
{
    int subsizes[3], starts[3];
    for (int d = 0; d < grid->dimensions; d++) {
        subsizes[d] = 1 + random_below(seed, grid->sizes[d]);
        starts[d] = random_below(seed, grid->sizes[d] - subsizes[d] + 1);
        memset(&grid->taken[d][starts[d]], true, subsizes[d]);
    }
    MPI_Type_create_subarray(grid->dimensions, grid->sizes, subsizes, starts, grid->order,
                             old->type, &model->type);
}

static inline void make_darray(uint64_t *seed, struct model *model, const struct model *old,
                               struct grid *grid)
{
    int distributions[3], arguments[3], processes[3], size = 1, rank = 0;
    for (int d = 0; d < grid->dimensions; d++) {
        const int how = distributions[d] = MPI_DISTRIBUTE_NONE + random_below(seed, 3);
        processes[d] = how == MPI_DISTRIBUTE_NONE ? 1 : 1 + random_below(seed, 3);
        const int place = random_below(seed, processes[d]), extra = random_below(seed, 3);
        const int usual =
            how == MPI_DISTRIBUTE_CYCLIC ? 1 : (grid->sizes[d] - 1) / processes[d] + 1;
        arguments[d] = extra ? usual + extra : MPI_DISTRIBUTE_DFLT_DARG;
        for (int i = 0; i < grid->sizes[d]; i++)
            grid->taken[d][i] = i / (usual + extra) % processes[d] == place;
        size *= processes[d];
        rank = rank * processes[d] + place;
    }
    MPI_Type_create_darray(size, rank, grid->dimensions, grid->sizes, distributions, arguments,
                           processes, grid->order, old->type, &model->type);
}

static inline void make_array_part(uint64_t *seed, struct model *model, const struct model *old)
{
    struct grid grid = {.dimensions = 1 + random_below(seed, 3)};
    grid.order = random_below(seed, 2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    for (int d = 0; d < grid.dimensions; d++)
        grid.sizes[d] = 1 + random_below(seed, 8);
    (random_below(seed, 2) ? make_subarray : make_darray)(seed, model, old, &grid);
    append_grid(model, old, &grid);
}

static inline void make_copies(uint64_t *seed, struct model *model, const struct model *old)
{
    const int form = random_below(seed, 4), count = form ? 1 : random_below(seed, 6);
    model_append(model, old, 0, count);
    if (form == 0) {
        MPI_Type_contiguous(count, old->type, &model->type);
    } else if (form == 1) {
        MPI_Type_dup(old->type, &model->type);
    } else {
        const MPI_Aint lb = random_below(seed, 17) - 8;
        const MPI_Aint extent = (random_below(seed, 5) - 1) * bounds_of(old).true_extent +
                                (form == 2 ? 0 : random_below(seed, 9));
        MPI_Type_create_resized(old->type, lb, extent, &model->type);
        model_resize(model, lb, extent);
    }
}

static inline void make_named(uint64_t *seed, struct model *model)
{
    static const MPI_Datatype named[] = {MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE};
    const int which = random_below(seed, 9) / 2;
    model->type = which < 4 ? named[which] : MPI_SHORT_INT;
    model->length = which < 4 ? 1 : 2;
    model->elements[0] = (struct element){0, which < 4 ? 1 << which : 2};
    model->elements[1] = (struct element){4, 4};
}

static inline struct model *random_model(uint64_t *seed, int depth)
{
    static void (*const makers[])(uint64_t *, struct model *, const struct model *) = {
        make_vector, make_indexed, make_array_part, make_copies};
    struct model *model = allocate(sizeof *model);
    const int maker = random_below(seed, 6);
    if (!depth) {
        make_named(seed, model);
    } else if (maker >= 4) {
        make_struct(seed, model, depth);
    } else {
        struct model *old = random_model(seed, depth - 1);
        model->padding = bounds_of(old).extent - bounds_of(old).true_extent;
        makers[maker](seed, model, old);
        model_free(old);
    }
    if (model->length <= MOST_ELEMENTS && bounds_of(model).true_extent < 100000 &&
        labs(bounds_of(model).extent) < 100000)
        return model;
    model_free(model);
    return random_model(seed, depth);
}
