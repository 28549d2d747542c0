// What the hardware needs with no MPI at all: `floor copy:BYTES...` prints the seconds for one core
// to copy so many bytes.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BYTES_TO_COPY = 128 << 20, PAGE = 4096 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double copy(size_t bytes)
{
    // Called through a volatile pointer, so that the compiler keeps every copy.
    void *(*volatile copy_bytes)(void *, const void *, size_t) = memcpy;
    char *from = aligned_alloc(PAGE, 2 * bytes);
    if (!from) {
        perror("floor");
        exit(1);
    }
    memset(from, 1, 2 * bytes);
    copy_bytes(from + bytes, from, bytes);
    size_t copies = BYTES_TO_COPY / bytes + 1;
    double start = now();
    for (size_t i = 0; i < copies; i++)
        copy_bytes(from + bytes, from, bytes);
    double seconds = (now() - start) / (double)copies;
    free(from);
    return seconds;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        printf("result %s %g\n", argv[i], copy(strtoul(argv[i] + strlen("copy:"), NULL, 10)));
    return 0;
}
