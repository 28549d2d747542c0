// A hash table that finds a pointer by a pair of numbers.
//
// It is meant as an index to a list that its user keeps anyway. When memory runs out the table is
// freed, and the user goes back to searching the list.
#pragma once

#include <stdint.h>

struct hash_key {
    uint64_t first, second;
};

struct hash_table;

// An empty table, or NULL when out of memory. Free it with `free`.
struct hash_table *hash_table_create(void);
// Adds a non-NULL value. Returns the table, perhaps moved, or NULL if it was NULL or has no memory.
struct hash_table *hash_table_add(struct hash_table *table, struct hash_key key, void *value);
// One of the values that have this key, or NULL.
void *hash_table_find(const struct hash_table *table, struct hash_key key);
// The table must hold this value under this key.
void hash_table_remove(struct hash_table *table, struct hash_key key, const void *value);
