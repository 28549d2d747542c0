// Setting and deleting many attributes at random, against a model: one value for each keyval.
// RUN: ranks=1
#include "check.h"

enum { KEYVALS = 300, ROUNDS = 30000 };

static int keyvals[KEYVALS];
static intptr_t values[KEYVALS], last_deleted = INTPTR_MAX;
static bool is_freeing;

// Values count up, and a communicator that is freed deletes the newest first.
static int note_deletion(MPI_Comm comm, int keyval, void *value, void *place)
{
    CHECK_EQUAL((intptr_t)value, *(intptr_t *)place);
    *(intptr_t *)place = 0;
    if (is_freeing) {
        CHECK((intptr_t)value < last_deleted);
        last_deleted = (intptr_t)value;
    }
    return MPI_SUCCESS;
}

int main(void)
{
    MPI_Comm comm;
    MPI_Init(NULL, NULL);
    uint64_t seed = test_seed();
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    for (int i = 0; i < KEYVALS; i++)
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_deletion, &keyvals[i], &values[i]);
    for (intptr_t round = 1; round <= ROUNDS; round++) {
        const int changed = (int)random_below(&seed, KEYVALS);
        // The middle third only deletes, so the list runs empty and fills again.
        if (3 * round / ROUNDS != 1 && random_below(&seed, 3)) {
            MPI_Comm_set_attr(comm, keyvals[changed], (void *)round);
            values[changed] = round;
        } else if (values[changed]) {
            MPI_Comm_delete_attr(comm, keyvals[changed]);
            CHECK(!values[changed]);
        }
        const int asked = (int)random_below(&seed, KEYVALS);
        void *value = NULL;
        int found;
        MPI_Comm_get_attr(comm, keyvals[asked], &value, &found);
        CHECK(found == (values[asked] != 0) && (intptr_t)value == values[asked]);
    }
    is_freeing = true;
    MPI_Comm_free(&comm);
    for (int i = 0; i < KEYVALS; i++) {
        CHECK(!values[i]);
        MPI_Comm_free_keyval(&keyvals[i]);
    }
    return MPI_Finalize();
}
