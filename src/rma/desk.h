// A desk answers messages one at a time and in order, even while the program computes. It is a
// task, so any thread that makes progress runs it; the attendant sees to it that one does.
#pragma once

#include "core/progress.h"
#include "core/request.h"

// On its communicator, which the program never sees. Replies take the tags after this one.
enum { TAG_DESK = 2 };

struct desk {
    struct comm *comm;
    void *message; // where each message is put
    int64_t room;
    // It must not wait, and may call desk_reply or desk_receive once. A failure ends the job.
    int (*answer)(struct desk *desk, int origin);

    struct task task;
    struct request *request; // the receive of a message, or what its answer has started
    bool is_answering;
    _Atomic bool closing, closed;
};

// The first four fields are set, and the rest are zero. Both are local calls.
int desk_open(struct desk *desk);
// Once no message is on its way.
void desk_close(struct desk *desk);

// The data stays as it is until the next message is answered.
int desk_reply(struct desk *desk, const void *data, int64_t bytes, int origin, int tag);
// Data that follows the message. The next is answered once it has come.
int desk_receive(struct desk *desk, void *data, int64_t bytes, int origin, int tag);

// One that no other thread of this process is waiting on.
int desk_new_reply_tag(void);
