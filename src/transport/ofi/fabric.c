// One libfabric endpoint.
#include "fabric.h"

#include "base/fatal.h"
#include "common/clock.h"
#include "common/local_socket.h"
#include "common/log.h"
#include "common/standard_streams.h"
#include "internal.h"
#include "provider.h"

#include <assert.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <string.h>

enum { QUEUE_LENGTH = 4096, COMPLETIONS_AT_ONCE = 16, FEWEST_RECEIVES = 16 };

static struct {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *addresses;
    struct fid_cq *queue;
    struct fid_ep *endpoint;
    int descriptor;
    bool opens_sockets; // It opens one for each connection, within a send or a poll.
    int64_t streams_checked;
    struct boot_address address;
    const struct fabric_callbacks *callbacks;

    struct region pool;
    struct list posted; // The buffers that the provider has, for sends and for receives.
    int receive_count;
} own;

static bool has_mode(int mode)
{
    return own.info->domain_attr->mr_mode & mode;
}

// A key that we choose is random, since whoever knows it can write to the region.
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

static void *memory_descriptor(const struct region *region)
{
    return region->handle ? fi_mr_desc(region->handle) : NULL;
}

static struct buffer *take_back(struct operation *operation)
{
    struct buffer *buffer = container_of(operation, struct buffer, operation);
    list_remove(&buffer->link);
    return buffer;
}

// A receive fails if its connection breaks, or if a message from outside the job is too long.
static void receive_completed(struct operation *operation, size_t bytes, const char *error)
{
    struct buffer *buffer = take_back(operation);
    own.receive_count--;
    buffer->bytes = bytes;
    if (!error && bytes <= LARGEST_MESSAGE)
        own.callbacks->received(buffer);
    else
        buffer_free(buffer);
}

static void send_completed(struct operation *operation, size_t bytes, const char *error)
{
    own.callbacks->sent(take_back(operation), error);
}

static void post_receives(void)
{
    for (struct buffer *buffer; (buffer = buffer_take(BUFFER_RECEIVE_POOL)); own.receive_count++) {
        buffer->operation.ended = receive_completed;
        if (fi_recv(own.endpoint, buffer->data, LARGEST_MESSAGE, memory_descriptor(&own.pool),
                    FI_ADDR_UNSPEC, &buffer->operation)) {
            buffer_free(buffer);
            return;
        }
        list_append(&own.posted, &buffer->link);
    }
}

bool fabric_needs_receive_buffers(void)
{
    return own.receive_count < FEWEST_RECEIVES;
}

static int register_pool(void)
{
    size_t bytes;
    const void *memory = buffer_pool_memory(&bytes);
    return memory ? region_open_locally(&own.pool, memory, bytes, FI_SEND | FI_RECV) : -FI_ENOMEM;
}

// Not every provider has a descriptor to sleep on.
static int open_queue(void)
{
    struct fi_cq_attr attributes = {
        .size = QUEUE_LENGTH, .format = FI_CQ_FORMAT_DATA, .wait_obj = FI_WAIT_FD};
    if (!fi_cq_open(own.domain, &attributes, &own.queue, NULL)) {
        if (fi_control(&own.queue->fid, FI_GETWAIT, &own.descriptor))
            own.descriptor = -1;
        return 0;
    }
    attributes.wait_obj = FI_WAIT_NONE;
    return fi_cq_open(own.domain, &attributes, &own.queue, NULL);
}

static int open_endpoint(struct boot_address *address)
{
    struct fi_av_attr table = {.type = FI_AV_TABLE};
    size_t bytes = sizeof address->address;
    int error;
    if ((error = libfabric.fabric(own.info->fabric_attr, &own.fabric, NULL)) ||
        (error = fi_domain(own.fabric, own.info, &own.domain, NULL)) ||
        (error = fi_av_open(own.domain, &table, &own.addresses, NULL)) || (error = open_queue()) ||
        (error = fi_endpoint(own.domain, own.info, &own.endpoint, NULL)) ||
        (error = fi_ep_bind(own.endpoint, &own.addresses->fid, 0)) ||
        (error = fi_ep_bind(own.endpoint, &own.queue->fid, FI_TRANSMIT | FI_RECV)) ||
        (error = fi_enable(own.endpoint)) ||
        (error = fi_getname(&own.endpoint->fid, address->address, &bytes)))
        return error;
    address->address_bytes = bytes;
    own.address = *address;
    return register_pool();
}

static bool has_socket_for_each_peer(void)
{
    const char *name = fabric_provider();
    return strstr(name, "tcp") || strstr(name, "sockets") || strstr(name, "net");
}

const char *fabric_open(const struct fabric_callbacks *callbacks, struct boot_address *address)
{
    static char sentence[400];
    const char *problem;
    own.callbacks = callbacks;
    list_init(&own.posted);
    own.descriptor = -1;
    streams_reserve();
    own.info = provider_choose(&problem);
    if (!own.info)
        return problem;
    own.opens_sockets = has_socket_for_each_peer();
    const int error = open_endpoint(address);
    if (!error) {
        post_receives();
        log_debug("the provider %s; it injects up to %zu bytes, and writes up to %lld at once",
                  own.descriptor < 0 ? "has nothing to sleep on" : "can wake a sleeping thread",
                  fabric_largest_injection(), (long long)fabric_largest_write());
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
    region_close(&own.pool);
    CLOSE(own.queue);
    CLOSE(own.addresses);
    CLOSE(own.domain);
    CLOSE(own.fabric);
    stale_sockets_close(own.address.address, own.address.address_bytes);
    libfabric.freeinfo(own.info);
    buffer_free_all(&own.posted);
    buffer_pool_trim();
    memset(&own, 0, sizeof own);
}

const char *fabric_provider(void)
{
    return own.info->fabric_attr->prov_name;
}

bool fabric_insert_address(const struct boot_address *address, fi_addr_t *inserted)
{
    streams_reserve(); // The first send will open a socket.
    return address->address_bytes == own.address.address_bytes &&
           fi_av_insert(own.addresses, address->address, 1, inserted, 0, NULL) == 1;
}

// Before libfabric 2.4, RxD loses a send that finds its queue full, and reports success. Nothing
// says how many injected messages are in that queue, so it gets none.
size_t fabric_largest_injection(void)
{
    return own.info->ep_attr->protocol == FI_PROTO_RXD ? 0 : own.info->tx_attr->inject_size;
}

int fabric_inject(fi_addr_t to, const struct buffer *buffer)
{
    return (int)fi_inject(own.endpoint, buffer->data, buffer->bytes, to);
}

int fabric_send(fi_addr_t to, struct buffer *buffer)
{
    assert(buffer->home == BUFFER_SEND_POOL);
    buffer->operation.ended = send_completed;
    const ssize_t error = fi_send(own.endpoint, buffer->data, buffer->bytes,
                                  memory_descriptor(&own.pool), to, &buffer->operation);
    if (!error)
        list_append(&own.posted, &buffer->link);
    return (int)error;
}

int64_t fabric_largest_write(void)
{
    const size_t largest = own.info->ep_attr->max_msg_size;
    return !(own.info->caps & FI_RMA) ? 0 : largest < INT64_MAX ? (int64_t)largest : INT64_MAX;
}

// Remote data saves a round trip, which is long enough to matter only over TCP.
bool fabric_has_remote_data(void)
{
    const struct fi_domain_attr *domain = own.info->domain_attr;
    return own.opens_sockets && domain->cq_data_size >= sizeof(uint64_t) &&
           domain->mr_key_size >= sizeof(uint64_t) && !has_mode(FI_MR_PROV_KEY);
}

int fabric_write(fi_addr_t to, const struct region *source, const struct wire_read *read,
                 struct operation *operation)
{
    void *descriptor = memory_descriptor(source);
    const struct fi_msg_rma message = {
        .msg_iov = &(struct iovec){(void *)(uintptr_t)read->source, read->bytes},
        .desc = &descriptor,
        .iov_count = 1,
        .addr = to,
        .rma_iov = &(struct fi_rma_iov){read->address, read->bytes, read->key},
        .rma_iov_count = 1,
        .context = operation,
        .data = read->remote_data};
    const uint64_t flags = read->remote_data ? FI_REMOTE_CQ_DATA : FI_DELIVERY_COMPLETE;
    return (int)fi_writemsg(own.endpoint, &message, FI_COMPLETION | flags);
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

// A poll may accept a connection, whose socket must not get the number of a standard stream that
// the program has closed. The check costs as much as a poll, so it is not made every time.
static void reserve_standard_streams(void)
{
    const int64_t now = clock_now();
    if (now - own.streams_checked < 50 * MICROSECOND)
        return;
    own.streams_checked = now;
    streams_reserve();
}

bool fabric_poll(void)
{
    // Receives are posted before the poll, since afterwards that would delay what has just arrived.
    post_receives();
    if (own.opens_sockets)
        reserve_standard_streams();
    struct fi_cq_data_entry entries[COMPLETIONS_AT_ONCE];
    const ssize_t count = fi_cq_read(own.queue, entries, COMPLETIONS_AT_ONCE);
    if (count == -FI_EAVAIL)
        end_failed_operation();
    else if (count < 0 && count != -FI_EAGAIN && count != -FI_EINTR)
        fatal(1, "the network has failed: %s", libfabric.strerror((int)-count));
    for (ssize_t i = 0; i < count; i++) {
        struct operation *operation = entries[i].op_context;
        if (entries[i].flags & FI_REMOTE_WRITE || !operation)
            own.callbacks->written(entries[i].data);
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
