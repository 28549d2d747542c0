// Where the library finds the commands that were installed with it.
#include "boot/commands.h"

#include "boot/boot.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

void command_locate(const char *name, char path[PATH_MAX])
{
    Dl_info library;
    const char *file = dladdr(&boot, &library) ? strrchr(library.dli_fname, '/') : NULL;
    if (file && strncmp(file, "/libmpi", strlen("/libmpi")) == 0)
        snprintf(path, PATH_MAX, "%.*s/../bin/%s", (int)(file - library.dli_fname),
                 library.dli_fname, name);
    else
        snprintf(path, PATH_MAX, "%s", name);
}
