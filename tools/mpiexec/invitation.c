// What the root and an agent know of their own hosts when they meet.
#include "invitation.h"

#include "clock.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// In nanoseconds. Two machines that boot together still differ by far more.
enum { SAME_MOMENT = 2000, CLOCK_READINGS = 8 };

struct invitation invitation;

// A delay between the two readings can only make it later.
static int64_t boot_time(void)
{
    int64_t earliest = INT64_MAX;
    for (int i = 0; i < CLOCK_READINGS; i++) {
        const int64_t running = nanoseconds_on(CLOCK_MONOTONIC);
        const int64_t booted = nanoseconds_on(CLOCK_REALTIME) - running;
        earliest = booted < earliest ? booted : earliest;
    }
    return earliest;
}

struct machine machine_identify(void)
{
    struct machine machine = {.booted = boot_time()};
    // Among thousands of machines, some two may still agree on that. This is a second such moment.
    struct stat device;
    if (stat("/dev/null", &device) == 0)
        machine.digest = device.st_ctim.tv_nsec;
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) == 0)
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            machine.digest = 3 * machine.digest + CPU_ISSET(cpu, &mask);
    return machine;
}

bool machines_are_one(struct machine a, struct machine b)
{
    return a.digest == b.digest && a.booted < b.booted + SAME_MOMENT &&
           b.booted < a.booted + SAME_MOMENT;
}

static bool take_address(const struct ifaddrs *interface, struct in6_addr *address)
{
    const struct sockaddr *any = interface->ifa_addr;
    if (!any || (interface->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
        return false;
    if (any->sa_family == AF_INET6) {
        *address = ((const struct sockaddr_in6 *)any)->sin6_addr;
        return !IN6_IS_ADDR_LINKLOCAL(address);
    }
    if (any->sa_family != AF_INET)
        return false;
    *address = (struct in6_addr){.s6_addr = {[10] = 0xff, 0xff}};
    memcpy(address->s6_addr + 12, &((const struct sockaddr_in *)any)->sin_addr, 4);
    return true;
}

int list_addresses(struct in6_addr addresses[MOST_ADDRESSES])
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces))
        return 0;
    int count = 0;
    for (const struct ifaddrs *next = interfaces; next && count < MOST_ADDRESSES;
         next = next->ifa_next)
        count += take_address(next, &addresses[count]);
    freeifaddrs(interfaces);
    return count;
}

bool is_own_address(const struct in6_addr *address)
{
    struct in6_addr own[MOST_ADDRESSES];
    for (int i = list_addresses(own); i-- > 0;)
        if (IN6_ARE_ADDR_EQUAL(&own[i], address))
            return true;
    return false;
}
