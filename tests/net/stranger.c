// Sends messages through libfabric to the loopback port argv[1], for test_failures.py: some of the
// right length but with no secret, some too short, and some too long. It also tries a remote write.
#include "check.h"

#include <arpa/inet.h>
#include <rdma/fabric.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

static struct fid_cq *queue;
static struct fid_ep *endpoint;
static char data[1 << 20];

static fi_addr_t open_endpoint(int port)
{
    struct fi_info *hints = fi_allocinfo(), *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *addresses;
    hints->caps = FI_MSG | FI_RMA;
    hints->ep_attr->type = FI_EP_RDM;
    hints->fabric_attr->prov_name = strdup("tcp");
    CHECK(!fi_getinfo(FI_VERSION(1, 11), "127.0.0.1", NULL, FI_SOURCE, hints, &info));
    CHECK(!fi_fabric(info->fabric_attr, &fabric, NULL) && !fi_domain(fabric, info, &domain, NULL));
    CHECK(!fi_av_open(domain, &(struct fi_av_attr){0}, &addresses, NULL));
    CHECK(!fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &queue, NULL));
    CHECK(!fi_endpoint(domain, info, &endpoint, NULL) && !fi_ep_bind(endpoint, &addresses->fid, 0));
    CHECK(!fi_ep_bind(endpoint, &queue->fid, FI_TRANSMIT | FI_RECV) && !fi_enable(endpoint));
    const struct sockaddr_in place = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    fi_addr_t address;
    CHECK_EQUAL(fi_av_insert(addresses, &place, 1, &address, 0, NULL), 1);
    return address;
}

// Returns whether the operation has ended well.
static bool await_end(void)
{
    ssize_t count;
    while ((count = fi_cq_read(queue, &(struct fi_cq_entry){0}, 1)) == -FI_EAGAIN)
        continue;
    return count == 1;
}

int main(int argc, char **argv)
{
    const fi_addr_t to = open_endpoint((int)strtol(argv[1], NULL, 10));
    const size_t sizes[] = {0, 5, 48, 80, 144, 4000, 60000, 70000, sizeof data};
    for (int round = 0; round < 100; round++) { // more than there are buffers
        const size_t bytes = sizes[round % (sizeof sizes / sizeof *sizes)];
        while (fi_send(endpoint, data, bytes, NULL, to, NULL) == -FI_EAGAIN)
            fi_cq_read(queue, NULL, 0);
        CHECK(await_end());
    }
    CHECK(!fi_write(endpoint, data, 100, NULL, to, 0, 1, NULL));
    await_end();
    _Exit(0);
}
