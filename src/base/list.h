// Circular doubly linked lists, whose links live inside their members.
#pragma once

#include "common/compiler.h"

#include <assert.h>

struct list {
    struct list *next, *previous;
};

#define LIST_EMPTY(head) \
    {                    \
        &(head), &(head) \
    }

#define list_for_each(link, head) \
    for (struct list *link = (head)->next; (link) != (head); (link) = (link)->next)

// The body may remove the current link.
#define list_for_each_safe(link, head)                                                    \
    for (struct list *link = (head)->next, *link##_next = (link)->next; (link) != (head); \
         (link) = link##_next, link##_next = (link)->next)

static inline void list_init(struct list *head)
{
    head->next = head->previous = head;
}

static inline bool list_is_empty(const struct list *head)
{
    return head->next == head;
}

static inline void list_append(struct list *head, struct list *link)
{
    link->next = head;
    link->previous = head->previous;
    head->previous->next = link;
    head->previous = link;
}

static inline void list_remove(struct list *link)
{
    assert(link->previous->next == link && link->next->previous == link);
    link->previous->next = link->next;
    link->next->previous = link->previous;
}

// Moves all members of one list to the end of another.
static inline void list_splice(struct list *to, struct list *from)
{
    if (list_is_empty(from))
        return;
    from->next->previous = to->previous;
    to->previous->next = from->next;
    from->previous->next = to;
    to->previous = from->previous;
    list_init(from);
}
