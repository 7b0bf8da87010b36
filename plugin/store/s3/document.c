#include "store/s3/document.h"

#include "aws/xml.h"
#include "base/arena.h"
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
    char etag[CKPT_ETAG_SIZE];

    if (field)
        return keep(field, text, error);
    if (*path == '\0')
        return keep(&document->root, whole_path + 1, error);
    if (strcmp(path, "/Contents/Size") == 0)
        return ckpt_parse_u64(text, &state->entry.size) ? CKPT_OK : fail_malformed("size", error);
    /* moto gives every upload the date of an example in S3's manual. It counts as undated. */
    if (strcmp(path, "/Upload/Initiated") == 0 && ckpt_starts_with(text, "2010-11-10T20:48:33"))
        return CKPT_OK;
    if (strcmp(path, "/Contents/LastModified") == 0 || strcmp(path, "/Upload/Initiated") == 0)
        return ckpt_parse_iso_time(text, &state->entry.time_us) ? CKPT_OK
                                                                : fail_malformed("time", error);
    if (strcmp(path, "/Contents/ETag") == 0 && ckpt_s3_copy_etag(text, etag))
        state->entry.version = ckpt_etag_version(etag);
    if (strcmp(path, "/Contents/StorageClass") == 0) {
        state->entry.is_archived = ckpt_s3_is_archive_class(text);
        state->entry.may_be_archived = strcmp(text, "INTELLIGENT_TIERING") == 0;
    }
    if (strcmp(path, "/Deleted/DeleteMarker") == 0)
        document->has_delete_marker |= strcmp(text, "true") == 0;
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
    } else if (!document->next_cursor && state->next_key && *state->next_key) {
        /* A directory bucket pages by the key marker alone. */
        document->next_cursor = ckpt_format(
            "%s\n%s", state->next_upload_id ? state->next_upload_id : "", state->next_key);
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

bool
ckpt_s3_copy_etag(const char *text, char etag[CKPT_ETAG_SIZE])
{
    /* Some stores leave the quotes out of XML, and a compressing proxy makes an ETag weak. */
    const char *start = !text ? "" : text + (ckpt_starts_with(text, "W/\"") ? 2 : 0);

    start += *start == '"';

    int length = (int)ckpt_min(strcspn(start, "\""), CKPT_ETAG_SIZE);
    return length > 0 && ckpt_text_is_printable(start) &&
           snprintf(etag, CKPT_ETAG_SIZE, "\"%.*s\"", length, start) < CKPT_ETAG_SIZE;
}

typedef struct {
    ckpt_part_receipt *receipts;
    size_t count;
    bool has_changed;
    bool is_truncated;
    char *marker;
    uint64_t number; /* This and the next are of the part being read. */
    char etag[CKPT_ETAG_SIZE];
} parts_reading;

static ckpt_status
visit_parts(void *context, const char *path, const char *text, ckpt_error **error)
{
    parts_reading *state = context;

    if (strcmp(path, "/ListPartsResult/Part/PartNumber") == 0 &&
        !ckpt_parse_u64(text, &state->number))
        return fail_malformed("part number", error);
    if (strcmp(path, "/ListPartsResult/Part/ETag") == 0 && !ckpt_s3_copy_etag(text, state->etag))
        return fail_malformed("ETag", error);
    if (strcmp(path, "/ListPartsResult/NextPartNumberMarker") == 0)
        return keep(&state->marker, text, error);
    if (strcmp(path, "/ListPartsResult/IsTruncated") == 0)
        state->is_truncated = strcmp(text, "true") == 0;
    if (strcmp(path, "/ListPartsResult/Part") != 0)
        return CKPT_OK;

    if (state->number >= 1 && state->number <= state->count && state->etag[0]) {
        char *etag = state->receipts[state->number - 1].etag;

        state->has_changed |= strcmp(etag, state->etag) != 0;
        memcpy(etag, state->etag, CKPT_ETAG_SIZE);
    }
    state->number = 0;
    state->etag[0] = '\0';
    return CKPT_OK;
}

ckpt_status
ckpt_s3_parts_parse(const ckpt_buffer *xml, ckpt_part_receipt *receipts, size_t count,
                    bool *has_changed, char **next_cursor)
{
    parts_reading state = {.receipts = receipts, .count = count};
    ckpt_status status =
        ckpt_xml_parse(ckpt_buffer_text(xml), xml->length, visit_parts, &state, NULL);

    *has_changed |= state.has_changed;
    if (state.is_truncated)
        *next_cursor = state.marker;
    else
        free(state.marker);
    return status;
}

typedef struct {
    ckpt_keys keys;
    ckpt_arena strings;
} session_reading;

static ckpt_status
visit_session(void *context, const char *path, const char *text, ckpt_error **error)
{
    session_reading *state = context;

    if (ckpt_ends_with(path, "/Credentials/AccessKeyId"))
        state->keys.access_key_id = ckpt_arena_copy(&state->strings, text);
    else if (ckpt_ends_with(path, "/Credentials/SecretAccessKey"))
        state->keys.secret_access_key = ckpt_arena_copy(&state->strings, text);
    else if (ckpt_ends_with(path, "/Credentials/SessionToken"))
        state->keys.session_token = ckpt_arena_copy(&state->strings, text);
    else if (ckpt_ends_with(path, "/Credentials/Expiration"))
        return ckpt_keys_set_expiry(&state->keys, text, error);
    return state->strings.failed ? ckpt_no_memory(error) : CKPT_OK;
}

ckpt_status
ckpt_s3_session_parse(const ckpt_buffer *xml, int64_t now_ms, const char *region,
                      ckpt_credentials **keys, ckpt_error **error)
{
    session_reading state = {0};
    ckpt_status status =
        ckpt_xml_parse(ckpt_buffer_text(xml), xml->length, visit_session, &state, error);

    if (status == CKPT_OK && !state.keys.session_token)
        status = ckpt_fail(error, CKPT_REJECTED,
                           "the reply has no session; is this a directory bucket?");
    if (status == CKPT_OK)
        status = ckpt_credentials_new(&state.keys, now_ms, region, keys, error);
    ckpt_arena_clear(&state.strings);
    return status;
}
