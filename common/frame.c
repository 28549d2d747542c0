// Passes blocks of any size over local sockets.
#include "frame.h"

#include "local_socket.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

bool frame_send_block(int socket, const void *data, size_t bytes)
{
    const int file = memfd_create("lucid-block", MFD_CLOEXEC);
    const bool is_written = file >= 0 && write(file, data, bytes) == (ssize_t)bytes;
    if (is_written)
        local_send(socket, &(int32_t){0}, sizeof(int32_t), file);
    if (file >= 0)
        close(file);
    return is_written;
}

void *frame_receive_block(int socket, size_t *bytes)
{
    int file;
    if (!local_receive(socket, &(int32_t){0}, sizeof(int32_t), &file) || file < 0)
        return NULL;
    const off_t size = lseek(file, 0, SEEK_END);
    void *data = size < 0 ? NULL : malloc((size_t)size + 1);
    if (data && pread(file, data, (size_t)size, 0) != size) {
        free(data);
        data = NULL;
    }
    close(file);
    *bytes = (size_t)size;
    return data;
}
