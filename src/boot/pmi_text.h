// The text of PMI-1. A call that cannot read its text returns false.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PMI_WORD = 260, PMI_LINE = 4096 };

// Launchers differ in the order of a reply's fields, and in which they give.
bool pmi_field(const char *line, const char *key, char *value, size_t room);
// Whether it is that reply, and reports no failure.
bool pmi_is_success(const char *line, const char *command);

// A value is one word, so bytes travel in hexadecimal.
void pmi_encode(const void *value, size_t bytes, char *text);
bool pmi_decode(const char *text, void *value, size_t bytes);

// "(vector,(0,2,4),(2,1,3))" puts 4 ranks on each of 2 hosts from host 0, then 3 on host 2, and
// then starts again.
bool pmi_read_mapping(const char *text, int32_t *hosts, int size);
