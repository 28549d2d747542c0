// Finds this host's IP address that the job's other hosts can reach. Our mpiexec learns the best
// network as they connect to it. Under other launchers, one rank per host probes rank 0's host.
#include "boot/directory.h"

#include "boot/boot.h"
#include "boot/control_socket.h"
#include "boot/foreign.h"
#include "common/addresses.h"
#include "common/compiler.h"
#include "common/local_socket.h"

#include <unistd.h>

#define OFFER_KEY "lucid-addresses"
#define PROBE_KEY "lucid-probe"
#define CHOICE_KEY "lucid-choice"

struct address_offer {
    uint16_t port, count;
    struct in6_addr addresses[LARGEST_VALUE / sizeof(struct in6_addr) - 1];
};

static bool ask_mpiexec(struct in6_addr *target)
{
    struct boot_address record = {.job_id = boot.job_id, .rank = BOOT_ADDRESS_OF_LAUNCHER};
    const int connection = launcher_ask((struct boot_request){.kind = BOOT_DIRECTORY}, -1);
    if (connection < 0)
        return false;
    const bool is_told = local_send(connection, &record, sizeof record, -1) &&
                         local_receive(connection, &record, sizeof record, NULL) &&
                         record.address_bytes == sizeof *target;
    close(connection);
    memcpy(target, record.address, sizeof *target);
    return is_told;
}

static bool probes_for_its_host(int rank)
{
    for (int lower = rank - 1; lower >= 0; lower--)
        if (boot.nodes[lower] == boot.nodes[rank])
            return false;
    return rank != 0;
}

static bool choose_by_probes(const struct address_offer *offer, int32_t *choice)
{
    struct probe probe;
    if (probes_for_its_host(boot.rank)) {
        probe = addresses_probe(offer->addresses, offer->count, offer->port);
        if (!foreign_launcher->put(PROBE_KEY, &probe, sizeof probe))
            return false;
    }
    if (!foreign_launcher->fence())
        return false;
    struct address_tally probes = {0};
    for (int rank = 1; boot.rank == 0 && rank < boot.size; rank++)
        if (probes_for_its_host(rank) &&
            foreign_launcher->get(rank, PROBE_KEY, &probe, sizeof probe))
            address_tally_add(&probes, probe);
    *choice = address_tally_best(&probes);
    return foreign_launcher_broadcast(CHOICE_KEY, choice, sizeof *choice);
}

// The kernel completes the probes' connections, so nobody has to accept them.
static bool agree_with_other_ranks(bool is_needed, struct in6_addr *target)
{
    struct address_offer offer = {0};
    if (boot.rank == 0 && is_needed)
        offer.count = (uint16_t)addresses_list(offer.addresses, length_of(offer.addresses));
    const int listener = offer.count > 1 ? address_listen(true, &offer.port) : -1;
    int32_t choice = 0;
    const bool is_agreed = foreign_launcher_broadcast(OFFER_KEY, &offer, sizeof offer) &&
                           offer.count && (!offer.port || choose_by_probes(&offer, &choice));
    if (listener >= 0)
        close(listener);
    *target = offer.addresses[choice];
    return is_agreed;
}

bool route_find_address(bool is_needed, struct in6_addr *own)
{
    struct in6_addr target;
    if (!boot.has_other_hosts || !(foreign_launcher ? agree_with_other_ranks(is_needed, &target)
                                                    : is_needed && ask_mpiexec(&target)))
        return false;
    *own = target;
    return is_own_address(&target) || address_towards(&target, own);
}
