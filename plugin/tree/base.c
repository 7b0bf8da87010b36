#include "tree/base.h"

#include "checkpoint/catalog/latest.h"
#include "tree/reader.h"
#include "tree/reusable.h"

#include <stdlib.h>
#include <string.h>

enum { OPEN_ATTEMPTS = 4 };

/* A *stretch* of chunks that touch takes a request to restore. A file may have one for each MiB,
 * and a few more. Past that, its short ones are sent again, which leaves it half as many at most.
 */
#define BYTES_PER_STRETCH CKPT_MIB
#define SHORT_STRETCH_BYTES (4 * CKPT_MIB)
enum { SPARE_STRETCHES = 16 };

typedef struct {
    ckpt_base *base;
    const bool *is_reusable; /* By reference in the manifest. */
} loader;

/* NULL unless the handle's object can be reused. The result is the same for all its ranges. */
static const ckpt_extent *
find_object(const loader *load, const ckpt_handle *handle)
{
    const ckpt_manifest *manifest = &load->base->completed->stored.manifest;
    const ckpt_reference *found = ckpt_manifest_find(manifest, &handle->extent);

    return found && load->is_reusable[found - manifest->references.items] ? &found->handle->extent
                                                                          : NULL;
}

/* Takes `handle`, which is NULL for content in chunks. */
static ckpt_status
add_content(ckpt_base *base, const ckpt_tree_entry *entry, ckpt_handle *handle, size_t first_chunk,
            ckpt_error **error)
{
    ckpt_stored_content *content = ckpt_array_push(&base->contents);

    if (!content) {
        ckpt_handle_release(handle);
        return ckpt_no_memory(error);
    }
    *content =
        (ckpt_stored_content){entry->attributes.size, .handle = handle, .first_chunk = first_chunk};
    memcpy(content->digest, entry->digest, TREE_DIGEST_SIZE);
    return CKPT_OK;
}

/* Here and below, a damaged record is passed over, so its file is sent again. */
static ckpt_status
add_whole(const loader *load, const ckpt_tree_entry *entry, ckpt_error **error)
{
    ckpt_handle *handle = NULL;

    if (ckpt_handle_decode(entry->payload, entry->payload_size, &handle, NULL) == CKPT_OK &&
        handle->extent.length == entry->attributes.size && find_object(load, handle))
        return add_content(load->base, entry, handle, 0, error);
    ckpt_handle_release(handle);
    return CKPT_OK;
}

bool
ckpt_stored_chunks_touch(const ckpt_stored_chunk *chunk, const ckpt_stored_chunk *next)
{
    return chunk->object == next->object &&
           chunk->offset + chunk->chunk.stored_size == next->offset;
}

static size_t
end_of_stretch(const ckpt_stored_chunk *chunks, size_t first, size_t count)
{
    while (++first < count && ckpt_stored_chunks_touch(&chunks[first - 1], &chunks[first]))
        continue;
    return first;
}

static void
limit_stretches(const ckpt_chunk_list *list, ckpt_stored_chunk *chunks)
{
    size_t stretches = 0;

    for (size_t i = 0; i < list->count; i = end_of_stretch(chunks, i, list->count))
        stretches++;
    if (stretches <= list->size / BYTES_PER_STRETCH + SPARE_STRETCHES)
        return;
    for (size_t i = 0, end; i < list->count; i = end) {
        end = end_of_stretch(chunks, i, list->count);
        for (size_t each = i;
             each < end && ckpt_chunks_span(list, i, end - i) < SHORT_STRETCH_BYTES; each++)
            chunks[each].object = NULL;
    }
}

static ckpt_status
add_chunks(const loader *load, const ckpt_tree_entry *entry, const ckpt_chunk_list *list,
           ckpt_error **error)
{
    ckpt_base *base = load->base;
    size_t first = base->chunks.count;

    for (const ckpt_chunk_run *run = list->runs.items; run < list->runs.items + list->runs.count;
         run++) {
        const ckpt_extent *object = find_object(load, run->handle);
        uint64_t offset = run->handle->extent.offset;

        for (size_t i = run->first; i < run->first + run->count;
             offset += list->chunks[i++].stored_size) {
            ckpt_stored_chunk *stored = ckpt_array_push(&base->chunks);

            if (!stored)
                return ckpt_no_memory(error);
            *stored = (ckpt_stored_chunk){list->chunks[i], object, offset};
        }
    }
    limit_stretches(list, &base->chunks.items[first]);
    for (size_t i = first; i < base->chunks.count; i++) {
        if (!base->chunks.items[i].object)
            return CKPT_OK;
    }
    return list->bits == ckpt_chunk_bits(list->size) ? add_content(base, entry, NULL, first, error)
                                                     : CKPT_OK;
}

static ckpt_status
add_entry(const loader *load, const ckpt_tree_entry *entry, ckpt_error **error)
{
    ckpt_chunk_list list;

    if (entry->stamp && !ckpt_stamps_add(&load->base->stamps, entry))
        return ckpt_no_memory(error);
    if (!ckpt_tree_has_chunks(entry))
        return add_whole(load, entry, error);

    ckpt_status status = ckpt_chunks_decode(entry, &list, NULL) == CKPT_OK
                             ? add_chunks(load, entry, &list, error)
                             : CKPT_OK;
    ckpt_chunks_clear(&list);
    return status;
}

static ckpt_status
read_contents(const ckpt_tree_call *call, bool needs_home, ckpt_base *base, ckpt_error **error)
{
    bool *is_reusable = NULL;
    ckpt_tree_reader reader;
    ckpt_status status = ckpt_tree_reader_open(base->completed, call->deadline, &reader, error);

    if (status == CKPT_OK)
        status = ckpt_find_reusable(call, base->completed, needs_home, &is_reusable, error);
    while (status == CKPT_OK && !reader.parser.is_finished) {
        ckpt_tree_entry entry;

        if ((status = ckpt_tree_reader_next(&reader, &entry)) == CKPT_OK && entry.digest)
            status = add_entry(&(loader){base, is_reusable}, &entry, error);
    }
    ckpt_tree_reader_close(&reader);
    free(is_reusable);
    return status == CKPT_OK ? status
                             : ckpt_tree_wrap(error, status, "'%s'", base->completed->info.pointer);
}

/* Another saver's retention may dispose the latest checkpoint during the read. A newer one then
 * exists. */
static ckpt_status
read_latest(const ckpt_tree_call *call, bool needs_home, ckpt_base *base, ckpt_error **error)
{
    ckpt_status status = CKPT_NOT_FOUND;

    for (int i = 0; i < OPEN_ATTEMPTS && status == CKPT_NOT_FOUND; i++) {
        if ((status = ckpt_latest_of_own_job(call->storage, call->deadline, &base->completed,
                                             error)) != CKPT_OK)
            break;
        if ((status = read_contents(call, needs_home, base, error)) != CKPT_OK)
            ckpt_base_close(base);
    }
    return status;
}

static int
compare_sizes(const void *left, const void *right)
{
    const ckpt_stored_content *a = left;
    const ckpt_stored_content *b = right;

    return a->size != b->size ? (a->size > b->size) - (a->size < b->size) : !a->handle - !b->handle;
}

static int
compare_contents(const void *left, const void *right)
{
    const ckpt_stored_content *a = left;
    const ckpt_stored_content *b = right;
    int order = compare_sizes(a, b);

    return order ? order : memcmp(a->digest, b->digest, TREE_DIGEST_SIZE);
}

static int
compare_digest_to(const void *digest, const void *element)
{
    return memcmp(digest, (*(const ckpt_stored_chunk *const *)element)->chunk.digest,
                  TREE_DIGEST_SIZE);
}

static int
compare_chunks(const void *left, const void *right)
{
    const ckpt_stored_chunk *a = *(const ckpt_stored_chunk *const *)left;
    const ckpt_stored_chunk *b = *(const ckpt_stored_chunk *const *)right;
    int order = compare_digest_to(a->chunk.digest, right);

    return order ? order : (a > b) - (a < b);
}

/* Of equal chunks only the first is indexed. The others are reached as its successors. */
static ckpt_status
make_indexes(ckpt_base *base, ckpt_error **error)
{
    const ckpt_stored_chunk **all = base->by_digest =
        calloc(base->chunks.count + 1, sizeof(ckpt_stored_chunk *));
    size_t count = 0;

    if (!all)
        return ckpt_no_memory(error);
    if (base->contents.count > 0)
        qsort(base->contents.items, base->contents.count, sizeof *base->contents.items,
              compare_contents);
    for (size_t i = 0; i < base->chunks.count; i++) {
        if (base->chunks.items[i].object)
            all[count++] = &base->chunks.items[i];
    }
    qsort((void *)all, count, sizeof(ckpt_stored_chunk *), compare_chunks);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 ||
            compare_digest_to(all[i]->chunk.digest, (void *)&all[base->reusable_chunks - 1]) != 0)
            all[base->reusable_chunks++] = all[i];
    }
    return CKPT_OK;
}

ckpt_status
ckpt_base_open(const ckpt_tree_call *call, bool needs_home, ckpt_base *base, ckpt_error **error)
{
    *base = (ckpt_base){0};

    /* An unreadable base must not prevent a new checkpoint. */
    ckpt_status status = read_latest(call, needs_home, base, error);
    if (ckpt_tree_is_unreadable(status))
        ckpt_tree_warn(&call->storage->observer,
                       "sending every file, as the latest checkpoint cannot be reused: %s",
                       (*error)->message);
    if (ckpt_tree_is_unreadable(status) || status == CKPT_NOT_FOUND)
        return CKPT_OK;
    return status == CKPT_OK ? make_indexes(base, error)
                             : ckpt_error_wrap(error, status, "looking for files to reuse");
}

const ckpt_stored_content *
ckpt_base_find(const ckpt_base *base, uint64_t size, bool in_chunks, const uint8_t *digest)
{
    ckpt_handle any;
    ckpt_stored_content wanted = {size, .handle = in_chunks ? NULL : &any};

    if (base->contents.count == 0)
        return NULL;
    if (digest)
        memcpy(wanted.digest, digest, TREE_DIGEST_SIZE);
    return bsearch(&wanted, base->contents.items, base->contents.count, sizeof wanted,
                   digest ? compare_contents : compare_sizes);
}

const ckpt_stored_chunk *
ckpt_base_find_chunk(const ckpt_base *base, const uint8_t *digest,
                     const ckpt_stored_chunk *previous)
{
    const ckpt_stored_chunk *next = previous ? previous + 1 : NULL;

    if (base->reusable_chunks == 0)
        return NULL;
    if (next && next < base->chunks.items + base->chunks.count && next->object &&
        memcmp(next->chunk.digest, digest, TREE_DIGEST_SIZE) == 0)
        return next;

    const ckpt_stored_chunk *const *found = (const ckpt_stored_chunk *const *)bsearch(
        digest, (void *)base->by_digest, base->reusable_chunks, sizeof(ckpt_stored_chunk *),
        compare_digest_to);
    return found ? *found : NULL;
}

void
ckpt_base_close(ckpt_base *base)
{
    for (size_t i = 0; i < base->contents.count; i++)
        ckpt_handle_release(base->contents.items[i].handle);
    free(base->contents.items);
    free(base->chunks.items);
    free((void *)base->by_digest);
    ckpt_stamps_clear(&base->stamps);
    ckpt_completed_release(base->completed);
    *base = (ckpt_base){0};
}
