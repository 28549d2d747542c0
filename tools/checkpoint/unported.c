// Takes the place of the process image on processors for which it has not been written.
#include "report.h"
#include "restore.h"
#include "save.h"

static const char sentence[] = "checkpoints work only on x86-64";

uint64_t checkpoint_save(const struct save_order *order, char *summary, size_t room)
{
    give_up("%s", sentence);
}

void checkpoint_restore(struct directory directory, const struct manifest *manifest,
                        const pid_t *pids, uint64_t launcher)
{
    give_up("%s", sentence);
}
