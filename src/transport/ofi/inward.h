// The receiving half of a stream. Private to the transport; all of it runs with the network locked.
#pragma once

#include "stream.h"

// Takes the packets that follow a report, in so many bytes. False if they make no sense.
bool inward_take(struct stream *stream, const struct stream_report *report, size_t bytes);

struct inward_progress inward_progress(const struct stream *stream);

// Finds the streams where the core has made room that the sender should hear of.
void inward_notice_room(void);
// Whether any may yet come to that.
bool inward_is_watching(void);

// A quarter of the ring. A sender that has no room has over half of it outstanding.
static inline bool is_worth_reporting(const struct ring_end *end, uint64_t cells, uint64_t payload)
{
    return cells >= (end->cell_count + 3) / 4 || payload >= end->payload_size / 4;
}
