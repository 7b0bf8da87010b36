/*
 * Renders and parses the manifest's JSON, without I/O. Each listed object has a line of its own and
 * is handled separately, because a cJSON tree is ten times the size of its text.
 */
#include "checkpoint/format/manifest.h"

#include "base/crc.h"
#include "base/json.h"
#include "checkpoint/format/layout.h"

#include <inttypes.h>
#include <string.h>

/* The last member is the CRC of all the text before it. The collector deletes what no manifest
 * names, so an undetected change to one letter of a name would lose that object. */
#define TRAILER_FORMAT ",\"crc32c\":\"%08" PRIx32 "\"}\n"
#define OBJECTS_BEGIN ",\"objects\":[\n"
enum { FORMAT = 1, TRAILER_LENGTH = 22, CRC_DIGITS = 8 };

/* Limits the memory that parsing can use. Each range becomes a handle with its own copy of the name
 * and path, so a short text can expand greatly. A handle counts as HANDLE_BYTES plus those two
 * strings. */
enum { HANDLE_BYTES = 128, MAX_HANDLE_BYTES = 512 << 20 };

/* Release 1.0.0 put up to one range per byte of a 2 MiB pack on a line. */
enum { MAX_LINE_MEMBERS = (2 << 20) + 16 };

typedef struct {
    ckpt_manifest *manifest;
    size_t objects;
    uint64_t handle_bytes;
} parse_state;

static const char *const scope_names[] = {"exclusive", "shared", "taskowned"};

static uint64_t
handle_bytes(const char *name, const char *path, size_t count)
{
    return (HANDLE_BYTES + strlen(name) + (path ? strlen(path) : 0)) * (uint64_t)count;
}

/* Smaller blocks are joined, so that they neither grow a manifest nor change its format. */
static void
add_crcs(ckpt_buffer *text, const ckpt_handle *handle)
{
    uint64_t length = ckpt_handle_crcs(handle) ? handle->extent.length : 0;

    for (uint64_t at = 0; at < length; at += CKPT_BLOCK_BYTES)
        ckpt_buffer_printf(text, "%08" PRIx32, ckpt_handle_crc_at(handle, at));
}

static bool
add_buffer(cJSON *parent, const char *name, ckpt_buffer *text)
{
    cJSON *item = text->failed ? NULL : cJSON_CreateString(ckpt_buffer_text(text));
    bool added =
        name ? cJSON_AddItemToObjectCS(parent, name, item) : cJSON_AddItemToArray(parent, item);

    if (!added)
        cJSON_Delete(item);
    ckpt_buffer_free(text);
    return added;
}

static bool
add_whole(cJSON *object, const ckpt_handle *handle)
{
    ckpt_buffer crcs = {0};

    add_crcs(&crcs, handle);
    return add_buffer(object, "crcs", &crcs) &&
           ckpt_json_add_u64(object, "size", handle->extent.length);
}

static bool
add_ranges(cJSON *object, const ckpt_reference *references, size_t count)
{
    cJSON *ranges = cJSON_AddArrayToObject(object, "ranges");
    bool added = ranges != NULL;

    for (size_t i = 0; added && i < count; i++) {
        const ckpt_handle *handle = references[i].handle;
        ckpt_buffer range = {0};

        ckpt_buffer_printf(&range, "%" PRIu64 " %" PRIu64 " ", handle->extent.offset,
                           handle->extent.length);
        add_crcs(&range, handle);
        added = add_buffer(ranges, NULL, &range);
    }
    return added;
}

static bool
fill_object(cJSON *object, const ckpt_reference *references, size_t count)
{
    const ckpt_extent *extent = &references->handle->extent;

    return cJSON_AddStringToObject(object, "name", extent->name) &&
           cJSON_AddStringToObject(object, "scope", scope_names[extent->scope]) &&
           ckpt_json_add_u64(object, "home", extent->home) &&
           (!references->path || cJSON_AddStringToObject(object, "path", references->path)) &&
           (extent->kind == CKPT_HANDLE_PACKED ? add_ranges(object, references, count)
                                               : add_whole(object, references->handle));
}

static bool
fill_head(cJSON *head, const ckpt_manifest *manifest, const char *token)
{
    cJSON *metadata = NULL;

    return ckpt_json_add_u64(head, "format", FORMAT) &&
           cJSON_AddStringToObject(head, "token", token) &&
           ckpt_json_add_u64(head, "id", (uint64_t)manifest->id) &&
           cJSON_AddBoolToObject(head, "savepoint", manifest->savepoint) &&
           (!manifest->time_us ||
            ckpt_json_add_u64(head, "time_us", (uint64_t)manifest->time_us)) &&
           (metadata = cJSON_AddObjectToObject(head, "metadata")) &&
           cJSON_AddStringToObject(metadata, "sha256", manifest->metadata_sha256) &&
           add_whole(metadata, manifest->metadata);
}

/* Appends the text of `json` without its closing brace, and frees `json`. */
static void
add_unclosed(ckpt_buffer *bytes, cJSON *json, bool filled)
{
    char *text = filled ? cJSON_PrintUnformatted(json) : NULL;

    if (text)
        ckpt_buffer_add(bytes, text, strlen(text) - 1);
    bytes->failed |= !text;
    cJSON_free(text);
    cJSON_Delete(json);
}

ckpt_status
ckpt_manifest_render(const ckpt_manifest *manifest, const char *token, ckpt_buffer *bytes,
                     ckpt_error **error)
{
    const ckpt_reference *references = manifest->references.items;
    cJSON *head = cJSON_CreateObject();
    uint64_t memory = 0;

    add_unclosed(bytes, head, head && fill_head(head, manifest, token));
    ckpt_buffer_add_text(bytes, manifest->declared ? OBJECTS_BEGIN : "\n");
    for (size_t first = 0, next; first < manifest->references.count; first = next) {
        cJSON *object = cJSON_CreateObject();

        next = ckpt_manifest_next_object(manifest, first);
        memory += handle_bytes(references[first].handle->extent.name, references[first].path,
                               next - first);
        add_unclosed(bytes, object,
                     object && fill_object(object, references + first, next - first));
        ckpt_buffer_add_text(bytes, next < manifest->references.count ? "},\n" : "}\n");
    }
    ckpt_buffer_add_text(bytes, manifest->declared ? "]" : "");
    ckpt_buffer_printf(bytes, TRAILER_FORMAT, ckpt_crc(0, bytes->data, bytes->length));

    if (bytes->length > CKPT_MANIFEST_SIZE_LIMIT)
        return ckpt_fail(error, CKPT_TOO_LARGE, "the manifest would pass its limit of 256 MiB");
    if (memory > MAX_HANDLE_BYTES)
        return ckpt_fail(error, CKPT_TOO_LARGE,
                         "the manifest's handles would pass their limit of 512 MiB");
    return ckpt_buffer_check(bytes, error);
}

static ckpt_status
malformed(const char *what, ckpt_error **error)
{
    return ckpt_fail(error, CKPT_DAMAGED, "it has a missing or malformed %s", what);
}

static ckpt_status
read_handle(const ckpt_extent *extent, const char *crcs, ckpt_handle **handle, ckpt_error **error)
{
    size_t count = ckpt_extent_crc_count(extent);

    if (!ckpt_extent_is_sound(extent) || !crcs || strlen(crcs) != count * CRC_DIGITS ||
        crcs[strspn(crcs, "0123456789abcdef")] != '\0')
        return malformed("object", error);
    *handle = ckpt_handle_new(extent, true);
    if (!*handle)
        return ckpt_no_memory(error);

    uint32_t *values = (*handle)->payload;
    for (size_t i = 0; i < count; i++) {
        values[i] = 0;
        for (int digit = 0; digit < CRC_DIGITS; digit++)
            values[i] = values[i] << 4 | (uint32_t)ckpt_hex_digit(*crcs++);
    }
    return CKPT_OK;
}

static ckpt_status
read_whole(const cJSON *object, ckpt_extent *extent, ckpt_handle **handle, ckpt_error **error)
{
    extent->kind = CKPT_HANDLE_OBJECT;
    if (!ckpt_json_u64(object, "size", &extent->length))
        return malformed("size", error);
    return read_handle(extent, ckpt_json_text(object, "crcs"), handle, error);
}

static ckpt_status
read_range(const cJSON *range, ckpt_extent *extent, ckpt_handle **handle, ckpt_error **error)
{
    const char *at = cJSON_GetStringValue(range);

    extent->kind = CKPT_HANDLE_PACKED;
    if (!at || !(at = ckpt_scan_u64(at, &extent->offset)) || *at++ != ' ' ||
        !(at = ckpt_scan_u64(at, &extent->length)) || *at++ != ' ')
        return malformed("range", error);
    return read_handle(extent, at, handle, error);
}

static ckpt_status
read_object(const cJSON *object, parse_state *state, ckpt_error **error)
{
    const char *path = ckpt_json_text(object, "path");
    const cJSON *ranges = cJSON_GetObjectItemCaseSensitive(object, "ranges");
    const char *scope = ckpt_json_text(object, "scope");
    ckpt_extent extent = {.name = ckpt_json_text(object, "name")};
    ckpt_status status = CKPT_OK;
    uint64_t home;

    if (!extent.name || !scope || !ckpt_json_u64(object, "home", &home) || home > UINT32_MAX ||
        (ranges && !(cJSON_IsArray(ranges) && ranges->child)))
        return malformed("object", error);
    state->objects++;
    state->handle_bytes +=
        handle_bytes(extent.name, path, ranges ? (size_t)cJSON_GetArraySize(ranges) : 1);
    if (state->handle_bytes > MAX_HANDLE_BYTES)
        return ckpt_fail(error, CKPT_TOO_LARGE, "its handles pass the limit of 512 MiB");

    extent.home = (uint32_t)home;
    while (extent.scope < CKPT_COUNT(scope_names) && strcmp(scope, scope_names[extent.scope]) != 0)
        extent.scope++;

    for (const cJSON *each = ranges ? ranges->child : object; each && status == CKPT_OK;
         each = ranges ? each->next : NULL) {
        ckpt_handle *handle = NULL;

        status = (ranges ? read_range : read_whole)(each, &extent, &handle, error);
        if (status == CKPT_OK)
            status = ckpt_manifest_add(state->manifest, handle, path, error);
        ckpt_handle_release(handle);
    }
    return status;
}

static ckpt_status
read_head(const cJSON *json, parse_state *state, ckpt_error **error)
{
    ckpt_manifest *manifest = state->manifest;
    const cJSON *metadata = cJSON_GetObjectItemCaseSensitive(json, "metadata");
    const cJSON *objects = cJSON_GetObjectItemCaseSensitive(json, "objects");
    const char *token = ckpt_json_text(json, "token");
    const char *sha256 = ckpt_json_text(metadata, "sha256");
    uint64_t format;
    uint64_t id;
    uint64_t time_us;

    if (!ckpt_json_u64(json, "format", &format))
        return malformed("format", error);
    if (format != FORMAT)
        return ckpt_fail(error, CKPT_UNSUPPORTED,
                         "it has format %" PRIu64 "; upgrade ckpt to read it", format);
    if (!token || !ckpt_text_copy(manifest->token, sizeof manifest->token, token))
        return malformed("token", error);
    if (!ckpt_json_u64(json, "id", &id) || id > INT64_MAX)
        return malformed("id", error);
    if (!sha256 || !ckpt_text_copy(manifest->metadata_sha256, CKPT_SHA256_HEX, sha256))
        return malformed("SHA-256", error);
    if (objects && (!cJSON_IsArray(objects) || objects->child))
        return malformed("list of objects", error);
    manifest->id = (int64_t)id;
    if (ckpt_json_u64(json, "time_us", &time_us) && time_us <= INT64_MAX)
        manifest->time_us = (int64_t)time_us;
    manifest->savepoint = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(json, "savepoint"));
    manifest->declared = objects != NULL;

    return read_whole(metadata, &(ckpt_extent){.name = CKPT_METADATA}, &manifest->metadata, error);
}

/* Parses `length` bytes and then `closing` as one JSON object, and hands that to `read`. */
static ckpt_status
read_line(const char *text, size_t length, const char *closing,
          ckpt_status (*read)(const cJSON *, parse_state *, ckpt_error **), parse_state *state,
          ckpt_error **error)
{
    ckpt_buffer line = {0};
    cJSON *json = NULL;

    ckpt_buffer_add(&line, text, length);
    ckpt_buffer_add_text(&line, closing);
    ckpt_status status = ckpt_buffer_check(&line, error);
    if (status == CKPT_OK)
        status = ckpt_json_parse_up_to(line.data, line.length, MAX_LINE_MEMBERS, &json, error);
    if (status == CKPT_OK)
        status = read(json, state, error);
    cJSON_Delete(json);
    ckpt_buffer_free(&line);
    return status;
}

static size_t
count_objects(const ckpt_manifest *manifest)
{
    size_t count = 0;

    for (size_t i = 0; i < manifest->references.count; i = ckpt_manifest_next_object(manifest, i))
        count++;
    return count;
}

ckpt_status
ckpt_manifest_parse(const char *text, size_t length, ckpt_manifest *manifest, ckpt_error **error)
{
    parse_state state = {.manifest = manifest};
    char trailer[TRAILER_LENGTH + 1];
    size_t covered = length - ckpt_min(length, TRAILER_LENGTH);
    const char *end = text + covered;
    const char *newline = memchr(text, '\n', covered);

    (void)snprintf(trailer, sizeof trailer, TRAILER_FORMAT, ckpt_crc(0, text, covered));
    if (!newline || newline == text || memcmp(end, trailer, TRAILER_LENGTH) != 0)
        return ckpt_fail(error, CKPT_DAMAGED, "it is cut short or fails its checksum");

    ckpt_status status = read_line(text, (size_t)(newline - text), newline[-1] == '[' ? "]}" : "}",
                                   read_head, &state, error);
    for (text = newline + 1;
         status == CKPT_OK && (newline = memchr(text, '\n', (size_t)(end - text)));
         text = newline + 1)
        status = read_line(text, (size_t)(newline - text) - (newline[-1] == ','), "", read_object,
                           &state, error);
    if (status == CKPT_OK && (manifest->declared ? end - text != 1 || *text != ']'
                                                 : end != text || manifest->references.count > 0))
        status = malformed("list of objects", error);

    size_t listed = manifest->references.count;
    ckpt_manifest_sort(manifest);

    /* Refuse duplicates: two entries could give different paths for one object, and the collector
     * would mark only one of them as in use. */
    if (status == CKPT_OK &&
        (manifest->references.count != listed || count_objects(manifest) != state.objects))
        status = ckpt_fail(error, CKPT_DAMAGED, "it lists an object or a range twice");
    return status;
}
