// Reads the descriptors of arrays.
#include "descriptor.h"

enum { DERIVED_TYPE = 5 };

const struct descriptor *descriptor_from_c(const struct c_descriptor *given,
                                           struct descriptor *room)
{
    const int rank = (unsigned char)given->rank;
    ptrdiff_t span = given->element_size ? (ptrdiff_t)given->element_size : 1;
    for (int d = 0; d < rank && given->base; d++)
        if (given->dimensions[d].stride != span && given->dimensions[d].stride % span)
            span = 1;
    room->base = given->base;
    room->offset = 0;
    room->element_size = given->element_size;
    room->version = room->attribute = 0;
    room->rank = given->rank;
    room->type = DERIVED_TYPE;
    room->span = span;
    for (int d = 0; d < rank; d++) {
        const ptrdiff_t bytes = given->dimensions[d].stride, count = given->dimensions[d].count;
        room->dimensions[d].stride = bytes == span ? 1 : bytes / span;
        room->dimensions[d].lower = 0;
        room->dimensions[d].upper = count - 1;
    }
    return room;
}

// The last dimension of an assumed-size array has no count. Such an array is contiguous, so it
// does no harm that it seems empty here.
struct lucid_section section_of(const struct descriptor *array)
{
    struct lucid_section section;
    section.run = array->element_size;
    section.rank = 0;
    if (!array->base || !array->element_size)
        return section;
    const int64_t span = array->span ? array->span : section.run;
    for (int d = 0; d < array->rank; d++) {
        const int64_t count = array->dimensions[d].upper - array->dimensions[d].lower + 1;
        const int64_t stride = array->dimensions[d].stride * span;
        __auto_type last = &section.dimensions[max64(section.rank - 1, 0)];
        if (count <= 0) {
            section.rank = 0;
            break;
        }
        if (count == 1)
            continue;
        if (!section.rank && stride == section.run) {
            section.run *= count;
        } else if (section.rank && stride == last->count * last->stride) {
            last->count *= count;
        } else {
            section.dimensions[section.rank].count = count;
            section.dimensions[section.rank++].stride = stride;
        }
    }
    return section;
}
