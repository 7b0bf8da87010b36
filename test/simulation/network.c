#include "network.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/text.h"
#include "store/memory/memory.h"
#include "store/store.h"

/* S3's ETags depend on the content, so every emptied claim has the same ETag. */
static const char EMPTY_ETAG[] = "empty";

typedef struct exchange exchange;

typedef struct attempt {
    exchange *exchange; /* NULL once its sender has stopped waiting. */
    const actor *sender;
    ckpt_op op;
    ckpt_body body;
    ckpt_labels labels;
    bool reply_is_lost;
    LIST_ENTRY(attempt) link;
} attempt;

/* An operation, from its submission to its end. */
struct exchange {
    ckpt_op *op;
    actor *sender;
    attempt *attempt;
    bool in_doubt;
    LIST_ENTRY(exchange) link;
};

static struct {
    network_conditions conditions;
    void (*changed)(const ckpt_op *op);
    LIST_HEAD(, exchange) exchanges;
    LIST_HEAD(, attempt) outbound;
    ckpt_observer observer;
    bool has_revived_claim;
} network;

void
network_begin(network_conditions conditions, void (*changed)(const ckpt_op *op))
{
    network.conditions = conditions;
    network.changed = changed;
    network.has_revived_claim = false;
}

bool
network_has_revived_claim(void)
{
    return network.has_revived_claim;
}

void
store_apply(ckpt_op *op)
{
    store_is_running = true;
    ckpt_memory_apply(&network.observer, op);
    store_is_running = false;
}

static bool
is_change(const ckpt_op *op)
{
    return op->kind != CKPT_OP_STAT && op->kind != CKPT_OP_FETCH && op->kind != CKPT_OP_READ &&
           op->kind != CKPT_OP_LIST && op->kind != CKPT_OP_UPLOAD_LIST;
}

size_t
network_pending_changes(const char *prefix)
{
    size_t count = 0;
    attempt *each;

    LIST_FOREACH (each, &network.outbound, link)
        count += is_change(&each->op) && ckpt_starts_with(each->op.url, prefix);
    return count;
}

static char *
copy_text(const char *text)
{
    return text ? memcpy(allocate(strlen(text)), text, strlen(text)) : NULL;
}

static ckpt_status
keep_bytes(void *buffer, uint64_t position, const void *data, size_t size, ckpt_error **error)
{
    (void)position;
    ckpt_buffer_add(buffer, data, size);
    return ckpt_buffer_check(buffer, error);
}

static attempt *
new_attempt(exchange *owner)
{
    const ckpt_op *original = owner->op;
    attempt *made = allocate(sizeof *made);
    ckpt_op *op = &made->op;

    *made = (attempt){owner, owner->sender, .op = *original};
    op->url = copy_text(original->url);
    op->source = copy_text(original->source);
    op->if_match = copy_text(original->if_match);
    op->cursor = copy_text(original->cursor);
    op->upload_id = copy_text(original->upload_id);
    op->consume = keep_bytes;
    op->context = &op->data;
    if (op->kind == CKPT_OP_LIST && op->page_size == 0)
        op->page_size = network.conditions.page_size;
    if (original->labels)
        op->labels = memcpy(&made->labels, original->labels, sizeof made->labels);
    if (original->names) {
        char **names = allocate(op->count * sizeof *names);

        for (size_t i = 0; i < op->count; i++)
            names[i] = copy_text(original->names[i]);
        op->names = (const char *const *)names;
    }
    if (original->body) {
        void *bytes = allocate(original->body->length);

        ckpt_body_read(&(ckpt_body_pass){.body = original->body}, bytes, original->body->length,
                       NULL);
        made->body = ckpt_body_of(bytes, original->body->length);
        op->body = &made->body;
    }
    return made;
}

static void
free_attempt(attempt *each)
{
    ckpt_op *op = &each->op;
    const void *owned[] = {op->url,       op->source,       op->if_match,           op->cursor,
                           op->upload_id, each->body.bytes, (const void *)op->names};

    for (size_t i = 0; op->names && i < op->count; i++)
        free((char *)op->names[i]);
    for (size_t i = 0; i < CKPT_COUNT(owned); i++)
        free((void *)owned[i]);
    ckpt_op_clear(op);
    free(each);
}

static uint64_t
travel_time_us(const actor *sender)
{
    uint64_t blocked_us = sender->cut_off_until_us - ckpt_min(sender->cut_off_until_us, now_us());
    uint64_t most_us = !chance(sender->sluggish ? 100 : network.conditions.slow_percent) ? 10 * MS
                       : chance(70)                                                      ? 300 * MS
                                    : 3 * SECOND;

    return blocked_us + 1 + random_below(most_us);
}

static void
coarsen(int64_t *time_us)
{
    *time_us -= network.conditions.whole_seconds ? *time_us % (int64_t)SECOND : 0;
}

/* Applies the operation, imitating S3 where the memory store is stricter or more precise. */
static void
apply(ckpt_op *op)
{
    const char *if_match = op->if_match;
    ckpt_op present = {.kind = CKPT_OP_STAT, .url = op->url};

    if (if_match && !op->source) {
        store_apply(&present);
        if (present.error && network.conditions.absent_matches)
            op->if_match = NULL;
        else if (!present.error && present.object.size == 0 && strcmp(if_match, EMPTY_ETAG) == 0)
            op->if_match = present.object.etag;
    }
    store_apply(op);
    network.has_revived_claim |= if_match && !op->if_match && op->body && op->body->length > 0;
    op->if_match = if_match;
    ckpt_op_clear(&present);

    if (op->object.etag[0] && op->object.size == 0)
        ckpt_text_copy(op->object.etag, sizeof op->object.etag, EMPTY_ETAG);
    coarsen(&op->object.time_us);
    coarsen(&op->listing.store_time_us);
    for (size_t i = 0; i < op->listing.entries.count; i++)
        coarsen(&op->listing.entries.items[i].time_us);
}

static void send_attempt(void *context);
static void give_up_attempt(void *context);
static void time_out(void *context);

static void
abandon_attempt(exchange *each)
{
    if (each->attempt)
        each->attempt->exchange = NULL;
    each->attempt = NULL;
}

static void
end_exchange(exchange *each)
{
    ckpt_op *op = each->op;

    unschedule(send_attempt, each);
    unschedule(give_up_attempt, each);
    unschedule(time_out, each);
    LIST_REMOVE(each, link);
    op->in_doubt = each->in_doubt;
    free(each);
    ckpt_op_complete(op);
}

static void
fail_exchange(exchange *each, ckpt_status status)
{
    trace("%s gives up %s %s", each->sender->name, ckpt_op_activity(each->op), each->op->url);
    each->in_doubt |= each->attempt != NULL;
    abandon_attempt(each);
    ckpt_error_set(&each->op->error, status, "no answer");
    end_exchange(each);
}

static void
time_out(void *context)
{
    fail_exchange(context, CKPT_TIMED_OUT);
}

static void
give_up_attempt(void *context)
{
    exchange *each = context;

    each->in_doubt = true;
    abandon_attempt(each);
    if (each->op->single_attempt)
        fail_exchange(each, CKPT_OUTCOME_UNKNOWN);
    else
        send_attempt(each);
}

static void
deliver_reply(void *context)
{
    attempt *reply = context;
    ckpt_op *result = &reply->op;

    if (reply->exchange) {
        ckpt_op *op = reply->exchange->op;

        ckpt_error_copy(result->error, &op->error);
        op->object = result->object;
        op->received = result->received;
        op->listing = result->listing;
        op->next_cursor = result->next_cursor;
        result->listing = (ckpt_listing){0};
        result->next_cursor = NULL;
        if (op->kind != CKPT_OP_READ) {
            op->data = result->data;
            result->data = (ckpt_buffer){0};
        } else if (op->received > 0) {
            op->consume(op->context, 0, result->data.data, op->received, &op->error);
        }
        end_exchange(reply->exchange);
    }
    free_attempt(reply);
}

/* A batch is not atomic, and has no order. */
static void
delete_one_by_one(const ckpt_op *batch)
{
    size_t first = random_below(batch->count);
    size_t step = chance(50) ? 1 : batch->count - 1;

    for (size_t i = 0; i + 1 < batch->count; i++) {
        ckpt_op op = {.kind = CKPT_OP_DELETE,
                      .url = batch->url,
                      .names = &batch->names[(first + i * step) % batch->count],
                      .count = 1};

        store_apply(&op);
        network.changed(&op);
        ckpt_op_clear(&op);
    }
}

static void
arrive(void *context)
{
    attempt *request = context;
    ckpt_op *op = &request->op;

    LIST_REMOVE(request, link);
    if (op->kind == CKPT_OP_DELETE && op->count > 1)
        delete_one_by_one(op);
    apply(op);
    trace("%s%s %s %s%s%s: %s", request->sender->name, request->exchange ? "" : " (late)",
          ckpt_op_activity(op), op->url, op->names ? op->names[0] : "",
          op->body && op->body->length == 0 ? " (empty)" : "",
          ckpt_status_name(ckpt_op_status(op)));
    if (is_change(op) && !op->error)
        network.changed(op);
    if (request->reply_is_lost && request->exchange)
        schedule(travel_time_us(request->sender), give_up_attempt, request->exchange);
    schedule(request->reply_is_lost ? 60 * SECOND : travel_time_us(request->sender), deliver_reply,
             request);
}

static bool
is_held_up(const ckpt_op *op)
{
    const char *text = network.conditions.held_text;

    return is_change(op) && chance(network.conditions.held_percent) &&
           (strstr(op->url, text) || strstr(ckpt_op_activity(op), text) ||
            (op->body && strstr(op->body->bytes, text)));
}

static void
send_attempt(void *context)
{
    exchange *each = context;
    attempt *request = each->attempt = new_attempt(each);
    uint64_t delay_us = travel_time_us(each->sender);

    if (is_held_up(&request->op))
        delay_us += random_below(ONE_OF(400, 2000, 5000) * MS);
    if (chance(network.conditions.fault_percent)) {
        request->reply_is_lost = chance(40);
        if (!request->reply_is_lost) {
            schedule(random_below(delay_us + 20 * MS), give_up_attempt, each);
            delay_us += 20 * MS + random_below(chance(50) ? SECOND : 30 * SECOND);
        }
    }
    LIST_INSERT_HEAD(&network.outbound, request, link);
    schedule(delay_us, arrive, request);
}

void
network_poll(void)
{
    for (exchange *each = LIST_FIRST(&network.exchanges); each;) {
        if (each->sender->crashed || (each->op->cancelled && *each->op->cancelled)) {
            fail_exchange(each, CKPT_CANCELLED);
            each = LIST_FIRST(&network.exchanges);
        } else {
            each = LIST_NEXT(each, link);
        }
    }
}

/* A storage's log context is its actor. The inspector has none, and is served immediately. */
// clang-format off
REPLACEMENT(void, ckpt_store_submit, (ckpt_store *store, ckpt_op *op))
// clang-format on
{
    actor *sender = store->observer->log_context;

    if (sender == NULL || sender->crashed || op->kind == CKPT_OP_REMOVE_FOLDERS) {
        if (sender == NULL)
            store_apply(op);
        else if (sender->crashed)
            ckpt_error_set(&op->error, CKPT_CANCELLED, "crashed");
        ckpt_op_complete(op);
        return;
    }

    exchange *made = allocate(sizeof *made);
    uint64_t end_us =
        op->deadline_ms ? op->deadline_ms * MS : now_us() + store->options->timeout_ms * MS;

    *made = (exchange){op, sender, .attempt = NULL};
    LIST_INSERT_HEAD(&network.exchanges, made, link);
    schedule(end_us - ckpt_min(end_us, now_us()), time_out, made);
    schedule(op->delay_ms * MS, send_attempt, made);
}
