// One libfabric endpoint.
#include "fabric.h"

#include "base/fatal.h"
#include "common/clock.h"
#include "common/local_socket.h"
#include "common/standard_streams.h"
#include "provider.h"
#include "strays.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
    BUFFERS = 64,           // to send from, and as many to receive in
    BUFFER_ROOM = 68 << 10, // whole pages; only those that a message reaches take memory
    COMPLETIONS = 4096,     // that the queue holds
    AT_ONCE = 16,
};

struct buffer {
    struct operation operation;
    struct buffer *next;
    char *data;
    void *owner;
};

static struct {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *addresses;
    struct fid_cq *queue;
    struct fid_ep *endpoint;
    int descriptor;
    bool opens_sockets; // one for each connection, within a send or a poll
    int64_t streams_checked;
    struct boot_card card; // as it was published
    size_t address_bytes;
    const struct fabric_listener *listener;

    char *memory;
    struct region region;
    struct buffer sending[BUFFERS], receiving[BUFFERS];
    struct buffer *free_buffers, *unposted;
    int sends;
} own;

static bool has_mode(int mode)
{
    return own.info->domain_attr->mr_mode & mode;
}

// Where we choose the key it is random, since whoever knows it can write there.
static uint64_t new_key(void)
{
    const size_t bytes = own.info->domain_attr->mr_key_size;
    return local_random_name() >> (bytes && bytes < 8 ? 64 - 8 * bytes : 1);
}

static int region_open(struct region *region, const void *start, size_t bytes, uint64_t access)
{
    int error;
    do
        error = fi_mr_reg(own.domain, start, bytes, access, 0,
                          has_mode(FI_MR_PROV_KEY) ? 0 : new_key(), 0, &region->handle, NULL);
    while (error == -FI_ENOKEY && !has_mode(FI_MR_PROV_KEY));
    if (error) {
        region->handle = NULL;
        return error;
    }
    if (has_mode(FI_MR_ENDPOINT) && ((error = fi_mr_bind(region->handle, &own.endpoint->fid, 0)) ||
                                     (error = fi_mr_enable(region->handle)))) {
        region_close(region);
        return error;
    }
    region->address = has_mode(FI_MR_VIRT_ADDR) ? (uintptr_t)start : 0;
    region->key = fi_mr_key(region->handle);
    return 0;
}

static int region_open_locally(struct region *region, const void *start, size_t bytes,
                               uint64_t access)
{
    region->handle = NULL;
    return has_mode(FI_MR_LOCAL) ? region_open(region, start, bytes, access) : 0;
}

bool region_open_as_target(struct region *region, void *start, size_t bytes)
{
    return !region_open(region, start, bytes, FI_REMOTE_WRITE);
}

bool region_open_as_source(struct region *region, const void *start, size_t bytes)
{
    return !region_open_locally(region, start, bytes, FI_WRITE);
}

void region_close(struct region *region)
{
    if (region->handle)
        fi_close(&region->handle->fid);
    region->handle = NULL;
}

static void *descriptor_of(const struct region *region)
{
    return region->handle ? fi_mr_desc(region->handle) : NULL;
}

static void push(struct buffer **stack, struct buffer *buffer)
{
    buffer->next = *stack;
    *stack = buffer;
}

static void post_receives(void)
{
    while (own.unposted && !fi_recv(own.endpoint, own.unposted->data, LARGEST_MESSAGE,
                                    descriptor_of(&own.region), FI_ADDR_UNSPEC, own.unposted))
        own.unposted = own.unposted->next;
}

// One that failed was too long, and so is a stranger's, or it was cut off.
static void receive_ended(struct operation *operation, size_t bytes, const char *error)
{
    struct buffer *buffer = container_of(operation, struct buffer, operation);
    if (!error && bytes <= LARGEST_MESSAGE)
        own.listener->received(buffer->data, bytes);
    push(&own.unposted, buffer);
}

static void send_ended(struct operation *operation, size_t bytes, const char *error)
{
    struct buffer *buffer = container_of(operation, struct buffer, operation);
    push(&own.free_buffers, buffer);
    own.sends--;
    if (error)
        own.listener->send_failed(buffer->owner, error);
    buffer->owner = NULL;
}

static int make_buffers(void)
{
    const size_t bytes = (size_t)2 * BUFFERS * BUFFER_ROOM;
    own.memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (own.memory == MAP_FAILED) {
        own.memory = NULL;
        return -FI_ENOMEM;
    }
    madvise(own.memory, bytes, MADV_NOHUGEPAGE);
    char *next = own.memory;
    for (int i = 0; i < BUFFERS; i++, next += (size_t)2 * BUFFER_ROOM) {
        own.sending[i] = (struct buffer){.operation.ended = send_ended, .data = next};
        own.receiving[i] =
            (struct buffer){.operation.ended = receive_ended, .data = next + BUFFER_ROOM};
        push(&own.free_buffers, &own.sending[i]);
        push(&own.unposted, &own.receiving[i]);
    }
    return region_open_locally(&own.region, own.memory, bytes, FI_SEND | FI_RECV);
}

// Not every provider has a descriptor to sleep on.
static int open_queue(void)
{
    struct fi_cq_attr wish = {
        .size = COMPLETIONS, .format = FI_CQ_FORMAT_DATA, .wait_obj = FI_WAIT_FD};
    if (!fi_cq_open(own.domain, &wish, &own.queue, NULL)) {
        if (fi_control(&own.queue->fid, FI_GETWAIT, &own.descriptor))
            own.descriptor = -1;
        return 0;
    }
    wish.wait_obj = FI_WAIT_NONE;
    return fi_cq_open(own.domain, &wish, &own.queue, NULL);
}

static int open_endpoint(struct boot_card *card)
{
    struct fi_av_attr table = {.type = FI_AV_TABLE};
    own.address_bytes = sizeof card->address;
    int error;
    if ((error = libfabric.fabric(own.info->fabric_attr, &own.fabric, NULL)) ||
        (error = fi_domain(own.fabric, own.info, &own.domain, NULL)) ||
        (error = fi_av_open(own.domain, &table, &own.addresses, NULL)) || (error = open_queue()) ||
        (error = fi_endpoint(own.domain, own.info, &own.endpoint, NULL)) ||
        (error = fi_ep_bind(own.endpoint, &own.addresses->fid, 0)) ||
        (error = fi_ep_bind(own.endpoint, &own.queue->fid, FI_TRANSMIT | FI_RECV)) ||
        (error = fi_enable(own.endpoint)) ||
        (error = fi_getname(&own.endpoint->fid, card->address, &own.address_bytes)))
        return error;
    card->address_bytes = own.address_bytes;
    own.card = *card;
    return make_buffers();
}

static bool has_socket_for_each_peer(void)
{
    const char *name = fabric_provider();
    return strstr(name, "tcp") || strstr(name, "sockets") || strstr(name, "net");
}

const char *fabric_open(const struct fabric_listener *listener, struct boot_card *card)
{
    static char sentence[400];
    const char *problem;
    own.listener = listener;
    own.descriptor = -1;
    streams_reserve();
    own.info = provider_choose(&problem);
    if (!own.info)
        return problem;
    own.opens_sockets = has_socket_for_each_peer();
    const int error = open_endpoint(card);
    if (!error) {
        post_receives();
        return NULL;
    }
    snprintf(sentence, sizeof sentence,
             "cannot open libfabric's provider %.60s on %.60s: %.100s; see ulimit -n and -l, or "
             "choose another with LUCID_NET_PROVIDER and LUCID_NET_INTERFACE",
             fabric_provider(), own.info->domain_attr->name, libfabric.strerror(-error));
    fabric_stop();
    fabric_close();
    return sentence;
}

#define CLOSE(object) ((object) ? fi_close(&(object)->fid) : 0)

void fabric_stop(void)
{
    CLOSE(own.endpoint);
    own.endpoint = NULL;
}

void fabric_close(void)
{
    region_close(&own.region);
    CLOSE(own.queue);
    CLOSE(own.addresses);
    CLOSE(own.domain);
    CLOSE(own.fabric);
    strays_close(own.card.address, own.card.address_bytes);
    libfabric.freeinfo(own.info);
    if (own.memory)
        munmap(own.memory, (size_t)2 * BUFFERS * BUFFER_ROOM);
    memset(&own, 0, sizeof own);
}

const char *fabric_provider(void)
{
    return own.info->fabric_attr->prov_name;
}

bool fabric_learn(const struct boot_card *card, fi_addr_t *address)
{
    streams_reserve(); // the first send connects
    return card->address_bytes == own.address_bytes &&
           fi_av_insert(own.addresses, card->address, 1, address, 0, NULL) == 1;
}

char *fabric_draft(void)
{
    return own.free_buffers ? own.free_buffers->data : NULL;
}

// Until 2.4, RxD loses a send that finds its queue full, and reports success. Nothing says how many
// injected messages are in that queue.
static size_t largest_injection(void)
{
    return own.info->ep_attr->protocol == FI_PROTO_RXD ? 0 : own.info->tx_attr->inject_size;
}

bool fabric_send(fi_addr_t to, size_t bytes, void *owner)
{
    struct buffer *buffer = own.free_buffers;
    const bool is_copied = bytes <= largest_injection();
    const ssize_t error = is_copied ? fi_inject(own.endpoint, buffer->data, bytes, to)
                                    : fi_send(own.endpoint, buffer->data, bytes,
                                              descriptor_of(&own.region), to, buffer);
    if (error && error != -FI_EAGAIN)
        own.listener->send_failed(owner, libfabric.strerror((int)-error));
    if (error || is_copied)
        return !error;
    own.free_buffers = buffer->next;
    buffer->owner = owner;
    own.sends++;
    return true;
}

bool fabric_is_sending(const void *owner)
{
    for (int i = 0; own.sends && i < BUFFERS; i++)
        if (own.sending[i].owner == owner)
            return true;
    return false;
}

int64_t fabric_largest_write(void)
{
    const size_t largest = own.info->ep_attr->max_msg_size;
    return !(own.info->caps & FI_RMA) ? 0 : largest < INT64_MAX ? (int64_t)largest : INT64_MAX;
}

// Only over TCP is the round trip that a notice saves long enough to matter.
bool fabric_has_notices(void)
{
    const struct fi_domain_attr *domain = own.info->domain_attr;
    return own.opens_sockets && domain->cq_data_size >= sizeof(uint64_t) &&
           domain->mr_key_size >= sizeof(uint64_t) && !has_mode(FI_MR_PROV_KEY);
}

enum write_start fabric_write(fi_addr_t to, struct remote_write *write)
{
    void *descriptor = descriptor_of(&write->source);
    const struct fi_msg_rma message = {
        .msg_iov = &(struct iovec){(void *)write->start, write->bytes},
        .desc = &descriptor,
        .iov_count = 1,
        .addr = to,
        .rma_iov = &(struct fi_rma_iov){write->address, write->bytes, write->key},
        .rma_iov_count = 1,
        .context = &write->operation,
        .data = write->notice};
    const uint64_t flags = write->notice ? FI_REMOTE_CQ_DATA : FI_DELIVERY_COMPLETE;
    const ssize_t error = fi_writemsg(own.endpoint, &message, FI_COMPLETION | flags);
    return !error ? WRITE_STARTED : error == -FI_EAGAIN ? WRITE_MUST_WAIT : WRITE_FAILED;
}

// An injected message that fails has no operation.
static void end_failed_operation(void)
{
    struct fi_cq_err_entry failure = {0};
    if (fi_cq_readerr(own.queue, &failure, 0) != 1 || !failure.op_context)
        return;
    struct operation *operation = failure.op_context;
    operation->ended(operation, 0, libfabric.strerror(failure.err));
}

// A thread that spins is spared the system call, which costs about as much as its poll.
static void keep_sockets_off_streams(void)
{
    const int64_t now = clock_now();
    if (now - own.streams_checked < 50 * MICROSECOND)
        return;
    own.streams_checked = now;
    streams_reserve();
}

bool fabric_poll(void)
{
    post_receives(); // not at the end, where the program is waiting for what they brought
    if (own.opens_sockets)
        keep_sockets_off_streams();
    struct fi_cq_data_entry entries[AT_ONCE];
    const ssize_t count = fi_cq_read(own.queue, entries, AT_ONCE);
    if (count == -FI_EAVAIL)
        end_failed_operation();
    else if (count < 0 && count != -FI_EAGAIN && count != -FI_EINTR)
        fatal(1, "the network has failed: %s", libfabric.strerror((int)-count));
    for (ssize_t i = 0; i < count; i++) {
        struct operation *operation = entries[i].op_context;
        if (entries[i].flags & FI_REMOTE_WRITE || !operation)
            own.listener->written(entries[i].data);
        else
            operation->ended(operation, entries[i].len, NULL);
    }
    return count > 0 || count == -FI_EAVAIL;
}

int fabric_descriptor(void)
{
    return own.descriptor;
}

bool fabric_may_block(void)
{
    struct fid *queue = &own.queue->fid;
    return fi_trywait(own.fabric, &queue, 1) != -FI_EAGAIN;
}
