// Builds layouts, and merges adjacent runs and regular repetitions as it goes.
#include "layout.h"

#include <assert.h>
#include <stdlib.h>

// A list this short is copied into the list that contains it, where its pieces may merge with their
// neighbours. Longer lists are shared, or else deep nesting would take quadratic time.
enum { SHORT_LIST = 8 };

static struct list_of_pieces *resize_list(struct list_of_pieces *list, int64_t length)
{
    return realloc(list, sizeof *list + length * sizeof *list->pieces);
}

static void add_to_maker(struct layout_maker *maker, struct list_of_pieces *list)
{
    list->next_owned = maker->lists;
    maker->lists = list;
}

void layout_free(struct list_of_pieces *lists)
{
    while (lists) {
        struct list_of_pieces *next = lists->next_owned;
        free(lists);
        lists = next;
    }
}

// Computes the totals of a complete list, makes its offsets relative to its first piece, and
// returns a piece that refers to the list.
static struct piece close_list(struct list_of_pieces *list)
{
    struct piece whole = {.offset = list->pieces[0].offset, .count = 1, .inner = list};
    list->depth = 1;
    list->runs = 0;
    for (struct piece *piece = list->pieces; piece < list->pieces + list->length; piece++) {
        assert(piece->size > 0 && piece->count > 0);
        piece->offset -= whole.offset;
        piece->before = whole.size;
        whole.size += piece->count * piece->size;
        list->runs += piece->count * piece_runs_per_copy(piece);
        if (piece->inner)
            list->depth = max64(list->depth, piece->inner->depth + 1);
    }
    return whole;
}

// Whether the loop's next copy would start at this distance from its first.
static bool continues(const struct piece *loop, int64_t distance)
{
    int64_t span;
    return !__builtin_mul_overflow(loop->count, loop->stride, &span) && span == distance;
}

struct piece piece_repeat(struct layout_maker *maker, struct piece piece, int64_t count,
                          int64_t stride)
{
    if (!count || !piece.size)
        return (struct piece){0};
    if (count == 1)
        return piece;
    if (piece.count > 1 && continues(&piece, stride)) {
        piece.count *= count;
        return piece;
    }
    if (piece.count > 1) {
        struct list_of_pieces *list = resize_list(NULL, 1);
        maker->out_of_memory |= !list;
        if (!list)
            return (struct piece){0};
        list->length = 1;
        list->pieces[0] = piece;
        add_to_maker(maker, list);
        piece = close_list(list);
    }
    if (!piece.inner && stride == piece.size)
        return piece_of_run(piece.offset, piece.size * count);
    piece.count = count;
    piece.stride = stride;
    return piece;
}

static bool is_one_run(const struct piece *piece)
{
    return !piece->inner && piece->count == 1;
}

static bool join_runs(struct piece *last, const struct piece *next)
{
    if (!is_one_run(last) || !is_one_run(next) || last->offset + last->size != next->offset)
        return false;
    last->size += next->size;
    return true;
}

static bool join_loops(struct piece *last, const struct piece *next)
{
    if (last->inner != next->inner || last->size != next->size)
        return false;
    const int64_t distance = next->offset - last->offset;
    const int64_t stride = last->count > 1 ? last->stride : distance;
    if ((last->count > 1 && !continues(last, distance)) ||
        (next->count > 1 && next->stride != stride))
        return false;
    last->count += next->count;
    last->stride = stride;
    return true;
}

// Merges the last piece into the loop before it, if it fits. That piece's run must be complete.
static void merge_last(struct list_of_pieces *list)
{
    struct piece *end = list->pieces + list->length;
    if (list->length > 1 && join_loops(end - 2, end - 1))
        list->length--;
}

static bool make_room(struct sequence *sequence)
{
    const int64_t length = sequence->list ? sequence->list->length : 0;
    if (length < sequence->capacity)
        return true;
    const int64_t capacity = max64(4, 2 * length);
    struct list_of_pieces *list = resize_list(sequence->list, capacity);
    if (!list)
        return false;
    list->length = length;
    *sequence = (struct sequence){list, capacity};
    return true;
}

static void append(struct layout_maker *maker, struct sequence *sequence, struct piece piece)
{
    if (!make_room(sequence)) {
        maker->out_of_memory = true;
        return;
    }
    struct list_of_pieces *list = sequence->list;
    if (list->length && join_runs(&list->pieces[list->length - 1], &piece))
        return;
    merge_last(list);
    list->pieces[list->length++] = piece;
}

void sequence_add(struct layout_maker *maker, struct sequence *sequence, struct piece piece)
{
    if (!piece.size)
        return;
    if (!piece.inner || piece.count > 1 || piece.inner->length > SHORT_LIST) {
        append(maker, sequence, piece);
        return;
    }
    for (int64_t i = 0; i < piece.inner->length; i++) {
        struct piece member = piece.inner->pieces[i];
        member.offset += piece.offset;
        append(maker, sequence, member);
    }
}

struct piece sequence_finish(struct layout_maker *maker, struct sequence *sequence)
{
    struct list_of_pieces *list = sequence->list;
    if (!list)
        return (struct piece){0};
    merge_last(list);
    if (list->length == 1) {
        const struct piece only = list->pieces[0];
        free(list);
        return only;
    }
    struct list_of_pieces *trimmed = resize_list(list, list->length);
    if (trimmed)
        list = trimmed;
    add_to_maker(maker, list);
    return close_list(list);
}
