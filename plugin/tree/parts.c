#include "tree/parts.h"

#include "checkpoint/format/names.h"
#include "store/folder.h"
#include "store/url.h"
#include "tree/attributes.h"
#include "tree/chunks.h"
#include "tree/commit.h"
#include "tree/meta.h"
#include "tree/output.h"
#include "tree/reader.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    ckpt_parts *parts;
    ckpt_op *fetches; /* One for each part, with its name as the `context`. */
    ckpt_tree_output output;
    ckpt_tree_writer writer;
} joining;

static ckpt_status
check_names(const char *const *names, ckpt_error **error)
{
    ckpt_index seen = {0};
    ckpt_status status =
        names[0] ? CKPT_OK : ckpt_fail(error, CKPT_INVALID, "a checkpoint needs at least one part");

    for (const char *const *name = names; status == CKPT_OK && *name; name++) {
        if ((status = ckpt_check_part_name(*name, error)) == CKPT_OK)
            status =
                ckpt_index_get(&seen, *name)
                    ? ckpt_tree_fail(error, CKPT_INVALID, "the part '%s' is named twice", *name)
                    : ckpt_index_put_key(&seen, *name, error);
    }
    ckpt_index_clear(&seen, false);
    return status;
}

static ckpt_status
add_name(ckpt_parts *parts, const char *name, ckpt_error **error)
{
    char object[CKPT_NAME_DIGITS + 1];
    ckpt_status status = ckpt_ticket_object(&parts->ticket, name, object, error);

    if (status != CKPT_OK)
        return status;

    ckpt_index_node *node = ckpt_index_add(&parts->names, object);
    if (node && node->value)
        return ckpt_tree_fail(error, CKPT_INVALID,
                              "the part '%s' has the hash of another; rename it", name);
    parts->count++;
    return node && (node->value = strdup(name)) ? CKPT_OK : ckpt_no_memory(error);
}

ckpt_status
ckpt_parts_begin(ckpt_tree_call *call, const char *const *names, ckpt_parts **parts,
                 ckpt_error **error)
{
    ckpt_status status = check_names(names, error);

    if (status != CKPT_OK)
        return status;

    ckpt_parts *made = calloc(1, sizeof *made);
    status = made ? ckpt_tree_claim(call, -1, &made->location, error) : ckpt_no_memory(error);
    if (status != CKPT_OK) {
        call->storage->observer.failed_commits++;
        free(made);
        return status;
    }
    made->location->pins.inherits_below = made->location->id;
    ckpt_location_publish_pins(made->location);
    made->ticket.id = made->location->id;
    ckpt_text_copy(made->ticket.writer, sizeof made->ticket.writer,
                   ckpt_lease_token(made->location->lease)->writer);
    ckpt_ticket_format(&made->ticket, made->ticket_text);
    for (const char *const *name = names; status == CKPT_OK && *name; name++)
        status = add_name(made, *name, error);
    if (status == CKPT_OK)
        *parts = made;
    else
        ckpt_parts_close(call, made, NULL);
    return status;
}

/* A part that a worker saved, and that the commit would leave out, is state lost in silence. */
static ckpt_status
refuse_strays(ckpt_parts *parts, const ckpt_listing *objects, ckpt_error **error)
{
    for (size_t i = 0; i < objects->entries.count; i++) {
        const char *name = objects->entries.items[i].name;

        if (ckpt_name_is_ours(name) && !ckpt_index_get(&parts->names, name))
            return ckpt_fail(error, CKPT_INVALID,
                             "a worker has saved a part that the checkpoint was not begun with");
    }
    return CKPT_OK;
}

static ckpt_status
check_fetched(const joining *run, const ckpt_op *fetch, ckpt_error **error)
{
    if (ckpt_op_status(fetch) != CKPT_NOT_FOUND)
        return ckpt_error_copy(fetch->error, error);

    /* Parts are also missing when the checkpoint has been disposed, and then that is the cause. */
    const ckpt_location *location = run->parts->location;
    const ckpt_deadline *deadline = run->output.call->deadline;
    ckpt_status status = ckpt_location_check_claim(location, deadline, error);
    return status != CKPT_OK
               ? ckpt_location_explain(location, status, deadline, error)
               : ckpt_tree_fail(error, CKPT_INVALID, "the part '%s' has not been saved",
                                (const char *)fetch->context);
}

static ckpt_status
fetch_parts(const joining *run, ckpt_error **error)
{
    const ckpt_tree_call *call = run->output.call;
    ckpt_parts *parts = run->parts;
    const char *folder = parts->location->resolver.folder;
    ckpt_listing objects = {0};
    ckpt_folder_request listing;
    ckpt_op *fetch = run->fetches;

    for (const ckpt_index_node *node = parts->names.head.next[0]; node; node = node->next[0]) {
        *fetch = (ckpt_op){.kind = CKPT_OP_FETCH,
                           .url = ckpt_url_child(folder, node->key),
                           .length = CKPT_PART_RECORDS_LIMIT,
                           .context = node->value};
        if (!fetch++->url)
            return ckpt_no_memory(error);
    }
    ckpt_folder_list_begin(
        call->storage->store,
        &(ckpt_folder_query){folder, CKPT_LIST_CHILDREN, &objects, parts->ticket.writer}, 1,
        call->deadline, &listing);

    ckpt_status status =
        ckpt_store_run_all(call->storage->store, run->fetches, parts->count, call->deadline, error);
    status = ckpt_folder_list_end(&listing, status, call->deadline, error);
    for (size_t i = 0; status == CKPT_OK && i < parts->count; i++)
        status = check_fetched(run, &run->fetches[i], error);
    if (status == CKPT_OK)
        status = refuse_strays(parts, &objects, error);
    ckpt_listing_clear(&objects);
    return status;
}

static ckpt_status
write_header(joining *run, const ckpt_buffer *meta, ckpt_error **error)
{
    uint32_t version = meta->length > 0 ? TREE_VERSION_CHUNKS : TREE_VERSION_PLAIN;
    uint64_t total_bytes = 0;
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < run->parts->count; i++) {
        ckpt_tree_reader reader;

        status = ckpt_tree_reader_open_bytes(&run->fetches[i].data, run->output.call->deadline,
                                             &reader, error);
        if (status != CKPT_OK)
            ckpt_tree_wrap(error, status, "the part '%s'", (const char *)run->fetches[i].context);
        version = (uint32_t)ckpt_max(version, reader.parser.version);
        total_bytes += reader.parser.total_bytes;
        ckpt_tree_reader_close(&reader);
    }
    return status == CKPT_OK ? ckpt_tree_write_header(&run->writer, version, total_bytes,
                                                      meta->data, meta->length)
                             : status;
}

static ckpt_status
declare_content(joining *run, const ckpt_tree_entry *entry, ckpt_error **error)
{
    ckpt_chunk_list list = {0};
    ckpt_handle *handle = NULL;
    ckpt_status status =
        ckpt_tree_has_chunks(entry)
            ? ckpt_chunks_decode(entry, &list, error)
            : ckpt_handle_decode(entry->payload, entry->payload_size, &handle, error);

    if (handle)
        status = ckpt_tree_output_declare(&run->output, NULL, handle);
    for (size_t i = 0; status == CKPT_OK && i < list.runs.count; i++)
        status = ckpt_tree_output_declare(&run->output, NULL, list.runs.items[i].handle);
    ckpt_handle_release(handle);
    ckpt_chunks_clear(&list);
    return status;
}

/* A record has only its own name, so it moves into the part's folder as it is, unless it is a hard
 * link. */
static ckpt_status
join_entry(joining *run, const char *part, ckpt_tree_entry entry, size_t depth, ckpt_error **error)
{
    char target[TREE_MAX_PATH + 1];

    if (strlen(part) + 1 + strlen(entry.path) > TREE_MAX_PATH || depth >= TREE_MAX_DEPTH)
        return ckpt_tree_fail(error, CKPT_TOO_LARGE,
                              "in its folder, a path would pass %d bytes or %d levels: '%s'",
                              TREE_MAX_PATH, TREE_MAX_DEPTH, entry.path);
    if (entry.path[0] == '\0')
        entry.path = part;
    if (entry.kind == TREE_HARD_LINK) {
        (void)snprintf(target, sizeof target, "%s/%s", part, (const char *)entry.payload);
        entry.payload = target;
        entry.payload_size = strlen(target);
    }

    ckpt_status status =
        ckpt_tree_stored_bytes(&entry) > 0 ? declare_content(run, &entry, error) : CKPT_OK;
    return status == CKPT_OK ? ckpt_tree_write_entry(&run->writer, &entry) : status;
}

static ckpt_status
join_part(joining *run, const ckpt_op *fetch, ckpt_error **error)
{
    const char *part = fetch->context;
    ckpt_tree_entry entry = {.kind = TREE_FOLDER, .path = part};
    ckpt_tree_reader reader;
    ckpt_status status =
        ckpt_tree_reader_open_bytes(&fetch->data, run->output.call->deadline, &reader, error);

    if (status == CKPT_OK)
        status = ckpt_tree_write_entry(&run->writer, &entry);
    while (status == CKPT_OK && !reader.parser.is_finished &&
           (status = ckpt_tree_reader_next(&reader, &entry)) == CKPT_OK)
        status = join_entry(run, part, entry, reader.parser.depth, error);
    ckpt_tree_reader_close(&reader);
    return status == CKPT_OK ? status : ckpt_tree_wrap(error, status, "the part '%s'", part);
}

/* What a failure leaves goes with the checkpoint's folder. */
static void
delete_records(const joining *run)
{
    const ckpt_tree_call *call = run->output.call;
    const char **names = calloc(run->parts->count, sizeof *names);
    ckpt_error *ignored = NULL;

    for (size_t i = 0; names && i < run->parts->count; i++)
        names[i] = ckpt_url_name(run->fetches[i].url);
    if (names)
        ckpt_folder_delete(call->storage->store, run->parts->location->resolver.folder, names,
                           run->parts->count, call->deadline, &ignored);
    ckpt_error_free(ignored);
    free((void *)names);
}

static ckpt_status
join_all(joining *run, const ckpt_buffer *meta, ckpt_completed **completed, ckpt_error **error)
{
    const ckpt_tree_entry root = {TREE_FOLDER_END, "", .attributes = ckpt_attributes_of_new(0755)};
    ckpt_status status = fetch_parts(run, error);

    if (status == CKPT_OK)
        status = ckpt_tree_open_metadata(run->parts->location, &run->output.metadata, error);
    if (status == CKPT_OK)
        status = write_header(run, meta, error);
    for (size_t i = 0; status == CKPT_OK && i < run->parts->count; i++)
        status = join_part(run, &run->fetches[i], error);
    if (status == CKPT_OK)
        status = ckpt_tree_write_entry(&run->writer, &root);
    if (status == CKPT_OK && (status = ckpt_tree_commit(run->output.call, run->output.metadata,
                                                        completed, error)) == CKPT_OK)
        delete_records(run);
    if (run->output.metadata)
        ckpt_metadata_close(run->output.metadata);
    return status;
}

ckpt_status
ckpt_parts_commit(ckpt_tree_call *call, ckpt_parts *parts, const char *const *pairs,
                  ckpt_completed **completed, ckpt_error **error)
{
    const char *pointer = parts->location->resolver.folder;
    ckpt_buffer meta = {0};

    if (parts->has_ended)
        return ckpt_fail(error, CKPT_INVALID, "%s has been committed or given up already", pointer);
    parts->has_ended = true;
    ckpt_tree_enter_stage(call, CKPT_STAGE_CLAIMED, pointer, 0);

    joining run = {parts,
                   calloc(parts->count, sizeof(ckpt_op)),
                   {call, parts->location, .error = error},
                   {.write = ckpt_tree_output_write, .context = &run.output}};
    ckpt_status status =
        run.fetches ? ckpt_meta_encode(pairs, &meta, error) : ckpt_no_memory(error);
    if (status == CKPT_OK)
        status = join_all(&run, &meta, completed, error);
    if (status != CKPT_OK) {
        ckpt_error_wrap(error, status, "committing %s", pointer);
        ckpt_tree_clean_up(call, parts->location, status, true, error);
    }
    if (run.fetches)
        ckpt_ops_release(run.fetches, parts->count);
    free(run.fetches);
    ckpt_buffer_free(&meta);
    return status;
}

ckpt_status
ckpt_parts_close(ckpt_tree_call *call, ckpt_parts *parts, ckpt_error **error)
{
    ckpt_error *failure = NULL;
    ckpt_status status = parts->has_ended
                             ? CKPT_OK
                             : ckpt_location_dispose(parts->location, call->deadline, &failure);

    if (!parts->has_ended && status == CKPT_OK)
        ckpt_tree_clear_debris(call, call->deadline);
    if (status != CKPT_OK && status != CKPT_CONFLICT)
        ckpt_error_copy(failure, error);
    ckpt_error_free(failure);
    ckpt_location_release(parts->location);
    ckpt_index_clear(&parts->names, true);
    free(parts);
    return status == CKPT_CONFLICT ? CKPT_OK : status;
}
