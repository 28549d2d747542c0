// Keyvals, and the lists of attributes that use them.
#include "object/attribute.h"

#include "base/hash_table.h"
#include "object/error.h"

#include <stdlib.h>
#include <string.h>

// A search that takes this many steps builds a hash index.
enum { SHORT_SEARCH = 8 };

// The program holds one reference, and each attribute another.
struct keyval {
    struct object object;
    const struct object_class *for_class;
    struct callback copy, delete;
    void *extra_state;
    bool freed;
};

struct attribute {
    struct attribute *older, *newer;
    struct keyval *keyval;
    void *value;
};

static struct object_class keyval_class = OBJECT_CLASS(struct keyval, "keyval");
static struct lock lock = LOCK_INIT(object);

static int number_of(const struct keyval *keyval)
{
    return PREDEFINED_HANDLES + keyval->object.index;
}

static int find_keyval(const struct object_class *class, int number, struct keyval **found)
{
    if (number >= MPI_TAG_UB && number <= MPI_WIN_MODEL)
        return error_set(MPI_ERR_KEYVAL,
                         "keyval is %d, a predefined one; those can only be read, and only from "
                         "their own kind of object",
                         number);
    struct keyval *keyval = number < PREDEFINED_HANDLES
                                ? NULL
                                : pool_at(&keyval_class.pool, number - PREDEFINED_HANDLES);
    if (!keyval || !keyval->object.class)
        return error_set(MPI_ERR_KEYVAL,
                         "keyval is %d%s; it must be one that was created and not freed", number,
                         number == MPI_KEYVAL_INVALID ? " (MPI_KEYVAL_INVALID)" : "");
    if (keyval->for_class != class)
        return error_set(MPI_ERR_KEYVAL, "keyval is %d, made for a %s; it must be one for a %s",
                         number, keyval->for_class->name, class->name);
    *found = keyval;
    return MPI_SUCCESS;
}

int keyval_create(const struct object_class *class, struct callback copy, struct callback delete,
                  void *extra_state, int *keyval)
{
    struct keyval *made = object_create(&keyval_class);
    if (!made)
        return error_no_memory();
    made->for_class = class;
    made->copy = copy;
    made->delete = delete;
    made->extra_state = extra_state;
    *keyval = number_of(made);
    return MPI_SUCCESS;
}

// Some libraries free a keyval in its own delete callback, which runs once for each attribute. So
// freeing it again is allowed while any attribute still uses it.
int keyval_free(const struct object_class *class, int *keyval)
{
    struct keyval *found = NULL;
    TRY(find_keyval(class, *keyval, &found));
    lock_acquire(&lock);
    const bool first_time = !found->freed;
    found->freed = true;
    lock_release(&lock);
    if (first_time)
        object_release(found);
    *keyval = MPI_KEYVAL_INVALID;
    return MPI_SUCCESS;
}

static struct attribute *make_attribute(struct keyval *keyval, void *value, struct attribute *older)
{
    struct attribute *attribute = malloc(sizeof *attribute);
    if (!attribute)
        return NULL;
    object_add_references(&keyval->object, 1);
    *attribute = (struct attribute){.older = older, .keyval = keyval, .value = value};
    fortran_value_retain(value);
    return attribute;
}

// Returns the next older attribute. `attribute` may be NULL.
static struct attribute *free_attribute(struct attribute *attribute)
{
    if (!attribute)
        return NULL;
    struct attribute *older = attribute->older;
    object_release(attribute->keyval);
    fortran_value_release(attribute->value);
    free(attribute);
    return older;
}

static struct hash_key key_of(const struct keyval *keyval)
{
    return (struct hash_key){.second = keyval->object.index};
}

// The next four functions run with the lock held.

static void build_index(struct attributes *attributes)
{
    attributes->index = hash_table_create();
    for (struct attribute *each = attributes->newest; each; each = each->older)
        attributes->index = hash_table_add(attributes->index, key_of(each->keyval), each);
}

static struct attribute *find(struct attributes *attributes, const struct keyval *keyval)
{
    int64_t steps = 0;
    for (struct attribute *each = attributes->newest; !attributes->index; each = each->older) {
        if (!each || each->keyval == keyval)
            return each;
        if (++steps == SHORT_SEARCH)
            build_index(attributes);
    }
    return hash_table_find(attributes->index, key_of(keyval));
}

static void insert(struct attributes *attributes, struct attribute *attribute)
{
    attribute->older = attributes->newest;
    attribute->newer = NULL;
    if (attribute->older)
        attribute->older->newer = attribute;
    attributes->newest = attribute;
    attributes->index = hash_table_add(attributes->index, key_of(attribute->keyval), attribute);
}

static void unlink_attribute(struct attributes *attributes, const struct attribute *attribute)
{
    if (attribute->older)
        attribute->older->newer = attribute->newer;
    if (attribute == attributes->newest)
        attributes->newest = attribute->older;
    else
        attribute->newer->older = attribute->older;
    if (!attributes->newest) {
        free(attributes->index);
        attributes->index = NULL;
    } else if (attributes->index) {
        hash_table_remove(attributes->index, key_of(attribute->keyval), attribute);
    }
}

static void push(struct attributes *attributes, struct attribute *attribute)
{
    lock_acquire(&lock);
    insert(attributes, attribute);
    lock_release(&lock);
}

// Unlinks and returns the attribute of that keyval, or the newest one if `keyval` is NULL.
static struct attribute *unlink_one(struct attributes *attributes, const struct keyval *keyval)
{
    lock_acquire(&lock);
    struct attribute *attribute = keyval ? find(attributes, keyval) : attributes->newest;
    if (attribute)
        unlink_attribute(attributes, attribute);
    lock_release(&lock);
    return attribute;
}

static int callback_failed(const char *which, const struct keyval *keyval, int code)
{
    return error_set(code, "the %s callback of keyval %d returned %d", which, number_of(keyval),
                     code);
}

static int call_delete(void *owner, const struct attribute *attribute)
{
    const struct keyval *keyval = attribute->keyval;
    return keyval->delete.caller->delete_attribute(&keyval->delete, owner, number_of(keyval),
                                                   attribute->value, keyval->extra_state);
}

// Runs the delete callback of an unlinked attribute, and puts the attribute back if that fails.
// While it is unlinked, no other thread or callback can delete it a second time.
static int delete_unlinked(void *owner, struct attributes *attributes, struct attribute *attribute)
{
    const int code = attribute ? call_delete(owner, attribute) : MPI_SUCCESS;
    if (code) {
        push(attributes, attribute);
        return callback_failed("delete", attribute->keyval, code);
    }
    free_attribute(attribute);
    return MPI_SUCCESS;
}

static bool push_if_absent(struct attributes *attributes, struct attribute *attribute)
{
    lock_acquire(&lock);
    const struct attribute *same = find(attributes, attribute->keyval);
    if (!same)
        insert(attributes, attribute);
    lock_release(&lock);
    return !same;
}

int attribute_set(void *owner, struct attributes *attributes, int keyval, void *value)
{
    struct keyval *key = NULL;
    TRY(find_keyval(((struct object *)owner)->class, keyval, &key));
    struct attribute *attribute = make_attribute(key, value, NULL);
    if (!attribute)
        return error_no_memory();
    while (!push_if_absent(attributes, attribute)) {
        const int error = delete_unlinked(owner, attributes, unlink_one(attributes, key));
        if (error) {
            free_attribute(attribute);
            return error;
        }
    }
    return MPI_SUCCESS;
}

int attribute_get(void *owner, struct attributes *attributes, int keyval, void *value, int *found)
{
    struct keyval *key = NULL;
    TRY(find_keyval(((struct object *)owner)->class, keyval, &key));
    lock_acquire(&lock);
    const struct attribute *attribute = find(attributes, key);
    if (attribute)
        memcpy(value, &attribute->value, sizeof attribute->value);
    *found = attribute != NULL;
    lock_release(&lock);
    return MPI_SUCCESS;
}

int attribute_delete(void *owner, struct attributes *attributes, int keyval)
{
    struct keyval *key = NULL;
    TRY(find_keyval(((struct object *)owner)->class, keyval, &key));
    return delete_unlinked(owner, attributes, unlink_one(attributes, key));
}

// Copies the list, which copy callbacks may change. The copy is reversed: `older` leads to newer.
static int snapshot(const struct attributes *attributes, struct attribute **copy)
{
    bool whole = true;
    lock_acquire(&lock);
    for (struct attribute *each = attributes->newest; each && whole; each = each->older) {
        struct attribute *made = make_attribute(each->keyval, each->value, *copy);
        whole = made != NULL;
        *copy = made ? made : *copy;
    }
    lock_release(&lock);
    return whole ? MPI_SUCCESS : error_no_memory();
}

int attributes_copy(void *owner, const struct attributes *from, struct attributes *to)
{
    struct attribute *pending = NULL;
    int error = snapshot(from, &pending);
    while (pending && !error) {
        struct attribute *attribute = pending;
        const struct keyval *keyval = attribute->keyval;
        pending = attribute->older;
        int keep = false;
        void *original = attribute->value;
        const int code = keyval->copy.caller->copy_attribute(&keyval->copy, owner,
                                                             number_of(keyval), keyval->extra_state,
                                                             original, &attribute->value, &keep);
        fortran_value_retain(attribute->value);
        fortran_value_release(original);
        if (code)
            error = callback_failed("copy", keyval, code);
        if (keep && !code)
            push(to, attribute);
        else
            free_attribute(attribute);
    }
    while (pending)
        pending = free_attribute(pending);
    return error;
}

int attributes_clear(void *owner, struct attributes *attributes)
{
    for (struct attribute *attribute; (attribute = unlink_one(attributes, NULL));)
        TRY(delete_unlinked(owner, attributes, attribute));
    return MPI_SUCCESS;
}

void attributes_discard(void *owner, struct attributes *attributes)
{
    for (struct attribute *attribute; (attribute = unlink_one(attributes, NULL));) {
        call_delete(owner, attribute);
        free_attribute(attribute);
    }
}
