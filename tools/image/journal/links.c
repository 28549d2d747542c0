// Searches folders for another hard link to a file.
#include "links.h"

#include "image/files.h"
#include "image/store/directory.h"
#include "state.h"

#include <fcntl.h>
#include <stdlib.h>

enum { MOST_ENTRIES = 10000 };

struct walk {
    struct link_search search;
    uint64_t device;
    int entries_left;
    const char *searched; // a folder that has already been searched
};

bool is_silly_name(const char *path)
{
    const char *name = strrchr(path, '/');
    if (!starts_with(name, "/.nfs"))
        return false;
    const char *digits = name + strlen("/.nfs"),
               *rest = digits + strspn(digits, "0123456789abcdef");
    return rest > digits && (!*rest || strcmp(rest, " (deleted)") == 0);
}

static bool is_wanted(const struct link_search *search, const char *path,
                      const struct dirent *entry)
{
    if (search->inode && entry->d_ino != search->inode)
        return false;
    const struct file_facts facts = facts_at(AT_FDCWD, path);
    return S_ISREG(facts.state.mode) &&
           (search->inode ? facts.inode == search->inode
                          : facts.state.identity == search->identity) &&
           !(search->is_unfit && search->is_unfit(search->context, path));
}

static char *search_below(struct walk *walk, const char *path)
{
    const struct file_facts facts = facts_at(AT_FDCWD, path);
    const bool is_searchable = S_ISDIR(facts.state.mode) && facts.device == walk->device &&
                               strcmp(path, walk->searched) != 0;
    DIR *folder = is_searchable ? opendir(path) : NULL;
    struct words folders = {0};
    char *found = NULL;
    for (const struct dirent *entry;
         folder && !found && walk->entries_left-- > 0 && (entry = next_entry(folder));) {
        char *below = format("%s/%s", path[1] ? path : "", entry->d_name);
        if (entry->d_type != DT_DIR && is_wanted(&walk->search, below, entry))
            found = below;
        else if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
                 !is_checkpoint_entry(entry->d_name))
            words_take(&folders, below);
        else
            free(below);
    }
    if (folder)
        closedir(folder);
    for (size_t i = 0; i < folders.count && !found && walk->entries_left > 0; i++)
        found = search_below(walk, folders.items[i]);
    words_free(&folders);
    return found;
}

char *find_link(const char *old_name, struct link_search search)
{
    char folder[PATH_MAX], searched[PATH_MAX] = "", *found = NULL;
    struct walk walk = {search, .entries_left = MOST_ENTRIES, .searched = searched};
    for (parent_path(old_name, folder); !found && strcmp(folder, searched) != 0;
         parent_path(folder, folder)) {
        walk.device = walk.device ? walk.device : facts_at(AT_FDCWD, folder).device;
        found = search_below(&walk, folder);
        memcpy(searched, folder, sizeof searched);
    }
    return found;
}

char *find_link_below(const char *folder, uint64_t inode)
{
    return search_below(&(struct walk){{inode}, facts_at(AT_FDCWD, folder).device, INT_MAX, ""},
                        folder);
}
