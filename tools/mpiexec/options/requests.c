// Stores requests by topic, and translates the variables and MCA parameters of other launchers.
#include "mpiexec/options/requests.h"

#include "common/compiler.h"
#include "common/log.h"
#include "mpiexec/options/options.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

// A setting's `topic` is either an enum topic or one of these.
enum { REFUSED = TOPICS, HARMLESS };

enum form { // how a setting's value is translated
    AS_IS,
    IF_ON,     // a switch that stands for `text`
    IF_OFF,    // a switch that stands for `text` when it is off
    PATTERN,   // the value follows "ppr:", and `text` follows it
    MCA_AGENT, // commands that " : " separates, of which the first is preferred
};

// Variables are in capitals, and MCA parameters are not.
static const struct foreign_setting {
    const char *names; // with a space before and after each
    int topic;
    enum form form;
    const char *text;
} known[] = {
    {" I_MPI_HYDRA_HOSTS_GROUP ", .topic = TOPIC_HOST_LIST},
    {" HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE ", .topic = TOPIC_HOST_FILE},
    {" orte_default_dash_host prte_default_dash_host ", .topic = TOPIC_DEFAULT_HOST_LIST},
    {" orte_default_hostfile prte_default_hostfile ", .topic = TOPIC_DEFAULT_HOST_FILE},
    {" HYDRA_RMK I_MPI_HYDRA_RMK ras ", .topic = TOPIC_SCHEDULER},
    {" HYDRA_LAUNCHER HYDRA_BOOTSTRAP I_MPI_HYDRA_BOOTSTRAP plm ", .topic = TOPIC_LAUNCHER},
    {" plm_rsh_force_rsh plm_rsh_disable_qrsh plm_ssh_force_ssh plm_ssh_disable_qrsh ",
     TOPIC_LAUNCHER, IF_ON, "ssh"},
    {" HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC ", .topic = TOPIC_SSH},
    {" plm_rsh_agent orte_rsh_agent pls_rsh_agent plm_ssh_agent prte_ssh_agent ", TOPIC_SSH,
     .form = MCA_AGENT},
    {" plm_rsh_args plm_ssh_args ", .topic = TOPIC_SSH_OPTIONS},
    {" I_MPI_PERHOST rmaps_base_n_pernode rmaps_ppr_n_pernode ", .topic = TOPIC_PER_HOST},
    {" rmaps_base_pernode rmaps_ppr_pernode ", TOPIC_PER_HOST, IF_ON, "1"},
    {" HYDRA_MAPPING rmaps_base_mapping_policy rmaps_base_schedule_policy"
     " rmaps_default_mapping_policy mapby ",
     .topic = TOPIC_MAPPING},
    {" rmaps_base_pattern rmaps_ppr_pattern ", TOPIC_MAPPING, PATTERN, ""},
    {" rmaps_base_n_persocket rmaps_ppr_n_persocket ", TOPIC_MAPPING, PATTERN, ":socket"},
    {" rmaps_base_bynode ", TOPIC_MAPPING, IF_ON, "node"},
    {" rmaps_base_byslot ", TOPIC_MAPPING, IF_ON, "slot"},
    {" rmaps_base_bycore ", TOPIC_MAPPING, IF_ON, "core"},
    {" rmaps_base_ranking_policy rmaps_default_ranking_policy rankby ", .topic = TOPIC_RANKING},
    {" HYDRA_BINDING hwloc_base_binding_policy hwloc_default_binding_policy bindto ",
     .topic = TOPIC_BINDING},
    {" hwloc_base_bind_to_core ", TOPIC_BINDING, IF_ON, "core"},
    {" hwloc_base_bind_to_socket ", TOPIC_BINDING, IF_ON, "socket"},
    {" I_MPI_PIN ", TOPIC_BINDING, IF_OFF, "none"},
    {" I_MPI_PIN_DOMAIN ", .topic = TOPIC_PIN_DOMAIN},
    {" rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank ", .topic = TOPIC_CPUS_PER_RANK},
    {" hwloc_base_use_hwthreads_as_cpus ", TOPIC_HWTHREADS, IF_ON, "on"},
    {" MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT ", .topic = TOPIC_TIMEOUT},
    {" I_MPI_JOB_STARTUP_TIMEOUT orte_startup_timeout ", .topic = TOPIC_HOST_TIMEOUT},
    {" HYDRA_CONFIG_FILE I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCS I_MPI_PIN_PROCESSOR_EXCLUDE_LIST"
     " MV2_CPU_MAPPING hwloc_base_cpu_list hwloc_base_cpu_set hwloc_base_slot_list"
     " hwloc_default_cpu_list orte_rankfile orte_max_vm_size prte_max_vm_size orte_fork_agent"
     " orte_set_default_slots prte_set_default_slots ras_base_multiplier ",
     .topic = REFUSED},
    {" rmaps_base_no_schedule_local rmaps_base_no_oversubscribe orte_do_not_launch"
     " orte_allocation_required orte_enable_recovery ",
     REFUSED, IF_ON, "1"},
    {" rmaps_base_oversubscribe rmaps_base_inherit rmaps_default_inherit ", .topic = HARMLESS},
};

bool is_among(const char *word, const char *list)
{
    scoped char *padded = format(" %s ", word);
    return !strchr(word, ' ') && strcasestr(list, padded);
}

void request_refuse(const struct launch_request *request, const char *remedy)
{
    errx(EXIT_USAGE, "%s is '%s', which cannot be honoured; %s", request->source, request->value,
         remedy);
}

// In the variables of MPICH's launcher, a negative time means no limit.
double request_time_limit(const struct launch_request *request)
{
    return !request->is_option && strtod(request->value, NULL) < 0
               ? 0
               : parse_time(request->source, request->value);
}

// Whether the later of two requests from equal sources replaces the earlier.
static bool replaces(enum topic topic, const struct launch_request *later,
                     const struct launch_request *earlier)
{
    if (topic == TOPIC_TIMEOUT) { // the shorter limit honours both
        const double new_limit = request_time_limit(later), old_limit = request_time_limit(earlier);
        return new_limit > 0 && (old_limit == 0 || new_limit < old_limit);
    }
    // Slurm sets several launcher variables to "slurm", so one that the user has changed wins.
    if (topic == TOPIC_LAUNCHER && !later->is_option &&
        (is_among(later->value, " slurm ") || is_among(earlier->value, " slurm ")))
        return is_among(earlier->value, " slurm ");
    if (strcmp(later->value, earlier->value) != 0 &&
        !(is_among(later->value, " ssh rsh ") && is_among(earlier->value, " ssh rsh ")))
        errx(EXIT_USAGE, "%s is '%s', but %s is '%s'; give only one of them", earlier->source,
             earlier->value, later->source, later->value);
    return false;
}

void request_add(struct options *options, enum topic topic, const char *source, const char *value,
                 bool is_option)
{
    struct launch_request *stored = &options->requests[topic];
    struct launch_request given = {format("%s", source), trimmed(value, strlen(value)), is_option};
    if (!stored->value || (stored->is_option == is_option && replaces(topic, &given, stored))) {
        const struct launch_request replaced = *stored;
        *stored = given;
        given = replaced;
    }
    free(given.source);
    free(given.value);
}

static bool is_on(const struct launch_request *request)
{
    if (is_among(request->value, " 0 f false n no off disable disabled "))
        return false;
    if (!is_among(request->value, " 1 t true y yes on enable enabled "))
        request_refuse(request, "it takes 1 or 0");
    return true;
}

// Returns the setting's value in our terms, or NULL if it asks for nothing. The caller frees it.
static char *translate(const struct foreign_setting *setting, const struct launch_request *given)
{
    if (setting->form == IF_ON || setting->form == IF_OFF)
        return is_on(given) == (setting->form == IF_ON) ? format("%s", setting->text) : NULL;
    if (setting->form == PATTERN)
        return format("ppr:%s%s", given->value, setting->text);
    const char *end = setting->form == MCA_AGENT ? strstr(given->value, " : ") : NULL;
    return trimmed(given->value, end ? (size_t)(end - given->value) : strlen(given->value));
}

// Open MPI's rmaps parameters place ranks, so an unknown one is refused unless it only adds output.
static const struct foreign_setting *find(const char *name)
{
    static const struct foreign_setting unknown_mapping = {"", .topic = REFUSED};
    for (size_t i = 0; i < length_of(known); i++)
        if (is_among(name, known[i].names))
            return &known[i];
    const bool reports = strstr(name, "_display") || has_ending(name, "_verbose");
    return starts_with(name, "rmaps") && !reports ? &unknown_mapping : NULL;
}

static bool take(struct options *options, const char *name, const char *source, const char *text,
                 bool is_option)
{
    const struct foreign_setting *setting = find(name);
    if (!setting)
        return false;
    scoped char *bare = trimmed(text, strlen(text));
    const struct launch_request given = {(char *)source, bare, is_option};
    scoped char *value = *bare ? translate(setting, &given) : NULL;
    if (value && setting->topic == REFUSED)
        request_refuse(&given,
                       format("%s it, and place ranks with --hosts, -ppn, --map-by and --bind-to",
                              is_option ? "drop" : "unset"));
    if (value && setting->topic != HARMLESS) {
        log_debug("options: %s, a setting of another launcher, asks for '%s'", source, value);
        request_add(options, setting->topic, source, value, is_option);
    }
    return true;
}

bool request_parameter(struct options *options, const char *name, const char *value)
{
    scoped char *source = format("--mca %s", name);
    return take(options, name, source, value, true);
}

static void read_variable(struct options *options, const char *variable)
{
    static const char *const families[] = {"OMPI_MCA_", "PRTE_MCA_", "HYDRA_",
                                           "I_MPI_",    "MPIEXEC_",  "MV2_"};
    scoped char *name = format("%.*s", (int)strcspn(variable, "="), variable);
    for (size_t i = 0; i < length_of(families); i++) {
        const char *value = starts_with(name, families[i]) ? options_variable(options, name) : NULL;
        if (value)
            take(options, name + (has_ending(families[i], "_MCA_") ? strlen(families[i]) : 0), name,
                 value, false);
    }
}

void requests_read_environment(struct options *options)
{
    for (char **variable = environ; *variable; variable++)
        read_variable(options, *variable);
    for (size_t i = 0; i < options->environment.count; i++)
        read_variable(options, options->environment.items[i]);
}
