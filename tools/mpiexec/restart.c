// Starts a job from a checkpoint. Its ranks begin as blank processes, started like any others.
#include "restart.h"

#include "checkpoint/pages.h"
#include "checkpoint/restore.h"
#include "checkpoints.h"
#include "orders.h"
#include "placement.h"
#include "post.h"
#include "server.h"
#include "verdict.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *path;
static struct manifest manifest;

static void load(const char *from, uint64_t number)
{
    const struct directory directory = directory_open(path = from);
    uint64_t *numbers = directory_list(directory);
    if (!*numbers)
        give_up("there is no checkpoint in '%s'", path);
    number = number ? number : *numbers;
    free(numbers);
    manifest_free(&manifest);
    const char *problem = directory_load(directory, number, &manifest);
    if (problem)
        checkpoint_refuse(directory, number, problem);
    close(directory.fd);
}

static const char *saved_text(stored_bytes text)
{
    return format("%s", manifest_text(&manifest, text));
}

void restart_configure(struct options *options)
{
    struct checkpoint_options *own = &options->checkpoints;
    if (options->programs.count > 1 || options->programs.items[0].arguments.count > 0)
        errx(2, "a restart takes a checkpoint directory, and no program");
    if (options->environment.count > 0 || options->programs.items[0].environment.count > 0)
        errx(2, "a restarted job keeps its variables and settings; `lucid set` can change some");
    load(own->restart, own->restart_from);
    checkpoint_record->lineage = manifest.job.lineage;
    checkpoint_record->number = manifest.number;
    snprintf(checkpoint_record->directory, PATH_MAX, "%s", path);

    const struct checkpoint_policy *saved = &manifest.job.policy;
    struct checkpoint_policy *policy = &own->policy;
    policy->period = policy->period ? policy->period : saved->period;
    policy->keep = policy->keep ? policy->keep : saved->keep;
    policy->signal = policy->signal ? policy->signal : saved->signal;
    policy->restarts = policy->restarts ? policy->restarts : saved->restarts;
    options->tag_output |= saved->tags_output;
    if (!own->directory)
        own->directory =
            manifest.job.policy_directory ? saved_text(manifest.job.policy_directory) : path;
    const struct binding_rule *rule =
        binding_rule_named(manifest_text(&manifest, manifest.job.binding));
    if (rule && options->bind_to == binding_rule_named("auto"))
        options->bind_to = rule;
}

bool restart_after_failure(struct options *options, double seconds_used)
{
    static int restarts;
    static char directory[PATH_MAX];
    const int most = options->checkpoints.policy.restarts;
    if (!verdict->rank_was_killed || !checkpoint_record->number || restarts >= most ||
        (options->timeout > 0 && options->timeout <= seconds_used))
        return false;
    warnx("%s; going back to checkpoint %lu (restart %d of %d)", verdict->line,
          checkpoint_record->number, ++restarts, most);
    *verdict = (struct verdict){0};
    if (options->timeout > 0)
        options->timeout -= seconds_used;
    memcpy(directory, checkpoint_record->directory, sizeof directory);
    load(options->checkpoints.restart = directory, checkpoint_record->number);
    return true;
}

static void restore(void)
{
    pid_t *pids = allocate(manifest.processes.count, sizeof *pids);
    table_for_each (saved, manifest.processes)
        pids[saved - manifest.processes.items] = rank_find(saved->job, saved->rank)->pid;
    checkpoint_restore(directory_open(path), &manifest, pids, server_name());
    free(pids);
}

static void order_blanks(int job)
{
    struct programs programs = {0};
    struct program *program = programs_add(&programs);
    words_add(&program->arguments, "/proc/self/exe");
    words_add(&program->arguments, "--" BLANK_OPTION);
    struct bytes runs = {0};
    table_for_each (saved, manifest.processes)
        if (saved->job == job)
            runs_add(&runs, saved->pid ? 0 : HAS_ENDED, ROOT);
    order_job(&programs, &runs)->id = 0;
    bytes_free(&runs);
    programs_free(&programs);
}

void restart_jobs(const struct options *options)
{
    table_for_each (saved, manifest.processes)
        if (saved->rank == 0)
            order_blanks(saved->job);
    orders_send();
    post_deliver_own();
    if (!verdict->failed)
        checkpoints_restore(restore);
}
