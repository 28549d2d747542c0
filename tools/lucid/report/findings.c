// Works out a report's findings: where the run lost time, and what to do about it.
//
// A cost is in seconds, averaged over the ranks. No time is counted in two findings.
#include "report.h"

#include <math.h>
#include <string.h>

// A cost below this share of the run, or below so many seconds, is noise.
static const double LEAST_SHARE = 0.1, LEAST_COST = 0.02;
// A message that waits in a queue costs an allocation and one more copy. These are estimates.
static const double QUEUED_MESSAGE_COST = 100e-9, QUEUED_BYTE_COST = 0.2e-9;

enum { MANY_MESSAGES = 10000 };

// Causes of lost time. discount_waits relies on those up to WINDOW_LOCKS being waits for a rank.
enum cost_category {
    IMBALANCE,
    IN_FINALIZE,
    SENDERS,
    RECEIVERS,
    WINDOW_LOCKS,
    LOCKS,
    TINY,
    LEAKS,
    COST_CATEGORIES
};

struct analysis {
    const struct recording *recording;
    const json_t *report;
    json_t *findings;
    double run; // the length of the run, in seconds
    double costs[COST_CATEGORIES];
    json_t *places[COST_CATEGORIES]; // maps each call site's description to its share of the cost
    double *waited_for[CAUSES];      // for each rank: how long others waited for it
    double run_delay, most_run_delay;
    long long tiny_messages, leaked_requests, leaked_comms;
    long long longest_queue, queued_messages, queued_bytes;
    int rank_of_longest_queue;
};

static void add_cost(struct analysis *analysis, enum cost_category category,
                     const struct site *site, double amount)
{
    if (amount <= 0)
        return;
    json_auto_t *source = describe_site(site);
    scoped char *place = format("%s at %s", string_at(source, "call"), string_at(source, "place"));
    analysis->costs[category] += amount;
    add_number(analysis->places[category], place, amount);
}

static enum cost_category category_of_other_waits(const struct site *site)
{
    if (strcmp(site->name, "MPI_Finalize") == 0)
        return IN_FINALIZE;
    return strstr(site->name, "MPI_Win_lock") ? WINDOW_LOCKS : IMBALANCE;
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

static void analyze_site(struct analysis *analysis, const struct thread_record *thread,
                         const struct site *site, double weight)
{
    const int64_t *waits = site->long_waits;
    const double locked = (double)site->lock_nanoseconds / SECOND;
    add_cost(analysis, category_of_other_waits(site), site,
             seconds_of(thread, waits[CAUSE_OTHER]) * weight);
    add_cost(analysis, SENDERS, site, seconds_of(thread, waits[CAUSE_SENDER]) * weight);
    add_cost(analysis, RECEIVERS, site, seconds_of(thread, waits[CAUSE_RECEIVER]) * weight);
    add_cost(analysis, LOCKS, site, locked * weight);
    // If threads contend for a lock, the lock is the cause of slow messages, and not their size.
    if (moves_tiny_messages(site) && locked < LEAST_SHARE * seconds_of(thread, site->time)) {
        add_cost(analysis, TINY, site,
                 seconds_of(thread, site->time - long_waits_of(site)) * weight);
        analysis->tiny_messages += site->messages;
    }
    add_cost(analysis, LEAKS, site, (double)(site->leaked_requests + site->leaked_comms));
    analysis->leaked_requests += site->leaked_requests;
    analysis->leaked_comms += site->leaked_comms;
}

static void analyze_thread(struct analysis *analysis, const struct thread_record *thread,
                           double weight)
{
    const struct journal *journal = thread->journal;
    for (const struct site **site = thread->sites; *site; site++)
        analyze_site(analysis, thread, *site, weight);
    for (const struct peer_record **peer = thread->peers; *peer; peer++) {
        const unsigned rank = (*peer)->process;
        for (int cause = 0; cause < CAUSES && rank < (unsigned)analysis->recording->ranks; cause++)
            analysis->waited_for[cause][rank] +=
                seconds_of(thread, (*peer)->long_waits[cause]) * weight;
    }
    const double run_delay = (double)journal->run_delay / SECOND;
    analysis->run_delay += run_delay * weight;
    analysis->most_run_delay = fmax(analysis->most_run_delay, run_delay);
    analysis->queued_messages += journal->queued_messages;
    analysis->queued_bytes += journal->queued_bytes;
    if (journal->longest_queue > analysis->longest_queue) {
        analysis->longest_queue = journal->longest_queue;
        analysis->rank_of_longest_queue = thread->rank;
    }
}

// Discounts the waiting that is not the program's fault: for a rank that is still starting, or
// while either rank has no processor.
static void discount_waits(struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    int64_t last = recording->begun;
    for (int rank = 0; rank < recording->ranks; rank++)
        if (recording->rank_records[rank])
            last = max64(last, begin_of_rank(recording, rank));
    double waited = 0, remaining = 0;
    for_each_thread (thread, recording) {
        int64_t ticks = 0;
        for (const struct site **site = thread->sites; *site; site++)
            ticks += long_waits_of(*site);
        const int64_t head_start = last - begin_of_rank(recording, thread->rank);
        const double excused = (double)(head_start + thread->journal->run_delay) / SECOND;
        waited += seconds_of(thread, ticks);
        remaining += fmax(0, seconds_of(thread, ticks) - excused - analysis->most_run_delay);
    }
    for (int category = IMBALANCE; category <= WINDOW_LOCKS; category++)
        analysis->costs[category] *= waited > 0 ? remaining / waited : 0;
}

static const char *worst_place(const struct analysis *analysis, enum cost_category category)
{
    const char *place, *worst = "";
    json_t *cost;
    json_object_foreach (analysis->places[category], place, cost)
        if (json_number_value(cost) > number_at(analysis->places[category], worst))
            worst = place;
    return worst;
}

static bool matters(const struct analysis *analysis, double cost)
{
    return cost >= LEAST_COST && cost >= LEAST_SHARE * analysis->run;
}

// Frees the text.
static void add_finding(struct analysis *analysis, const char *kind, double cost, char *text,
                        const char *remedy)
{
    json_array_append_new(analysis->findings, json_pack("{ss sf ss ss}", "kind", kind, "seconds",
                                                        cost, "text", text, "remedy", remedy));
    free(text);
}

static void find_late_peers(struct analysis *analysis, enum cost_category category)
{
    const bool is_sender = category == SENDERS;
    const double *waited_for = analysis->waited_for[is_sender ? CAUSE_SENDER : CAUSE_RECEIVER];
    int worst = 0;
    for (int rank = 0; rank < analysis->recording->ranks; rank++)
        worst = waited_for[rank] > waited_for[worst] ? rank : worst;
    if (!matters(analysis, analysis->costs[category]))
        return;
    add_finding(analysis, is_sender ? "late_sender" : "late_receiver", analysis->costs[category],
                format("Late %s: %s, most of all for rank %d, and most in %s.",
                       is_sender ? "senders" : "receivers",
                       is_sender ? "ranks wait for messages that have not been sent yet"
                                 : "sends wait for their receives",
                       worst, worst_place(analysis, category)),
                is_sender ? "Send sooner, or post MPI_Irecv and compute while the message is due."
                          : "Post receives sooner, or use MPI_Isend and compute meanwhile.");
}

// Waiting in MPI_Finalize counts only if nothing else was found, since other waiting causes it.
static void find_imbalance(struct analysis *analysis)
{
    const double *costs = analysis->costs;
    const double in_finalize = json_array_size(analysis->findings) ? 0 : costs[IN_FINALIZE];
    const double cost = costs[IMBALANCE] + in_finalize;
    const int ranks = analysis->recording->ranks;
    if (!matters(analysis, cost) || ranks == 1)
        return;
    int slowest = 0;
    double most = 0, sum = 0;
    for_each_item (time, json_object_get(analysis->report, "times")) {
        const double computing = number_at(time, "computing_seconds");
        slowest = computing > most ? (int)time_index : slowest;
        most = fmax(most, computing);
        sum += computing;
    }
    const char *place =
        worst_place(analysis, in_finalize > costs[IMBALANCE] ? IN_FINALIZE : IMBALANCE);
    if (most - sum / ranks < cost / 2) {
        add_finding(analysis, "imbalance", cost,
                    format("Load imbalance: ranks wait for each other in turn, most in %s.", place),
                    "Even out the work of each step, or use a nonblocking collective.");
        return;
    }
    add_finding(
        analysis, "imbalance", cost,
        format("Load imbalance: the others wait for rank %d, most in %s. It computes for %s, "
               "and they for %s each.",
               slowest, place, as_time(most).text, as_time((sum - most) / (ranks - 1)).text),
        "Move some of its work to the others.");
}

static void find_window_locks(struct analysis *analysis)
{
    if (matters(analysis, analysis->costs[WINDOW_LOCKS]))
        add_finding(analysis, "contended_window_lock", analysis->costs[WINDOW_LOCKS],
                    format("A contended window lock: ranks queue up in %s.",
                           worst_place(analysis, WINDOW_LOCKS)),
                    "Hold it more briefly, or use MPI_LOCK_SHARED with atomic operations.");
}

static void find_locks(struct analysis *analysis)
{
    const json_t *worst = json_array_get(json_object_get(analysis->report, "locks"), 0);
    if (matters(analysis, analysis->costs[LOCKS]))
        add_finding(analysis, "contended_lock", analysis->costs[LOCKS],
                    format("A contended lock: threads waited %s times for the %s lock, most in %s.",
                           as_count(integer_at(worst, "waits")).text, string_at(worst, "lock"),
                           worst_place(analysis, LOCKS)),
                    "Give each thread a communicator of its own, with MPI_Comm_dup.");
}

static void find_long_queue(struct analysis *analysis)
{
    const double cost = (double)analysis->queued_messages * QUEUED_MESSAGE_COST +
                        (double)analysis->queued_bytes * QUEUED_BYTE_COST;
    if (analysis->longest_queue >= LONG_QUEUE)
        add_finding(
            analysis, "unexpected_queue", cost / analysis->recording->ranks,
            format("A long unexpected queue: up to %s messages waited at rank %d for their "
                   "receives. Each takes memory and a second copy; the cost is an estimate.",
                   as_count(analysis->longest_queue).text, analysis->rank_of_longest_queue),
            "Post receives before the messages come, or hold the senders back.");
}

// Messages that waited in a long queue are left out, since find_long_queue has counted them.
static void find_tiny_messages(struct analysis *analysis)
{
    const long long count = analysis->tiny_messages;
    const double unqueued = (double)(count - analysis->queued_messages);
    if (unqueued < MANY_MESSAGES)
        return;
    const double cost = analysis->costs[TINY] * unqueued / (double)count;
    if (cost >= LEAST_SHARE * (analysis->run - analysis->most_run_delay))
        add_finding(analysis, "tiny_messages", cost,
                    format("Very many tiny messages: %s of about %d bytes or less, most in %s.",
                           as_count(count).text, TINY_MESSAGE, worst_place(analysis, TINY)),
                    "Gather them into fewer, larger messages.");
}

static void find_oversubscription(struct analysis *analysis)
{
    const struct capacity crowded = capacity_of(analysis->recording, true);
    if (crowded.ranks && analysis->run_delay >= LEAST_SHARE * analysis->run &&
        analysis->run_delay >= LEAST_COST / 4)
        add_finding(analysis, "oversubscription", analysis->run_delay,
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

static char *format_count(long long count, const char *thing)
{
    return count ? format("%s %s%s", as_count(count).text, thing, count == 1 ? "" : "s")
                 : format("%s", "");
}

static void find_leaks(struct analysis *analysis)
{
    if (!analysis->leaked_requests && !analysis->leaked_comms)
        return;
    scoped char *requests = format_count(analysis->leaked_requests, "request");
    scoped char *comms = format_count(analysis->leaked_comms, "communicator");
    scoped char *name = printable(name_of_leaked_comm(analysis->recording));
    add_finding(analysis, "leak", 0,
                format("Leaked, over all ranks: %s%s%s%s%s%s. Most come from %s.", requests,
                       *requests && *comms ? " and " : "", comms, *name ? " (such as " : "", name,
                       *name ? ")" : "", worst_place(analysis, LEAKS)),
                "Wait for each request or free it, and free each communicator.");
}

json_t *find_findings(const struct recording *recording, const json_t *report)
{
    struct analysis analysis = {.recording = recording,
                                .report = report,
                                .findings = json_array(),
                                .run = number_at(report, "seconds")};
    for (int category = 0; category < COST_CATEGORIES; category++)
        analysis.places[category] = json_object();
    scoped double *waited_for = allocate(recording->ranks, CAUSES * sizeof *waited_for);
    for (int cause = 0; cause < CAUSES; cause++)
        analysis.waited_for[cause] = waited_for + (size_t)cause * recording->ranks;
    scoped double *weights = thread_weights(recording);
    for_each_thread (thread, recording)
        analyze_thread(&analysis, thread, weights[thread - recording->threads] / recording->ranks);
    discount_waits(&analysis);
    find_late_peers(&analysis, SENDERS);
    find_late_peers(&analysis, RECEIVERS);
    find_window_locks(&analysis);
    find_imbalance(&analysis);
    find_locks(&analysis);
    find_long_queue(&analysis);
    find_tiny_messages(&analysis);
    find_oversubscription(&analysis);
    find_leaks(&analysis);
    for (int category = 0; category < COST_CATEGORIES; category++)
        json_decref(analysis.places[category]);
    sort_descending(analysis.findings, "seconds");
    return analysis.findings;
}
