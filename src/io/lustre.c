// Reads and sets Lustre's file layouts. The structs match those of its header lustre_user.h.
#include "io/lustre.h"

#include "common/compiler.h"
#include "object/scoped.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#define LL_IOC_LOV_SETSTRIPE _IOW('f', 154, long)

enum { PLAIN_V1 = 0x0BD10BD0, PLAIN_V3 = 0x0BD30BD0, COMPOSITE = 0x0BD60BD0 };
enum { PATTERN_RAID0 = 1, UNIT_STEP = 64 << 10, MOST_STRIPES = 2000, ANY_SERVER = UINT16_MAX };

// The common start of lov_user_md_v1 and lov_user_md_v3.
struct plain_layout {
    uint32_t magic, pattern;
    uint64_t object[2];
    uint32_t stripe_size;
    uint16_t stripe_count, first_server;
};

// lov_comp_md_v1. An array of struct component follows it.
struct composite_layout {
    uint32_t magic, size, generation;
    uint16_t flags, entries;
    uint64_t unused[2];
};

// lov_comp_md_entry_v1.
struct component {
    uint32_t id, flags;
    uint64_t start, end;
    uint32_t offset, size; // of its plain layout, within the composite one
    uint32_t unused[4];
};

_Static_assert(sizeof(struct plain_layout) == 32 && sizeof(struct composite_layout) == 32 &&
                   sizeof(struct component) == 48,
               "these are Lustre's sizes");

static bool set_layout(int descriptor, struct striping striping)
{
    // Lustre overwrites the request with the layout that it chose, which may be longer.
    struct {
        struct plain_layout layout;
        char room[64];
    } request = {.layout = {.magic = PLAIN_V1,
                            .pattern = PATTERN_RAID0,
                            .stripe_size = round_up(striping.unit, UNIT_STEP),
                            .stripe_count = min64(striping.factor, MOST_STRIPES),
                            .first_server = ANY_SERVER}};
    return ioctl(descriptor, LL_IOC_LOV_SETSTRIPE, &request) == 0 || errno == EEXIST ||
           errno == EALREADY;
}

bool lustre_set_striping(int descriptor, struct striping wanted)
{
    return set_layout(descriptor, wanted) || set_layout(descriptor, (struct striping){0});
}

// Copies `size` bytes from offset `at`. Returns false if the attribute is too short.
static bool copy_part(void *part, size_t size, const char *attribute, int64_t length, int64_t at)
{
    if (at + (int64_t)size > length)
        return false;
    memcpy(part, attribute + at, size);
    return true;
}

static void add_plain(struct striping *striping, const char *attribute, int64_t length, int64_t at)
{
    struct plain_layout layout;
    if (!copy_part(&layout, sizeof layout, attribute, length, at) ||
        (layout.magic != PLAIN_V1 && layout.magic != PLAIN_V3))
        return;
    striping->unit = max64(striping->unit, layout.stripe_size);
    // A larger count means "all servers", in a part of the file that has no servers assigned yet.
    striping->factor = layout.stripe_count <= MOST_STRIPES ? layout.stripe_count : 0;
}

struct striping lustre_striping_of(int descriptor)
{
    struct striping striping = {0};
    scoped char *attribute = malloc(XATTR_SIZE_MAX);
    const int64_t length =
        attribute ? fgetxattr(descriptor, "lustre.lov", attribute, XATTR_SIZE_MAX) : 0;
    struct composite_layout whole;
    if (!copy_part(&whole, sizeof whole, attribute, length, 0))
        return striping;
    add_plain(&striping, attribute, length, 0);
    for (int i = 0; whole.magic == COMPOSITE && i < whole.entries; i++) {
        struct component part;
        if (copy_part(&part, sizeof part, attribute, length,
                      (int64_t)(sizeof whole + i * sizeof part)))
            add_plain(&striping, attribute, length, part.offset);
    }
    return striping;
}
