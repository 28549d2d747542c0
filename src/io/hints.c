// Reads and reports the hints of a file.
#include "comm/hints.h"
#include "boot/boot.h"
#include "io/file.h"
#include "io/file_api.h"
#include "object/scoped.h"

#include <limits.h>
#include <string.h>

enum { SMALLEST_BUFFER = 64, LARGEST_BUFFER = 1 << 30, ALL_PERMISSIONS = 0777 };

struct file_hints hints_default(const struct comm *comm)
{
    const int hosts = (comm->size + boot.neighbours - 1) / boot.neighbours; // an estimate
    const int aggregators = (int)min64(comm->size, max64(boot.cpus, hosts));
    return (struct file_hints){.buffer_size = setting(file_buffer),
                               .aggregators = aggregators,
                               .two_phase = true,
                               .permissions = 0666};
}

int hints_take(struct file_hints *hints, const struct comm *comm, const struct info *info)
{
    if (!info)
        return MPI_SUCCESS;
    int64_t number;
    if (info_get_number(info, "cb_buffer_size", &number) && number > 0)
        hints->buffer_size = min64(max64(number, SMALLEST_BUFFER), LARGEST_BUFFER);
    if (info_get_number(info, "cb_nodes", &number) && number > 0) {
        hints->aggregators = (int)min64(number, comm->size);
        hints->aggregators_were_given = true;
    }
    info_get_flag(info, "collective_buffering", &hints->two_phase);

    char word[MPI_MAX_INFO_VAL], *end;
    if (info_get_word(info, "file_perm", word)) {
        number = strtol(word, &end, 8);
        if (end != word && !*end && number >= 0 && number <= ALL_PERMISSIONS)
            hints->permissions = (int)number;
    }
    if (!hints->memory_kinds)
        TRY(info_copy(NULL, &hints->memory_kinds));
    return memory_kinds_take_assertion(info, hints->memory_kinds);
}

struct striping hints_wanted_striping(const struct info *info)
{
    struct striping striping = {0};
    int64_t number;
    if (info_get_number(info, "striping_unit", &number) && number > 0)
        striping.unit = min64(number, LARGEST_BUFFER);
    if (info_get_number(info, "striping_factor", &number) && number > 0)
        striping.factor = (int)min64(number, INT_MAX);
    return striping;
}

// Domains go to the aggregators round-robin, as stripes go to the servers. If the number of
// aggregators is a multiple of the number of servers, each aggregator always uses the same servers.
void hints_take_striping(struct file_hints *hints, struct striping striping)
{
    hints->striping = striping;
    if (!hints->aggregators_were_given && striping.factor && hints->aggregators >= striping.factor)
        hints->aggregators -= hints->aggregators % striping.factor;
}

int64_t hints_domain_size(const struct file_hints *hints)
{
    const int64_t unit = hints->striping.unit;
    if (!unit || unit > LARGEST_BUFFER)
        return hints->buffer_size;
    return max64(unit, hints->buffer_size - hints->buffer_size % unit);
}

int lu_file_get_info(struct file *fh, struct info **info_used)
{
    scoped_object struct info *info = NULL;
    TRY(info_copy(NULL, &info));
    if (strlen(fh->disk.path) < MPI_MAX_INFO_VAL)
        TRY(info_set(info, "filename", fh->disk.path));
    TRY(info_set_flag(info, "collective_buffering", fh->hints.two_phase));
    TRY(info_set_number(info, "cb_buffer_size", fh->hints.buffer_size));
    TRY(info_set_number(info, "cb_nodes", fh->hints.aggregators));
    if (fh->hints.striping.unit)
        TRY(info_set_number(info, "striping_unit", fh->hints.striping.unit));
    if (fh->hints.striping.factor)
        TRY(info_set_number(info, "striping_factor", fh->hints.striping.factor));
    TRY(memory_kinds_report(fh->comm, info));
    TRY(info_merge(info, fh->hints.memory_kinds));
    *info_used = object_retain(info);
    return MPI_SUCCESS;
}
