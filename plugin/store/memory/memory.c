#include "store/memory/memory.h"

#include "base/clock.h"
#include "base/index.h"
#include "base/process.h"
#include "base/text.h"
#include "store/url.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* An object, or a part. Its bytes never change, so they are read with the lock released. */
typedef struct {
    atomic_size_t references;
    ckpt_object object;
    char bytes[];
} blob;

typedef struct {
    ckpt_object object;
    CKPT_ARRAY(blob *) parts;
} upload;

/* Guarded by CKPT_GLOBAL_MEMORY_STORE. */
static ckpt_index objects; /* Keyed by ckpt_url_place(). */
static ckpt_index uploads; /* Keyed by the place, a line break and the upload's id. */
static int64_t last_time_us;

/* Times are strictly increasing, so the time also serves as an ETag and as an upload's id. */
static void
set_time_and_etag(ckpt_object *object)
{
    int64_t now_us = ckpt_unix_time_us();

    object->time_us = last_time_us = now_us > last_time_us ? now_us : last_time_us + 1;
    (void)snprintf(object->etag, sizeof object->etag, "%" PRId64, object->time_us);
}

static ckpt_status
new_blob(uint64_t size, const ckpt_labels *labels, blob **made, ckpt_error **error)
{
    *made = malloc(sizeof **made + size);
    if (!*made)
        return ckpt_no_memory(error);
    atomic_init(&(*made)->references, 1);
    (*made)->object = (ckpt_object){.size = size};
    if (labels)
        (*made)->object.labels = *labels;
    return CKPT_OK;
}

static void
release(blob *each)
{
    if (each && --each->references == 0)
        free(each);
}

static ckpt_status
hold(const char *url, const char *if_match, blob **held, ckpt_error **error)
{
    ckpt_global_lock(CKPT_GLOBAL_MEMORY_STORE);
    *held = ckpt_index_get(&objects, ckpt_url_place(url));
    if (*held)
        (*held)->references++;
    ckpt_global_unlock(CKPT_GLOBAL_MEMORY_STORE);

    if (!*held)
        return ckpt_fail(error, CKPT_NOT_FOUND, "no such object");
    if (if_match && strcmp(if_match, (*held)->object.etag) != 0)
        return ckpt_fail(error, CKPT_CONFLICT, "it was replaced while it was being read");
    return CKPT_OK;
}

static ckpt_status
read_object(ckpt_op *op)
{
    blob *held;
    ckpt_status status = hold(op->url, op->if_match, &held, &op->error);

    if (status == CKPT_OK) {
        uint64_t size = held->object.size;

        op->object = held->object;
        if (op->kind == CKPT_OP_READ && op->offset < size) {
            op->received = ckpt_min(op->length, size - op->offset);
            status =
                op->consume(op->context, 0, held->bytes + op->offset, op->received, &op->error);
        } else if (op->kind == CKPT_OP_FETCH && size > op->length) {
            status = ckpt_fail(&op->error, CKPT_TOO_LARGE,
                               "it is larger than the limit of %" PRIu64 " bytes", op->length);
        } else if (op->kind == CKPT_OP_FETCH) {
            ckpt_buffer_add(&op->data, held->bytes, size);
            status = ckpt_buffer_check(&op->data, &op->error);
        }
    }
    release(held);
    return status;
}

/* The bytes that the operation writes, from its body or its source. */
static ckpt_status
gather(ckpt_op *op, blob **made)
{
    blob *source = NULL;
    ckpt_status status;

    if (op->body) {
        status = new_blob(op->body->length, op->labels, made, &op->error);
        return status == CKPT_OK ? ckpt_body_read(&(ckpt_body_pass){.body = op->body},
                                                  (*made)->bytes, op->body->length, &op->error)
                                 : status;
    }

    status = hold(op->source, op->if_match, &source, &op->error);
    if (status == CKPT_OK) {
        uint64_t length = op->kind == CKPT_OP_COPY ? source->object.size : op->length;

        status = op->offset + length > source->object.size
                     ? ckpt_fail(&op->error, CKPT_DAMAGED, "%s is too short", op->source)
                     : new_blob(length, op->labels, made, &op->error);
        if (status == CKPT_OK)
            memcpy((*made)->bytes, source->bytes + op->offset, length);
    }
    release(source);
    return status;
}

static ckpt_status
publish(ckpt_op *op, blob *made)
{
    const char *place = ckpt_url_place(op->url);
    const blob *old = ckpt_index_get(&objects, place);

    if (op->if_absent && old)
        return ckpt_fail(&op->error, CKPT_CONFLICT, "it exists already");
    if (op->if_match && (!old || strcmp(op->if_match, old->object.etag) != 0))
        return ckpt_fail(&op->error, CKPT_CONFLICT, "it has changed");

    ckpt_index_node *node = ckpt_index_add(&objects, place);
    if (!node)
        return ckpt_no_memory(&op->error);
    set_time_and_etag(&made->object);
    made->references++;
    release(node->value);
    node->value = made;
    op->object = made->object;
    return CKPT_OK;
}

static ckpt_status
list(ckpt_op *op, ckpt_index *index)
{
    const char *prefix = ckpt_url_place(op->url);
    size_t skip = strlen(prefix);
    size_t page_size = op->page_size ? op->page_size : 1000;
    const ckpt_entry *last = NULL;
    ckpt_object now;

    set_time_and_etag(&now);
    op->listing.store_time_us = now.time_us;
    for (ckpt_index_node *node = ckpt_index_seek(index, op->cursor ? op->cursor : prefix);
         node && ckpt_starts_with(node->key, prefix); node = node->next[0]) {
        const char *name = node->key + skip;
        size_t length = strcspn(name, op->recursive ? "\n" : "/");
        bool is_folder = name[length] == '/';

        if (is_folder && last && strncmp(last->name, name, length + 1) == 0)
            continue;
        if (op->listing.entries.count == page_size)
            return (op->next_cursor = strdup(node->key)) ? CKPT_OK : ckpt_no_memory(&op->error);

        ckpt_entry *entry = ckpt_listing_add(&op->listing, name, length + is_folder);
        if (!entry || (index == &uploads && !(entry->upload_id = strdup(name + length + 1))))
            return ckpt_no_memory(&op->error);
        const ckpt_object *object =
            index == &uploads ? &((upload *)node->value)->object : &((blob *)node->value)->object;
        entry->size = is_folder ? 0 : object->size;
        entry->time_us = object->time_us;
        entry->version = ckpt_etag_version(object->etag);
        last = entry;
    }
    return CKPT_OK;
}

static ckpt_status
delete_objects(ckpt_op *op)
{
    for (size_t i = 0; i < op->count; i++) {
        char *place = ckpt_format("%s%s", ckpt_url_place(op->url), op->names[i]);
        if (!place)
            return ckpt_no_memory(&op->error);
        release(ckpt_index_remove(&objects, place));
        free(place);
    }
    return CKPT_OK;
}

static ckpt_status
begin_upload(ckpt_op *op)
{
    upload *begun = calloc(1, sizeof *begun);
    ckpt_index_node *node = NULL;

    if (begun) {
        set_time_and_etag(&begun->object);
        begun->object.labels = op->labels ? *op->labels : (ckpt_labels){0};
        ckpt_buffer_add_text(&op->data, begun->object.etag);

        char *key = ckpt_format("%s\n%s", ckpt_url_place(op->url), begun->object.etag);
        node = key && !op->data.failed ? ckpt_index_add(&uploads, key) : NULL;
        free(key);
    }
    if (!node) {
        free(begun);
        return ckpt_no_memory(&op->error);
    }
    node->value = begun;
    return CKPT_OK;
}

static ckpt_status
add_part(ckpt_op *op, upload *open, blob *made)
{
    while (open->parts.count < op->part_number) {
        if (!ckpt_array_push(&open->parts))
            return ckpt_no_memory(&op->error);
    }
    made->references++;
    release(open->parts.items[op->part_number - 1]);
    open->parts.items[op->part_number - 1] = made;
    return CKPT_OK;
}

static ckpt_status
join_parts(ckpt_op *op, const upload *open)
{
    uint64_t size = 0;
    blob *whole;

    for (size_t i = 0; i < op->count; i++) {
        if (i >= open->parts.count || !open->parts.items[i])
            return ckpt_fail(&op->error, CKPT_REJECTED, "part %zu is missing", i + 1);
        size += open->parts.items[i]->object.size;
    }

    ckpt_status status = new_blob(size, &open->object.labels, &whole, &op->error);
    for (size_t i = 0, at = 0; status == CKPT_OK && i < op->count; i++) {
        memcpy(whole->bytes + at, open->parts.items[i]->bytes, open->parts.items[i]->object.size);
        at += open->parts.items[i]->object.size;
    }
    if (status == CKPT_OK)
        status = publish(op, whole);
    release(whole);
    return status;
}

static ckpt_status
continue_upload(ckpt_op *op, blob *made)
{
    char *key = ckpt_format("%s\n%s", ckpt_url_place(op->url), op->upload_id);
    upload *open = key ? ckpt_index_get(&uploads, key) : NULL;
    ckpt_status status = CKPT_OK;

    if (!key)
        status = ckpt_no_memory(&op->error);
    else if (!open && op->kind != CKPT_OP_UPLOAD_ABORT)
        status = ckpt_fail(&op->error, CKPT_NOT_FOUND, "no such upload");
    else if (open && made)
        status = add_part(op, open, made);
    else if (open && op->kind == CKPT_OP_UPLOAD_COMPLETE)
        status = join_parts(op, open);

    if (status == CKPT_OK && open && !made) {
        ckpt_index_remove(&uploads, key);
        for (size_t i = 0; i < open->parts.count; i++)
            release(open->parts.items[i]);
        free((void *)open->parts.items);
        free(open);
    }
    free(key);
    return status;
}

static ckpt_status
apply_locked(ckpt_op *op, blob *made)
{
    switch (op->kind) {
    case CKPT_OP_LIST:
        return list(op, &objects);
    case CKPT_OP_UPLOAD_LIST:
        return list(op, &uploads);
    case CKPT_OP_DELETE:
        return delete_objects(op);
    case CKPT_OP_UPLOAD_BEGIN:
        return begin_upload(op);
    default:
        return op->upload_id ? continue_upload(op, made) : made ? publish(op, made) : CKPT_OK;
    }
}

void
ckpt_memory_apply(ckpt_observer *observer, ckpt_op *op)
{
    blob *made = NULL;

    if (op->kind == CKPT_OP_REMOVE_FOLDERS)
        return;
    observer->requests++;
    ckpt_log(observer, CKPT_LOG_TRACE, "%s %s", ckpt_op_activity(op), op->url);
    if (op->kind == CKPT_OP_STAT || op->kind == CKPT_OP_FETCH || op->kind == CKPT_OP_READ) {
        read_object(op);
        observer->bytes_received += op->received + op->data.length;
    } else if ((!op->body && !op->source) || gather(op, &made) == CKPT_OK) {
        ckpt_global_lock(CKPT_GLOBAL_MEMORY_STORE);
        apply_locked(op, made);
        ckpt_global_unlock(CKPT_GLOBAL_MEMORY_STORE);
        observer->bytes_sent += op->body ? op->body->length : 0;
    }
    release(made);
}

/* The stores are global, so a storage's only state is its observer. */
static ckpt_status
open_memory(const ckpt_backend_services *services, void **state, ckpt_error **error)
{
    (void)error;
    *state = services->observer;
    return CKPT_OK;
}

static void
submit(void *observer, ckpt_op *op)
{
    ckpt_memory_apply(observer, op);
    ckpt_op_complete(op);
}

static ckpt_traits
traits(const char *url)
{
    (void)url;
    return (ckpt_traits){
        .keeps_labels = true, .lists_etags = true, .batch_delete = true, .server_side_copy = true};
}

const ckpt_backend ckpt_memory_backend = {
    .schemes = (const char *const[]){"mem", NULL},
    .has_buckets = true,
    .open = open_memory,
    .submit = submit,
    .traits = traits,
};
