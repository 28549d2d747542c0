// Sleeping, and waking other processes.
#include "mailbox.h"

#include "common/local_socket.h"
#include "mpit/counters.h"
#include "os/os.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

enum { LINGER_SPINS = 16 };

static void connect_to_wake(uint64_t name)
{
    const int saved = errno, socket = name ? local_connect(name) : -1;
    if (socket >= 0)
        close(socket);
    errno = saved;
}

void mailbox_wake_sleepers(struct mailbox *mailbox)
{
    uint32_t ticket = load_relaxed(&mailbox->sleep);
    // Of several wakers, one makes the system call. Pairs with the acquire in mailbox_sleep.
    if ((ticket & 1) && atomic_compare_exchange_strong(&mailbox->sleep, &ticket, ticket + 1)) {
        futex_wake(&mailbox->sleep, INT_MAX);
        connect_to_wake(load_relaxed(&mailbox->wake_socket));
        counter_add(wakeups_sent, 1);
    }
}

void shm_wake(int process)
{
    mailbox_wake(mailbox_of(process));
}

uint32_t mailbox_announce_sleep(void)
{
    const uint32_t ticket = atomic_fetch_or(&own_mailbox->sleep, 1) | 1;
    for (int spin = 0; spin < LINGER_SPINS; spin++)
        cpu_relax();
    return ticket;
}

bool mailbox_sleep(uint32_t ticket, int64_t nanoseconds)
{
    futex_wait(&own_mailbox->sleep, ticket, nanoseconds);
    return load_acquire(&own_mailbox->sleep) != ticket;
}
