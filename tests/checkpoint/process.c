// Sets up all that the kernel keeps for a process, prints "ready", and checks it all once there is
// a file named "stop". It is saved and restarted in between.
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, HOUR = 3600, BIG_FILE = 20 << 20 };

static int wake[2], epoll, event, ends[2], copy, unnamed, locked, big;
static sem_t semaphore;
static _Atomic int signals_seen;
static char *shared, *mapped, *guarded, *unforked, port[MPI_MAX_PORT_NAME];

// Each of these sleeps in a call that a checkpoint interrupts, and must not see that.
static void *in_poll(void *unused)
{
    CHECK_EQUAL(poll(&(struct pollfd){wake[0], POLLIN, 0}, 1, HOUR * 1000), 1);
    return NULL;
}

static void *in_epoll(void *unused)
{
    struct epoll_event got;
    CHECK_EQUAL(epoll_wait(epoll, &got, 1, HOUR * 1000), 1);
    CHECK_EQUAL(got.data.u64, 77);
    return NULL;
}

static void *in_futex(void *unused)
{
    CHECK_EQUAL(sem_timedwait(&semaphore, &(struct timespec){time(NULL) + HOUR, 0}), 0);
    return NULL;
}

static void *in_sleep(void *unused)
{
    CHECK(nanosleep(&(struct timespec){HOUR, 0}, NULL) && errno == EINTR && signals_seen);
    return NULL;
}

static void count_signal(int signal)
{
    signals_seen++;
}

static char *map_page(int flags, int fd)
{
    char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, flags, fd, 0);
    CHECK(page != MAP_FAILED);
    *page = 'm';
    return page;
}

static int create(const char *name, off_t size)
{
    const int fd = open(name, O_RDWR | O_CREAT, 0600);
    CHECK(fd >= 0 && ftruncate(fd, size) == 0);
    return fd;
}

static void set_up_files(void)
{
    CHECK(pipe(wake) == 0 && pipe(ends) == 0 && write(ends[1], "piped", 5) == 5);
    epoll = epoll_create1(EPOLL_CLOEXEC);
    epoll_ctl(epoll, EPOLL_CTL_ADD, wake[0], &(struct epoll_event){EPOLLIN, {.u64 = 77}});
    event = eventfd(5, 0);
    unnamed = create("unnamed", 0);
    CHECK(write(unnamed, "abc", 3) == 3 && unlink("unnamed") == 0);
    copy = dup2(unnamed, 200);
    locked = create("locked", 10);
    CHECK(fcntl(locked, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 4}) == 0);
    big = create("big", BIG_FILE);
    const int fd = create("mapped", PAGE);
    mapped = map_page(MAP_SHARED, fd);
    close(fd);
    MPI_Open_port(MPI_INFO_NULL, port);
}

static off_t size_of_file(int fd)
{
    struct stat status;
    CHECK(fstat(fd, &status) == 0);
    return status.st_size;
}

static void check_files(void)
{
    char text[8];
    eventfd_t count;
    CHECK(read(ends[0], text, sizeof text) == 5 && memcmp(text, "piped", 5) == 0);
    CHECK(eventfd_read(event, &count) == 0 && count == 5);
    CHECK(fcntl(epoll, F_GETFD) == FD_CLOEXEC && fcntl(event, F_GETFD) == 0);
    CHECK(lseek(copy, -2, SEEK_CUR) == 1 && read(unnamed, text, 8) == 2 && *text == 'b');
    struct flock range = {.l_type = F_WRLCK};
    CHECK(fcntl(open("locked", O_RDWR), F_OFD_GETLK, &range) == 0 && range.l_len == 4);
    CHECK_EQUAL(size_of_file(big), BIG_FILE);
    mapped[1] = 'n';
    CHECK(read(open("mapped", O_RDONLY), text, 2) == 2 && memcmp(text, "mn", 2) == 0);
    MPI_Close_port(port);
}

static void set_up_rest(void)
{
    shared = map_page(MAP_SHARED | MAP_ANONYMOUS, -1);
    guarded = map_page(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    unforked = map_page(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    CHECK(mprotect(guarded, PAGE, PROT_NONE) == 0 && madvise(unforked, PAGE, MADV_DONTFORK) == 0);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = count_signal}, NULL);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGWINCH);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    raise(SIGWINCH);
    alarm(HOUR);
    umask(027);
    fesetround(FE_UPWARD);
    sem_init(&semaphore, 0, 0);
}

static int descend(int depth)
{
    volatile char frame[PAGE];
    frame[0] = 1;
    return depth ? descend(depth - 1) + frame[0] : 0;
}

static void check_rest(void)
{
    sigset_t pending;
    CHECK(sigpending(&pending) == 0 && sigismember(&pending, SIGWINCH));
    CHECK(alarm(0) > HOUR / 2 && umask(0) == 027 && fegetround() == FE_UPWARD);
    CHECK(write(ends[1], guarded, 1) < 0 && errno == EFAULT);
    CHECK(mprotect(guarded, PAGE, PROT_READ) == 0 && *guarded == 'm' && *unforked == 'm');
    CHECK_EQUAL(descend(500), 500);
    CHECK(sbrk(100 * PAGE) != (void *)-1 && sched_getcpu() >= 0);
    CHECK(wait(NULL) < 0 && errno == ECHILD);
    if (fork() == 0)
        _exit(++*shared);
    int status;
    CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 'n' && *shared == 'n');
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    set_up_files();
    set_up_rest();
    void *(*const sleepers[])(void *) = {in_sleep, in_poll, in_epoll, in_futex};
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, sleepers[i], NULL);
    pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    pthread_mutex_lock(&mutex);
    const double start = MPI_Wtime();
    puts("ready");
    fflush(stdout);
    while (access("stop", F_OK))
        CHECK_EQUAL(usleep(1000), 0);
    printf("%f\n", MPI_Wtime() - start);

    CHECK_EQUAL(pthread_mutex_unlock(&mutex), 0);
    for (; pthread_tryjoin_np(threads[0], NULL); usleep(1000))
        CHECK_EQUAL(pthread_kill(threads[0], SIGUSR2), 0);
    CHECK(write(wake[1], "", 1) == 1 && sem_post(&semaphore) == 0);
    for (int i = 1; i < 4; i++)
        CHECK_EQUAL(pthread_join(threads[i], NULL), 0);
    check_files();
    check_rest();
    return MPI_Finalize();
}
