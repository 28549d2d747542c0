// A switch that holds each frame back: `delay MICROSECONDS INTERFACE...`. Run it in the namespace
// that has those interfaces, with no bridge between them. It needs no queueing module in the
// kernel.
#include <arpa/inet.h>
#include <err.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/virtio_net.h>
#include <net/if.h>
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>

enum { MOST_PORTS = 100, QUEUE = 1024, LARGEST_FRAME = 66000 };

// With this header, a frame keeps its pending checksum and segmentation offloads.
struct frame {
    int64_t due;
    size_t bytes;
    int from;
    struct {
        struct virtio_net_hdr offload;
        struct ethhdr ethernet;
        char rest[LARGEST_FRAME];
    } __attribute__((packed)) wire;
};

static struct port {
    int index;
    unsigned char host[ETH_ALEN];
} ports[MOST_PORTS];

static struct frame queue[QUEUE];
static unsigned first, end;
static int port_count, line;

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void take_frames(int64_t delay)
{
    while (end - first < QUEUE) {
        struct frame *frame = &queue[end % QUEUE];
        struct sockaddr_ll source = {0};
        const ssize_t bytes = recvfrom(line, &frame->wire, sizeof frame->wire, MSG_DONTWAIT,
                                       (struct sockaddr *)&source, &(socklen_t){sizeof source});
        if (bytes < 0)
            return;
        frame->due = nanoseconds() + delay;
        frame->bytes = bytes;
        frame->from = source.sll_ifindex;
        for (int i = 0; i < port_count; i++)
            if (ports[i].index == frame->from)
                memcpy(ports[i].host, frame->wire.ethernet.h_source, ETH_ALEN);
        end++;
    }
}

static void pass_on(const struct frame *frame)
{
    const unsigned char *to = frame->wire.ethernet.h_dest;
    int known = port_count - 1;
    while (known >= 0 && memcmp(ports[known].host, to, ETH_ALEN) != 0)
        known--;
    for (int i = 0; i < port_count; i++) {
        const struct sockaddr_ll port = {.sll_family = AF_PACKET,
                                         .sll_protocol = frame->wire.ethernet.h_proto,
                                         .sll_ifindex = ports[i].index};
        if (i == known || (known < 0 && ports[i].index != frame->from))
            sendto(line, &frame->wire, frame->bytes, 0, (const struct sockaddr *)&port,
                   sizeof port);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc - 2 > MOST_PORTS)
        errx(2, "give microseconds, and 1 to %d interfaces", MOST_PORTS);
    const int64_t delay = 1000 * strtoll(argv[1], NULL, 10);
    for (; port_count < argc - 2; port_count++)
        if (!(ports[port_count].index = (int)if_nametoindex(argv[port_count + 2])))
            err(1, "%s", argv[port_count + 2]);
    const int on = 1, room = 32 << 20;
    line = socket(AF_PACKET, SOCK_RAW, htons(ETH_P_ALL));
    if (line < 0 || setsockopt(line, SOL_PACKET, PACKET_VNET_HDR, &on, sizeof on) ||
        setsockopt(line, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof on) ||
        setsockopt(line, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof room))
        err(1, "cannot open a packet socket");
    prctl(PR_SET_TIMERSLACK, 1UL);
    for (;;) {
        take_frames(delay);
        for (; first != end && queue[first % QUEUE].due <= nanoseconds(); first++)
            pass_on(&queue[first % QUEUE]);
        const int64_t left = first == end ? 1000000000 : queue[first % QUEUE].due - nanoseconds();
        if (left > 0)
            ppoll(&(struct pollfd){.fd = line, .events = POLLIN}, 1,
                  &(struct timespec){left / 1000000000, left % 1000000000}, NULL);
    }
}
