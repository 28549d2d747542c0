// Attribute values that Fortran has set. They live in a pool of their own, so the address alone
// tells them from values that C has set.
#include "object/attribute.h"

#include "base/fatal.h"
#include "object/object.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "C reads MPI_ATTR_PUT's value as an int");

struct number {
    struct object object;
    void *next_free; // as in struct pool_slot, so that freeing does not overwrite `value`
    MPI_Aint value;
};

static struct object_class number_class = OBJECT_CLASS(struct number, "attribute value");

static struct number *number_at(const void *attribute)
{
    struct number *number = pool_find(&number_class.pool, attribute);
    return number && number->object.class && attribute == &number->value ? number : NULL;
}

void *fortran_value_create(MPI_Aint value)
{
    struct number *number = object_create(&number_class);
    if (!number)
        fatal(MPI_ERR_NO_MEM, "there is no memory for the value of an attribute");
    store_relaxed(&number->object.references, 0);
    number->value = value;
    return &number->value;
}

void fortran_value_retain(void *attribute)
{
    object_retain(number_at(attribute));
}

void fortran_value_release(void *attribute)
{
    object_release(number_at(attribute));
}

MPI_Aint fortran_value_get(const void *attribute)
{
    const struct number *number = number_at(attribute);
    return number ? number->value : (MPI_Aint)attribute;
}
