// The meanings of error codes, and the classes and codes that the program adds.
#include "object/error_class.h"

#include "object/error.h"
#include "object/errors_api.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_ADDED = MPI_ERR_LASTCODE + 1, REMOVED = -1 };

struct added {
    int class; // its own code if it is a class; REMOVED once it is removed
    int codes; // for a class: how many codes belong to it
    char *text;
};

int error_last_class = MPI_ERR_LASTCODE;

static struct added *added;
static int added_count, added_room;
static struct lock lock = LOCK_INIT(object);

static const char *predefined_meaning(int code)
{
    switch (code) {
#define CLASS(constant, meaning) \
    case constant:               \
        return meaning " (" #constant ")";
#include "object/error_classes.def"
#undef CLASS
    default:
        return NULL;
    }
}

// The lock is held.
static struct added *find_added(int code)
{
    if (code < FIRST_ADDED || code - FIRST_ADDED >= added_count)
        return NULL;
    struct added *entry = &added[code - FIRST_ADDED];
    return entry->class == REMOVED ? NULL : entry;
}

int error_class_of(int code)
{
    if (predefined_meaning(code))
        return code;
    WITH_LOCK_ALWAYS(&lock);
    const struct added *entry = find_added(code);
    return entry ? entry->class : -1;
}

// Copies the program's string for a code that it added.
static bool added_text(int code, char text[MPI_MAX_ERROR_STRING])
{
    WITH_LOCK_ALWAYS(&lock);
    const struct added *entry = find_added(code);
    if (entry)
        snprintf(text, MPI_MAX_ERROR_STRING, "%s", entry->text ? entry->text : "");
    return entry != NULL;
}

void error_describe(int code, char text[MPI_MAX_ERROR_STRING])
{
    const char *meaning = predefined_meaning(code);
    if (meaning || !added_text(code, text) || !text[0])
        snprintf(text, MPI_MAX_ERROR_STRING, "%s", meaning ? meaning : "an error of the program");
    const struct thread *thread = thread_self();
    const size_t used = strlen(text);
    if (code != MPI_SUCCESS && code == thread->error_code)
        snprintf(text + used, MPI_MAX_ERROR_STRING - used, ": %s", thread->error_text);
}

static int reject_code(const char *name, int code, const char *allowed)
{
    return error_set(MPI_ERR_ARG, "%s is %d; it must be %s", name, code, allowed);
}

int lu_error_class(int errorcode, int *errorclass)
{
    const int class = error_class_of(errorcode);
    if (class < 0)
        return reject_code("errorcode", errorcode, "a predefined error code or one that was added");
    *errorclass = class;
    return MPI_SUCCESS;
}

int lu_error_string(int errorcode, char *string, int *resultlen)
{
    int class;
    TRY(lu_error_class(errorcode, &class));
    if (!added_text(errorcode, string))
        error_describe(errorcode, string);
    *resultlen = (int)strlen(string);
    return MPI_SUCCESS;
}

// The lock is held.
static void find_last_class(void)
{
    int last = FIRST_ADDED + added_count - 1;
    while (last >= FIRST_ADDED && added[last - FIRST_ADDED].class != last)
        last--;
    error_last_class = last;
}

// The lock is held.
static int append(int class, int *code)
{
    if (added_count == added_room) {
        const int room = 2 * added_room + 16;
        struct added *longer = reallocarray(added, room, sizeof *longer);
        if (!longer)
            return error_no_memory();
        added = longer;
        added_room = room;
    }
    *code = FIRST_ADDED + added_count;
    added[added_count++] = (struct added){.class = class};
    return MPI_SUCCESS;
}

int lu_add_error_class(int *errorclass)
{
    WITH_LOCK_ALWAYS(&lock);
    TRY(append(FIRST_ADDED + added_count, errorclass));
    error_last_class = *errorclass;
    return MPI_SUCCESS;
}

int lu_add_error_code(int errorclass, int *errorcode)
{
    WITH_LOCK_ALWAYS(&lock);
    const struct added *parent = find_added(errorclass);
    if (parent ? parent->class != errorclass
               : errorclass == MPI_SUCCESS || !predefined_meaning(errorclass))
        return reject_code("errorclass", errorclass,
                           "a predefined error class or one that was added");
    TRY(append(errorclass, errorcode));
    if (errorclass >= FIRST_ADDED)
        find_added(errorclass)->codes++;
    return MPI_SUCCESS;
}

// NULL removes the string.
static int set_text(int code, const char *text)
{
    WITH_LOCK_ALWAYS(&lock);
    struct added *entry = find_added(code);
    if (!entry)
        return reject_code("errorcode", code, "an error code or class that the program added");
    if (!text && !entry->text)
        return reject_code("errorcode", code, "one that has a string");
    char *copy = text ? strdup(text) : NULL;
    if (text && !copy)
        return error_no_memory();
    free(entry->text);
    entry->text = copy;
    return MPI_SUCCESS;
}

int lu_remove_error(int code, int is_class)
{
    WITH_LOCK_ALWAYS(&lock);
    const char *name = is_class ? "errorclass" : "errorcode";
    struct added *entry = find_added(code);
    if (!entry || (entry->class == code) != is_class)
        return reject_code(name, code,
                           is_class ? "from MPI_Add_error_class" : "from MPI_Add_error_code");
    if (entry->codes || entry->text)
        return error_set(MPI_ERR_ARG, "%s is %d; remove its %s first", name, code,
                         entry->codes ? "error codes" : "string");
    if (!is_class && entry->class >= FIRST_ADDED)
        find_added(entry->class)->codes--;
    entry->class = REMOVED;
    while (added_count && added[added_count - 1].class == REMOVED)
        added_count--;
    if (code == error_last_class)
        find_last_class();
    return MPI_SUCCESS;
}

int lu_add_error_string(int errorcode, const char *string)
{
    if (strlen(string) >= MPI_MAX_ERROR_STRING)
        return error_set(MPI_ERR_ARG, "string has %zu characters; it must have at most %d",
                         strlen(string), MPI_MAX_ERROR_STRING - 1);
    return set_text(errorcode, string);
}

int lu_remove_error_string(int errorcode)
{
    return set_text(errorcode, NULL);
}
