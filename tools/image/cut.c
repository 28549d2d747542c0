// Brings a job to a standstill at which it can be saved, and lets it go again.
#include "cut.h"

#include "common.h"
#include "common/clock.h"
#include "company.h"
#include "files.h"
#include "mappings.h"
#include "report.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// How long to wait for all ranks to start MPI, for callbacks, and for any other obstacle to pass.
#define START_PATIENCE (30 * SECOND)
#define CALLBACK_PATIENCE (600 * SECOND)
#define OBSTACLE_PATIENCE (3 * SECOND)

static const struct save_order *order;
static struct cut cut;
static TABLE_OF(struct subject *) met; // all that were ever on the roster

static void nap(int64_t since)
{
    usleep((useconds_t)(min64(20 * MICROSECOND + (clock_now() - since) / 4, SECOND / 4) / 1000));
}

static bool is_anchor(const struct subject *subject, uint64_t address, struct anchor *found)
{
    return read_at(subject->tracee.memory, found, sizeof *found, address) == sizeof *found &&
           memcmp(found->magic, ANCHOR_MAGIC, sizeof found->magic) == 0 &&
           (uintptr_t)found->self == address;
}

// It is initialized data, which follows a read-only part of its file. Libraries lie highest.
static bool find_anchor(struct subject *subject)
{
    struct mappings maps = mappings_read(subject->member.pid, false);
    for (size_t i = maps.list.count; i-- > 1 && !subject->anchor_at;) {
        const struct mapping *data = &maps.list.items[i], *before = data - 1;
        if (data->shared || !(data->protection & PROT_WRITE) || before->end != data->start ||
            (before->protection & (PROT_READ | PROT_WRITE)) != PROT_READ)
            continue;
        for (uint64_t at = data->start; at < data->end && !subject->anchor_at; at += PAGE)
            if (is_anchor(subject, at, &subject->anchor))
                subject->anchor_at = at;
    }
    mappings_free(&maps);
    if (subject->anchor_at && subject->anchor.version > ANCHOR_VERSION)
        give_up("%s runs a newer Lucid than this one; use its commands", subject->tracee.name);
    if (subject->anchor_at && subject->anchor.version > 1)
        subject->tracee.finish_transfer = (uintptr_t)subject->anchor.finish_transfer;
    return subject->anchor_at;
}

// NULL if it has just ended.
static struct subject *meet(const struct member *member)
{
    table_for_each (known, met)
        if ((*known)->member.pid == member->pid)
            return *known;
    struct subject *subject = allocate(1, sizeof *subject);
    subject->member = *member;
    if (tracee_open(&subject->tracee, member->pid, rank_name(member->job, member->rank)) &&
        find_anchor(subject))
        return *table_add(met, 1) = subject;
    close(subject->tracee.memory);
    free(subject);
    return NULL;
}

static const char *obstacle_in(const struct member *member, const char *what)
{
    static char sentence[REPORT_TEXT];
    snprintf(sentence, sizeof sentence, "%s %s", rank_name(member->job, member->rank), what);
    return sentence;
}

static const char *has_ended(const struct member *member)
{
    return obstacle_in(member, "has ended, or its main thread has");
}

static const struct member *first_late(const struct roster *roster)
{
    for (uint32_t i = 0; i < roster->count; i++)
        if (roster->members[i].state == MEMBER_OUTSIDE_MPI)
            return &roster->members[i];
    return NULL;
}

static struct roster *fresh_roster(void)
{
    struct roster *roster = order->roster();
    if (roster->is_ending)
        give_up("the job is ending");
    return roster;
}

static const char *call_roll(void)
{
    for (const int64_t start = clock_now();; nap(start)) {
        free(cut.roster);
        cut.roster = fresh_roster();
        const struct member *late = first_late(cut.roster);
        if (!late)
            break;
        if (clock_now() - start > START_PATIENCE)
            give_up("%s", obstacle_in(late, "has not started MPI; try again when it has"));
    }
    free(cut.subjects);
    cut.subjects = allocate(cut.roster->count, sizeof *cut.subjects);
    for (uint32_t i = 0; i < cut.roster->count; i++) {
        const struct member *member = &cut.roster->members[i];
        if (member->state == MEMBER_RUNNING && !(cut.subjects[i] = meet(member)))
            return has_ended(member);
    }
    return NULL;
}

static bool refresh(struct subject *subject)
{
    return is_anchor(subject, subject->anchor_at, &subject->anchor);
}

// The thread that listens sees the change at once only if it is stopped and let go.
static void ask_listeners(struct subject *subject, int last_step)
{
    const uint32_t asked = subject->anchor.asked / STEPS * STEPS + last_step + 1;
    subject->anchor.asked = asked;
    subject->steps = asked % STEPS;
    write_at(subject->tracee.memory, &asked, sizeof asked,
             subject->anchor_at + offsetof(struct anchor, asked));
}

static bool is_behind(struct subject *subject)
{
    return refresh(subject) && subject->anchor.answered != subject->anchor.asked;
}

static void await_listeners(void)
{
    const int64_t start = clock_now();
    cut_for_each (subject, index, &cut) {
        for (; is_behind(subject); nap(start)) {
            free(fresh_roster()); // the callback may be waiting for a rank that has died
            if (clock_now() - start > CALLBACK_PATIENCE)
                give_up("a checkpoint callback of %s has not returned", subject->tracee.name);
        }
    }
}

static void prepare_listeners(int last_step)
{
    cut_for_each (subject, index, &cut) {
        if (subject->steps > last_step || !refresh(subject) || !subject->anchor.listening)
            continue;
        if (tracee_hold(&subject->tracee))
            ask_listeners(subject, last_step);
        tracee_release(&subject->tracee);
    }
    await_listeners();
    company_wait();
}

static void allow_pins(const struct subject *subject, bool allowed)
{
    const uint32_t refused = !allowed;
    write_at(subject->tracee.memory, &refused, sizeof refused,
             (uintptr_t)subject->anchor.pins + offsetof(struct pins, refused));
}

static bool is_pinned(const struct subject *subject)
{
    uint32_t held = 0;
    read_at(subject->tracee.memory, &held, sizeof held,
            (uintptr_t)subject->anchor.pins + offsetof(struct pins, held));
    return held;
}

static bool roster_is_current(void)
{
    struct roster *now = order->roster();
    const bool same =
        now->count == cut.roster->count && memcmp(now, cut.roster, roster_size(now->count)) == 0;
    free(now);
    return same;
}

static const char *hold_all(survey_function *survey)
{
    cut.began = clock_now();
    cut_for_each (subject, index, &cut)
        allow_pins(subject, false);
    cut_for_each (subject, index, &cut)
        while (is_pinned(subject) && clock_now() - cut.began < OBSTACLE_PATIENCE / 4)
            nap(cut.began);
    const char *obstacle = survey(&cut, false); // only now, as pinned code has sockets of its own
    if (obstacle)
        return obstacle;
    cut_for_each (subject, index, &cut)
        tracee_interrupt(&subject->tracee, true);
    cut_for_each (subject, index, &cut) {
        if (!tracee_hold(&subject->tracee) || !refresh(subject))
            return has_ended(&subject->member);
        if (is_pinned(subject))
            return obstacle_in(&subject->member, "is starting MPI, or a new job");
        if (subject->anchor.listening && subject->steps < STEP_GO_ON)
            return obstacle_in(&subject->member, "has only just registered a callback");
    }
    return roster_is_current() ? NULL : "ranks keep starting or ending";
}

// A debugger may have come since the rank prepared, and to give up here would kill the job.
static void let_go(bool for_good)
{
    table_for_each (each, met) {
        struct subject *subject = *each;
        if (for_good && subject->steps && refresh(subject)) {
            ask_listeners(subject, STEP_GO_ON);
            tracee_interrupt(&subject->tracee, false);
        }
        allow_pins(subject, true);
    }
    table_for_each (each, met)
        tracee_release(&(*each)->tracee);
}

int64_t cut_release(void)
{
    let_go(true);
    order->holding(false);
    return clock_now() - cut.began;
}

static void undo_cut(void)
{
    cut_release();
}

struct cut *cut_make(const struct save_order *given, survey_function *survey)
{
    order = given;
    undo_on_failure(undo_cut);
    for (int64_t start = 0, tries = 0;; tries++, nap(start)) {
        const char *obstacle = company_meet(call_roll(), NULL);
        order->holding(true);
        if (!obstacle) {
            prepare_listeners(STEP_PREPARE);
            prepare_listeners(STEP_DRAIN_NETWORK);
            prepare_listeners(STEP_CLOSE_NETWORK);
            obstacle = hold_all(survey);
            obstacle = company_meet(obstacle ? obstacle : survey(&cut, true), NULL);
        }
        if (!obstacle)
            return &cut;
        // Prepared ranks are off the network, which the obstacle may need in order to pass.
        let_go(has_company());
        if (has_company())
            await_listeners();
        if (!start)
            start = clock_now();
        if (clock_now() - start > OBSTACLE_PATIENCE && tries > 3)
            give_up("%s", obstacle);
    }
}

void cut_await_return(void)
{
    const int64_t start = clock_now();
    cut_for_each (subject, index, &cut)
        while (is_behind(subject) && clock_now() - start < OBSTACLE_PATIENCE)
            nap(start);
}

void cut_kill(void)
{
    cut_for_each (subject, index, &cut)
        kill(subject->member.pid, SIGKILL);
    cut_for_each (subject, index, &cut)
        tracee_kill(&subject->tracee);
}

void cut_count(size_t offset, uint64_t amount)
{
    cut_for_each (subject, index, &cut) {
        uint64_t count;
        const uint64_t address = subject->anchor_at + offset;
        if (read_at(subject->tracee.memory, &count, sizeof count, address) == sizeof count)
            write_at(subject->tracee.memory, &(uint64_t){count + amount}, sizeof count, address);
    }
}
