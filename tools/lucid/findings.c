// What a report opens with: where the run lost time, and what to do about it.
//
// A cost is seconds of the run: the mean over the ranks. No time is blamed on two things.
#include "report.h"

#include <math.h>
#include <string.h>

// Below these a cost is noise: a share of the run, and seconds.
static const double LEAST_SHARE = 0.1, LEAST_COST = 0.02;
// A message that waits in a queue costs an allocation and one more copy. These are estimates.
static const double QUEUED_MESSAGE_COST = 100e-9, QUEUED_BYTE_COST = 0.2e-9;

enum { MANY_MESSAGES = 10000 };

// Something that may be at fault, summed over all its places.
enum suspect { UNEVEN, AT_THE_END, SENDERS, RECEIVERS, WINDOW_LOCKS, LOCKS, TINY, LEAKS, SUSPECTS };

struct evidence {
    const struct recording *recording;
    const json_t *report;
    json_t *findings;
    double run;
    double costs[SUSPECTS];
    json_t *places[SUSPECTS]; // from the words for a place, to its part of the cost
    double *blame[CAUSES];    // for each rank: how long others waited for it
    double kept_waiting, most_kept_waiting;
    long long tiny_messages, leaked_requests, leaked_comms;
    long long longest_queue, queued_messages, queued_bytes;
    int rank_of_longest_queue;
};

static void charge(struct evidence *evidence, enum suspect suspect, const struct site *site,
                   double amount)
{
    if (amount <= 0)
        return;
    json_auto_t *source = describe_site(site);
    scoped char *place = format("%s at %s", string_at(source, "call"), string_at(source, "place"));
    evidence->costs[suspect] += amount;
    add_number(evidence->places[suspect], place, amount);
}

static enum suspect suspect_of_other_waits(const struct site *site)
{
    if (strcmp(site->name, "MPI_Finalize") == 0)
        return AT_THE_END;
    return strstr(site->name, "MPI_Win_lock") ? WINDOW_LOCKS : UNEVEN;
}

static bool moves_tiny_messages(const struct site *site)
{
    const int64_t messages = site->messages + site->messages_received;
    return messages && site->bytes + site->bytes_received <= TINY_MESSAGE * messages;
}

static int64_t long_waits_of(const struct site *site)
{
    const int64_t *waits = site->long_waits;
    return waits[CAUSE_OTHER] + waits[CAUSE_SENDER] + waits[CAUSE_RECEIVER];
}

static void weigh_site(struct evidence *evidence, const struct site *site, double weight)
{
    const int64_t *waits = site->long_waits;
    const double locked =
        (double)site->lock_nanoseconds * 1e-9 / evidence->recording->seconds_per_tick;
    charge(evidence, suspect_of_other_waits(site), site, (double)waits[CAUSE_OTHER] * weight);
    charge(evidence, SENDERS, site, (double)waits[CAUSE_SENDER] * weight);
    charge(evidence, RECEIVERS, site, (double)waits[CAUSE_RECEIVER] * weight);
    charge(evidence, LOCKS, site, locked * weight);
    // Where threads fight over a lock, that is why messages are slow.
    if (moves_tiny_messages(site) && locked < LEAST_SHARE * (double)site->time) {
        charge(evidence, TINY, site, (double)(site->time - long_waits_of(site)) * weight);
        evidence->tiny_messages += site->messages;
    }
    charge(evidence, LEAKS, site, (double)(site->leaked_requests + site->leaked_comms));
    evidence->leaked_requests += site->leaked_requests;
    evidence->leaked_comms += site->leaked_comms;
}

static void weigh_thread(struct evidence *evidence, const struct thread_record *thread,
                         double weight)
{
    const struct recording *recording = evidence->recording;
    const struct journal *journal = thread->journal;
    for (const struct site **site = thread->sites; *site; site++)
        weigh_site(evidence, *site, weight);
    struct walk walk = {.next = journal->records};
    for (const struct peer *peer; (peer = next_record(recording, &walk, RECORD_PEER));)
        for (int cause = 0; cause < CAUSES && (unsigned)peer->process < (unsigned)recording->ranks;
             cause++)
            evidence->blame[cause][peer->process] += (double)peer->long_waits[cause] * weight;
    const double kept_waiting = (double)journal->kept_waiting * 1e-9;
    evidence->kept_waiting += kept_waiting / recording->seconds_per_tick * weight;
    evidence->most_kept_waiting = fmax(evidence->most_kept_waiting, kept_waiting);
    evidence->queued_messages += journal->queued_messages;
    evidence->queued_bytes += journal->queued_bytes;
    if (journal->longest_queue > evidence->longest_queue) {
        evidence->longest_queue = journal->longest_queue;
        evidence->rank_of_longest_queue = thread->rank;
    }
}

// It is not the program's fault that a rank waits while another is still starting, or while either
// has no processor.
static void excuse_waits(struct evidence *evidence)
{
    const struct recording *recording = evidence->recording;
    int64_t last = recording->begun;
    for (int rank = 0; rank < recording->ranks; rank++)
        if (recording->dossiers[rank])
            last = max64(last, recording->dossiers[rank]->begun);
    double waited = 0, unexcused = 0;
    for_each_thread (thread, recording) {
        int64_t ticks = 0;
        for (const struct site **site = thread->sites; *site; site++)
            ticks += long_waits_of(*site);
        const int64_t head_start = last - recording->dossiers[thread->rank]->begun;
        waited += (double)ticks * recording->seconds_per_tick;
        unexcused +=
            fmax(0, (double)(ticks - head_start) * recording->seconds_per_tick -
                        evidence->most_kept_waiting - (double)thread->journal->kept_waiting * 1e-9);
    }
    for (int suspect = UNEVEN; suspect <= WINDOW_LOCKS; suspect++)
        evidence->costs[suspect] *= waited > 0 ? unexcused / waited : 0;
}

static const char *worst_place(const struct evidence *evidence, enum suspect suspect)
{
    const char *place, *worst = "";
    json_t *cost;
    json_object_foreach (evidence->places[suspect], place, cost)
        if (json_number_value(cost) > number_at(evidence->places[suspect], worst))
            worst = place;
    return worst;
}

static bool matters(const struct evidence *evidence, double cost)
{
    return cost >= LEAST_COST && cost >= LEAST_SHARE * evidence->run;
}

// Takes over the text.
static void add_finding(struct evidence *evidence, const char *kind, double cost, char *text,
                        const char *remedy)
{
    json_array_append_new(evidence->findings, json_pack("{ss sf ss ss}", "kind", kind, "seconds",
                                                        cost, "text", text, "remedy", remedy));
    free(text);
}

static void find_late_peers(struct evidence *evidence, enum suspect suspect)
{
    const bool is_sender = suspect == SENDERS;
    const double *blame = evidence->blame[is_sender ? CAUSE_SENDER : CAUSE_RECEIVER];
    int worst = 0;
    for (int rank = 0; rank < evidence->recording->ranks; rank++)
        worst = blame[rank] > blame[worst] ? rank : worst;
    if (!matters(evidence, evidence->costs[suspect]))
        return;
    add_finding(evidence, is_sender ? "late_sender" : "late_receiver", evidence->costs[suspect],
                format("Late %s: %s, most of all for rank %d, and most in %s.",
                       is_sender ? "senders" : "receivers",
                       is_sender ? "ranks wait for messages that have not been sent yet"
                                 : "sends wait for their receives",
                       worst, worst_place(evidence, suspect)),
                is_sender ? "Send sooner, or post MPI_Irecv and compute while the message is due."
                          : "Post receives sooner, or use MPI_Isend and compute meanwhile.");
}

// Waiting at the end is only an echo of any other waiting that has been found.
static void find_imbalance(struct evidence *evidence)
{
    const double *costs = evidence->costs;
    const double at_the_end = json_array_size(evidence->findings) ? 0 : costs[AT_THE_END];
    const double cost = costs[UNEVEN] + at_the_end;
    const int ranks = evidence->recording->ranks;
    if (!matters(evidence, cost) || ranks == 1)
        return;
    int slowest = 0;
    double most = 0, sum = 0;
    for_each_item (time, json_object_get(evidence->report, "times")) {
        const double computing = number_at(time, "computing_seconds");
        slowest = computing > most ? (int)time_index : slowest;
        most = fmax(most, computing);
        sum += computing;
    }
    const char *place = worst_place(evidence, at_the_end > costs[UNEVEN] ? AT_THE_END : UNEVEN);
    if (most - sum / ranks < cost / 2) {
        add_finding(evidence, "imbalance", cost,
                    format("Load imbalance: ranks wait for each other in turn, most in %s.", place),
                    "Even out the work of each step, or use a nonblocking collective.");
        return;
    }
    add_finding(
        evidence, "imbalance", cost,
        format("Load imbalance: the others wait for rank %d, most in %s. It computes for %s, "
               "and they for %s each.",
               slowest, place, as_time(most).text, as_time((sum - most) / (ranks - 1)).text),
        "Move some of its work to the others.");
}

static void find_window_locks(struct evidence *evidence)
{
    if (matters(evidence, evidence->costs[WINDOW_LOCKS]))
        add_finding(evidence, "contended_window_lock", evidence->costs[WINDOW_LOCKS],
                    format("A contended window lock: ranks queue up in %s.",
                           worst_place(evidence, WINDOW_LOCKS)),
                    "Hold it more briefly, or use MPI_LOCK_SHARED with atomic operations.");
}

static void find_locks(struct evidence *evidence)
{
    const json_t *worst = json_array_get(json_object_get(evidence->report, "locks"), 0);
    if (matters(evidence, evidence->costs[LOCKS]))
        add_finding(evidence, "contended_lock", evidence->costs[LOCKS],
                    format("A contended lock: threads waited %s times for the %s lock, most in %s.",
                           as_count(integer_at(worst, "waits")).text, string_at(worst, "lock"),
                           worst_place(evidence, LOCKS)),
                    "Give each thread a communicator of its own, with MPI_Comm_dup.");
}

static void find_long_queue(struct evidence *evidence)
{
    const double cost = (double)evidence->queued_messages * QUEUED_MESSAGE_COST +
                        (double)evidence->queued_bytes * QUEUED_BYTE_COST;
    if (evidence->longest_queue >= LONG_QUEUE)
        add_finding(
            evidence, "unexpected_queue", cost / evidence->recording->ranks,
            format("A long unexpected queue: up to %s messages waited at rank %d for their "
                   "receives. Each takes memory and a second copy; the cost is an estimate.",
                   as_count(evidence->longest_queue).text, evidence->rank_of_longest_queue),
            "Post receives before the messages come, or hold the senders back.");
}

// Those that stood in a long queue have been told of.
static void find_tiny_messages(struct evidence *evidence)
{
    const long long count = evidence->tiny_messages;
    const double unqueued = (double)(count - evidence->queued_messages);
    if (unqueued < MANY_MESSAGES)
        return;
    const double cost = evidence->costs[TINY] * unqueued / (double)count;
    if (cost >= LEAST_SHARE * (evidence->run - evidence->most_kept_waiting))
        add_finding(evidence, "tiny_messages", cost,
                    format("Very many tiny messages: %s of about %d bytes or less, most in %s.",
                           as_count(count).text, TINY_MESSAGE, worst_place(evidence, TINY)),
                    "Gather them into fewer, larger messages.");
}

static void find_crowding(struct evidence *evidence)
{
    const struct capacity crowded = capacity_of(evidence->recording, true);
    if (crowded.ranks && evidence->kept_waiting >= LEAST_SHARE * evidence->run &&
        evidence->kept_waiting >= LEAST_COST / 4)
        add_finding(evidence, "oversubscription", evidence->kept_waiting,
                    format("More ranks than cores: %d ranks take turns on %d.", crowded.ranks,
                           crowded.cpus),
                    "Start no more ranks than there are cores.");
}

static const char *name_of_leaked_comm(const struct recording *recording)
{
    for_each_thread (thread, recording)
        for (const struct comm_record **comm = thread->comms; *comm; comm++)
            if ((*comm)->is_leaked && *(*comm)->name)
                return (*comm)->name;
    return "";
}

static char *say_number_of(long long count, const char *thing)
{
    return count ? format("%s %s%s", as_count(count).text, thing, count == 1 ? "" : "s")
                 : format("%s", "");
}

static void find_leaks(struct evidence *evidence)
{
    if (!evidence->leaked_requests && !evidence->leaked_comms)
        return;
    scoped char *requests = say_number_of(evidence->leaked_requests, "request");
    scoped char *comms = say_number_of(evidence->leaked_comms, "communicator");
    scoped char *name = printable(name_of_leaked_comm(evidence->recording));
    add_finding(evidence, "leak", 0,
                format("Leaked, over all ranks: %s%s%s%s%s%s. Most come from %s.", requests,
                       *requests && *comms ? " and " : "", comms, *name ? " (such as " : "", name,
                       *name ? ")" : "", worst_place(evidence, LEAKS)),
                "Wait for each request or free it, and free each communicator.");
}

json_t *find_findings(const struct recording *recording, const json_t *report)
{
    struct evidence evidence = {.recording = recording,
                                .report = report,
                                .findings = json_array(),
                                .run = number_at(report, "seconds")};
    for (int suspect = 0; suspect < SUSPECTS; suspect++)
        evidence.places[suspect] = json_object();
    scoped double *blame = allocate(recording->ranks, CAUSES * sizeof *blame);
    for (int cause = 0; cause < CAUSES; cause++)
        evidence.blame[cause] = blame + (size_t)cause * recording->ranks;
    scoped double *weights = thread_weights(recording);
    for_each_thread (thread, recording)
        weigh_thread(&evidence, thread, weights[thread - recording->threads] / recording->ranks);
    excuse_waits(&evidence);
    find_late_peers(&evidence, SENDERS);
    find_late_peers(&evidence, RECEIVERS);
    find_window_locks(&evidence);
    find_imbalance(&evidence);
    find_locks(&evidence);
    find_long_queue(&evidence);
    find_tiny_messages(&evidence);
    find_crowding(&evidence);
    find_leaks(&evidence);
    for (int suspect = 0; suspect < SUSPECTS; suspect++)
        json_decref(evidence.places[suspect]);
    sort_down(evidence.findings, "seconds");
    return evidence.findings;
}
