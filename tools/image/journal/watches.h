// The files that this node's processes may have open for writing, and whose old bytes are not all
// in the journal. Only for these do seeks and positioned writes matter. Any thread may call.
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool watches_exist(void);
// The offset below which the file must not change unannounced; 0 if it is not watched.
int64_t watch_limit(uint64_t device, uint64_t inode);
void watch_set(uint64_t device, uint64_t inode, int64_t limit);

// Between these two, each file that is still open is set again. The second drops the others.
void watches_age(void);
void watches_drop_old(void);
