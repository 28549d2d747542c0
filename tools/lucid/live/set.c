// lucid set: changes settings in the memory of a job's ranks, which read them afresh at each use.
#include "common/settings/setting_table.h"
#include "lucid/commands.h"
#include "snapshot.h"

#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

// Parses NAME=VALUE, and stores the value in this process's own copy of the setting.
static const struct setting *take_setting(const char *text)
{
    scoped char *variable = parse_setting(text);
    const int length = (int)strcspn(variable, "=");
    if (is_blank(variable + length + 1))
        errx(EXIT_USAGE, "'%s' is not NAME=VALUE; give a value", text);
    const struct setting *setting = setting_named_by(variable);
    char nearest[NAME_ROOM];
    if (setting_is_mistyped(variable, nearest))
        errx(EXIT_FAILURE, "%.*s is not a setting; did you mean %s?", length, variable, nearest);
    if (!setting)
        errx(EXIT_FAILURE, "%.*s is not a setting; `lucid vars` lists them", length, variable);
    if (setting->freezes || setting->is_algorithm)
        errx(EXIT_FAILURE, "%.*s %s; start the job with `mpiexec --set`", length, variable,
             setting->freezes ? "cannot change once MPI has started"
                              : "must change on all ranks between the same two calls");
    const char *problem = settings_read((char *[]){variable, NULL});
    if (problem)
        errx(EXIT_FAILURE, "%s", problem);
    return setting;
}

// Returns NULL, or the reason why the rank could not be changed.
static const char *change_rank(const struct running_job *job, int rank,
                               const struct setting *const *changed)
{
    if (rank >= job->size || !rank_pid(job, rank))
        return "it has not started MPI";
    if (job->header->mailboxes[rank].status.generation == GENERATION_ENDED)
        return NULL;
    struct target target;
    const char *problem = target_open(&target, job, rank, O_RDWR);
    if (problem)
        return problem;
    for (; *changed; changed++) {
        const int64_t value = load_relaxed((*changed)->value);
        const uintptr_t address = (uintptr_t)target.table.settings + setting_offset(*changed);
        if (pwrite(target.memory, &value, sizeof value, (off_t)address) != sizeof value)
            problem = "its memory cannot be written";
    }
    close(target.memory);
    return problem;
}

// Returns a list that ends with NULL. The caller frees it.
static const struct setting **take_settings(char **assignments)
{
    size_t count = 0;
    while (assignments[count])
        count++;
    const struct setting **changed = allocate(count + 1, sizeof(struct setting *));
    for (size_t i = 0; i < count; i++)
        changed[i] = take_setting(assignments[i]);
    return changed;
}

json_t *set_on_node(const struct running_job *job, char **assignments)
{
    scoped const struct setting **changed = take_settings(assignments);
    int count;
    scoped bool *is_here = ranks_of_this_node(job, &count);
    json_t *part = json_pack("{si}", "size", count);
    for (int rank = 0; rank < count; rank++)
        if (is_here[rank])
            json_array_append_new(
                list_at(part, "ranks"),
                json_pack("{si ss*}", "rank", rank, "problem", change_rank(job, rank, changed)));
    return part;
}

int set_command(int argc, char **argv)
{
    offer_help(argc, argv,
               "Usage: lucid set PID NAME=VALUE...\n"
               "Change settings on all ranks of a running job; `lucid vars` lists them.\n"
               "PID is that of mpiexec or of any rank.\n");
    if (argc < 3)
        errx(EXIT_USAGE, "usage: lucid set PID NAME=VALUE...");
    free(take_settings(argv + 2)); // report a bad argument once, and not on each node
    struct running_job job = job_of_argument(argv[1]);
    argv[1] = argv[0];
    json_auto_t *ranks = collect_ranks(&job, argv + 1);
    running_job_close(&job);
    if (!json_array_size(ranks))
        errx(EXIT_FAILURE, "the job has ended");
    int status = EXIT_SUCCESS;
    for_each_item (rank, ranks) {
        if (json_object_get(rank, "problem")) {
            warnx("rank %zu is unchanged: %s", rank_index, string_at(rank, "problem"));
            status = EXIT_FAILURE;
        }
    }
    return status;
}
