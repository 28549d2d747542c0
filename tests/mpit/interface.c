// What MPI_T says of itself: starting, strings, metadata, categories, control variables and codes.
// RUN: ranks=1
#include "watch.h"

#include <ctype.h>

enum { MOST = 1024, ROOM = 1024 };

static int cvars, pvars, events, categories;

static void test_not_started(void)
{
    int number;
    MPI_T_pvar_session session;
    CHECK_CODE(MPI_T_finalize(), NOT_INITIALIZED);
    CHECK_CODE(MPI_T_cvar_get_num(&number), NOT_INITIALIZED);
    CHECK_CODE(MPI_T_pvar_get_num(NULL), NOT_INITIALIZED);
    CHECK_CODE(MPI_T_category_changed(&number), NOT_INITIALIZED);
    CHECK_CODE(MPI_T_event_get_index("lucid_sleep", &number), NOT_INITIALIZED);
    CHECK_CODE(MPI_T_source_get_num(&number), NOT_INITIALIZED);
    CHECK_CODE(MPI_T_pvar_session_create(&session), NOT_INITIALIZED);
    CHECK_CODE(MPI_T_cvar_read(MPI_T_CVAR_HANDLE_NULL, &number), NOT_INITIALIZED);
    CHECK_CODE(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &number, NULL, NULL), NOT_INITIALIZED);
}

static int category_name(char *buffer, int length)
{
    CHECK_OK(MPI_T_category_get_info(0, buffer, &length, NULL, NULL, NULL, NULL, NULL));
    return length;
}

static void test_strings(void)
{
    char text[16] = "###############";
    const int needed = sizeof "lucid_all";
    CHECK_EQUAL(category_name(NULL, 99), needed);
    CHECK_EQUAL(category_name(text, 0), needed);
    CHECK_OK(MPI_T_category_get_info(0, text, NULL, text, NULL, NULL, NULL, NULL));
    CHECK(text[0] == '#');
    CHECK_EQUAL(category_name(text, 4), needed);
    CHECK(strcmp(text, "luc") == 0 && text[4] == '#');
    CHECK_EQUAL(category_name(text, sizeof text), needed);
    CHECK(strcmp(text, "lucid_all") == 0);
}

static char name[ROOM], description[ROOM];
#define NAME     \
    name, &(int) \
    {            \
        ROOM     \
    }
#define DESCRIPTION     \
    description, &(int) \
    {                   \
        ROOM            \
    }

static void check_texts(int verbosity, int bind)
{
    CHECK(strncmp(name, "lucid_", 6) == 0 && strlen(name) < 64 && strlen(description) > 10);
    for (const char *letter = description; *letter; letter++)
        CHECK(isprint((unsigned char)*letter));
    CHECK(verbosity >= MPI_T_VERBOSITY_USER_BASIC && verbosity <= MPI_T_VERBOSITY_MPIDEV_ALL);
    CHECK(bind == MPI_T_BIND_NO_OBJECT || bind == MPI_T_BIND_MPI_COMM);
}

static int check_enumeration(MPI_T_enum items)
{
    int count = 0, value;
    char item[ROOM];
    if (items == MPI_T_ENUM_NULL)
        return 0;
    CHECK_OK(MPI_T_enum_get_info(items, &count, item, &(int){ROOM}));
    CHECK(count > 0 && *item);
    for (int i = 0; i < count; i++) {
        CHECK_OK(MPI_T_enum_get_item(items, i, &value, item, &(int){ROOM}));
        CHECK(*item && item_named(items, item) == value);
    }
    CHECK_CODE(MPI_T_enum_get_item(items, count, &value, NULL, NULL), INVALID_INDEX);
    return count;
}

static void test_cvar_metadata(void)
{
    for (int i = 0, verbosity, bind, scope, found; i < cvars; i++) {
        MPI_Datatype type;
        MPI_T_enum items;
        CHECK_OK(MPI_T_cvar_get_info(i, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
        CHECK_OK(
            MPI_T_cvar_get_info(i, NAME, &verbosity, &type, &items, DESCRIPTION, &bind, &scope));
        check_texts(verbosity, bind);
        CHECK(strstr(description, "Set it"));
        CHECK(type == MPI_INT || type == MPI_UNSIGNED_LONG_LONG || type == MPI_CHAR);
        CHECK(!check_enumeration(items) || type == MPI_INT);
        CHECK(!MPI_T_cvar_get_index(name, &found) && found == i);
    }
}

static void test_pvar_metadata(void)
{
    unsigned classes = 0;
    for (int i = 0, verbosity, class, bind, found; i < pvars; i++) {
        MPI_Datatype type;
        MPI_T_enum items;
        CHECK_OK(MPI_T_pvar_get_info(i, NAME, &verbosity, &class, &type, &items, DESCRIPTION, &bind,
                                     NULL, NULL, NULL));
        check_texts(verbosity, bind);
        CHECK(strstr(description, "Unit: "));
        const bool is_state = class == MPI_T_PVAR_CLASS_STATE;
        CHECK(is_state ? type == MPI_INT : type == MPI_UNSIGNED_LONG_LONG || type == MPI_DOUBLE);
        CHECK(is_state == (check_enumeration(items) > 0));
        CHECK(class != MPI_T_PVAR_CLASS_COUNTER || type != MPI_DOUBLE);
        CHECK(class != MPI_T_PVAR_CLASS_PERCENTAGE || type == MPI_DOUBLE);
        CHECK(!MPI_T_pvar_get_index(name, class, &found) && found == i);
        classes |= 1U << class;
    }
    CHECK(pvars >= 60 && __builtin_popcount(classes) == 10);
    CHECK_CODE(MPI_T_pvar_get_index("lucid_lock_acquired", MPI_T_PVAR_CLASS_LEVEL, &(int){0}),
               INVALID_NAME);
}

static void test_event_metadata(void)
{
    for (int i = 0, verbosity, bind, found; i < events; i++) {
        MPI_Datatype types[2] = {MPI_BYTE, MPI_BYTE};
        MPI_Aint places[WATCH_ELEMENTS] = {-1, -1};
        MPI_T_enum elements;
        MPI_Info info;
        int count = 1, keys;
        CHECK_OK(MPI_T_event_get_info(i, NAME, &verbosity, types, places, &count, &elements, &info,
                                      DESCRIPTION, &bind));
        check_texts(verbosity, bind);
        CHECK(types[0] == MPI_INT64_T && types[1] == MPI_BYTE && places[0] == 0 && places[1] == -1);
        CHECK_EQUAL(check_enumeration(elements), count);
        CHECK(!MPI_Info_get_nkeys(info, &keys) && keys == 0 && !MPI_Info_free(&info));
        CHECK_OK(MPI_T_event_get_info(i, NULL, NULL, NULL, NULL, places, &count, NULL, NULL, NULL,
                                      NULL, NULL));
        CHECK_EQUAL(places[count - 1], 8 * (count - 1));
        CHECK(!MPI_T_event_get_index(name, &found) && found == i);
    }
    CHECK(events >= 25);
}

static int visits[4][MOST];

static void visit_category(int index)
{
    int (*const lists[])(int, int, int *) = {MPI_T_category_get_cvars, MPI_T_category_get_pvars,
                                             MPI_T_category_get_events,
                                             MPI_T_category_get_categories};
    int counts[4], members[MOST], found;
    CHECK_OK(MPI_T_category_get_info(index, NAME, DESCRIPTION, &counts[0], &counts[1], &counts[3]));
    CHECK_OK(MPI_T_category_get_num_events(index, &counts[2]));
    check_texts(MPI_T_VERBOSITY_USER_ALL, MPI_T_BIND_NO_OBJECT);
    CHECK(!MPI_T_category_get_index(name, &found) && found == index);
    for (int kind = 0; kind < 4; kind++) {
        members[1] = members[counts[kind]] = -1;
        CHECK(!lists[kind](index, 1, members) && members[1] == -1);
        CHECK(!lists[kind](index, MOST, members) && members[counts[kind]] == -1);
        for (int i = 0; i < counts[kind]; i++)
            CHECK_EQUAL(visits[kind][members[i]]++, 0);
    }
    for (int i = 0; i < counts[3]; i++)
        visit_category(members[i]);
}

static void test_everything_is_in_one_tree(void)
{
    const int totals[] = {cvars, pvars, events, categories};
    visits[3][0] = 1;
    visit_category(0);
    for (int kind = 0; kind < 4; kind++)
        for (int i = 0; i < totals[kind]; i++)
            CHECK_EQUAL(visits[kind][i], 1);
}

static void test_bad_arguments(void)
{
    int number;
    MPI_T_cvar_handle handle;
    for (int bad = -1; bad <= MOST; bad += MOST + 1) {
        CHECK_CODE(MPI_T_cvar_handle_alloc(bad, NULL, &handle, &number), INVALID_INDEX);
        CHECK_CODE(MPI_T_category_get_num_events(bad, &number), INVALID_INDEX);
        CHECK_CODE(MPI_T_source_get_timestamp(bad, &(MPI_Count){0}), INVALID_INDEX);
        CHECK_CODE(MPI_T_event_handle_alloc(bad, NULL, MPI_INFO_NULL, NULL), INVALID_INDEX);
    }
    CHECK_CODE(MPI_T_cvar_get_index("lucid_nothing", &number), INVALID_NAME);
    CHECK_CODE(MPI_T_category_get_index("", &number), INVALID_NAME);
    CHECK_CODE(MPI_T_event_get_index(NULL, &number), INVALID);
    CHECK_CODE(MPI_T_cvar_get_num(NULL), INVALID);
    CHECK_CODE(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &number, NULL, NULL), INVALID_HANDLE);
    CHECK_CODE(MPI_T_cvar_read(MPI_T_CVAR_HANDLE_NULL, &number), INVALID_HANDLE);
    CHECK_OK(MPI_T_cvar_get_index("lucid_barrier_comm_algorithm", &number));
    CHECK_CODE(MPI_T_cvar_handle_alloc(number, &(MPI_Comm){MPI_COMM_NULL}, &handle, &number),
               INVALID);
    for (int code = MPI_T_ERR_CANNOT_INIT; code <= MPI_T_ERR_PVAR_NO_ATOMIC; code++)
        CHECK(!MPI_Error_string(code, description, &number) && number > 0);
}

static MPI_T_cvar_handle open_setting(const char *full_name, void *object)
{
    int index, count;
    MPI_T_cvar_handle handle;
    CHECK_OK(MPI_T_cvar_get_index(full_name, &index));
    CHECK(!MPI_T_cvar_handle_alloc(index, object, &handle, &count) && count == 1);
    return handle;
}

static int read_int(MPI_T_cvar_handle handle)
{
    int value;
    CHECK_OK(MPI_T_cvar_read(handle, &value));
    return value;
}

static void test_writing_before_the_start(void)
{
    struct event_log *changes = watch_event("setting_changed", MPI_COMM_NULL);
    MPI_T_cvar_handle channels = open_setting("lucid_channels", (void *)1), stale = channels;
    int index;
    CHECK_OK(MPI_T_cvar_write(channels, &(int){3}));
    CHECK_CODE(MPI_T_cvar_write(channels, &(int){0}), INVALID);
    CHECK_CODE(write_setting("lock_kind", MPI_COMM_NULL, 3), INVALID); // none is installed
    CHECK_EQUAL(read_int(channels), 3);
    CHECK_OK(MPI_T_cvar_get_index("lucid_channels", &index));
    CHECK_EQUAL(changes->count, 1);
    CHECK_EVENT(changes, 0, index, 8, 3);
    CHECK(!MPI_T_cvar_handle_free(&channels) && channels == MPI_T_CVAR_HANDLE_NULL);
    CHECK_CODE(MPI_T_cvar_read(stale, &index), INVALID_HANDLE);
}

static void test_text(void)
{
    static char text[8192];
    int index, count;
    MPI_T_cvar_handle handle;
    CHECK_OK(MPI_T_cvar_get_index("lucid_trace", &index));
    CHECK(!MPI_T_cvar_handle_alloc(index, NULL, &handle, &count) && count < (int)sizeof text);
    memset(text, 0xff, count); // one byte too long; any bytes will do
    CHECK_CODE(MPI_T_cvar_write(handle, text), INVALID);
    CHECK_OK(MPI_T_cvar_write(handle, text + 1));
    CHECK(!MPI_T_cvar_read(handle, text) && strspn(text, "\xff") == count - 1U);
    CHECK_OK(MPI_T_cvar_write(handle, ""));
}

static void test_writing_while_running(void)
{
    CHECK_EQUAL(read_int(open_setting("lucid_channels", NULL)), 3);
    CHECK_CODE(write_setting("channels", MPI_COMM_NULL, 4), CVAR_SET_NEVER);
    CHECK_OK(write_setting("eager_limit", MPI_COMM_NULL, 100));
    MPI_Comm comm, variable;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    variable = comm;
    MPI_T_cvar_handle bound = open_setting("lucid_barrier_comm_algorithm", &variable);
    variable = MPI_COMM_WORLD;
    CHECK_OK(MPI_T_cvar_write(bound, &(int){1}));
    CHECK_EQUAL(read_int(open_setting("lucid_barrier_comm_algorithm", &variable)), 0);
    MPI_Comm_free(&comm);
    CHECK_EQUAL(read_int(bound), 1);
    CHECK_CODE(MPI_T_cvar_write(bound, &(int){0}), CVAR_SET_NEVER);
}

int main(int argc, char **argv)
{
    int provided = -1, stamp, later;
    test_not_started();
    CHECK(!MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) && provided == MPI_THREAD_MULTIPLE);
    CHECK(!MPI_T_cvar_get_num(&cvars) && !MPI_T_pvar_get_num(&pvars) && pvars < MOST);
    CHECK(!MPI_T_event_get_num(&events) && !MPI_T_category_get_num(&categories));
    CHECK_OK(MPI_T_category_changed(&stamp));
    test_strings();
    test_cvar_metadata();
    test_pvar_metadata();
    test_event_metadata();
    test_everything_is_in_one_tree();
    test_bad_arguments();
    test_text();
    test_writing_before_the_start();
    MPI_T_cvar_handle old = open_setting("lucid_channels", NULL);
    CHECK_OK(MPI_T_finalize());

    MPI_Init(&argc, &argv);
    test_not_started();
    CHECK(!MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided) && !MPI_Query_thread(&provided));
    CHECK_EQUAL(provided, MPI_THREAD_SINGLE);
    CHECK_CODE(MPI_T_cvar_read(old, &later), INVALID_HANDLE);
    test_writing_while_running();
    MPI_Finalize();
    CHECK(!MPI_T_category_changed(&later) && later == stamp);
    CHECK_OK(MPI_T_finalize());
    test_not_started();
}
