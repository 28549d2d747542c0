// Passes array sections that are not contiguous as MPI buffers; see section.h.
#include "section.h"

#include "entry.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static void refuse(struct sections *sections, int class, const char *name, const char *fault)
{
    char text[MPI_MAX_ERROR_STRING];
    snprintf(text, sizeof text, "%s is an array section %s", name, fault);
    sections->outcome = lucid_refuse(sections->function, sections->subject, class, text);
}

void section_refuse(struct sections *sections, const char *name, const struct descriptor *array)
{
    if (!sections->outcome && section_of(array).rank)
        refuse(sections, MPI_ERR_BUFFER, name, "with gaps; it must be contiguous");
}

bool section_describe(struct sections *sections, const char *name, const struct descriptor *array,
                      int64_t partitions, int64_t count, MPI_Fint *datatype)
{
    const struct lucid_section section = section_of(array);
    if (sections->outcome || !section.rank)
        return false;
    struct lucid_message message = {partitions, count, *datatype, 0, ""};
    const int error = lucid_section_type(&section, &message);
    if (error)
        refuse(sections, error, name, message.fault);
    if (!message.in_section)
        return false;
    assert(sections->type_count < MOST_BUFFERS);
    sections->types[sections->type_count++] = message.in_section;
    *datatype = message.in_section;
    return true;
}

// A contiguous copy of a section. The program may write to elements that the operation does not
// use, so only those that the operation changed are copied back. If the operation outlives the
// call, the array may change meanwhile, so finding them takes a second copy, `before`.
struct copy {
    struct copy *next;
    struct lucid_section section;
    char *array;
    int64_t bytes, element_size;
    bool written;
    char *before; // NULL in a blocking call, which compares with the array itself
    _Alignas(max_align_t) char data[];
};

typedef void run_visitor(const struct copy *copy, char *run, int64_t offset);

static always_inline void visit_runs(const struct copy *copy, run_visitor *visit)
{
    const struct lucid_section *section = &copy->section;
    int64_t indices[LUCID_MOST_DIMENSIONS] = {0};
    char *run = copy->array;
    for (int64_t offset = 0; offset < copy->bytes; offset += section->run) {
        visit(copy, run, offset);
        for (int d = 0; d < section->rank; d++) {
            if (++indices[d] < section->dimensions[d].count) {
                run += section->dimensions[d].stride;
                break;
            }
            run -= (indices[d] - 1) * section->dimensions[d].stride;
            indices[d] = 0;
        }
    }
}

static void gather_run(const struct copy *copy, char *run, int64_t offset)
{
    memcpy((char *)copy->data + offset, run, copy->section.run);
}

static void scatter_run(const struct copy *copy, char *run, int64_t offset)
{
    const char *now = copy->data + offset, *before = copy->before ? copy->before + offset : run;
    const int64_t step = copy->before ? copy->element_size : copy->section.run;
    for (int64_t at = 0; at < copy->section.run; at += step)
        if (memcmp(now + at, before + at, step) != 0)
            memcpy(run + at, now + at, step);
}

static void gather(const struct copy *copy)
{
    visit_runs(copy, gather_run);
    if (copy->before)
        memcpy(copy->before, copy->data, copy->bytes);
}

static void gather_all(void *copies)
{
    for (const struct copy *copy = copies; copy; copy = copy->next)
        gather(copy);
}

static void scatter_all(void *copies)
{
    for (const struct copy *copy = copies; copy; copy = copy->next)
        if (copy->written)
            visit_runs(copy, scatter_run);
}

static void free_all(void *copies)
{
    for (struct copy *copy = copies, *next; copy; copy = next) {
        next = copy->next;
        free(copy);
    }
}

void *section_copy(struct sections *sections, const struct descriptor *array, bool written,
                   bool lasting)
{
    const struct lucid_section section = section_of(array);
    if (!section.rank)
        return array->base;
    int64_t bytes = section.run;
    for (int d = 0; d < section.rank; d++)
        bytes *= section.dimensions[d].count;
    const bool compared = written && lasting;
    struct copy *copy = temporary(sizeof *copy + (1 + compared) * bytes);
    *copy = (struct copy){.next = sections->copies,
                          .section = section,
                          .array = array->base,
                          .bytes = bytes,
                          .element_size = array->element_size,
                          .written = written,
                          .before = compared ? copy->data + bytes : NULL};
    gather(copy);
    sections->copies = copy;
    return copy->data;
}

int sections_end(struct sections *sections, const MPI_Fint *request)
{
    static const struct lucid_follower follower = {gather_all, scatter_all, free_all};
    for (int i = 0; i < sections->type_count; i++)
        lucid_section_type_free(sections->types[i]);
    if (sections->copies && request && !sections->outcome) {
        lucid_request_follow(*request, &follower, sections->copies);
    } else {
        scatter_all(sections->copies);
        free_all(sections->copies);
    }
    return sections->outcome;
}
