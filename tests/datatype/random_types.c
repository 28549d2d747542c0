// Random nested datatypes against their type maps: bounds, packing, messages that split them at
// any byte, counting elements, external32, and rebuilding from the decoded arguments.
// RUN: ranks=2
// RUN: ranks=1 LUCID_VECTOR_WIDTH=16
#include "model.h"

// Some items of a type, in memory that covers them.
struct sample {
    const struct model *model;
    int count, elements, bytes;
    struct element *map; // of all items, from the start of the memory
    MPI_Aint origin, span;
    char *memory, *packed;
    bool overlaps; // so nothing may be unpacked into it
};

static struct sample make_sample(uint64_t *seed, const struct model *model, int count)
{
    const struct bounds bounds = bounds_of(model);
    const MPI_Aint reach = (count - 1) * bounds.extent;
    struct sample sample = {model, count, count * model->length, .bytes = count * bounds.size};
    sample.origin = -bounds.true_lb - (reach < 0 ? reach : 0);
    sample.span = bounds.true_extent + labs(reach);
    sample.map = allocate(sample.elements * sizeof *sample.map);
    sample.memory = allocate(sample.span);
    sample.packed = allocate(sample.bytes);
    for (int i = 0, done = 0; i < sample.elements; i++) {
        struct element element = model->elements[i % model->length];
        element.at += sample.origin + i / model->length * bounds.extent;
        sample.map[i] = element;
        for (char *byte = sample.memory + element.at; element.size--; byte++) {
            sample.overlaps |= *byte;
            if (!*byte)
                *byte = (char)(1 + random_below(seed, 255));
            sample.packed[done++] = *byte;
        }
    }
    return sample;
}

static void *buffer_in(const struct sample *sample, const char *memory)
{
    return (void *)((uintptr_t)memory + sample->origin);
}

// The memory holds the sample's first elements and nothing else. It is freed.
static void check_memory(const struct sample *sample, char *memory, int elements)
{
    for (const struct element *element = sample->map; elements--; element++) {
        CHECK(!memcmp(memory + element->at, sample->memory + element->at, element->size));
        memset(memory + element->at, 0, element->size);
    }
    CHECK(!sample->span || (!memory[0] && !memcmp(memory, memory + 1, sample->span - 1)));
    free(memory);
}

static void check_bounds(const struct model *model, MPI_Datatype type)
{
    const struct bounds expected = bounds_of(model);
    MPI_Aint lb, extent;
    int size;
    MPI_Type_size(type, &size);
    CHECK_EQUAL(size, expected.size);
    MPI_Type_get_extent(type, &lb, &extent);
    CHECK_EQUAL(lb, expected.lb);
    CHECK_EQUAL(extent, expected.extent);
    MPI_Type_get_true_extent(type, &lb, &extent);
    CHECK_EQUAL(lb, expected.true_lb);
    CHECK_EQUAL(extent, expected.true_extent);
}

static void check_packing(const struct sample *sample, MPI_Datatype type)
{
    char *packed = allocate(sample->bytes), *memory = allocate(sample->span);
    int position = 0;
    MPI_Pack(buffer_in(sample, sample->memory), sample->count, type, packed, sample->bytes,
             &position, MPI_COMM_SELF);
    CHECK_EQUAL(position, sample->bytes);
    CHECK(!memcmp(packed, sample->packed, sample->bytes));
    position = 0;
    if (!sample->overlaps)
        MPI_Unpack(packed, sample->bytes, &position, buffer_in(sample, memory), sample->count, type,
                   MPI_COMM_SELF);
    check_memory(sample, memory, sample->overlaps ? 0 : sample->elements);
    free(packed);
}

static void check_external(const struct sample *sample, MPI_Datatype type)
{
    char *packed = allocate(sample->bytes), *memory = allocate(sample->span);
    MPI_Aint position = 0;
    MPI_Pack_external("external32", buffer_in(sample, sample->memory), sample->count, type, packed,
                      sample->bytes, &position);
    CHECK_EQUAL(position, sample->bytes);
    for (int i = 0, done = 0; i < sample->elements; i++)
        for (int byte = sample->map[i].size; byte--;)
            CHECK_EQUAL(packed[done++], sample->memory[sample->map[i].at + byte]);
    position = 0;
    if (!sample->overlaps)
        MPI_Unpack_external("external32", packed, sample->bytes, &position,
                            buffer_in(sample, memory), sample->count, type);
    check_memory(sample, memory, sample->overlaps ? 0 : sample->elements);
    free(packed);
}

// A long message is packed and unpacked in parts, which start anywhere in the type.
static void check_messages(uint64_t *seed, const struct sample *sample, MPI_Datatype type)
{
    const int peer = size_of(MPI_COMM_WORLD) - 1 - rank_in(MPI_COMM_WORLD);
    char *packed = allocate(sample->bytes);
    MPI_Sendrecv(buffer_in(sample, sample->memory), sample->count, type, peer, 0, packed,
                 sample->bytes, MPI_PACKED, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(!memcmp(packed, sample->packed, sample->bytes));
    free(packed);
    if (sample->overlaps || !sample->bytes)
        return;

    char *memory = allocate(sample->span);
    MPI_Sendrecv(buffer_in(sample, sample->memory), sample->count, type, peer, 0,
                 buffer_in(sample, memory), sample->count, type, peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    check_memory(sample, memory, sample->elements);

    const int elements = random_below(seed, sample->elements);
    int bytes = 0, counted;
    for (int i = 0; i < elements; i++)
        bytes += sample->map[i].size;
    MPI_Status status;
    memory = allocate(sample->span);
    MPI_Sendrecv(sample->packed, bytes, MPI_PACKED, peer, 0, buffer_in(sample, memory),
                 sample->count, type, peer, 0, MPI_COMM_WORLD, &status);
    check_memory(sample, memory, elements);
    MPI_Get_elements(&status, type, &counted);
    CHECK_EQUAL(counted, elements);
    MPI_Get_count(&status, type, &counted);
    const int length = sample->model->length;
    CHECK_EQUAL(counted, elements % length ? MPI_UNDEFINED : elements / length);
    MPI_Status_set_elements(&status, MPI_BYTE, bytes + 1);
    MPI_Get_elements(&status, type, &counted);
    CHECK_EQUAL(counted, sample->map[elements].size == 1 ? elements + 1 : MPI_UNDEFINED);
    MPI_Status_set_elements(&status, type, elements);
    MPI_Get_count(&status, MPI_BYTE, &counted);
    CHECK_EQUAL(counted, bytes);
}

struct contents {
    int combiner, integers[64];
    MPI_Count counts[64]; // the large counts, or else all the numbers in order
    MPI_Datatype types[MOST_BLOCKS];
};

// Always with the large forms, so a second rebuilding decodes those.
static int construct(const struct contents *c, bool large, MPI_Datatype *type)
{
    const MPI_Count *n = c->counts;
    const int *i = c->integers;
    MPI_Datatype old = c->types[0];
    switch (c->combiner) {
    case MPI_COMBINER_CONTIGUOUS:
        return MPI_Type_contiguous_c(n[0], old, type);
    case MPI_COMBINER_VECTOR:
        return MPI_Type_vector_c(n[0], n[1], n[2], old, type);
    case MPI_COMBINER_HVECTOR:
        return MPI_Type_create_hvector_c(n[0], n[1], n[2], old, type);
    case MPI_COMBINER_INDEXED:
        return MPI_Type_indexed_c(n[0], n + 1, n + 1 + n[0], old, type);
    case MPI_COMBINER_HINDEXED:
        return MPI_Type_create_hindexed_c(n[0], n + 1, n + 1 + n[0], old, type);
    case MPI_COMBINER_INDEXED_BLOCK:
        return MPI_Type_create_indexed_block_c(n[0], n[1], n + 2, old, type);
    case MPI_COMBINER_HINDEXED_BLOCK:
        return MPI_Type_create_hindexed_block_c(n[0], n[1], n + 2, old, type);
    case MPI_COMBINER_STRUCT:
        return MPI_Type_create_struct_c(n[0], n + 1, n + 1 + n[0], c->types, type);
    case MPI_COMBINER_RESIZED:
        return MPI_Type_create_resized_c(old, n[0], n[1], type);
    case MPI_COMBINER_SUBARRAY:
        n += large ? 0 : 1;
        return MPI_Type_create_subarray_c(i[0], n, n + i[0], n + 2 * i[0],
                                          i[large ? 1 : 1 + 3 * i[0]], old, type);
    case MPI_COMBINER_DARRAY: {
        const int d = i[2], *rest = i + 3 + (large ? 0 : d);
        return MPI_Type_create_darray_c(i[0], i[1], d, n + (large ? 0 : 3), rest, rest + d,
                                        rest + 2 * d, rest[3 * d], old, type);
    }
    default:
        CHECK_EQUAL(c->combiner, MPI_COMBINER_DUP);
        return MPI_Type_dup(old, type);
    }
}

static MPI_Datatype rebuild(MPI_Datatype type)
{
    struct contents c = {0};
    MPI_Count integers, addresses, large, types;
    MPI_Aint address[MOST_BLOCKS];
    MPI_Type_get_envelope_c(type, &integers, &addresses, &large, &types, &c.combiner);
    if (c.combiner == MPI_COMBINER_NAMED)
        return type;
    MPI_Type_get_contents_c(type, integers, addresses, large, types, c.integers, address, c.counts,
                            c.types);
    for (int i = 0; !large && i < integers + addresses; i++)
        c.counts[i] = i < integers ? c.integers[i] : address[i - integers];
    for (int i = 0; i < types; i++) {
        MPI_Datatype part = c.types[i];
        c.types[i] = rebuild(part);
        free_if_derived(part);
    }
    construct(&c, large, &type);
    for (int i = 0; i < types; i++)
        free_if_derived(c.types[i]);
    return type;
}

static void check_model(uint64_t *seed, struct model *model)
{
    const struct bounds bounds = bounds_of(model);
    const MPI_Aint many = 1 + 200000 / (100 + bounds.size + labs(bounds.extent));
    const int count = 1 + random_below(seed, random_below(seed, 4) ? 3 : (int)many);
    const struct sample sample = make_sample(seed, model, count);
    MPI_Type_commit(&model->type);
    check_external(&sample, model->type);
    check_messages(seed, &sample, model->type);
    for (int round = 0; round < 3; round++) {
        check_bounds(model, model->type);
        check_packing(&sample, model->type);
        MPI_Datatype rebuilt = rebuild(model->type);
        free_if_derived(model->type);
        model->type = rebuilt;
        MPI_Type_commit(&model->type);
    }
    free(sample.map);
    free(sample.memory);
    free(sample.packed);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    uint64_t seed = test_seed();
    for (int round = 0; round < 3000; round++) {
        struct model *model = random_model(&seed, 1 + round % 5);
        check_model(&seed, model);
        model_free(model);
    }
    return MPI_Finalize();
}
