// What the three kinds of topology share.
#include "topo/topology.h"

#include "comm/create.h"
#include "object/error.h"
#include "object/scoped.h"

#include <string.h>

static void destroy(struct object *object)
{
    free(((struct topology *)object)->memory);
}

static struct object_class topology_class =
    OBJECT_CLASS(struct topology, "topology", .destroy = destroy);

int topology_attach(struct comm **comm, int kind, int64_t ints)
{
    struct topology *topology = (*comm)->topology = object_create(&topology_class);
    if (topology) {
        topology->kind = kind;
        topology->memory = allocate_array(ints, sizeof(int));
        if (topology->memory)
            return MPI_SUCCESS;
    }
    object_release(*comm);
    *comm = NULL;
    return error_no_memory();
}

int *topology_array(struct topology *topology, const int *values, int count)
{
    int *array = topology->memory + topology->used;
    topology->used += count;
    if (values)
        topology_copy_out(array, count, values, count);
    return array;
}

int topology_take_ranks(struct comm *comm, int count, struct comm **made)
{
    if (count == comm->size)
        return comm_duplicate(comm, made);
    return comm_split(comm, comm->rank < count ? 0 : MPI_UNDEFINED, 0, made);
}

void topology_copy_out(int *out, int room, const int *values, int count)
{
    if (room > 0 && count > 0)
        memcpy(out, values, min64(room, count) * sizeof *out);
}
