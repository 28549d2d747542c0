// A watch marks a file that this node's processes may have open for writing, and whose old bytes
// are not all in the journal. Seeks and positioned writes matter only for these. It is thread-safe.
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool watches_exist(void);
// Returns the offset below which a change must be announced, or 0 if the file is not watched.
int64_t watch_limit(uint64_t device, uint64_t inode);
void watch_set(uint64_t device, uint64_t inode, int64_t limit);

// When a segment begins, mark all watches, set each open file's again, and drop those still marked.
void watches_mark_old(void);
void watches_drop_old(void);
