// Receives the deadlock detector's result. Under a launcher other than mpiexec, `lucid` cannot
// reach the other nodes, so this also sends each node's part (calls and queues) to the reporter.
#include "observe/deadlock_messages.h"

#include "base/fatal.h"
#include "boot/control_socket.h"
#include "common/clock.h"
#include "observe/parts.h"

#include <string.h>
#include <unistd.h>

#define PARTS_TIMEOUT (5 * SECOND)

enum { LARGEST_PART = 1 << 30 };

struct incoming_part {
    struct incoming_part *next;
    int from;
    struct part part;
    uint64_t missing;
};

// The network lock guards these.
static enum { RESULT_AWAITED, RESULT_RECEIVED, RESULT_TAKEN } stage;
static int reporter, parts_missing;
static struct incoming_part *parts;

bool deadlock_handle_result(const struct deadlock_result *result, size_t size)
{
    if (size != result_size() || (unsigned)result->reporter >= (unsigned)boot.size)
        return false;
    if (stage != RESULT_AWAITED)
        return true;
    stage = RESULT_RECEIVED;
    reporter = result->reporter;
    parts_missing += result->parts;
    for (int rank = 0; rank < boot.size && (size_t)rank < 64 * result_words(); rank++)
        if (rank_set_has(result->stuck, rank))
            atomic_store(&status_of(rank)->is_deadlocked, true);
    return true;
}

bool deadlock_take_result(void)
{
    if (stage != RESULT_RECEIVED)
        return false;
    stage = RESULT_TAKEN;
    return true;
}

static struct incoming_part *part_from(int from, uint64_t size)
{
    struct incoming_part *incoming = parts;
    while (incoming && incoming->from != from)
        incoming = incoming->next;
    if (incoming)
        return incoming;
    incoming = allocate_or_die(sizeof *incoming);
    *incoming = (struct incoming_part){parts, from, {.bytes = allocate_or_die(size + 1)}, size};
    incoming->part.finding.bytes = size;
    return parts = incoming;
}

bool deadlock_handle_fragment(int from, const struct part_fragment *fragment, size_t size)
{
    if (size != offsetof(struct part_fragment, bytes) + fragment->size ||
        fragment->whole_size > LARGEST_PART)
        return false;
    struct incoming_part *incoming = part_from(from, fragment->whole_size);
    const uint64_t whole = incoming->part.finding.bytes;
    if (fragment->offset > whole || fragment->size > whole - fragment->offset)
        return false;
    memcpy(incoming->part.bytes + fragment->offset, fragment->bytes, fragment->size);
    incoming->missing -= fragment->size;
    parts_missing -= !incoming->missing;
    return true;
}

static void send_part(const struct part *part)
{
    static struct part_fragment fragment = {.kind = DEADLOCK_FRAGMENT};
    WITH_NETWORK_LOCKED();
    fragment.whole_size = part->finding.bytes;
    do {
        fragment.size =
            min64(sizeof fragment.bytes, (int64_t)(fragment.whole_size - fragment.offset));
        if (fragment.size)
            memcpy(fragment.bytes, part->bytes + fragment.offset, fragment.size);
        network_send_out_of_band(reporter, &fragment,
                                 offsetof(struct part_fragment, bytes) + fragment.size);
        fragment.offset += fragment.size;
    } while (fragment.offset < fragment.whole_size);
}

static bool some_are_missing(void)
{
    WITH_NETWORK_LOCKED();
    return parts_missing > 0;
}

static int gather_parts(const struct part *own)
{
    for (const int64_t start = clock_now();
         some_are_missing() && clock_now() - start < PARTS_TIMEOUT;)
        usleep(10000);
    const int file = parts_create();
    parts_add(file, own);
    WITH_NETWORK_LOCKED();
    for (const struct incoming_part *incoming = parts; incoming; incoming = incoming->next)
        if (!incoming->missing)
            parts_add(file, &incoming->part);
    return file;
}

bool deadlock_exchange_parts(int *file)
{
    if (launcher_name || !boot.nodes)
        return true;
    struct part own = part_of_this_node("queues");
    if (reporter == boot.rank)
        *file = gather_parts(&own);
    else
        send_part(&own);
    part_free(&own);
    return reporter == boot.rank;
}
