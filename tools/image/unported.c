// Takes the place of the process image on processors for which it has not been written.
#include "report.h"
#include "restore.h"
#include "save.h"

static const char sentence[] = "checkpoints work only on x86-64";

void checkpoint_save(const struct save_order *order, char *summary, size_t room)
{
    give_up("%s", sentence);
}

void checkpoint_restore(const struct restore_order *order)
{
    give_up("%s", sentence);
}
