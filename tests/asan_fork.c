// Linked into mpiexec under the address sanitizer. Before GCC 14, that sanitizer does not hold its
// locks over a fork, as libc does for malloc. A child of mpiexec could then inherit one that
// another thread held, and hang in its first allocation.
#include <pthread.h>

void lock_threads(void) __asm__("_ZN6__lsan18LockThreadRegistryEv");
void unlock_threads(void) __asm__("_ZN6__lsan20UnlockThreadRegistryEv");
void lock_allocator(void) __asm__("_ZN6__lsan13LockAllocatorEv");
void unlock_allocator(void) __asm__("_ZN6__lsan15UnlockAllocatorEv");
void lock_stack_depot(void) __asm__("_ZN11__sanitizer17StackDepotLockAllEv");
void unlock_stack_depot(void) __asm__("_ZN11__sanitizer19StackDepotUnlockAllEv");

__attribute__((constructor)) static void hold_locks_over_fork(void)
{
    // The handlers that prepare run in the reverse of this order.
    pthread_atfork(lock_stack_depot, unlock_stack_depot, unlock_stack_depot);
    pthread_atfork(lock_allocator, unlock_allocator, unlock_allocator);
    pthread_atfork(lock_threads, unlock_threads, unlock_threads);
}
