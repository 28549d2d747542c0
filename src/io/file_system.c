// Tells file systems apart by the numbers that statfs gives them.
#include "io/file_system.h"

#include "common/compiler.h"
#include "io/lustre.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

// <linux/magic.h> lacks these, at least in some versions.
#define MAGIC_LUSTRE 0x0BD00BD0
#define MAGIC_GPFS 0x47504653
#define MAGIC_CEPH 0x00C36400
#define MAGIC_GFS2 0x01161970
#define MAGIC_ZFS 0x2FC12FC1
#define MAGIC_BCACHEFS 0xCA451A4E
#define MAGIC_EXFAT 0x2011BAB0

static uint32_t magic_of(int descriptor)
{
    struct statfs system;
    return fstatfs(descriptor, &system) == 0 ? (uint32_t)system.f_type : 0;
}

enum file_system_kind file_system_kind_of(int descriptor)
{
    switch (magic_of(descriptor)) {
    case EXT4_SUPER_MAGIC:
    case XFS_SUPER_MAGIC:
    case TMPFS_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
        return FILE_SYSTEM_MAPPABLE;
    case BTRFS_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case MAGIC_ZFS:
    case MAGIC_BCACHEFS:
    case MSDOS_SUPER_MAGIC:
    case MAGIC_EXFAT:
    case RAMFS_MAGIC:
    case SQUASHFS_MAGIC:
    case ISOFS_SUPER_MAGIC:
        return FILE_SYSTEM_LOCAL;
    case MAGIC_LUSTRE:
    case MAGIC_GPFS:
    case MAGIC_CEPH:
    case MAGIC_GFS2:
    case OCFS2_SUPER_MAGIC:
        return FILE_SYSTEM_COHERENT;
    case NFS_SUPER_MAGIC:
        return FILE_SYSTEM_NFS;
    default:
        return FILE_SYSTEM_UNKNOWN;
    }
}

struct striping file_system_striping_of(int descriptor)
{
    const uint32_t magic = magic_of(descriptor);
    struct striping striping = {0};
    if (magic == MAGIC_LUSTRE)
        striping = lustre_striping_of(descriptor);
    struct stat facts;
    if (!striping.unit && (magic == MAGIC_LUSTRE || magic == MAGIC_GPFS || magic == MAGIC_CEPH) &&
        fstat(descriptor, &facts) == 0)
        striping.unit = facts.st_blksize;
    return striping;
}

bool file_system_is_lustre_at(const char *path)
{
    const char *slash = strrchr(path, '/');
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    struct statfs system;
    return statfs(directory, &system) == 0 && (uint32_t)system.f_type == MAGIC_LUSTRE;
}

// An NFS client trusts that a name is missing until it sees that the directory has changed.
void file_system_refresh_names(const char *path)
{
    const int saved = errno;
    char directory[PATH_MAX];
    for (const char *name = path; name; name = strchr(name + 1, '/')) {
        const int length = *name == '/' ? (int)(name + 1 - path) : 0;
        snprintf(directory, sizeof directory, "%.*s.", length, path);
        struct statx facts;
        if (statx(AT_FDCWD, directory, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &facts) != 0 ||
            !*name)
            break;
    }
    errno = saved;
}
