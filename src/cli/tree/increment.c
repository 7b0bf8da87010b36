/* Indexes the latest checkpoint's files by content, for an incremental save to reuse. */
#include "cli/tree/increment.h"

#include "cli/base/interrupt.h"
#include "cli/base/output.h"
#include "cli/base/stored.h"
#include "cli/base/text.h"
#include "cli/base/url.h"
#include "cli/tree/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OPEN_ATTEMPTS = 4, FIRST_CAPACITY = 256, CHECK_BATCH = 4096 };

struct stored_content {
    uint64_t size;
    unsigned char digest[TREE_DIGEST_SIZE];
    uint32_t handle_size;
    uint32_t pack_offset;
    bool is_packed;
    bool is_listed;  /* Its object exists, and is large enough to hold it. */
    bool is_changed; /* Its object was written after the commit, and not yet found sound. */
    bool is_archived;
    bool is_sparse; /* Less than half of its pack is still referenced. */

    /* The handle's bytes, and then its object's name in the job's shared folder. */
    char handle[];
};

static const char *
name_of(const stored_content *content)
{
    return content->handle + content->handle_size;
}

/* ---- Orders ---------------------------------------------------------------------------------- */

/* qsort() and bsearch() pass pointers to the elements of `contents`. */
static const stored_content *
content_at(const void *element)
{
    return *(const stored_content *const *)element;
}

static int
compare_name_to(const void *name, const void *element)
{
    return strcmp(name, name_of(content_at(element)));
}

static int
compare_places(const void *left, const void *right)
{
    uint32_t offset = content_at(left)->pack_offset;
    uint32_t other = content_at(right)->pack_offset;
    int order = compare_name_to(name_of(content_at(left)), right);

    return order != 0 ? order : (offset > other) - (offset < other);
}

static int
compare_size_to(const void *key, const void *element)
{
    uint64_t size = *(const uint64_t *)key;

    return (size > content_at(element)->size) - (size < content_at(element)->size);
}

static int
compare_content_to(const void *key, const void *element)
{
    const stored_content *content = key;
    int order = compare_size_to(&content->size, element);

    return order != 0 ? order
                      : memcmp(content->digest, content_at(element)->digest, TREE_DIGEST_SIZE);
}

static int
compare_contents(const void *left, const void *right)
{
    return compare_content_to(content_at(left), right);
}

/* Sort, and keep one of each run of equals. */
static void
sort_distinct(save_base *base, int (*compare)(const void *, const void *))
{
    stored_content **contents = base->contents;
    size_t kept = 1;

    if (base->count == 0)
        return;
    qsort((void *)contents, base->count, sizeof(stored_content *), compare);
    for (size_t i = 1; i < base->count; i++) {
        if (compare((void *)&contents[kept - 1], (void *)&contents[i]) == 0)
            free(contents[i]);
        else
            contents[kept++] = contents[i];
    }
    base->count = kept;
}

static stored_content *
find(const save_base *base, const void *key, int (*compare)(const void *, const void *))
{
    stored_content **found = NULL;

    if (base->count > 0)
        found = (stored_content **)bsearch(key, (void *)base->contents, base->count,
                                           sizeof(stored_content *), compare);
    return found != NULL ? *found : NULL;
}

/* ---- Opening --------------------------------------------------------------------------------- */

static ckpt_status
add_content(save_base *base, const tree_entry *entry, const ckpt_place *place, const char *name,
            cli_failure *failure)
{
    stored_content *content;

    if (base->count == base->capacity) {
        size_t capacity = base->capacity > 0 ? 2 * base->capacity : FIRST_CAPACITY;
        void *larger = reallocarray((void *)base->contents, capacity, sizeof(stored_content *));

        if (larger == NULL)
            return fail_no_memory(failure);
        base->contents = (stored_content **)larger;
        base->capacity = capacity;
    }
    content = malloc(sizeof *content + entry->payload_size + strlen(name) + 1);
    if (content == NULL)
        return fail_no_memory(failure);
    *content = (stored_content){.size = entry->attributes.size,
                                .handle_size = (uint32_t)entry->payload_size,
                                .pack_offset = (uint32_t)place->offset,
                                .is_packed = place->is_packed != 0};
    memcpy(content->digest, entry->digest, TREE_DIGEST_SIZE);
    memcpy(content->handle, entry->payload, entry->payload_size);
    memcpy(content->handle + entry->payload_size, name, strlen(name) + 1);
    base->contents[base->count++] = content;
    return CKPT_OK;
}

/* Only the job's own shared state is reused. A damaged handle is skipped, so its file is uploaded
 * again. */
static ckpt_status
add_if_reusable(save_base *base, const tree_entry *entry, cli_failure *failure)
{
    static const char shared[] = "shared/";
    const char *job = ckpt->completed->info(base->completed)->job_url;
    const ckpt_origin origin = {.size = sizeof origin, .completed = base->completed};
    ckpt_place place = {.size = sizeof place};
    ckpt_handle *handle = NULL;
    ckpt_status status =
        ckpt->handle->from_bytes(entry->payload, entry->payload_size, &handle, NULL);

    if (status == CKPT_OK)
        status = ckpt->handle->locate(handle, &origin, &place, NULL);
    ckpt->handle->free(handle);

    const char *path = status == CKPT_OK ? url_below(place.url, job) : NULL;
    if (path == NULL || !text_starts_with(path, shared) || place.offset > UINT32_MAX)
        return CKPT_OK;
    return add_content(base, entry, &place, path + strlen(shared), failure);
}

static ckpt_status
read_contents(cli_session *session, save_base *base, cli_failure *failure)
{
    tree_reader reader;
    ckpt_status status = tree_reader_open(session, base->completed, &reader, failure);

    while (status == CKPT_OK && !reader.parser.is_finished) {
        tree_entry entry;

        status = interrupt_check(failure);
        if (status == CKPT_OK)
            status = tree_parse_entry(&reader.parser, &entry);
        if (status == CKPT_OK && entry.digest != NULL)
            status = add_if_reusable(base, &entry, failure);
        if (status == CKPT_OK && entry.stamp != NULL && !stamps_add(&base->stamps, &entry))
            status = fail_no_memory(failure);
    }
    tree_reader_close(&reader);
    if (status != CKPT_OK)
        fail(failure, status, "'%s'", ckpt->completed->info(base->completed)->pointer);
    return status;
}

/* CKPT_NOT_FOUND leaves the base empty. Another saver's retention may dispose the latest checkpoint
 * during the read; a newer one then exists, so try again. */
static ckpt_status
read_latest(cli_session *session, save_base *base, cli_failure *failure)
{
    ckpt_status status = CKPT_NOT_FOUND;

    for (int i = 0; i < OPEN_ATTEMPTS && status == CKPT_NOT_FOUND; i++) {
        failure_clear(failure);
        status = stored_latest(session, NULL, &base->completed, failure);
        if (status != CKPT_OK)
            break;
        status = read_contents(session, base, failure);
        if (status != CKPT_OK)
            base_close(base);
    }
    return status;
}

typedef struct base_listing {
    const save_base *base;
    int64_t commit_time_ms;
} base_listing;

static int
note_commit_time(void *context, const ckpt_object_info *info)
{
    base_listing *listing = context;
    bool is_metadata = strcmp(info->name, "_metadata") == 0;

    if (is_metadata)
        listing->commit_time_ms = info->time_ms;
    return is_metadata;
}

static int
note_listed(void *context, const ckpt_object_info *info)
{
    const base_listing *listing = context;
    const save_base *base = listing->base;
    stored_content **end = base->contents + base->count;
    stored_content **first = (stored_content **)bsearch(
        info->name, (void *)base->contents, base->count, sizeof(stored_content *), compare_name_to);
    stored_content **last;
    uint64_t used = 0;

    if (first == NULL || info->is_folder)
        return 0;
    while (first > base->contents && compare_name_to(info->name, (void *)(first - 1)) == 0)
        first--;
    for (last = first; last < end && compare_name_to(info->name, (void *)last) == 0; last++)
        used += (*last)->size;

    /* One reused file keeps its whole pack alive, so upload the files of a mostly unused pack
     * again. */
    for (; first < last; first++) {
        stored_content *content = *first;

        content->is_listed = content->is_packed
                                 ? content->pack_offset + content->size <= info->length
                                 : content->size == info->length;
        content->is_changed = info->time_ms > listing->commit_time_ms;
        content->is_archived = CKPT_HAS(ckpt_object_info, info, is_archived) && info->is_archived;
        content->is_sparse = content->is_listed && used < info->length / 2;
    }
    return 0;
}

/* Both times come from listings, since a look-up of one object gives only whole seconds. A base
 * that was disposed meanwhile has only that time, so it gets the end of its second. */
static ckpt_status
list_objects(cli_session *session, save_base *base, cli_failure *failure)
{
    const ckpt_checkpoint_info *info = ckpt->completed->info(base->completed);
    base_listing listing = {base, info->time_ms / 1000 * 1000 + 999};
    ckpt_status status;
    char *folder;

    if (asprintf(&folder, "%s/shared", info->job_url) < 0)
        return fail_no_memory(failure);
    sort_distinct(base, compare_places);
    status = ckpt->objects->list(session->storage, info->pointer, 0, note_commit_time, &listing,
                                 &session->call, &failure->cause);
    if (status == CKPT_OK)
        status = ckpt->objects->list(session->storage, folder, 0, note_listed, &listing,
                                     &session->call, &failure->cause);
    free(folder);
    return status;
}

typedef struct content_check {
    stored_content *contents[CHECK_BATCH];
    ckpt_handle *handles[CHECK_BATCH];
    size_t count;
} content_check;

static int
open_nothing(void *context, size_t index, int *fd, uint64_t *offset)
{
    (void)context;
    (void)index;
    *fd = -1;
    *offset = 0;
    return 0;
}

static int
note_checked(void *context, size_t index, int fd, ckpt_status status)
{
    const content_check *check = context;

    (void)fd;
    check->contents[index]->is_changed = status != CKPT_OK;
    return 0;
}

/* A plain copy of a job gives its objects later times, just as overwriting does, so only their
 * checksums tell. The first failure ends the check, and what it did not reach is sent again. */
static ckpt_status
check_changed(cli_session *session, save_base *base, cli_failure *failure)
{
    content_check *check = calloc(1, sizeof *check);
    const ckpt_origin origin = {.size = sizeof origin, .completed = base->completed};
    const ckpt_sink sink = {
        .size = sizeof sink, .context = check, .open = open_nothing, .close = note_checked};
    ckpt_status status = CKPT_OK;

    if (check == NULL)
        return fail_no_memory(failure);
    for (size_t next = 0; status == CKPT_OK && next < base->count;) {
        for (; next < base->count && check->count < CHECK_BATCH; next++) {
            stored_content *content = base->contents[next];

            if (content->is_changed && content->is_listed && !content->is_archived &&
                ckpt->handle->from_bytes(content->handle, content->handle_size,
                                         &check->handles[check->count], NULL) == CKPT_OK)
                check->contents[check->count++] = content;
        }
        if (check->count > 0)
            status = ckpt->handle->read_into(check->handles, check->count, &origin, &sink,
                                             &session->call, NULL);
        while (check->count > 0)
            ckpt->handle->free(check->handles[--check->count]);
    }
    free(check);
    return interrupt_check(failure);
}

static void
warn_of_unusable(const save_base *base, size_t count, const char *reason)
{
    if (count > 0)
        output_note("warning: %zu of the shared objects of '%s' cannot be reused: %s", count,
                    ckpt->completed->info(base->completed)->pointer, reason);
}

/* Reusing an object that cannot be restored would pass the damage on to every later checkpoint. */
static void
drop_unusable(save_base *base)
{
    size_t kept = 0, lost = 0, archived = 0, changed = 0;

    for (size_t i = 0; i < base->count; i++) {
        stored_content *content = base->contents[i];

        if (!content->is_listed) {
            lost++;
        } else if (content->is_archived) {
            archived++;
        } else if (content->is_changed) {
            changed++;
        } else if (!content->is_sparse) {
            base->contents[kept++] = content;
            continue;
        }
        free(content);
    }
    base->count = kept;
    warn_of_unusable(base, lost, "missing from its job's folder, or of the wrong size");
    warn_of_unusable(base, archived, "archived");
    warn_of_unusable(base, changed, "modified after its commit");
}

ckpt_status
base_open(cli_session *session, save_base *base, cli_failure *failure)
{
    ckpt_status status;

    *base = (save_base){0};
    status = read_latest(session, base, failure);

    /* An unreadable base must not prevent a new checkpoint, so only warn. */
    if (stored_is_unreadable(status)) {
        fail(failure, status, "sending every file, as the latest checkpoint cannot be reused");
        output_warning(failure);
    }
    if (stored_is_unreadable(status) || status == CKPT_NOT_FOUND)
        return failure_dismiss(failure);
    if (status == CKPT_OK && base->count > 0)
        status = list_objects(session, base, failure);
    if (status == CKPT_OK)
        status = check_changed(session, base, failure);
    if (status != CKPT_OK)
        return fail(failure, status, "looking for files to reuse");
    drop_unusable(base);
    sort_distinct(base, compare_contents);
    return CKPT_OK;
}

void
base_close(save_base *base)
{
    for (size_t i = 0; i < base->count; i++)
        free(base->contents[i]);
    free((void *)base->contents);
    stamps_clear(&base->stamps);
    ckpt->completed->free(base->completed);
    *base = (save_base){0};
}

/* ---- Reusing --------------------------------------------------------------------------------- */

bool
base_has_size(const save_base *base, uint64_t size)
{
    return find(base, &size, compare_size_to) != NULL;
}

ckpt_status
base_reuse(const save_base *base, uint64_t size, const unsigned char digest[TREE_DIGEST_SIZE],
           ckpt_metadata *metadata, ckpt_handle **handle, cli_failure *failure)
{
    stored_content wanted = {.size = size};
    const stored_content *found;
    ckpt_status status;

    *handle = NULL;
    memcpy(wanted.digest, digest, TREE_DIGEST_SIZE);
    found = find(base, &wanted, compare_content_to);
    if (found == NULL)
        return CKPT_OK;

    status = ckpt->handle->from_bytes(found->handle, found->handle_size, handle, &failure->cause);
    if (status == CKPT_OK && ckpt->handle->length(*handle) != size)
        status = CKPT_DAMAGED;
    if (status == CKPT_OK)
        status = ckpt->metadata->declare(metadata, base->completed, handle, 1, &failure->cause);
    if (status == CKPT_OK)
        return CKPT_OK;
    ckpt->handle->free(*handle);
    *handle = NULL;

    /* The handle is damaged, or its state would be deleted with the base. Upload the file
     * instead. */
    if (status != CKPT_DAMAGED && status != CKPT_INVALID)
        return status;
    return failure_dismiss(failure);
}
