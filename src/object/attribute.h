// Values that the program caches on communicators, datatypes and windows.
//
// Each function may run the program's callbacks, so hold no lock. An owner answers for its own
// predefined keyvals before it comes here, where they are errors.
#pragma once

#include "object/callback.h"

// A member of the owner. Zeroed, it is empty.
struct attributes {
    struct attribute *newest;
    struct hash_table *index; // by keyval; from the first long search until the list is empty
};

// The keyval serves only objects of that class.
int keyval_create(const struct object_class *class, struct callback copy, struct callback delete,
                  void *extra_state, int *keyval);
int keyval_free(const struct object_class *class, int *keyval);

int attribute_set(void *owner, struct attributes *attributes, int keyval, void *value);
// `value` is the address of a pointer, which is left alone unless the attribute is found.
int attribute_get(void *owner, struct attributes *attributes, int keyval, void *value, int *found);
int attribute_delete(void *owner, struct attributes *attributes, int keyval);

// For a duplicate of `owner`. After a failure, `to` holds what was copied until then.
int attributes_copy(void *owner, const struct attributes *from, struct attributes *to);
// Deletes all, newest first, while the owner is still valid. If a callback fails, its attribute
// and the older ones stay, and so should the owner.
int attributes_clear(void *owner, struct attributes *attributes);
// The same for an owner that must go: failing callbacks are passed over.
void attributes_discard(void *owner, struct attributes *attributes);
