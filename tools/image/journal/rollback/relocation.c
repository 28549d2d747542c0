// Follows a job's files when the folder that holds them and their checkpoints has been moved.
#include "relocation.h"

#include "image/files.h"

#include <errno.h>
#include <stdlib.h>

// The old path must be gone, or be a symbolic link to the new one.
static bool has_moved(const char *old, const char *new)
{
    char real[PATH_MAX];
    return realpath(old, real) ? strcmp(old, new) != 0 && strcmp(real, new) == 0 : errno == ENOENT;
}

struct relocation relocation_between(const char *old_home, const char *new_home)
{
    struct relocation found = {0};
    scoped char *old = format("%s", old_home), *new = format("%s", new_home);
    for (char *a, *b;
         (a = strrchr(old, '/')) > old && (b = strrchr(new, '/')) > new && !strcmp(a, b);) {
        *a = *b = '\0';
        if (!has_moved(old, new))
            break;
        relocation_free(&found);
        found = (struct relocation){format("%s", old), format("%s", new)};
    }
    return found;
}

void relocation_free(struct relocation *relocation)
{
    free(relocation->from);
    free(relocation->to);
    *relocation = (struct relocation){0};
}

char *relocate(const struct relocation *relocation, const char *path)
{
    const char *rest = relocation->from ? path_below(path, relocation->from) : NULL;
    return rest ? format("%s%s", relocation->to, rest) : format("%s", path);
}
