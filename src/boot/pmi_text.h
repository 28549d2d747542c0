// Parses and encodes the text of PMI-1 messages. A parser returns false for malformed text. Private
// to this folder.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PMI_WORD = 260, PMI_LINE = 4096 };

// Finds a field by its key, because launchers differ in which fields they send and in what order.
bool pmi_field(const char *line, const char *key, char *value, size_t room);
// Whether the line is a reply of the kind `command` and reports no failure.
bool pmi_is_success(const char *line, const char *command);

// A PMI value cannot contain blanks, so bytes are encoded in hexadecimal.
void pmi_encode(const void *value, size_t bytes, char *text);
bool pmi_decode(const char *text, void *value, size_t bytes);

// Reads PMI_process_mapping. For example, "(vector,(0,2,4),(2,1,3))" puts 4 ranks on each of hosts
// 0 and 1, then 3 on host 2, and then repeats.
bool pmi_read_mapping(const char *text, int32_t *hosts, int size);
