// Random views, buffers, hints and calls, against a model that places one int at a time.
// RUN: ranks=1,2,3,5
// RUN: ranks=4 LUCID_FILE_STRIDED_WRITES=sieve LUCID_EAGER_LIMIT=0
// RUN: ranks=2 LUCID_FILE_STRIDED_WRITES=separate LUCID_SINGLE_COPY=0
#include "files.h"

#include <arpa/inet.h>

enum { CASES = 150, MOST_SLOTS = 600, MOST_TILES = 6, MOST_DISPLACEMENT = 5000, GAP = -7 };
enum { FILE_ROOM = MOST_DISPLACEMENT + 4 * MOST_SLOTS * (MOST_TILES + 1) };

// All ranks draw the same numbers, so that each knows what all do.
static uint64_t state;
static int rank, size;

static int below(int bound)
{
    return random_below(&state, bound);
}

// The filetype is a row of slots of one int each. A slot belongs to one rank, or to none.
struct plan {
    int slots, owners[MOST_SLOTS];
    int displacement, bytes_each; // of a slot in the file
    enum { NATIVE, EXTERNAL, NARROW } form;
    int width; // if it is not 0, the ranks own blocks of this width in turn
};

// "narrow" keeps an int in three bytes. Its functions handle the buffers of this test, in which
// the type's extent tells how far apart the ints are.
static int convert(bool writing, int *ints, MPI_Datatype type, MPI_Count count, char *bytes,
                   MPI_Offset position)
{
    MPI_Aint lb, extent;
    MPI_Type_get_extent(type, &lb, &extent);
    for (MPI_Count i = 0; i < count; i++) {
        int *value = &ints[(position + i) * (extent / 4)];
        if (writing)
            for (int k = 0; k < 3; k++)
                bytes[3 * i + k] = (char)(*value >> 8 * k);
        else
            *value = (bytes[3 * i] & 255) | (bytes[3 * i + 1] & 255) << 8 |
                     (bytes[3 * i + 2] & 255) << 16;
    }
    return MPI_SUCCESS;
}

static int widen(void *ints, MPI_Datatype type, MPI_Count count, void *bytes, MPI_Offset position,
                 void *extra)
{
    return convert(false, ints, type, count, bytes, position);
}

static int narrow(void *ints, MPI_Datatype type, MPI_Count count, void *bytes, MPI_Offset position,
                  void *extra)
{
    return convert(true, ints, type, count, bytes, position);
}

static int three_bytes(MPI_Datatype type, MPI_Aint *extent, void *extra)
{
    *extent = 3;
    return MPI_SUCCESS;
}

static void draw_plan(struct plan *plan)
{
    plan->form = below(2) ? NATIVE : 1 + below(2);
    plan->bytes_each = plan->form == NARROW ? 3 : 4;
    plan->displacement = below(3) ? below(MOST_DISPLACEMENT) : 0;
    plan->width = below(3) ? 0 : 1 + below(9);
    plan->slots = plan->width ? plan->width * size * (1 + below(MOST_SLOTS / 9 / size))
                              : 1 + below(below(2) ? MOST_SLOTS : 12);
    const int longest = 1 << below(7), nobodies = below(2) * below(5);
    for (int slot = 0, left = 0, owner = 0; slot < plan->slots; slot++) {
        if (!left--) {
            owner = below(size + nobodies);
            left = below(longest);
        }
        plan->owners[slot] = plan->width ? slot / plan->width % size : owner;
    }
}

static int slots_of(const struct plan *plan, int owner, int slots[MOST_SLOTS])
{
    int count = 0;
    for (int slot = 0; slot < plan->slots; slot++)
        if (plan->owners[slot] == owner)
            slots[count++] = slot;
    return count;
}

static void set_view(MPI_File file, const struct plan *plan)
{
    static const char *const datareps[] = {"native", "external32", "narrow"};
    int slots[MOST_SLOTS];
    MPI_Datatype bare, tile;
    const int row = plan->width * size;
    if (plan->width)
        MPI_Type_create_subarray(2, (int[]){plan->slots / row, row},
                                 (int[]){plan->slots / row, plan->width},
                                 (int[]){0, rank * plan->width}, MPI_ORDER_C, MPI_INT, &bare);
    else
        MPI_Type_create_indexed_block(slots_of(plan, rank, slots), 1, slots, MPI_INT, &bare);
    MPI_Type_create_resized(bare, 0, plan->slots * plan->bytes_each, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, plan->displacement, MPI_INT, tile, datareps[plan->form], MPI_INFO_NULL);
    MPI_Type_free(&bare);
    MPI_Type_free(&tile);
}

static void draw_hints(MPI_File file)
{
    char number[16];
    snprintf(number, sizeof number, "%d", below(4) ? 64 + below(3000) : 1 << 20);
    set_hint(file, "cb_buffer_size", number);
    snprintf(number, sizeof number, "%d", 1 + below(size));
    set_hint(file, "cb_nodes", number);
    set_hint(file, "collective_buffering", below(8) ? "true" : "false");
    MPI_File_set_atomicity(file, below(8) == 0);
}

// What one rank accesses, and where each of its ints is.
struct part {
    int offset, count;
    int places[MOST_SLOTS * MOST_TILES];
};

static void draw_part(const struct plan *plan, int owner, struct part *part)
{
    int slots[MOST_SLOTS];
    const int in_tile = slots_of(plan, owner, slots), most = in_tile * MOST_TILES;
    part->offset = below(2) ? below(most / 2 + 1) : 0;
    part->count = below(8) ? most - part->offset - below((most - part->offset) / 2 + 1) : 0;
    for (int i = 0; i < part->count; i++) {
        const int seen = part->offset + i;
        part->places[i] = plan->displacement +
                          (seen / in_tile * plan->slots + slots[seen % in_tile]) * plan->bytes_each;
    }
}

enum { WAYS = 10 };

// Methods 5 and up use the individual file pointer.
#define DEFINE_ACCESS(verb)                                                              \
    static void verb##_somehow(int way, MPI_File file, int offset, int *data, int count, \
                               MPI_Datatype type, MPI_Status *status)                    \
    {                                                                                    \
        MPI_Request request = MPI_REQUEST_NULL;                                          \
        MPI_File_seek(file, offset, MPI_SEEK_SET);                                       \
        switch (way) {                                                                   \
        case 0:                                                                          \
            MPI_File_##verb##_at(file, offset, data, count, type, status);               \
            break;                                                                       \
        case 1:                                                                          \
            MPI_File_##verb##_at_all_c(file, offset, data, count, type, status);         \
            break;                                                                       \
        case 2:                                                                          \
            MPI_File_i##verb##_at(file, offset, data, count, type, &request);            \
            break;                                                                       \
        case 3:                                                                          \
            MPI_File_i##verb##_at_all(file, offset, data, count, type, &request);        \
            break;                                                                       \
        case 4:                                                                          \
            MPI_File_##verb##_at_all_begin(file, offset, data, count, type);             \
            MPI_File_##verb##_at_all_end(file, data, status);                            \
            break;                                                                       \
        case 5:                                                                          \
            MPI_File_##verb##_c(file, data, count, type, status);                        \
            break;                                                                       \
        case 6:                                                                          \
            MPI_File_##verb##_all(file, data, count, type, status);                      \
            break;                                                                       \
        case 7:                                                                          \
            MPI_File_i##verb(file, data, count, type, &request);                         \
            break;                                                                       \
        case 8:                                                                          \
            MPI_File_i##verb##_all(file, data, count, type, &request);                   \
            break;                                                                       \
        default:                                                                         \
            MPI_File_##verb##_all_begin(file, data, count, type);                        \
            MPI_File_##verb##_all_end(file, data, status);                               \
        }                                                                                \
        MPI_Offset position;                                                             \
        MPI_File_get_position(file, &position);                                          \
        CHECK_EQUAL(position, way < 5 ? offset : offset + count);                        \
        if (request != MPI_REQUEST_NULL)                                                 \
            MPI_Wait(&request, status);                                                  \
    }

DEFINE_ACCESS(read)
DEFINE_ACCESS(write)

static struct {
    unsigned char bytes[FILE_ROOM];
    int size;
} model;

static int buffer[2 * MOST_SLOTS * MOST_TILES];
static MPI_Datatype spaced[3]; // ints with gaps of different sizes

static int shift_of(const struct plan *plan, int byte)
{
    return 8 *
           (plan->form == EXTERNAL || (plan->form == NATIVE && htonl(1) == 1) ? 3 - byte : byte);
}

static void write_all_parts(MPI_File file, const struct plan *plan)
{
    struct part part, own = {0};
    const int spacing = 1 + below(2);
    for (int owner = 0; owner < size; owner++) {
        draw_part(plan, owner, &part);
        for (int i = 0; i < part.count; i++) {
            const int value = below(1 << 24), end = part.places[i] + plan->bytes_each;
            for (int k = 0; k < plan->bytes_each; k++)
                model.bytes[part.places[i] + k] = value >> shift_of(plan, k);
            model.size = end > model.size ? end : model.size;
            if (owner == rank)
                buffer[i * spacing] = value;
        }
        if (owner == rank)
            own = part;
    }
    MPI_Status status;
    write_somehow(below(WAYS), file, own.offset, buffer, own.count, spaced[spacing], &status);
    CHECK_EQUAL(count_in(&status, MPI_INT), own.count);
}

static void read_own_part(MPI_File file, const struct plan *plan)
{
    struct part part, own = {0};
    for (int owner = 0; owner < size; owner++)
        draw_part(plan, owner, owner == rank ? &own : &part);
    const int spacing = 1 + below(2);
    for (size_t i = 0; i < sizeof buffer / sizeof *buffer; i++)
        buffer[i] = GAP;
    MPI_Status status;
    read_somehow(below(WAYS), file, own.offset, buffer, own.count, spaced[spacing], &status);
    int whole = 0;
    for (; whole < own.count && own.places[whole] + plan->bytes_each <= model.size; whole++) {
        unsigned value = 0;
        for (int k = 0; k < plan->bytes_each; k++)
            value |= (unsigned)model.bytes[own.places[whole] + k] << shift_of(plan, k);
        CHECK_EQUAL((unsigned)buffer[whole * spacing], value);
        CHECK(spacing == 1 || buffer[whole * spacing + 1] == GAP);
    }
    // The file may end within an int, which is read in part only if it needs no conversion.
    const int begun = whole < own.count && own.places[whole] < model.size;
    const int rest = begun && plan->form == NATIVE ? model.size - own.places[whole] : 0;
    CHECK_EQUAL(count_in(&status, MPI_BYTE), 4 * whole + rest);
    for (int i = (whole + !!rest) * spacing; i < own.count * spacing; i++)
        CHECK_EQUAL(buffer[i], GAP);
    if (!own.count)
        return;
    MPI_Offset place, end;
    MPI_File_get_byte_offset(file, own.offset + own.count - 1, &place);
    CHECK_EQUAL(place, own.places[own.count - 1]);
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_position(file, &end);
    if (whole > 0 && whole < own.count)
        CHECK_EQUAL(end, own.offset + whole + begun);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    state = test_seed();
    MPI_Register_datarep_c("narrow", widen, narrow, three_bytes, NULL);
    spaced[1] = MPI_INT;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced[2]);
    MPI_Type_commit(&spaced[2]);
    const char *path = fresh_path();
    MPI_File file = open_scratch(path);
    for (int i = 0; i < percent_of(CASES); i++) {
        static unsigned char found[FILE_ROOM];
        struct plan plan;
        draw_hints(file);
        draw_plan(&plan);
        set_view(file, &plan);
        write_all_parts(file, &plan);
        MPI_File_sync(file);
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK_EQUAL(read_plainly(path, found, sizeof found), model.size);
        CHECK(memcmp(found, model.bytes, model.size) == 0);
        if (below(2)) {
            model.size = below(model.size + 1);
            memset(model.bytes + model.size, 0, FILE_ROOM - model.size);
            MPI_File_set_size(file, model.size);
        }
        if (below(2)) {
            draw_plan(&plan);
            set_view(file, &plan);
        }
        read_own_part(file, &plan);
    }
    MPI_File_close(&file);
    MPI_Type_free(&spaced[2]);
    MPI_Finalize();
}
