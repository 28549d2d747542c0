// The functions of spec/peers/legacy.txt that have no twin in MPI 5.0.
#include "peer/legacy.h"

#include "object/error.h"
#include "object/scoped.h"
#include "peers/legacy_api.h"
#include "type/constructor_api.h"

#include <stdlib.h>

// Each is an empty datatype; only MPI_Type_struct gives them their meaning.
static struct datatype markers[2];

before_main static void predefine_markers(void)
{
    for (int i = 0; i < 2; i++) {
        markers[i] = (struct datatype){.committed = true,
                                       .contiguous = true,
                                       .dense = true,
                                       .permanent = true,
                                       .alignment = 1,
                                       .recipe.combiner = MPI_COMBINER_NAMED,
                                       .name = i ? "MPI_UB" : "MPI_LB"};
        object_predefine(&markers[i], &datatype_class, i ? UPPER_MARKER : LOWER_MARKER);
    }
}

int lu_type_bound(struct datatype *datatype, int64_t *extent, int variant)
{
    *extent = (variant == BOUND_EXTENT ? 0 : datatype->lb) +
              (variant == BOUND_LOWER ? 0 : datatype->extent);
    return MPI_SUCCESS;
}

int lu_type_struct_with_markers(int64_t count, const int64_t *array_of_blocklengths,
                                const int64_t *array_of_displacements,
                                struct datatype *const *array_of_types, struct datatype **newtype)
{
    int64_t lower = INT64_MAX, upper = INT64_MIN;
    for (int64_t i = 0; i < count; i++) {
        if (array_of_types[i] == &markers[0])
            lower = min64(lower, array_of_displacements[i]);
        if (array_of_types[i] == &markers[1])
            upper = max64(upper, array_of_displacements[i]);
    }
    TRY(lu_type_struct(count, array_of_blocklengths, array_of_displacements, array_of_types,
                       newtype, 0));
    if (lower == INT64_MAX && upper == INT64_MIN)
        return MPI_SUCCESS;
    scoped_object struct datatype *plain = *newtype;
    *newtype = NULL;
    upper = upper == INT64_MIN ? plain->lb + plain->extent : upper;
    lower = lower == INT64_MAX ? plain->lb : lower;
    return lu_type_resized(plain, lower, upper - lower, newtype, 0);
}

int lu_has_device_support(void)
{
    return false;
}
