// Helpers for JSON. A snapshot or report is a JSON document, in whichever form it is shown.
#pragma once

#include "common.h"
#include "common/scoped.h"

#include <jansson.h>
#include <stdbool.h>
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

// These create the member if it is absent.
json_t *object_at(json_t *object, const char *key);
json_t *list_at(json_t *object, const char *key);
void add_integer(json_t *object, const char *key, long long amount);
void add_number(json_t *object, const char *key, double amount);

void set_integer(json_t *object, const char *key, long long value);
void set_number(json_t *object, const char *key, double value);
// The bytes may be anything, since they go through `printable`.
void set_text(json_t *object, const char *key, const char *bytes);

// Sorts a list of objects by one member, largest first. The sort is stable.
void sort_descending(json_t *list, const char *key);

// Returns UTF-8 that is safe for a terminal: any other byte becomes \xNN. The caller frees it.
char *printable(const char *bytes);

// Returns "0-3, 7" for a list of ascending integers. The caller frees it.
char *ranges_of(const json_t *numbers);
// Returns "rank 2" or "ranks 0-3, 7", shortened if it is long. The caller frees it.
char *name_ranks(const json_t *numbers);

// Amounts for people, such as "1.2 ms", "64 KiB" and "1,024".
struct amount {
    char text[32];
};

struct amount as_time(double seconds);
struct amount as_bytes(double bytes);
struct amount as_count(long long count);

// Writes each object of a list on its own line, which suits both people and grep.
void write_document(FILE *out, const json_t *document);

// Closes an output file, which is NULL if fopen failed. On any error, warns and returns false.
bool close_written(FILE *out, const char *name);
