#include "store/s3/document.h"

#include "aws/xml.h"
#include "base/clock.h"
#include "base/text.h"
#include "http/fields.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    ckpt_s3_document *document;
    ckpt_entry entry; /* The one being read. */
    bool is_restored; /* That entry has a readable copy outside the archive. */
    char *truncated;
    char *encoding;
    char *next_key;
    char *next_upload_id;
    bool has_failed_key;
} reading;

bool
ckpt_s3_is_archive_class(const char *name)
{
    return strcmp(name, "GLACIER") == 0 || strcmp(name, "DEEP_ARCHIVE") == 0;
}

static ckpt_status
keep(char **field, const char *text, ckpt_error **error)
{
    free(*field);
    *field = strdup(text);
    return *field ? CKPT_OK : ckpt_no_memory(error);
}

static ckpt_status
fail_malformed(const char *what, ckpt_error **error)
{
    return ckpt_fail(error, CKPT_DAMAGED, "the reply has a missing or malformed %s", what);
}

static ckpt_status
end_entry(reading *state, bool is_upload, ckpt_error **error)
{
    if (!state->entry.name || (is_upload && !state->entry.upload_id))
        return fail_malformed("key", error);

    ckpt_entry *entry = ckpt_array_push(&state->document->listing.entries);
    if (!entry)
        return ckpt_no_memory(error);
    *entry = state->entry;
    entry->is_archived &= !state->is_restored;
    state->is_restored = false;
    state->entry = (ckpt_entry){0};
    return CKPT_OK;
}

/* The field that receives the text of the element at `path` (relative to the root), or NULL. */
static char **
field_for(reading *state, const char *path)
{
    ckpt_s3_document *document = state->document;
    const struct {
        const char *path;
        char **field;
    } fields[] = {
        {"/Contents/Key", &state->entry.name},
        {"/CommonPrefixes/Prefix", &state->entry.name},
        {"/Upload/Key", &state->entry.name},
        {"/Upload/UploadId", &state->entry.upload_id},
        {"/IsTruncated", &state->truncated},
        {"/EncodingType", &state->encoding},
        {"/NextContinuationToken", &document->next_cursor},
        {"/NextKeyMarker", &state->next_key},
        {"/NextUploadIdMarker", &state->next_upload_id},
        {"/UploadId", &document->upload_id},
        {"/ETag", &document->etag},
        {"/Code", &document->code},
        {"/Message", &document->message},
        {"/Region", &document->region},
        {"/Error/Code", state->has_failed_key ? NULL : &document->code},
        {"/Error/Message", state->has_failed_key ? NULL : &document->message},
        {"/Error/Key", state->has_failed_key ? NULL : &document->failed_key},
    };

    for (size_t i = 0; i < CKPT_COUNT(fields); i++) {
        if (strcmp(path, fields[i].path) == 0)
            return fields[i].field;
    }
    return NULL;
}

static ckpt_status
visit(void *context, const char *whole_path, const char *text, ckpt_error **error)
{
    reading *state = context;
    ckpt_s3_document *document = state->document;
    const char *path = strchrnul(whole_path + 1, '/');
    char **field = field_for(state, path);

    if (field)
        return keep(field, text, error);
    if (*path == '\0')
        return keep(&document->root, whole_path + 1, error);
    if (strcmp(path, "/Contents/Size") == 0)
        return ckpt_parse_u64(text, &state->entry.size) ? CKPT_OK : fail_malformed("size", error);
    if (strcmp(path, "/Contents/LastModified") == 0 || strcmp(path, "/Upload/Initiated") == 0)
        return ckpt_parse_iso_time(text, &state->entry.time_us) ? CKPT_OK
                                                                : fail_malformed("time", error);
    if (strcmp(path, "/Contents/StorageClass") == 0) {
        state->entry.is_archived = ckpt_s3_is_archive_class(text);
        state->entry.may_be_archived = strcmp(text, "INTELLIGENT_TIERING") == 0;
    }
    if (strcmp(path, "/Contents/RestoreStatus/IsRestoreInProgress") == 0)
        state->is_restored = strcmp(text, "false") == 0;
    if (strcmp(path, "/Contents") == 0 || strcmp(path, "/CommonPrefixes") == 0 ||
        strcmp(path, "/Upload") == 0)
        return end_entry(state, path[1] == 'U', error);

    /* Garage counts a key that is already gone as a failure. */
    if (strcmp(path, "/Error") == 0 && !state->has_failed_key) {
        state->has_failed_key = !document->code || strcmp(document->code, "NoSuchKey") != 0;
        if (!state->has_failed_key) {
            free(document->code);
            document->code = NULL;
        } else if (!document->code) {
            return fail_malformed("error code", error);
        }
    }
    return CKPT_OK;
}

/* Runs after parsing, since <EncodingType> and <IsTruncated> may come after the entries. */
static ckpt_status
finish_listing(reading *state, ckpt_error **error)
{
    ckpt_s3_document *document = state->document;

    if (state->encoding && strcmp(state->encoding, "url") == 0) {
        for (size_t i = 0; i < document->listing.entries.count; i++) {
            if (!ckpt_percent_decode(document->listing.entries.items[i].name))
                return fail_malformed("key", error);
        }
        if (state->next_key && !ckpt_percent_decode(state->next_key))
            return fail_malformed("marker", error);
    }

    if (!state->truncated || strcmp(state->truncated, "true") != 0) {
        free(document->next_cursor);
        document->next_cursor = NULL;
    } else if (!document->next_cursor && state->next_key && state->next_upload_id) {
        document->next_cursor = ckpt_format("%s\n%s", state->next_upload_id, state->next_key);
        if (!document->next_cursor)
            return ckpt_no_memory(error);
    } else if (!document->next_cursor || !*document->next_cursor) {
        return fail_malformed("marker", error);
    }
    return CKPT_OK;
}

ckpt_status
ckpt_s3_document_parse(const char *xml, size_t length, ckpt_s3_document *document,
                       ckpt_error **error)
{
    reading state = {.document = document};
    ckpt_status status = ckpt_xml_parse(xml, length, visit, &state, error);

    if (status == CKPT_OK)
        status = finish_listing(&state, error);
    free(state.entry.name);
    free(state.entry.upload_id);
    free(state.truncated);
    free(state.encoding);
    free(state.next_key);
    free(state.next_upload_id);
    return status;
}

void
ckpt_s3_document_clear(ckpt_s3_document *document)
{
    free(document->root);
    free(document->code);
    free(document->message);
    free(document->failed_key);
    free(document->region);
    free(document->upload_id);
    free(document->etag);
    free(document->next_cursor);
    ckpt_listing_clear(&document->listing);
    *document = (ckpt_s3_document){0};
}
