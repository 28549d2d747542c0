// Snapshots and reports are JSON documents, whatever form they are shown in.
#pragma once

#include "common.h"
#include "common/scoped.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define for_each_item(item, list)                                          \
    for (size_t item##_index = 0, item##_go = 1; item##_go; item##_go = 0) \
        for (json_t * item; (item = json_array_get(list, item##_index)); item##_index++)

// A member that is absent reads as "", 0 or false.
const char *string_at(const json_t *object, const char *key);
long long integer_at(const json_t *object, const char *key);
double number_at(const json_t *object, const char *key);
bool flag_at(const json_t *object, const char *key);
bool text_is(const json_t *object, const char *key, const char *text);
// Whether two objects agree on all these members. NULL ends the keys.
bool agree_on(const json_t *a, const json_t *b, ...) __attribute__((sentinel));

// These make the member if it is absent.
json_t *object_at(json_t *object, const char *key);
json_t *list_at(json_t *object, const char *key);
void add_integer(json_t *object, const char *key, long long amount);
void add_number(json_t *object, const char *key, double amount);

void set_integer(json_t *object, const char *key, long long value);
void set_number(json_t *object, const char *key, double value);
// Any bytes will do: see printable.
void set_text(json_t *object, const char *key, const char *bytes);

// Sorts a list of objects by one member, largest first. Equals keep their order.
void sort_descending(json_t *list, const char *key);

// Valid UTF-8 that does nothing to a terminal: any other byte becomes \xNN. The caller frees it.
char *printable(const char *bytes);

// "0-3, 7" for a list of rising integers. The caller frees it.
char *ranges_of(const json_t *numbers);
// The same after "rank" or "ranks", and cut short if it is long.
char *name_ranks(const json_t *numbers);

// Amounts for people, such as "1.2 ms", "64 KiB" and "1,024".
struct amount {
    char text[32];
};

struct amount as_time(double seconds);
struct amount as_bytes(double bytes);
struct amount as_count(long long count);

// One object on a line, for a list of them, which suits both people and grep.
void write_document(FILE *out, const json_t *document);

// Closes a file that was written, or NULL if it could not be opened. False after a warning.
bool close_written(FILE *out, const char *name);
