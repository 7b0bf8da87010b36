#include "checkpoint/claim/purge_log.h"

#include "base/clock.h"
#include "base/digest.h"
#include "checkpoint/format/handle.h"
#include "checkpoint/format/layout.h"

#include <string.h>

#define SIZE_LIMIT (256 * CKPT_MIB)
#define LIFETIME_US (24 * 3600000000LL)

static const char LETTERS[] = "CKP";

/* A sweep is stored as a condemned purge of this one name. */
static const char ANY_NAME[CKPT_NAME_DIGITS + 1] = "********************************";

/* One purge as it is stored. */
typedef struct {
    const char *id;
    bool is_condemned;
    int64_t time_us;
    size_t count;
    const char *names; /* With nothing between them. */
} record;

static ckpt_register
log_of(ckpt_store *store, const char *job)
{
    /* Forgetting a damaged log is better than failing every later commit. */
    return (ckpt_register){
        .store = store,
        .letters = LETTERS,
        .resets_if_damaged = true,
        .fetch = {.kind = CKPT_OP_FETCH,
                  .url = ckpt_format("%s/" CKPT_CLAIMS "/" CKPT_PURGE_LOG, job),
                  .length = SIZE_LIMIT},
    };
}

static bool
read_record(ckpt_cursor *log, record *each)
{
    each->id = ckpt_cursor_bytes(log, CKPT_PURGE_ID_DIGITS);
    each->is_condemned = ckpt_cursor_integer(log, 1) != 0;
    each->time_us = (int64_t)ckpt_cursor_integer(log, 8);
    each->count = ckpt_cursor_integer(log, 4);
    each->names = ckpt_cursor_bytes(log, (uint64_t)each->count * CKPT_NAME_DIGITS);
    return !log->failed;
}

static void
write_record(ckpt_buffer *log, const record *each)
{
    if (each->count == 0)
        return;
    ckpt_buffer_add(log, each->id, CKPT_PURGE_ID_DIGITS);
    ckpt_buffer_add_integer(log, each->is_condemned, 1);
    ckpt_buffer_add_integer(log, (uint64_t)each->time_us, 8);
    ckpt_buffer_add_integer(log, each->count, 4);
    ckpt_buffer_add(log, each->names, each->count * CKPT_NAME_DIGITS);
}

static const char *
name_at(const record *each, size_t index, char name[CKPT_NAME_DIGITS + 1])
{
    memcpy(name, each->names + index * CKPT_NAME_DIGITS, CKPT_NAME_DIGITS);
    name[CKPT_NAME_DIGITS] = '\0';
    return name;
}

/* Writes the record with the names in `chosen` in place of its own, and frees `chosen`. */
static void
write_with_names(ckpt_buffer *log, record each, ckpt_buffer *chosen)
{
    each.names = chosen->data;
    each.count = chosen->length / CKPT_NAME_DIGITS;
    write_record(log, &each);
    log->failed |= chosen->failed;
    ckpt_buffer_free(chosen);
}

/* Writes the record with only its names that are in `set`, or with only those that are not. */
static void
write_filtered(ckpt_buffer *log, const record *each, ckpt_index *set, bool members)
{
    ckpt_buffer chosen = {0};
    char name[CKPT_NAME_DIGITS + 1];

    for (size_t i = 0; i < each->count; i++) {
        if ((ckpt_index_get(set, name_at(each, i, name)) != NULL) == members)
            ckpt_buffer_add(&chosen, name, CKPT_NAME_DIGITS);
    }
    write_with_names(log, *each, &chosen);
}

static bool
is_of(const record *each, const ckpt_purge *purge)
{
    return memcmp(each->id, purge->id, CKPT_PURGE_ID_DIGITS) == 0;
}

static ckpt_status
drop_purge(void *context, ckpt_cursor *old, ckpt_buffer *next, ckpt_error **error)
{
    const ckpt_purge *purge = context;

    (void)error;
    for (record each; read_record(old, &each);) {
        if (!is_of(&each, purge) && each.time_us > purge->now_us - LIFETIME_US)
            write_record(next, &each);
    }
    return CKPT_OK;
}

static ckpt_status
add_proposal(void *context, ckpt_cursor *old, ckpt_buffer *next, ckpt_error **error)
{
    const ckpt_purge *purge = context;
    ckpt_status status = drop_purge(context, old, next, error);
    ckpt_buffer names = {0};

    for (const ckpt_index_node *node = purge->names->head.next[0]; node; node = node->next[0])
        ckpt_buffer_add(&names, node->key, CKPT_NAME_DIGITS);
    write_with_names(next, (record){.id = purge->id, .time_us = purge->now_us}, &names);
    return status;
}

ckpt_status
ckpt_purge_propose(ckpt_purge *purge, ckpt_store *store, const char *job, ckpt_index *names,
                   int64_t now_us, const ckpt_deadline *deadline, ckpt_error **error)
{
    *purge = (ckpt_purge){.log = log_of(store, job), .now_us = now_us, .names = names};

    ckpt_status status = ckpt_random_hex(purge->id, CKPT_PURGE_ID_DIGITS, error);
    return status == CKPT_OK
               ? ckpt_register_update(&purge->log, add_proposal, purge, deadline, error)
               : status;
}

static ckpt_status
add_names(const record *each, ckpt_index *set, ckpt_index *only, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;
    char name[CKPT_NAME_DIGITS + 1];

    for (size_t i = 0; status == CKPT_OK && i < each->count; i++) {
        name_at(each, i, name);
        if (!only || ckpt_index_get(only, name))
            status = ckpt_index_put_key(set, name, error);
    }
    return status;
}

static ckpt_status
condemn(void *context, ckpt_cursor *old, ckpt_buffer *next, ckpt_error **error)
{
    ckpt_purge *purge = context;
    ckpt_index left = {0};
    ckpt_status status = CKPT_OK;

    for (record each; status == CKPT_OK && read_record(old, &each);) {
        if (!is_of(&each, purge)) {
            write_record(next, &each);
            continue;
        }
        each.is_condemned = true;
        write_filtered(next, &each, purge->names, true);
        status = add_names(&each, &left, purge->names, error);
    }
    ckpt_index_clear(purge->names, false);
    *purge->names = left;
    return status;
}

ckpt_status
ckpt_purge_condemn(ckpt_purge *purge, const ckpt_deadline *deadline, ckpt_error **error)
{
    return ckpt_register_update(&purge->log, condemn, purge, deadline, error);
}

ckpt_status
ckpt_purge_finish(ckpt_purge *purge, const ckpt_deadline *deadline, ckpt_error **error)
{
    return ckpt_register_update(&purge->log, drop_purge, purge, deadline, error);
}

void
ckpt_purge_clear(ckpt_purge *purge)
{
    ckpt_register_clear(&purge->log);
}

static bool
is_sweep(const record *each)
{
    return each->count == 1 && memcmp(each->names, ANY_NAME, CKPT_NAME_DIGITS) == 0;
}

static ckpt_status
add_sweep(void *context, ckpt_cursor *old, ckpt_buffer *next, ckpt_error **error)
{
    const ckpt_purge *purge = context;
    ckpt_status status = drop_purge(context, old, next, error);

    write_record(next, &(record){purge->id, true, purge->now_us, 1, ANY_NAME});
    return status;
}

ckpt_status
ckpt_sweep_announce(ckpt_store *store, const char *job, ckpt_sweep_entry *sweep,
                    const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_purge purge = {.log = log_of(store, job), .now_us = ckpt_store_now_us(store, job)};
    ckpt_cursor log = {0};
    ckpt_status status =
        sweep->id[0] ? CKPT_OK : ckpt_random_hex(sweep->id, CKPT_PURGE_ID_DIGITS, error);

    sweep->written_ms = ckpt_clock_ms();
    sweep->log_etag[0] = '\0';
    sweep->log_has_names = false;
    memcpy(purge.id, sweep->id, sizeof purge.id);
    if (status == CKPT_OK)
        status = ckpt_register_update(&purge.log, add_sweep, &purge, deadline, error);
    if (status == CKPT_OK)
        status = ckpt_register_accept(store, &purge.log.fetch, LETTERS, deadline, &log, error);
    if (status == CKPT_OK)
        memcpy(sweep->log_etag, purge.log.fetch.object.etag, CKPT_ETAG_SIZE);
    for (record each; read_record(&log, &each);)
        sweep->log_has_names |= !is_sweep(&each);
    ckpt_purge_clear(&purge);
    return status;
}

ckpt_status
ckpt_sweep_withdraw(ckpt_store *store, const char *job, const ckpt_sweep_entry *sweep,
                    const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_purge purge = {.log = log_of(store, job), .now_us = ckpt_store_now_us(store, job)};

    memcpy(purge.id, sweep->id, sizeof purge.id);
    ckpt_status status = ckpt_purge_finish(&purge, deadline, error);
    ckpt_purge_clear(&purge);
    return status;
}

typedef struct {
    ckpt_purge_query *query;
    ckpt_store *store;
    const char *job;
} reading;

static void
note_sweep(const reading *run, const record *each)
{
    const char *own = run->query->own_sweep;

    run->query->has_sweep |= is_sweep(each) &&
                             !(own && strncmp(own, each->id, CKPT_PURGE_ID_DIGITS) == 0) &&
                             each->time_us > ckpt_store_now_us(run->store, run->job) - LIFETIME_US;
}

static ckpt_status
veto(void *context, ckpt_cursor *old, ckpt_buffer *next, ckpt_error **error)
{
    const reading *run = context;
    ckpt_index *names = run->query->names;
    char name[CKPT_NAME_DIGITS + 1];

    for (record each; read_record(old, &each);) {
        for (size_t i = 0; names && each.is_condemned && i < each.count; i++) {
            if (ckpt_index_get(names, name_at(&each, i, name)))
                return ckpt_fail(error, CKPT_CONFLICT,
                                 "the shared state '%s' has been collected, as no checkpoint "
                                 "referenced it",
                                 name);
        }
        note_sweep(run, &each);
        if (each.is_condemned)
            write_record(next, &each);
        else if (names)
            write_filtered(next, &each, names, false);
    }
    return CKPT_OK;
}

static ckpt_status
list_names(void *context, ckpt_cursor *old, ckpt_buffer *next, ckpt_error **error)
{
    const reading *run = context;
    ckpt_status status = CKPT_OK;

    for (record each; status == CKPT_OK && read_record(old, &each);) {
        write_record(next, &each);
        note_sweep(run, &each);
        status = add_names(&each, run->query->names, NULL, error);
    }
    return status;
}

static ckpt_status
update_log(reading *run, ckpt_change_fn change, const ckpt_deadline *deadline, ckpt_error **error)
{
    ckpt_register log = log_of(run->store, run->job);
    ckpt_status status = ckpt_register_update(&log, change, run, deadline, error);

    ckpt_register_clear(&log);
    return status;
}

ckpt_status
ckpt_purges_veto(ckpt_store *store, const char *job, ckpt_purge_query *query,
                 const ckpt_deadline *deadline, ckpt_error **error)
{
    return update_log(&(reading){query, store, job}, veto, deadline, error);
}

ckpt_status
ckpt_purges_list(ckpt_store *store, const char *job, ckpt_purge_query *query,
                 const ckpt_deadline *deadline, ckpt_error **error)
{
    return update_log(&(reading){query, store, job}, list_names, deadline, error);
}
