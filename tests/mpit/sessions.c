// The rules of performance variables' handles, and a seeded comparison with a model.
// RUN: ranks=1
#include "self.h"

#define WORLD MPI_COMM_WORLD

static struct variable allocated(const char *name, int class)
{
    struct variable variable = watch_variable_of_class(name, class, WORLD);
    int index;
    char room[WATCH_NAME_ROOM];
    CHECK_OK(MPI_T_pvar_handle_free(variable.session, &variable.handle));
    CHECK(variable.handle == MPI_T_PVAR_HANDLE_NULL);
    MPI_T_pvar_get_index(watch_name(name, room), class, &index);
    CHECK_OK(MPI_T_pvar_handle_alloc(variable.session, index, &(MPI_Comm){WORLD}, &variable.handle,
                                     &variable.count));
    return variable;
}

static void test_refusals(void)
{
    struct variable level = watch_variable("unexpected_length", LEVEL, WORLD);
    struct variable sent = watch_variable("sent_messages", COUNTER, WORLD);
    unsigned long long value = 0;
    CHECK_CODE(MPI_T_pvar_start(level.session, level.handle), PVAR_NO_STARTSTOP);
    CHECK_CODE(MPI_T_pvar_stop(level.session, level.handle), PVAR_NO_STARTSTOP);
    CHECK_CODE(MPI_T_pvar_reset(level.session, level.handle), PVAR_NO_WRITE);
    CHECK_CODE(MPI_T_pvar_write(level.session, level.handle, &value), PVAR_NO_WRITE);
    CHECK_CODE(MPI_T_pvar_readreset(level.session, level.handle, &value), PVAR_NO_ATOMIC);
    CHECK_OK(MPI_T_pvar_start(level.session, MPI_T_PVAR_ALL_HANDLES));
    CHECK_OK(MPI_T_pvar_reset(level.session, MPI_T_PVAR_ALL_HANDLES));
    CHECK_CODE(MPI_T_pvar_read(sent.session, MPI_T_PVAR_ALL_HANDLES, &value), INVALID_HANDLE);
    CHECK_CODE(MPI_T_pvar_write(sent.session, MPI_T_PVAR_ALL_HANDLES, &value), INVALID_HANDLE);
    CHECK_CODE(MPI_T_pvar_read(level.session, sent.handle, &value), INVALID_HANDLE);
    CHECK_CODE(MPI_T_pvar_handle_free(level.session, &sent.handle), INVALID_HANDLE);
    CHECK_CODE(MPI_T_pvar_read(sent.session, sent.handle, NULL), INVALID);
    MPI_T_pvar_session session = sent.session;
    CHECK(!MPI_T_pvar_session_free(&session) && session == MPI_T_PVAR_SESSION_NULL);
    CHECK_CODE(MPI_T_pvar_read(sent.session, sent.handle, &value), INVALID_SESSION);
    CHECK_CODE(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES), INVALID_SESSION);
}

static void test_timers_are_seconds(void)
{
    const struct variable timer = allocated("wait_time", MPI_T_PVAR_CLASS_TIMER);
    CHECK_OK(MPI_T_pvar_write(timer.session, timer.handle, &(double){2}));
    CHECK_CODE(MPI_T_pvar_write(timer.session, timer.handle, &(double){-1}), INVALID);
    CHECK(value_of(timer) == 2);
}

static void test_a_freed_communicator_leaves_its_last_values(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    const struct variable level = watch_variable("unexpected_length", LEVEL, comm);
    const struct variable most = watch_variable("unexpected_length", HIGHWATERMARK, comm);
    pass_messages(comm, 3);
    arrive(comm, 0, 0);
    MPI_Comm_free(&comm);
    MPI_Comm_dup(WORLD, &comm);
    pass_messages(comm, 5);
    CHECK(value_of(level) == 1 && value_of(most) == 3);
    MPI_Comm_free(&comm);
}

enum kind { SUM, HIGH, LOW, KINDS };

struct model {
    struct variable variable;
    enum kind kind;
    bool runs, untouched;
    unsigned long long value;
};

static void follow(struct model *model, unsigned long long level, int sent)
{
    if (model->runs && model->kind == SUM)
        model->value += sent;
    else if (model->runs && (model->kind == HIGH ? level > model->value : level < model->value))
        model->value = level;
}

static void operate(struct model *model, unsigned long long level, uint64_t *seed)
{
    MPI_T_pvar_session session = model->variable.session;
    MPI_T_pvar_handle one = model->variable.handle;
    MPI_T_pvar_handle handle = random_below(seed, 2) ? one : MPI_T_PVAR_ALL_HANDLES;
    const unsigned long long fresh = model->kind == SUM ? 0 : level;
    unsigned long long value = random_below(seed, 20);
    const int operation = random_below(seed, 5);
    if (operation != 0 && model->untouched) {
        model->value = fresh;
        model->untouched = false;
    }
    if (operation <= 1) {
        model->runs = operation;
        CHECK_OK((operation ? MPI_T_pvar_start : MPI_T_pvar_stop)(session, handle));
    } else if (operation == 2) {
        CHECK_OK(MPI_T_pvar_write(session, one, &value));
        model->value = value;
    } else if (operation == 3) {
        CHECK(!MPI_T_pvar_readreset(session, one, &value) && value == model->value);
        model->value = fresh;
    } else {
        CHECK_OK(MPI_T_pvar_reset(session, handle));
        model->value = fresh;
    }
}

// Each handle has its own session, so this also shows that sessions are isolated.
static void test_against_a_model(void)
{
    enum { HANDLES = 2 * KINDS };
    static const int classes[] = {MPI_T_PVAR_CLASS_COUNTER, MPI_T_PVAR_CLASS_HIGHWATERMARK,
                                  MPI_T_PVAR_CLASS_LOWWATERMARK};
    struct model models[HANDLES] = {0};
    uint64_t seed = test_seed();
    int level = 0;
    for (int step = 0; step < 20000; step++) {
        const int which = step < HANDLES ? step : random_below(&seed, HANDLES),
                  kind = which % KINDS;
        const int action = step < HANDLES ? 0 : random_below(&seed, 40);
        const bool sends = action > 10 && (level == 0 || (level < 20 && action % 2));
        if (action == 0) {
            MPI_T_pvar_session_free(&models[which].variable.session);
            models[which] = (struct model){
                allocated(kind == SUM ? "sent_messages" : "unexpected_length", classes[kind]), kind,
                false, true, kind == SUM ? 0 : level};
        } else if (action <= 10) {
            operate(&models[which], level, &seed);
        } else if (sends) {
            arrive(WORLD, level++, 0);
        } else {
            take(WORLD, --level);
        }
        for (int i = 0; i < HANDLES && i <= step; i++) {
            follow(&models[i], level, sends);
            CHECK_EQUAL(value_of(models[i].variable), models[i].value);
        }
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    test_refusals();
    test_timers_are_seconds();
    test_a_freed_communicator_leaves_its_last_values();
    test_against_a_model();
    MPI_T_finalize();
    MPI_Finalize();
}
