// The supervisor's event loop: the descriptors that its main thread waits for.
#pragma once

#include <stdint.h>
#include <sys/epoll.h>
#include <sys/queue.h>

// The first item of a LIST, linked by `link`, whose field has the value; NULL if there is none.
#define LIST_FIND(list, field, value)            \
    __extension__({                              \
        __auto_type item_ = LIST_FIRST(list);    \
        while (item_ && item_->field != (value)) \
            item_ = LIST_NEXT(item_, link);      \
        item_;                                   \
    })

struct watch {
    int fd;
    void (*ready)(void *owner);
    void *owner;
    uint32_t events; // the epoll events that are being watched
};

// Returns a descriptor that is readable when loop_poll has work.
int loop_start(void);
void loop_poll(void);

// Sets the events to watch. 0 removes the watch, which must be done before its descriptor is
// closed.
void loop_watch(struct watch *watch, uint32_t events);
