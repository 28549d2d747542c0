// Parses /proc/PID/maps and /proc/PID/smaps.
#include "mappings.h"

#include "image/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static void read_flags(struct mapping *mapping, const char *words)
{
    static const struct {
        const char *word;
        enum region_flag flag;
    } known[] = {{" gd", REGION_GROWS_DOWN}, {" nr", REGION_UNRESERVED},
                 {" hg", REGION_HUGE_PAGES}, {" dc", REGION_NOT_FORKED},
                 {" mw", REGION_MAY_WRITE},  {" wf", REGION_WIPED_BY_FORK}};
    for (size_t i = 0; i < length_of(known); i++)
        if (strstr(words, known[i].word))
            mapping->flags |= known[i].flag;
    mapping->is_device = strstr(words, " io") || strstr(words, " pf");
}

static bool read_heading(struct mapping *mapping, const char *line)
{
    char rights[5];
    int name_at = 0;
    if (sscanf(line, "%lx-%lx %4s %lx %*s %lu %n", &mapping->start, &mapping->end, rights,
               &mapping->offset, &mapping->inode, &name_at) != 5)
        return false;
    mapping->protection = (rights[0] == 'r' ? PROT_READ : 0) | (rights[1] == 'w' ? PROT_WRITE : 0) |
                          (rights[2] == 'x' ? PROT_EXEC : 0);
    mapping->shared = rights[3] == 's';
    mapping->name = line + name_at;
    return true;
}

struct mappings mappings_read(pid_t pid, bool with_details)
{
    struct mappings mappings = {.text = read_text(proc_path(pid, with_details ? "smaps" : "maps"))};
    for (char *rest = mappings.text, *line; (line = strsep(&rest, "\n"));) {
        struct mapping mapping = {0};
        if (starts_with(line, "VmFlags:") && mappings.list.count)
            read_flags(&mappings.list.items[mappings.list.count - 1], line);
        else if (read_heading(&mapping, line))
            *table_add(mappings.list, 1) = mapping;
    }
    // [vsyscall] is no real mapping, and is the same in all processes.
    if (mappings.list.count && (int64_t)mappings.list.items[mappings.list.count - 1].start < 0)
        mappings.list.count--;
    return mappings;
}

void mappings_free(struct mappings *mappings)
{
    free(mappings->list.items);
    free(mappings->text);
}

bool mapping_is_vdso_or_vvar(const struct mapping *mapping)
{
    return strcmp(mapping->name, "[vdso]") == 0 || starts_with(mapping->name, "[vvar");
}

struct mapping mapping_of_vdso(pid_t pid)
{
    scoped char *maps = read_text(proc_path(pid, "maps"));
    const char *line = strstr(maps, " [vdso]\n");
    while (line && line > maps && line[-1] != '\n')
        line--;
    struct mapping vdso = {0};
    if (line)
        sscanf(line, "%lx-%lx", &vdso.start, &vdso.end);
    return vdso;
}
