// A hash table with linear probing, which is kept at most half full.
#include "base/hash_table.h"

#include <assert.h>
#include <stdlib.h>

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

enum { FEWEST_BITS = 5 };

struct hash_table {
    int bits;
    size_t count;
    struct hash_slot {
        struct hash_key key;
        void *value; // NULL in an empty slot
    } slots[];
};

static struct hash_table *create(int bits)
{
    struct hash_table *table = calloc(1, sizeof *table + (sizeof(struct hash_slot) << bits));
    if (table)
        table->bits = bits;
    return table;
}

struct hash_table *hash_table_create(void)
{
    return create(FEWEST_BITS);
}

static size_t mask_of(const struct hash_table *table)
{
    return ((size_t)1 << table->bits) - 1;
}

// Keys tend to be evenly spaced. With only one multiplication, some spacings cause long clusters.
static size_t first_place(const struct hash_table *table, struct hash_key key)
{
    const uint64_t mixed = (key.first * GOLDEN_RATIO + key.second) * GOLDEN_RATIO;
    return (mixed ^ mixed >> 32) * GOLDEN_RATIO >> (64 - table->bits);
}

static void insert(struct hash_table *table, struct hash_slot slot)
{
    size_t place = first_place(table, slot.key);
    while (table->slots[place].value)
        place = (place + 1) & mask_of(table);
    table->slots[place] = slot;
    table->count++;
}

static struct hash_table *grow(struct hash_table *old)
{
    struct hash_table *table = create(old->bits + 1);
    for (size_t place = 0; table && place <= mask_of(old); place++)
        if (old->slots[place].value)
            insert(table, old->slots[place]);
    free(old);
    return table;
}

struct hash_table *hash_table_add(struct hash_table *table, struct hash_key key, void *value)
{
    assert(value);
    if (table && table->count > mask_of(table) / 2)
        table = grow(table);
    if (table)
        insert(table, (struct hash_slot){key, value});
    return table;
}

void *hash_table_find(const struct hash_table *table, struct hash_key key)
{
    for (size_t place = first_place(table, key);; place = (place + 1) & mask_of(table)) {
        const struct hash_slot *slot = &table->slots[place];
        if (!slot->value || (slot->key.first == key.first && slot->key.second == key.second))
            return slot->value;
    }
}

// A search stops at an empty slot, so a later entry whose search would cross the hole moves there.
void hash_table_remove(struct hash_table *table, struct hash_key key, const void *value)
{
    const size_t mask = mask_of(table);
    struct hash_slot *slots = table->slots;
    size_t hole = first_place(table, key);
    for (; slots[hole].value != value; hole = (hole + 1) & mask)
        assert(slots[hole].value);
    for (size_t place = (hole + 1) & mask; slots[place].value; place = (place + 1) & mask) {
        const size_t steps = (place - first_place(table, slots[place].key)) & mask;
        if (steps >= ((place - hole) & mask)) {
            slots[hole] = slots[place];
            hole = place;
        }
    }
    slots[hole].value = NULL;
    table->count--;
}
