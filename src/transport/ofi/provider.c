// Loads libfabric, and chooses a provider and an interface by the settings and the host's routes.
#include "provider.h"

#include "boot/boot.h"
#include "boot/directory.h"
#include "boot/library.h"
#include "common/addresses.h"
#include "common/log.h"
#include "mpit/settings.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// The oldest release whose manual this code follows.
#define API_VERSION FI_VERSION(1, 11)

struct libfabric libfabric;

static char sentence[400];
static struct in6_addr own_address; // The address at which the other hosts reach this one.
static bool has_own_address;

static const char *load(void)
{
    const struct library_function functions[] = {
        {"fi_getinfo", &libfabric.getinfo},   {"fi_dupinfo", &libfabric.dupinfo},
        {"fi_freeinfo", &libfabric.freeinfo}, {"fi_fabric", &libfabric.fabric},
        {"fi_strerror", &libfabric.strerror}, {NULL, NULL}};
    // Some libraries that it needs take over the program's signals as they load.
    struct sigaction actions[NSIG];
    for (int signal = 1; signal < __SIGRTMIN; signal++)
        sigaction(signal, NULL, &actions[signal]);
    const char *chosen = setting_text(net_library);
    const char *reason = library_load(*chosen ? chosen : "libfabric.so.1", functions);
    for (int signal = 1; signal < __SIGRTMIN; signal++)
        sigaction(signal, &actions[signal], NULL);
    if (!reason)
        return NULL;
    snprintf(sentence, sizeof sentence,
             "a job on several hosts needs libfabric (%.200s); install it, or give its path in "
             "LUCID_NET_LIBRARY",
             reason);
    return sentence;
}

// The hints name every rule that fabric.c can keep, so a provider with any other is not offered.
static struct fi_info *list_providers(uint64_t capabilities)
{
    struct fi_info *hints = libfabric.dupinfo(NULL), *list = NULL;
    if (!hints)
        return NULL;
    hints->caps = FI_MSG | FI_SEND | FI_RECV | FI_REMOTE_COMM | FI_LOCAL_COMM | capabilities;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    if (*setting_text(net_provider))
        hints->fabric_attr->prov_name = strdup(setting_text(net_provider));
    const int error = libfabric.getinfo(API_VERSION, NULL, NULL, 0, hints, &list);
    libfabric.freeinfo(hints);
    return error ? NULL : list;
}

static bool has_name(const struct fi_info *info, const char *name)
{
    return strcasecmp(info->domain_attr->name, name) == 0 ||
           strcasecmp(info->fabric_attr->name, name) == 0;
}

// Loopback is used if, and only if, the job has one host. An FI_SOCKADDR entry names no interface.
static bool suits(const struct fi_info *info)
{
    return has_name(info, "lo") == !boot.has_other_hosts && info->addr_format != FI_SOCKADDR;
}

static bool ip_address_of(const struct fi_info *info, struct in6_addr *address)
{
    return (info->addr_format == FI_SOCKADDR_IN || info->addr_format == FI_SOCKADDR_IN6) &&
           address_from_socket(info->src_addr, address);
}

// A link-local address means nothing to a host that numbers its interfaces differently.
static int merit_of(const struct fi_info *info)
{
    struct in6_addr address;
    if (!ip_address_of(info, &address))
        return 0;
    return has_own_address && IN6_ARE_ADDR_EQUAL(&address, &own_address) ? 1
           : IN6_IS_ADDR_LINKLOCAL(&address)                             ? -1
                                                                         : 0;
}

// libfabric lists the best provider first. Only among its entries does the address decide, since an
// RDMA adapter need not carry the hosts' IP traffic.
static struct fi_info *pick(struct fi_info *list)
{
    const char *wanted = setting_text(net_interface);
    struct fi_info *best = NULL;
    for (struct fi_info *info = list; info; info = info->next) {
        if (!(*wanted ? has_name(info, wanted) : suits(info)))
            continue;
        if (!best || (strcmp(info->fabric_attr->prov_name, best->fabric_attr->prov_name) == 0 &&
                      merit_of(info) > merit_of(best)))
            best = info;
    }
    return best || *wanted ? best : list;
}

static struct fi_info *find(uint64_t capabilities)
{
    struct fi_info *list = list_providers(capabilities), *picked = pick(list);
    struct fi_info *info = picked ? libfabric.dupinfo(picked) : NULL;
    libfabric.freeinfo(list);
    return info;
}

static struct fi_info *find_best(void)
{
    struct fi_info *info = find(FI_RMA | FI_WRITE | FI_REMOTE_WRITE);
    return info ? info : find(0);
}

// Values for libfabric's environment variables, unless the user has set them.
static const struct {
    const char *name, *value;
} defaults[] = {
    // Before 1.18, reliable datagrams over TCP take a further layer, which by default spends 70 MB
    // on buffers and a round trip on each message over 16 KiB.
    {"FI_OFI_RXM_ENABLE_PASSTHRU", "1"},
    // The usual 128 datagrams from each sender overrun the receiver's socket. Before 2.4, those of
    // a few dozen senders also overrun a queue inside RxD, which then stalls for good.
    {"FI_OFI_RXD_MAX_UNACKED", "8"},
};

// libfabric reads its variables only once, and the program's children are not to inherit ours.
static struct fi_info *find_for_the_first_time(void)
{
    bool is_ours[length_of(defaults)];
    for (size_t i = 0; i < length_of(defaults); i++) {
        is_ours[i] = !getenv(defaults[i].name);
        setenv(defaults[i].name, defaults[i].value, false);
    }
    struct fi_info *info = find_best();
    for (size_t i = 0; i < length_of(defaults); i++)
        if (is_ours[i])
            unsetenv(defaults[i].name);
    return info;
}

static const char *or_any(const char *name)
{
    return *name ? name : "(any)";
}

static void log_choice(const struct fi_info *info)
{
    log_debug("provider %s, %s", info->fabric_attr->prov_name,
              *setting_text(net_provider) ? "as LUCID_NET_PROVIDER says"
                                          : "the first usable one that libfabric lists");
    log_debug("interface %s, %s", info->domain_attr->name,
              *setting_text(net_interface) ? "as LUCID_NET_INTERFACE says"
              : merit_of(info) > 0         ? "which has the address that the other hosts reach"
              : boot.has_other_hosts       ? "the provider's first that can reach other hosts"
                                           : "since the job has only one host");
}

struct fi_info *provider_choose(const char **problem)
{
    const bool is_loaded = libfabric.strerror;
    if (!is_loaded && (*problem = load()))
        return NULL;
    has_own_address = route_find_address(!*setting_text(net_interface), &own_address);
    struct fi_info *info = is_loaded ? find_best() : find_for_the_first_time();
    if (info) {
        log_choice(info);
        return info;
    }
    snprintf(
        sentence, sizeof sentence,
        "libfabric has no usable provider %.60s on the interface %.60s; `fi_info -t FI_EP_RDM` "
        "lists the providers and domains that LUCID_NET_PROVIDER and LUCID_NET_INTERFACE take",
        or_any(setting_text(net_provider)), or_any(setting_text(net_interface)));
    *problem = sentence;
    return NULL;
}
