// Takes the judge's verdict. Where `lucid` cannot see the other nodes, it brings their parts of the
// picture to the speaker.
#include "observe/bulletin.h"

#include "base/fatal.h"
#include "boot/boot.h"
#include "boot/lifeline.h"
#include "common/clock.h"
#include "observe/parts.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE (5 * SECOND)

enum { LARGEST_PICTURE = 1 << 30 };

struct picture {
    struct picture *next;
    int from;
    struct part part;
    uint64_t missing;
};

// The network's lock guards these.
static enum { VERDICT_AWAITED, VERDICT_HEARD, VERDICT_TAKEN } stage;
static int speaker, pictures_missing;
static struct picture *pictures;

bool picture_hear_verdict(const struct verdict *verdict, size_t size)
{
    if (size != verdict_size() || (unsigned)verdict->speaker >= (unsigned)boot.size)
        return false;
    if (stage != VERDICT_AWAITED)
        return true;
    stage = VERDICT_HEARD;
    speaker = verdict->speaker;
    pictures_missing += verdict->pictures;
    for (int rank = 0; rank < boot.size && (size_t)rank < 64 * verdict_words(); rank++)
        if (rank_set_has(verdict->stuck, rank))
            atomic_store(&notice_of(rank)->is_deadlocked, true);
    return true;
}

bool picture_is_due(void)
{
    if (stage != VERDICT_HEARD)
        return false;
    stage = VERDICT_TAKEN;
    return true;
}

static struct picture *picture_from(int from, uint64_t size)
{
    struct picture *picture = pictures;
    while (picture && picture->from != from)
        picture = picture->next;
    if (picture)
        return picture;
    picture = allocate_or_die(sizeof *picture);
    *picture = (struct picture){pictures, from, {.bytes = allocate_or_die(size + 1)}, size};
    picture->part.finding.bytes = size;
    return pictures = picture;
}

bool picture_hear_piece(int from, const struct picture_piece *piece, size_t size)
{
    if (size != offsetof(struct picture_piece, bytes) + piece->size ||
        piece->whole_size > LARGEST_PICTURE)
        return false;
    struct picture *picture = picture_from(from, piece->whole_size);
    const uint64_t whole = picture->part.finding.bytes;
    if (piece->offset > whole || piece->size > whole - piece->offset)
        return false;
    memcpy(picture->part.bytes + piece->offset, piece->bytes, piece->size);
    picture->missing -= piece->size;
    pictures_missing -= !picture->missing;
    return true;
}

static void send_picture(const struct part *part)
{
    static struct picture_piece piece = {.kind = ASIDE_PICTURE};
    WITH_NETWORK_LOCKED();
    piece.whole_size = part->finding.bytes;
    do {
        piece.size = min64(sizeof piece.bytes, (int64_t)(piece.whole_size - piece.offset));
        if (piece.size)
            memcpy(piece.bytes, part->bytes + piece.offset, piece.size);
        network_send_out_of_band(speaker, &piece, offsetof(struct picture_piece, bytes) + piece.size);
        piece.offset += piece.size;
    } while (piece.offset < piece.whole_size);
}

static bool some_are_missing(void)
{
    WITH_NETWORK_LOCKED();
    return pictures_missing > 0;
}

static int gather_pictures(const struct part *own)
{
    for (const int64_t start = clock_now(); some_are_missing() && clock_now() - start < PATIENCE;)
        usleep(10000);
    const int file = parts_create();
    parts_add(file, own);
    WITH_NETWORK_LOCKED();
    for (const struct picture *picture = pictures; picture; picture = picture->next)
        if (!picture->missing)
            parts_add(file, &picture->part);
    return file;
}

bool pictures_exchange(int *file)
{
    if (launcher_name || !boot.nodes)
        return true;
    struct part own = part_of_this_node("queues");
    if (speaker == boot.rank)
        *file = gather_pictures(&own);
    else
        send_picture(&own);
    part_free(&own);
    return speaker == boot.rank;
}
