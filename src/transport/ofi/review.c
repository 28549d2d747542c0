// Keeps track of the peers that owe us an answer: asks them for it, finds out whether they have
// ended or moved, and ends the job if one stays silent. Their couriers answer whatever their
// programs do.
#include "review.h"

#include "base/fatal.h"
#include "courier.h"
#include "descriptors.h"
#include "fetch.h"
#include "inward.h"
#include "mpit/settings.h"
#include "net.h"
#include "state.h"

#include <errno.h>
#include <string.h>

#define USUAL_PERIOD (400 * MILLISECOND)
#define HURRIED_PERIOD (25 * MILLISECOND) // while a thread waits for all to be delivered

static int64_t last_review;
static bool is_hurried;

static _Noreturn void give_up(const struct peer *peer)
{
    if (peer->complaint && strcmp(peer->complaint, strerror(EMFILE)) == 0)
        fatal(1,
              "no file descriptor is left for a connection to rank %d on %s; raise the hard limit "
              "(ulimit -Hn)",
              (int)process_id_of(peer->process).rank, peer->host);
    fatal(
        1,
        "rank %d on %s has not answered over the network (%s) for %lld s%s%s; if the hosts cannot "
        "reach each other there, choose with LUCID_NET_INTERFACE; if it is stopped in a debugger, "
        "set LUCID_NET_TIMEOUT=0",
        (int)process_id_of(peer->process).rank, peer->host, fabric_provider(),
        (long long)(peer->silence / SECOND), peer->complaint ? ": " : "",
        peer->complaint ? peer->complaint : "");
}

// Returns whether it owes one.
static bool ask_for_answer(struct peer *peer)
{
    bool owes = !list_is_empty(&peer->fetches) || fabric_is_sending(peer);
    for (struct stream *stream = peer->streams; stream; stream = stream->next) {
        if (stream_is_unconfirmed(stream)) {
            stream_ask(stream);
            owes = true;
        }
        owes |= stream->must_report;
    }
    return owes;
}

static void review(struct peer *peer, int64_t period)
{
    const bool is_silent = ask_for_answer(peer) && !peer->has_answered;
    const int64_t before = peer->silence;
    peer->has_answered = false;
    peer->silence = is_silent ? before + period : 0;
    // Each time that the silence has doubled. A provider may drop a short message with no word.
    if (is_silent && before && log2_ceiling(peer->silence) > log2_ceiling(before)) {
        peer_look_up(peer);
        if (peer->silence > SECOND)
            streams_rewind(peer);
    }
    fetches_age(peer, period);
    const int64_t limit = setting(net_timeout);
    if (limit && peer->silence > limit)
        give_up(peer);
}

// A provider that cannot accept a connection says nothing, and its caller would blame the network.
static void review_descriptors(void)
{
    static bool has_warned;
    if (descriptors_make_room() || has_warned)
        return;
    has_warned = true;
    warn_user("no file descriptor is left, so no further rank on another host can connect to this "
              "one; raise the hard limit (ulimit -Hn)");
}

// Silence is counted in periods, so that the time for which a whole job was stopped does not count.
int64_t review_if_due(void)
{
    const int64_t period = is_hurried ? HURRIED_PERIOD : USUAL_PERIOD, now = clock_now();
    if (now - last_review < period)
        return last_review + period - now;
    last_review = now;
    review_descriptors();
    peer_for_each (peer)
        if (peer->state == PEER_KNOWN && !net_has_taken_leave)
            review(peer, period);
    return period;
}

void net_take_leave(void)
{
    lock_acquire_always(&net_lock);
    net_has_taken_leave = true;
    lock_release_always(&net_lock);
}

static bool has_delivered(struct stream *stream)
{
    const bool is_unconfirmed = stream_is_unconfirmed(stream);
    const bool is_unreported = stream->reported.arrived < inward_progress(stream).arrived;
    if (is_unconfirmed && !stream->is_awaited)
        stream_ask(stream);
    stream->is_awaited = is_unconfirmed;
    if (is_unreported) {
        stream->must_report = true;
        peer_mark_busy(stream->peer);
    }
    return !is_unconfirmed && !is_unreported;
}

bool net_has_delivered(void)
{
    lock_acquire_always(&net_lock);
    bool all = net_is_open;
    peer_for_each (peer) {
        all &= peer->state == PEER_ENDED || !fabric_is_sending(peer);
        for (struct stream *stream = peer->streams; stream; stream = stream->next)
            all &= has_delivered(stream);
    }
    if (!all && !is_hurried)
        courier_call(HURRIED_PERIOD);
    is_hurried = !all;
    lock_release_always(&net_lock);
    return all;
}

bool net_is_quiet(void)
{
    lock_acquire_always(&net_lock);
    bool is_quiet = (net_is_open || !net_is_on) && !fetches_are_under_way();
    peer_for_each (peer) {
        is_quiet &= list_is_empty(&peer->orders);
        for (const struct stream *stream = peer->streams; stream; stream = stream->next)
            is_quiet &= !stream_is_unconfirmed(stream) && !stream_awaits_room(stream);
    }
    lock_release_always(&net_lock);
    return is_quiet;
}
