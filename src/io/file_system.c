// Identifies file systems by the magic numbers that statfs returns.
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

// Magic numbers are written out where <linux/magic.h> lacks them, at least in some versions.
enum { MAGIC_LUSTRE = 0x0BD00BD0, MAGIC_GPFS = 0x47504653, MAGIC_CEPH = 0x00C36400 };

static const struct file_system known[] = {
    {"ext4", EXT4_SUPER_MAGIC, FILE_SYSTEM_MAPPABLE},
    {"XFS", XFS_SUPER_MAGIC, FILE_SYSTEM_MAPPABLE},
    {"tmpfs", TMPFS_MAGIC, FILE_SYSTEM_MAPPABLE},
    {"overlayfs", OVERLAYFS_SUPER_MAGIC, FILE_SYSTEM_MAPPABLE},
    {"Btrfs", BTRFS_SUPER_MAGIC, FILE_SYSTEM_LOCAL},
    {"F2FS", F2FS_SUPER_MAGIC, FILE_SYSTEM_LOCAL},
    {"ZFS", 0x2FC12FC1, FILE_SYSTEM_LOCAL},
    {"bcachefs", 0xCA451A4E, FILE_SYSTEM_LOCAL},
    {"FAT", MSDOS_SUPER_MAGIC, FILE_SYSTEM_LOCAL},
    {"exFAT", 0x2011BAB0, FILE_SYSTEM_LOCAL},
    {"ramfs", RAMFS_MAGIC, FILE_SYSTEM_LOCAL},
    {"SquashFS", SQUASHFS_MAGIC, FILE_SYSTEM_LOCAL},
    {"ISO 9660", ISOFS_SUPER_MAGIC, FILE_SYSTEM_LOCAL},
    {"Lustre", MAGIC_LUSTRE, FILE_SYSTEM_COHERENT},
    {"GPFS", MAGIC_GPFS, FILE_SYSTEM_COHERENT},
    {"Ceph", MAGIC_CEPH, FILE_SYSTEM_COHERENT},
    {"GFS2", 0x01161970, FILE_SYSTEM_COHERENT},
    {"OCFS2", OCFS2_SUPER_MAGIC, FILE_SYSTEM_COHERENT},
    {"NFS", NFS_SUPER_MAGIC, FILE_SYSTEM_NFS},
};

struct file_system file_system_of(int descriptor)
{
    struct statfs system;
    const uint32_t magic = fstatfs(descriptor, &system) == 0 ? (uint32_t)system.f_type : 0;
    for (size_t i = 0; i < length_of(known); i++)
        if (known[i].magic == magic)
            return known[i];
    return (struct file_system){"unknown", magic, FILE_SYSTEM_UNKNOWN};
}

struct striping file_system_striping_of(int descriptor)
{
    const uint32_t magic = file_system_of(descriptor).magic;
    struct striping striping = {0};
    if (magic == MAGIC_LUSTRE)
        striping = lustre_striping_of(descriptor);
    struct stat stats;
    if (!striping.unit && (magic == MAGIC_LUSTRE || magic == MAGIC_GPFS || magic == MAGIC_CEPH) &&
        fstat(descriptor, &stats) == 0)
        striping.unit = stats.st_blksize;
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

// An NFS client caches that a name is missing until it sees that the directory has changed. So this
// refreshes the attributes of each directory on the path.
void file_system_refresh_names(const char *path)
{
    const int saved = errno;
    char directory[PATH_MAX];
    for (const char *name = path; name; name = strchr(name + 1, '/')) {
        const int length = *name == '/' ? (int)(name + 1 - path) : 0;
        snprintf(directory, sizeof directory, "%.*s.", length, path);
        struct statx stats;
        if (statx(AT_FDCWD, directory, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &stats) != 0 ||
            !*name)
            break;
    }
    errno = saved;
}
