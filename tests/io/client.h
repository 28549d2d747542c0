// Simulates a network file system on which each process is a separate host. Like the kernel's, its
// cache writes back whole pages. It holds one file at a time. SIMULATED names the kind:
//
//   nfs        NFS, mounted with locks that other hosts do not see
//   aligned    an unknown kind with locks, whose direct I/O takes only whole pages
//   lockless   an unknown kind with no locks, whose direct I/O takes any bytes
#pragma once

#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 256 };

static struct {
    _Atomic int descriptor;
    bool is_direct;
    struct page {
        bool is_present, is_dirty;
        long length;
        char bytes[PAGE];
    } pages[PAGES];
} client = {.descriptor = -1};

static bool simulates(const char *name)
{
    const char *chosen = getenv("SIMULATED");
    return chosen && (!name || strcmp(chosen, name) == 0);
}

static void write_pages_back(int descriptor, bool drops)
{
    for (long i = 0; descriptor == client.descriptor && i < PAGES; i++) {
        struct page *page = &client.pages[i];
        if (page->is_dirty)
            CHECK(syscall(SYS_pwrite64, descriptor, page->bytes, page->length, i * PAGE) > 0);
        page->is_dirty = false;
        page->is_present &= !drops;
    }
}

static ssize_t transfer(long call, int descriptor, char *bytes, long length, long offset)
{
    if (descriptor != client.descriptor)
        return syscall(call, descriptor, bytes, length, offset);
    if (client.is_direct && simulates("aligned") && (length % PAGE || offset % PAGE))
        return errno = EINVAL, -1;
    if (client.is_direct)
        return syscall(call, descriptor, bytes, length, offset);
    CHECK(offset / PAGE < PAGES);
    struct page *page = &client.pages[offset / PAGE];
    const long at = offset % PAGE;
    if (!page->is_present) {
        *page = (struct page){.is_present = true};
        page->length = syscall(SYS_pread64, descriptor, page->bytes, (long)PAGE, offset - at);
    }
    const long room = (call == SYS_pwrite64 ? PAGE : page->length) - at;
    length = room < 0 ? 0 : length < room ? length : room;
    if (call == SYS_pread64)
        return memcpy(bytes, page->bytes + at, length), length;
    memcpy(page->bytes + at, bytes, length);
    page->length = at + length > page->length ? at + length : page->length;
    page->is_dirty = true;
    return length;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t pread(int descriptor, void *bytes, size_t length, off_t offset)
{
    return transfer(SYS_pread64, descriptor, bytes, (long)length, offset);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t length, off_t offset)
{
    return transfer(SYS_pwrite64, descriptor, (char *)bytes, (long)length, offset);
}

int fstatfs(int descriptor, struct statfs *system)
{
    const int result = (int)syscall(SYS_fstatfs, descriptor, system);
    if (simulates(NULL)) {
        client.descriptor = descriptor;
        system->f_type = simulates("nfs") ? NFS_SUPER_MAGIC : 0x12345;
    }
    return result;
}

int fcntl(int descriptor, int command, ...)
{
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (descriptor != client.descriptor)
        return (int)syscall(SYS_fcntl, descriptor, command, argument);
    if (command == F_GETFL)
        return O_RDWR | (client.is_direct ? O_DIRECT : 0);
    if (command == F_SETFL)
        return client.is_direct = (uintptr_t)argument & O_DIRECT, 0;
    if (simulates("aligned"))
        return (int)syscall(SYS_fcntl, descriptor, command, argument);
    if (command == F_OFD_GETLK)
        ((struct flock *)argument)->l_type = F_UNLCK;
    return simulates("nfs") ? 0 : (errno = ENOLCK, -1);
}

int fallocate(int descriptor, int mode, off_t offset, off_t length)
{
    if (descriptor == client.descriptor)
        return errno = EOPNOTSUPP, -1;
    return (int)syscall(SYS_fallocate, descriptor, mode, offset, length);
}

int fdatasync(int descriptor)
{
    write_pages_back(descriptor, false);
    return (int)syscall(SYS_fdatasync, descriptor);
}

int sync_file_range(int descriptor, off64_t offset, off64_t length, unsigned flags)
{
    write_pages_back(descriptor, false);
    return 0;
}

int posix_fadvise(int descriptor, off_t offset, off_t length, int advice)
{
    for (int i = 0; descriptor == client.descriptor && i < PAGES; i++)
        client.pages[i].is_present &= client.pages[i].is_dirty || advice != POSIX_FADV_DONTNEED;
    return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// Call it after MPI_File_close.
static void client_forget_file(void)
{
    client.descriptor = -1;
    client.is_direct = false;
    memset(client.pages, 0, sizeof client.pages);
}
