// Reads the settings from the environment once, and freezes them as MPI starts.
#include "settings.h"
#include "base/fatal.h"
#include "base/lock.h"
#include "common/log.h"
#include "mpit/tool_api.h"
#include "tool.h"

#include <string.h>
#include <unistd.h>

struct lock tool_lock = LOCK_INIT(tool);
bool settings_are_frozen;

const char *settings_load(void)
{
    static bool loaded;
    static const char *problem;
    if (!loaded)
        problem = settings_read(environ);
    loaded = true;
    return problem;
}

static void warn_of_unknown_names(void)
{
    char nearest[NAME_ROOM];
    for (char **variable = environ; variable && *variable; variable++)
        if (setting_is_mistyped(*variable, nearest))
            warn_user("%.*s is not a setting, and is ignored; did you mean %s?",
                      (int)strcspn(*variable, "="), *variable, nearest);
}

static bool lacks_mutex(int64_t kind)
{
    return kind == MUTEX_PROGRAM && !program_mutex.acquire;
}

bool setting_can_take_effect(const struct setting *setting, int64_t value)
{
    return setting->value != &settings.lock_kind || !lacks_mutex(value);
}

_Static_assert(MPIX_LOCK_ROOM == LOCK_ROOM, "mpi.h tells the program how much room a mutex has");

int lu_x_lock_install(MPIX_Lock_init_function *init_fn, MPIX_Lock_try_function *try_fn,
                      MPIX_Lock_function *acquire_fn, MPIX_Lock_function *release_fn)
{
    if (!try_fn || !acquire_fn || !release_fn)
        return MPI_ERR_ARG;
    WITH_TOOL_LOCK();
    if (settings_are_frozen)
        return MPI_ERR_OTHER;
    settings_load(); // first, so that this choice overrides the environment's
    program_mutex = (struct program_mutex){init_fn, try_fn, acquire_fn, release_fn};
    setting_store(setting_named_by("LUCID_LOCK_KIND"), MUTEX_PROGRAM, "MPIX_Lock_install");
    return MPI_SUCCESS;
}

static const char *choose_locks(void)
{
    static const struct lock_kind *const kinds[] = {[MUTEX_FUTEX] = &futex_kind,
                                                    [MUTEX_FAIR] = &fair_kind,
                                                    [MUTEX_PTHREAD] = &pthread_kind,
                                                    [MUTEX_PROGRAM] = &program_kind};
    if (lacks_mutex(setting(lock_kind)))
        return "LUCID_LOCK_KIND is 'program', but the program has not called MPIX_Lock_install; "
               "use futex, fair or pthread";
    const int64_t granularity = setting(lock_granularity);
    locks_choose((struct lock_policy){.kind = kinds[setting(lock_kind)],
                                      .one_lock = granularity == GRANULARITY_GLOBAL ||
                                                  granularity == GRANULARITY_BRIEF,
                                      .around_calls = granularity == GRANULARITY_GLOBAL,
                                      .defers_work = granularity == GRANULARITY_LOCKFREE});
    return NULL;
}

void settings_log(void)
{
    if (!log_is_on)
        return;
    WITH_TOOL_LOCK();
    if (*setting_text(settings_file))
        log_debug("read the settings file %s", setting_text(settings_file));
    for (int i = 0; i < setting_count; i++) {
        const struct setting *each = &setting_table[i];
        const int64_t value = load_relaxed(each->value);
        if (value != each->initial && setting_origins[i])
            log_debug("setting %s is '%s', from %s; the default is '%s'",
                      each->name + strlen("lucid_"), setting_format(each, value).text,
                      setting_origins[i], setting_format(each, each->initial).text);
    }
}

const char *settings_freeze(bool warn)
{
    WITH_TOOL_LOCK();
    if (settings_are_frozen)
        return NULL;
    const char *problem = settings_load();
    if (!problem)
        problem = choose_locks();
    settings_are_frozen = !problem;
    if (warn && !problem)
        warn_of_unknown_names();
    return problem;
}
