// Strings, which Fortran pads with blanks and C ends with a NUL.
#include "entry.h"

#include <err.h>
#include <string.h>

enum { LONGEST_TEXT = MPI_MAX_LIBRARY_VERSION_STRING + MPI_MAX_INFO_VAL + MPI_MAX_PORT_NAME };

void *temporary(size_t bytes)
{
    void *memory = malloc(bytes ? bytes : 1);
    if (!memory)
        errx(MPI_ERR_NO_MEM, "there is no memory for %zu bytes of an MPI call's arguments", bytes);
    return memory;
}

static size_t trimmed_length(const char *text, size_t length)
{
    while (length && text[length - 1] == ' ')
        length--;
    return length;
}

// `to` must hold length + 1 characters.
static char *copy_trimmed(char *to, const char *text, size_t length, bool leading_too)
{
    length = trimmed_length(text, length);
    for (; leading_too && length && *text == ' '; length--)
        text++;
    *(char *)mempcpy(to, text, length) = '\0';
    return to;
}

char *name_to_c(const char *text, size_t length)
{
    return copy_trimmed(temporary(length + 1), text, length, false);
}

char *text_to_c(const char *text, size_t length)
{
    return copy_trimmed(temporary(length + 1), text, length, true);
}

char *text_buffer(void)
{
    return memset(temporary(LONGEST_TEXT), 0, LONGEST_TEXT);
}

int text_length_to_c(MPI_Fint length)
{
    return length > 0 ? (int)min64(length + 1L, LONGEST_TEXT) : length;
}

void text_to_fortran(const char *text, char *variable, size_t length)
{
    const size_t used = strnlen(text, length);
    memset(mempcpy(variable, text, used), ' ', length - used);
}

// Words of one length, `step` apart.
struct words {
    const char *first;
    size_t length, step;
};

static size_t count_until_blank(struct words words)
{
    size_t count = 0;
    while (trimmed_length(words.first + count * words.step, words.length))
        count++;
    return count;
}

// A list is one allocation: the pointers, a NULL, and then the characters.
static size_t list_bytes(struct words words, size_t count)
{
    return round_up((count + 1) * sizeof(char *) + count * (words.length + 1), sizeof(char *));
}

static char **fill_list(char **list, struct words words, size_t count)
{
    char *storage = (char *)(list + count + 1);
    for (size_t i = 0; i < count; i++, storage += words.length + 1)
        list[i] = copy_trimmed(storage, words.first + i * words.step, words.length, true);
    list[count] = NULL;
    return list;
}

char **commands_to_c(const char *first, size_t length, int count)
{
    const struct words words = {first, length, length};
    return count > 0 ? fill_list(temporary(list_bytes(words, count)), words, count) : NULL;
}

char **arguments_to_c(const char *first, size_t length)
{
    if (IS_FORTRAN_ARGV_NULL(first))
        return MPI_ARGV_NULL;
    return commands_to_c(first, length, count_until_blank((struct words){first, length, length}));
}

char ***argument_lists_to_c(const char *first, size_t length, int rows)
{
    if (IS_FORTRAN_ARGVS_NULL(first) || rows <= 0)
        return MPI_ARGVS_NULL;
    size_t bytes = rows * sizeof(char **);
    for (int i = 0; i < rows; i++) {
        const struct words row = {first + i * length, length, rows * length};
        bytes += list_bytes(row, count_until_blank(row));
    }
    char ***lists = temporary(bytes), *storage = (char *)(lists + rows);
    for (int i = 0; i < rows; i++) {
        const struct words row = {first + i * length, length, rows * length};
        const size_t count = count_until_blank(row);
        lists[i] = fill_list((char **)storage, row, count);
        storage += list_bytes(row, count);
    }
    return lists;
}
