// Attaching and detaching at random, against a model: one flag for each word.
// RUN: ranks=1
#include "check.h"

enum { WORDS = 100, STEPS = 5000 };

int main(void)
{
    static int words[WORDS];
    bool attached[WORDS] = {0};
    uint64_t seed = test_seed();
    MPI_Win window;
    MPI_Init(NULL, NULL);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, window);
    for (int step = 0; step < STEPS; step++) {
        const int changed = random_below(&seed, WORDS), read = random_below(&seed, WORDS - 1);
        const bool attaches = random_below(&seed, 2);
        const int outcome = attaches ? MPI_Win_attach(window, &words[changed], sizeof *words)
                                     : MPI_Win_detach(window, &words[changed]);
        CHECK_EQUAL(outcome, attaches == attached[changed] ? MPI_ERR_RMA_ATTACH : MPI_SUCCESS);
        attached[changed] = attaches;
        CHECK_EQUAL(MPI_Get((int[2]){0}, 2, MPI_INT, 0, (MPI_Aint)&words[read], 2, MPI_INT, window),
                    attached[read] && attached[read + 1] ? MPI_SUCCESS : MPI_ERR_RMA_RANGE);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
