// --check, for collectives.
//
// Each member sends rank 0 a claim of what it is about to do. In a blocking call it then waits for
// rank 0's consent, so a mistake is told before it can do harm, and a program that counts on a
// collective not waiting shows its deadlock.
#include "base/fatal.h"
#include "boot/boot.h"
#include "core/p2p.h"
#include "core/progress.h"
#include "datatype/op.h"
#include "observe/recorder.h"
#include "observe/signature.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TAG_CLAIM = INT_MIN + 1, TAG_CONSENT };

struct claimed_data {
    int64_t bytes;    // of one block; -1 if there is none, or they vary
    uint64_t hash;    // of that block's signature
    uint32_t summary; // 0 for what matches any type
};

struct claim {
    char name[sizeof((struct site *)0)->name];
    uint64_t site;
    int process, root, operation;
    struct claimed_data send, receive;
    // Over all its blocks, those sent less those received. All members' add up to 0.
    uint64_t balance_of_bytes, balance_of_types;
    bool has_untyped_block;
};

struct agreement {
    struct task task;
    bool is_judge;
    int count;
    struct request **requests;
    struct claim claims[]; // our own first; at rank 0, those of all
};

static struct claimed_data claim_block(int64_t count, const struct datatype *type)
{
    if (!type)
        return (struct claimed_data){.bytes = -1};
    const int64_t bytes = count * type->size;
    const struct signature *signature = bytes ? signature_of(type) : NULL;
    if (!signature)
        return (struct claimed_data){.bytes = bytes};
    return (struct claimed_data){bytes, signature_hash(signature, bytes),
                                 signature_summary(signature)};
}

// One side of a call whose blocks vary. A rank's block for itself may be in place, and is left out.
static void add_to_balance(struct claim *claim, const struct facts *facts, bool is_send)
{
    const struct facts_of_data *data = is_send ? &facts->send : &facts->receive;
    const int own = facts->comm->rank;
    for (int peer = 0; peer < facts->comm->size; peer++) {
        if (peer == own || (facts->has_root && own != facts->root && peer != facts->root))
            continue;
        const struct claimed_data block =
            claim_block(data->counts ? data->counts[peer] : data->count,
                        data->types ? data->types[peer] : data->type);
        if (block.bytes <= 0)
            continue;
        const uint64_t pair = hash_step(hash_step(1, is_send ? own : peer), is_send ? peer : own);
        const uint64_t sign = is_send ? 1 : -1;
        claim->balance_of_bytes += sign * hash_step(pair, block.bytes);
        claim->balance_of_types += sign * hash_step(pair, block.hash);
        claim->has_untyped_block |= !block.summary;
    }
}

static void claim_varied_blocks(struct claim *claim, struct facts facts)
{
    const bool is_in_place = !facts.has_root && !facts.send.type && !facts.send.types;
    if (is_in_place && strcasestr(claim->name, "gather"))
        facts.send = (struct facts_of_data){.count = facts.receive.counts[facts.comm->rank],
                                            .type = facts.receive.type};
    else if (is_in_place)
        facts.send = facts.receive;
    // At the root, the side with one block is only for itself.
    const bool is_root = facts.has_root && facts.root == facts.comm->rank;
    if (!is_root || facts.send.counts)
        add_to_balance(claim, &facts, true);
    if (!is_root || facts.receive.counts)
        add_to_balance(claim, &facts, false);
}

static void claim_data(struct claim *claim, const struct facts *facts)
{
    if (facts->has_varied_blocks) {
        claim_varied_blocks(claim, *facts);
        return;
    }
    claim->send = claim_block(facts->send.count, facts->send.type);
    claim->receive = claim_block(facts->receive.count, facts->receive.type);
    // MPI_Reduce_scatter, to which all must give the same counts.
    if (facts->receive.counts)
        claim->send.bytes = -1;
    for (int rank = 0; facts->receive.counts && rank < facts->comm->size; rank++) {
        const struct claimed_data block =
            claim_block(facts->receive.counts[rank], facts->receive.type);
        claim->receive.bytes += block.bytes;
        claim->receive.hash = hash_step(claim->receive.hash, block.hash);
        claim->receive.summary = block.summary ? block.summary : claim->receive.summary;
    }
}

// The two groups of an intercommunicator play different parts, so there only the call is compared.
static struct claim make_claim(const struct frame *frame)
{
    const struct facts *facts = &frame->facts;
    struct claim claim;
    memset(&claim, 0, sizeof claim);
    claim.site = frame->site->record.id;
    claim.process = boot.rank;
    claim.send.bytes = claim.receive.bytes = -1;
    const char *name = frame->site->name;
    const size_t length = strlen(name);
    memcpy(claim.name, name, strcmp(name + length - 2, "_c") == 0 ? length - 2 : length);
    if (comm_is_inter(facts->comm))
        return claim;
    claim.root = facts->root;
    if (facts->op)
        claim.operation = object_is_predefined(facts->op) ? -facts->op->object.index : 0;
    claim_data(&claim, facts);
    return claim;
}

static const char *operation_name(int operation)
{
    static const struct {
        uintptr_t value;
        const char *name;
    } names[] = {
#include "handle_names.def"
    };
    for (size_t i = 0; operation && i < length_of(names); i++)
        if (names[i].value == (uintptr_t)operation)
            return names[i].name;
    return "an operation of the program's";
}

// Each of these records what is wrong, and returns whether the job can go on all the same.

static bool compare_calls(const struct claim *a, const struct claim *b)
{
    if (strcmp(a->name, b->name) != 0) {
        record_fault(a->site, b->site,
                     "rank %d calls $1 where rank %d calls $2; all members of a communicator must "
                     "make its collective calls in the same order",
                     a->process, b->process);
        return false;
    }
    if (a->root != b->root) {
        record_fault(
            a->site, b->site,
            "rank %d gives root %d to $1, but rank %d gives root %d to $2; they must agree",
            a->process, a->root, b->process, b->root);
        return false;
    }
    if (a->operation != b->operation)
        record_fault(
            a->site, b->site,
            "rank %d gives %s to $1, but rank %d gives %s to $2; the operations must agree",
            a->process, operation_name(a->operation), b->process, operation_name(b->operation));
    return true;
}

static bool compare_data(const struct claim *a, const struct claimed_data *of_a,
                         const struct claim *b, const struct claimed_data *of_b)
{
    if (of_a->bytes < 0 || of_b->bytes < 0)
        return true;
    const bool sizes_agree = of_a->bytes == of_b->bytes;
    if (!sizes_agree || (of_a->summary && of_b->summary && of_a->hash != of_b->hash))
        record_fault(a->site, b->site,
                     "rank %d has %lld bytes of %s in $1, but rank %d has %lld bytes of %s in $2; "
                     "the sizes and datatypes must agree",
                     a->process, (long long)of_a->bytes, signature_name(of_a->summary).text,
                     b->process, (long long)of_b->bytes, signature_name(of_b->summary).text);
    return sizes_agree;
}

static bool compare_balances(const struct claim *claims, int count)
{
    uint64_t bytes = 0, types = 0;
    bool has_untyped_block = false;
    for (int i = 0; i < count; i++) {
        bytes += claims[i].balance_of_bytes;
        types += claims[i].balance_of_types;
        has_untyped_block |= claims[i].has_untyped_block;
    }
    if (bytes || (types && !has_untyped_block))
        record_fault(claims->site, 0,
                     "in $1, the %s that one rank sends another must be the same at both ends, but "
                     "for some pair they are not",
                     bytes ? "sizes of the data" : "datatypes");
    return !bytes;
}

static void judge(const struct claim *claims, int count)
{
    const struct claimed_data *model = claims->send.bytes >= 0 ? &claims->send : &claims->receive;
    bool can_go_on = true;
    for (const struct claim *claim = claims; can_go_on && claim < claims + count; claim++)
        can_go_on = compare_calls(claims, claim);
    for (const struct claim *claim = claims; can_go_on && claim < claims + count; claim++)
        can_go_on = (&claim->send == model || compare_data(claims, model, claim, &claim->send)) &&
                    compare_data(claims, model, claim, &claim->receive);
    if (!can_go_on || !compare_balances(claims, count))
        fatal(EXIT_FAILURE, "ending the job, whose ranks disagree about %s", claims->name);
}

static void conclude(struct agreement *agreement)
{
    for (int i = 0; i < agreement->count; i++)
        request_wait(&agreement->requests[i], MPI_STATUS_IGNORE);
    if (agreement->is_judge)
        judge(agreement->claims, agreement->count);
    free(agreement->requests);
    free(agreement);
}

static enum task_result advance(struct task *task)
{
    struct agreement *agreement = container_of(task, struct agreement, task);
    for (int i = 0; i < agreement->count; i++)
        if (agreement->requests[i] && !request_is_complete(agreement->requests[i])) {
            task_start_after(agreement->requests[i], task);
            return TASK_DONE;
        }
    conclude(agreement);
    return TASK_DONE;
}

static void or_die(int error)
{
    if (error)
        fatal(EXIT_FAILURE, "cannot check a collective: %s", thread_self()->error_text);
}

static struct agreement *begin_agreement(struct comm *comm, struct claim own)
{
    struct datatype *byte = predefined(MPI_BYTE);
    const int count = comm->rank == 0 ? comm->size : 1;
    struct agreement *agreement = allocate_or_die(sizeof *agreement + count * sizeof own);
    *agreement = (struct agreement){.task.advance = advance,
                                    .is_judge = comm->rank == 0,
                                    .count = count,
                                    .requests = allocate_or_die(count * sizeof(struct request *))};
    agreement->claims[0] = own;
    if (!agreement->is_judge)
        or_die(p2p_isend(comm, TRAFFIC_SERVICE, agreement->claims, sizeof own, byte, 0, TAG_CLAIM,
                         agreement->requests));
    for (int rank = 1; rank < count; rank++)
        or_die(p2p_irecv(comm, TRAFFIC_SERVICE, &agreement->claims[rank], sizeof own, byte, rank,
                         TAG_CLAIM, &agreement->requests[rank]));
    return agreement;
}

static void share_consent(struct comm *comm)
{
    struct datatype *byte = predefined(MPI_BYTE);
    if (comm->rank > 0)
        or_die(p2p_recv(comm, TRAFFIC_SERVICE, NULL, 0, byte, 0, TAG_CONSENT, MPI_STATUS_IGNORE));
    for (int rank = 1; comm->rank == 0 && rank < comm->size; rank++)
        or_die(p2p_send(comm, TRAFFIC_SERVICE, NULL, 0, byte, rank, TAG_CONSENT));
}

void check_collective(const struct frame *frame)
{
    struct comm *comm = frame->facts.comm;
    if (comm_is_inter(comm))
        comm = comm->local;
    if (!group_is_of_own_job(comm->group)) // the others would send no claim
        return;
    struct agreement *agreement = begin_agreement(comm, make_claim(frame));
    if (frame->facts.makes_request) {
        task_start(comm, &agreement->task);
        return;
    }
    conclude(agreement);
    share_consent(comm);
}
