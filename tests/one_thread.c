// Linked into every test program of the release build. It fails a run that starts a thread, even
// one of the library's, unless its RUN line says "threads". So the thread sanitizer misses none.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument)
{
    // Ranks that scripts/test-spread puts on several hosts always have the progress thread.
    if (getenv("TEST_ONE_THREAD") && !getenv("LUCID_HOSTS")) {
        fputs("this run starts a thread, so its RUN line must say \"threads\"\n", stderr);
        abort();
    }
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    return create(thread, attributes, run, argument);
}
