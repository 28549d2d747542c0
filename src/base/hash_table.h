// A hash table that finds a pointer by a pair of numbers.
//
// It only speeds up the search of a list that its user keeps anyway. So when memory runs out the
// table is dropped, and the user goes back to the list.
#pragma once

#include <stdint.h>

struct hash_key {
    uint64_t first, second;
};

struct hash_table;

// An empty table, which `free` frees; NULL when out of memory.
struct hash_table *hash_table_create(void);
// Returns the table, which may have moved, or NULL if it was dropped. It passes a NULL table on.
// The value must not be NULL.
struct hash_table *hash_table_add(struct hash_table *table, struct hash_key key, void *value);
// One of the values that have this key, or NULL.
void *hash_table_find(const struct hash_table *table, struct hash_key key);
// The table must hold this value under this key.
void hash_table_remove(struct hash_table *table, struct hash_key key, const void *value);
