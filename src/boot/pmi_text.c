// Parses and encodes the text of PMI-1 messages.
#include "boot/pmi_text.h"

#include <stdio.h>
#include <string.h>

static const char digits[] = "0123456789abcdef";

bool pmi_field(const char *line, const char *key, char *value, size_t room)
{
    const size_t key_length = strlen(key);
    for (size_t length; *(line += strspn(line, " \r\n")); line += length) {
        length = strcspn(line, " \r\n");
        if (strncmp(line, key, key_length) != 0 || line[key_length] != '=')
            continue;
        const size_t value_length = length - key_length - 1;
        if (value_length >= room)
            return false;
        *(char *)mempcpy(value, line + key_length + 1, value_length) = '\0';
        return true;
    }
    return false;
}

bool pmi_is_success(const char *line, const char *command)
{
    char word[PMI_WORD];
    return pmi_field(line, "cmd", word, sizeof word) && strcmp(word, command) == 0 &&
           (!pmi_field(line, "rc", word, sizeof word) || strcmp(word, "0") == 0);
}

void pmi_encode(const void *value, size_t bytes, char *text)
{
    for (const uint8_t *byte = value; bytes--; byte++) {
        *text++ = digits[*byte >> 4];
        *text++ = digits[*byte & 15];
    }
    *text = '\0';
}

bool pmi_decode(const char *text, void *value, size_t bytes)
{
    if (strlen(text) != 2 * bytes || strspn(text, digits) != 2 * bytes)
        return false;
    for (uint8_t *byte = value; bytes--; text += 2)
        *byte++ = (strchr(digits, text[0]) - digits) << 4 | (strchr(digits, text[1]) - digits);
    return true;
}

bool pmi_read_mapping(const char *text, int32_t *hosts, int size)
{
    static const char start[] = "(vector";
    if (strncmp(text, start, strlen(start)) != 0)
        return false;
    text += strlen(start);
    int filled = 0;
    while (strcmp(text, ")") != 0) {
        int first, count, each, length = 0;
        if (sscanf(text, ",(%8d,%8d,%8d)%n", &first, &count, &each, &length) != 3 || !length ||
            first < 0 || count < 1 || each < 1)
            return false;
        for (int64_t i = 0; i < (int64_t)count * each && filled < size; i++)
            hosts[filled++] = first + (int32_t)(i / each);
        text += length;
    }
    for (int rank = filled; filled && rank < size; rank++)
        hosts[rank] = hosts[rank - filled];
    return filled > 0;
}
