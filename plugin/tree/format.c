/* Writes and parses the records of a saved tree. */
#include "tree/format.h"

#include <isa-l/crc.h>
#include <stdlib.h>
#include <string.h>

static const char magic[8] = {'c', 'k', 'p', 't', 't', 'r', 'e', 'e'};
static const char end_marker[8] = {'t', 'r', 'e', 'e', '-', 'e', 'n', 'd'};
static const char malformed[] = "holds a malformed record";

enum { RECORD_HEAD_SIZE = 37, NANOSECONDS_PER_SECOND = 1000000000 };

/* Integers are big-endian. Both functions advance the cursor. */
static void
put_integer(unsigned char **cursor, uint64_t value, size_t width)
{
    while (width-- > 0)
        *(*cursor)++ = (unsigned char)(value >> (8 * width));
}

static uint64_t
get_integer(const unsigned char **cursor, size_t width)
{
    uint64_t value = 0;

    while (width-- > 0)
        value = value << 8 | *(*cursor)++;
    return value;
}

static bool
has_target(const ckpt_tree_entry *entry)
{
    return entry->kind == TREE_LINK || entry->kind == TREE_HARD_LINK;
}

uint64_t
ckpt_tree_stored_bytes(const ckpt_tree_entry *entry)
{
    return entry->kind == TREE_SPARSE_FILE ? 0 : entry->attributes.size;
}

bool
ckpt_tree_is_file(const ckpt_tree_entry *entry)
{
    return entry->kind == TREE_FILE || entry->kind == TREE_SPARSE_FILE ||
           entry->kind == TREE_HARD_LINK;
}

bool
ckpt_tree_has_chunks(const ckpt_tree_entry *entry)
{
    return !has_target(entry) && entry->payload_size > strlen(TREE_CHUNK_LETTERS) &&
           memcmp(entry->payload, TREE_CHUNK_LETTERS, strlen(TREE_CHUNK_LETTERS)) == 0;
}

const char *
ckpt_tree_below(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    if (length == 0)
        return path[0] != '\0' ? path : NULL;
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

ckpt_tree_entry *
ckpt_tree_entry_copy(const ckpt_tree_entry *entry)
{
    size_t path_size = strlen(entry->path) + 1;
    size_t target_size = has_target(entry) ? entry->payload_size + 1 : 0;
    ckpt_tree_entry *copy = malloc(sizeof *copy + path_size + target_size);

    if (copy == NULL)
        return NULL;
    *copy = (ckpt_tree_entry){.kind = entry->kind,
                              .path = memcpy(copy + 1, entry->path, path_size),
                              .attributes = entry->attributes,
                              .offset = entry->offset};
    if (has_target(entry)) {
        copy->payload = memcpy((char *)(copy + 1) + path_size, entry->payload, target_size);
        copy->payload_size = entry->payload_size;
    }
    return copy;
}

static bool
has_name(const ckpt_tree_entry *entry)
{
    return entry->kind != TREE_FOLDER_END && entry->kind != TREE_EXTENT;
}

static bool
is_well_formed(const ckpt_tree_entry *entry)
{
    const ckpt_tree_attributes *attributes = &entry->attributes;
    bool has_no_content = entry->digest == NULL && attributes->size == 0;

    if (attributes->mode > TREE_MODE_BITS ||
        attributes->mtime_nanoseconds >= NANOSECONDS_PER_SECOND)
        return false;
    switch (entry->kind) {
    case TREE_FILE:
        return (entry->payload_size == 0) == (attributes->size == 0);
    case TREE_SPARSE_FILE:
        return entry->digest == NULL && entry->payload_size == 0 && attributes->size <= INT64_MAX;
    case TREE_EXTENT:
        return entry->payload_size > 0 && attributes->size > 0;
    case TREE_LINK:
    case TREE_HARD_LINK:
        return has_no_content && entry->payload_size > 0;
    case TREE_FOLDER:
    case TREE_FOLDER_END:
        return has_no_content && entry->payload_size == 0;
    }
    return false;
}

const char *
ckpt_tree_entry_fault(const ckpt_tree_entry *entry)
{
    if (!is_well_formed(entry))
        return malformed;
    if (has_target(entry) && entry->payload_size > TREE_MAX_TARGET)
        return "holds a malformed record: a link's target is over 4095 bytes";
    if (entry->payload_size > TREE_MAX_HANDLE)
        return "holds a malformed record: a handle is over 32 MiB";
    return NULL;
}

/* ---- Writing --------------------------------------------------------------------------------- */

static ckpt_status
write_bytes(ckpt_tree_writer *writer, const void *bytes, size_t size)
{
    if (size == 0)
        return CKPT_OK;
    writer->checksum = crc32_gzip_refl(writer->checksum, bytes, size);
    return writer->write(writer->context, bytes, size);
}

static ckpt_status
write_integer(ckpt_tree_writer *writer, uint64_t value, size_t width)
{
    unsigned char bytes[sizeof value];
    unsigned char *cursor = bytes;

    put_integer(&cursor, value, width);
    return write_bytes(writer, bytes, width);
}

ckpt_status
ckpt_tree_write_header(ckpt_tree_writer *writer, uint32_t version, uint64_t total_bytes,
                       const char *meta, size_t meta_size)
{
    ckpt_status status = write_bytes(writer, magic, sizeof magic);

    if (status == CKPT_OK)
        status = write_integer(writer, version, 4);
    if (status == CKPT_OK)
        status = write_integer(writer, total_bytes, 8);
    if (status == CKPT_OK && version >= TREE_VERSION_CHUNKS)
        status = write_integer(writer, meta_size, 4);
    return status == CKPT_OK ? write_bytes(writer, meta, meta_size) : status;
}

static ckpt_status
write_trailer(ckpt_tree_writer *writer)
{
    ckpt_status status = write_bytes(writer, end_marker, sizeof end_marker);

    return status == CKPT_OK ? write_integer(writer, writer->checksum, 4) : status;
}

ckpt_status
ckpt_tree_write_entry(ckpt_tree_writer *writer, const ckpt_tree_entry *entry)
{
    const ckpt_tree_attributes *attributes = &entry->attributes;
    const char *slash = strrchr(entry->path, '/');
    const char *name = slash != NULL ? slash + 1 : entry->path;
    size_t name_size = has_name(entry) ? strlen(name) : 0;
    size_t digest_size = entry->digest != NULL ? TREE_DIGEST_SIZE : 0;
    size_t stamp_size = entry->stamp != NULL ? TREE_STAMP_SIZE : 0;
    unsigned char head[RECORD_HEAD_SIZE];
    unsigned char *cursor = head;
    ckpt_status status;

    put_integer(&cursor, entry->kind, 1);
    put_integer(&cursor, name_size, 1);
    put_integer(&cursor, digest_size + stamp_size, 1);
    put_integer(&cursor, entry->payload_size, 4);
    put_integer(&cursor, attributes->mode, 2);
    put_integer(&cursor, attributes->user, 4);
    put_integer(&cursor, attributes->group, 4);
    put_integer(&cursor, (uint64_t)attributes->mtime_seconds, 8);
    put_integer(&cursor, attributes->mtime_nanoseconds, 4);
    put_integer(&cursor, attributes->size, 8);

    status = write_bytes(writer, head, sizeof head);
    if (status == CKPT_OK && entry->kind == TREE_EXTENT)
        status = write_integer(writer, entry->offset, 8);
    if (status == CKPT_OK)
        status = write_bytes(writer, name, name_size);
    if (status == CKPT_OK)
        status = write_bytes(writer, entry->digest, digest_size);
    if (status == CKPT_OK)
        status = write_bytes(writer, entry->stamp, stamp_size);
    if (status == CKPT_OK)
        status = write_bytes(writer, entry->payload, entry->payload_size);
    if (status == CKPT_OK && entry->path[0] == '\0')
        status = write_trailer(writer);
    return status;
}

/* ---- Parsing --------------------------------------------------------------------------------- */

static ckpt_status
refuse(ckpt_tree_parser *parser, ckpt_status status, const char *fault)
{
    parser->fault = fault;
    return status;
}

static ckpt_status
read_bytes(ckpt_tree_parser *parser, void *buffer, size_t size)
{
    size_t count = 0;
    ckpt_status status;

    if (size == 0)
        return CKPT_OK;
    status = parser->read(parser->context, buffer, size, &count);
    if (status != CKPT_OK)
        return status;
    if (count < size)
        return refuse(parser, CKPT_DAMAGED, "is cut short");
    parser->checksum = crc32_gzip_refl(parser->checksum, buffer, size);
    return CKPT_OK;
}

static ckpt_status
read_integer(ckpt_tree_parser *parser, size_t width, uint64_t *value)
{
    unsigned char bytes[sizeof *value] = {0};
    const unsigned char *cursor = bytes;
    ckpt_status status = read_bytes(parser, bytes, width);

    *value = get_integer(&cursor, width);
    return status;
}

static ckpt_status
read_meta(ckpt_tree_parser *parser)
{
    uint64_t size;
    size_t strings = 0;
    ckpt_status status = read_integer(parser, 4, &size);

    if (status != CKPT_OK || size == 0)
        return status;
    if (size > TREE_MAX_META)
        return refuse(parser, CKPT_DAMAGED, "holds over 64 KiB of named strings");
    if ((parser->meta = calloc(1, size)) == NULL)
        return refuse(parser, CKPT_NO_MEMORY, "holds strings for which there is no memory");
    if ((status = read_bytes(parser, parser->meta, size)) != CKPT_OK)
        return status;
    for (size_t i = 0; i < size; i++)
        strings += parser->meta[i] == '\0';
    if (strings % 2 != 0 || parser->meta[size - 1] != '\0')
        return refuse(parser, CKPT_DAMAGED, "holds a name without a value");
    parser->meta_size = size;
    return CKPT_OK;
}

ckpt_status
ckpt_tree_parse_header(ckpt_tree_parser *parser)
{
    char start[sizeof magic] = {0};
    ckpt_status status = read_bytes(parser, start, sizeof start);
    uint64_t version;

    if (status != CKPT_OK && parser->fault == NULL)
        return status;
    if (memcmp(start, magic, sizeof magic) != 0)
        return refuse(parser, CKPT_UNSUPPORTED,
                      "was not written by 'ckpt save': only its own application can restore it");

    status = read_integer(parser, 4, &version);
    if (status != CKPT_OK)
        return status;
    if (version < TREE_VERSION_PLAIN || version > TREE_VERSION_CHUNKS)
        return refuse(parser, CKPT_UNSUPPORTED, "has a format that needs a newer ckpt");

    parser->version = (uint32_t)version;
    status = read_integer(parser, 8, &parser->total_bytes);
    parser->bytes_to_come = parser->total_bytes;
    return status == CKPT_OK && version >= TREE_VERSION_CHUNKS ? read_meta(parser) : status;
}

static const char *
head_fault(const ckpt_tree_parser *parser, const ckpt_tree_entry *entry, size_t name_size,
           size_t digest_size)
{
    bool is_new_kind = entry->kind == TREE_HARD_LINK || entry->kind == TREE_SPARSE_FILE ||
                       entry->kind == TREE_EXTENT;
    bool is_stamped =
        parser->version >= TREE_VERSION_STAMPS && digest_size == TREE_DIGEST_SIZE + TREE_STAMP_SIZE;

    if ((is_new_kind && parser->version == TREE_VERSION_PLAIN) ||
        (name_size > 0 && !has_name(entry)) ||
        (digest_size > 0 && digest_size != TREE_DIGEST_SIZE && !is_stamped))
        return malformed;
    return ckpt_tree_entry_fault(entry);
}

bool
ckpt_tree_is_plain_path(const char *path)
{
    for (;;) {
        size_t length = strcspn(path, "/");

        if (length <= 2 && strspn(path, ".") == length)
            return false;
        if (path[length] == '\0')
            return true;
        path += length + 1;
    }
}

static ckpt_status
read_offset(ckpt_tree_parser *parser, ckpt_tree_entry *extent)
{
    ckpt_status status = read_integer(parser, 8, &extent->offset);

    if (status != CKPT_OK)
        return status;
    if (extent->offset < parser->sparse_position || extent->offset > parser->sparse_size ||
        extent->attributes.size > parser->sparse_size - extent->offset)
        return refuse(parser, CKPT_DAMAGED, "holds an extent that is out of place");
    parser->sparse_position = extent->offset + extent->attributes.size;
    return CKPT_OK;
}

/* Append the next name to the open folder's path. This check is what keeps paths in the tree. */
static ckpt_status
read_name(ckpt_tree_parser *parser, size_t size)
{
    size_t start = parser->depth > 0 ? parser->folder_length + 1 : 0;
    ckpt_status status;
    char *name;

    if (start + size > TREE_MAX_PATH)
        return refuse(parser, CKPT_DAMAGED, "holds a path that is too long: over 4095 bytes");
    name = parser->path + start;
    if (start > 0)
        name[-1] = '/';
    status = read_bytes(parser, name, size);
    if (status != CKPT_OK)
        return status;
    name[size] = '\0';
    if (strcspn(name, "/") != size || !ckpt_tree_is_plain_path(name))
        return refuse(parser, CKPT_DAMAGED, "holds a name that no file can have");
    return CKPT_OK;
}

static ckpt_status
read_payload(ckpt_tree_parser *parser, ckpt_tree_entry *entry)
{
    size_t size = entry->payload_size;
    ckpt_status status;

    if (size >= parser->payload_capacity) {
        char *larger = realloc(parser->payload, size + 1);

        if (larger == NULL)
            return refuse(parser, CKPT_NO_MEMORY, "holds a handle for which there is no memory");
        parser->payload = larger;
        parser->payload_capacity = size + 1;
    }
    status = read_bytes(parser, parser->payload, size);
    if (status != CKPT_OK)
        return status;
    parser->payload[size] = '\0';
    entry->payload = parser->payload;
    if ((has_target(entry) && strlen(parser->payload) != size) ||
        (entry->kind == TREE_HARD_LINK && !ckpt_tree_is_plain_path(parser->payload)))
        return refuse(parser, CKPT_DAMAGED, "holds a target that no link can have");
    if (ckpt_tree_has_chunks(entry) && (parser->version < TREE_VERSION_CHUNKS || !entry->digest))
        return refuse(parser, CKPT_DAMAGED, malformed);
    return CKPT_OK;
}

static ckpt_status
read_trailer(ckpt_tree_parser *parser)
{
    char marker[sizeof end_marker];
    ckpt_status status = read_bytes(parser, marker, sizeof marker);
    uint32_t computed = parser->checksum;
    uint64_t stored = 0;
    size_t surplus = 0;
    char byte;

    if (status == CKPT_OK)
        status = read_integer(parser, 4, &stored);
    if (status == CKPT_OK)
        status = parser->read(parser->context, &byte, 1, &surplus);
    if (status != CKPT_OK)
        return status;
    if (memcmp(marker, end_marker, sizeof marker) != 0 || surplus > 0)
        return refuse(parser, CKPT_DAMAGED, "does not end where its tree does");
    if (stored != computed)
        return refuse(parser, CKPT_DAMAGED, "fails its checksum");
    if (parser->bytes_to_come != 0)
        return refuse(parser, CKPT_DAMAGED, "holds fewer bytes than it announces");
    parser->is_finished = true;
    return CKPT_OK;
}

static ckpt_status
enter_folder(ckpt_tree_parser *parser)
{
    if (parser->depth == TREE_MAX_DEPTH)
        return refuse(parser, CKPT_DAMAGED,
                      "holds folders that are nested too deeply: over 512 levels");
    parser->depth++;
    parser->folder_length = strlen(parser->path);
    return CKPT_OK;
}

/* Leave `path` naming the folder that ends, and make its parent the open one. */
static ckpt_status
leave_folder(ckpt_tree_parser *parser)
{
    const char *slash;

    parser->path[parser->folder_length] = '\0';
    if (parser->depth == 0)
        return read_trailer(parser);
    parser->depth--;
    slash = strrchr(parser->path, '/');
    parser->folder_length = slash != NULL ? (size_t)(slash - parser->path) : 0;
    return CKPT_OK;
}

ckpt_status
ckpt_tree_parse_entry(ckpt_tree_parser *parser, ckpt_tree_entry *entry)
{
    ckpt_tree_attributes *attributes = &entry->attributes;
    unsigned char head[RECORD_HEAD_SIZE];
    const unsigned char *cursor = head;
    ckpt_status status = read_bytes(parser, head, sizeof head);
    size_t name_size, digest_size;

    if (status != CKPT_OK)
        return status;
    *entry = (ckpt_tree_entry){.path = parser->path};
    entry->kind = (ckpt_tree_kind)get_integer(&cursor, 1);
    name_size = (size_t)get_integer(&cursor, 1);
    digest_size = (size_t)get_integer(&cursor, 1);
    entry->payload_size = (size_t)get_integer(&cursor, 4);
    attributes->mode = (uint32_t)get_integer(&cursor, 2);
    attributes->user = (uint32_t)get_integer(&cursor, 4);
    attributes->group = (uint32_t)get_integer(&cursor, 4);
    attributes->mtime_seconds = (int64_t)get_integer(&cursor, 8);
    attributes->mtime_nanoseconds = (uint32_t)get_integer(&cursor, 4);
    attributes->size = get_integer(&cursor, 8);
    entry->digest = digest_size > 0 ? parser->digest : NULL;
    entry->stamp = digest_size > TREE_DIGEST_SIZE ? parser->digest + TREE_DIGEST_SIZE : NULL;

    parser->fault = head_fault(parser, entry, name_size, digest_size);
    if (parser->fault != NULL)
        return CKPT_DAMAGED;
    if (ckpt_tree_stored_bytes(entry) > parser->bytes_to_come)
        return refuse(parser, CKPT_DAMAGED, "holds more bytes than it announces");
    parser->bytes_to_come -= ckpt_tree_stored_bytes(entry);
    if (entry->kind != TREE_EXTENT) {
        parser->sparse_size = entry->kind == TREE_SPARSE_FILE ? attributes->size : 0;
        parser->sparse_position = 0;
    }
    if (entry->kind == TREE_FOLDER_END)
        return leave_folder(parser);

    status = has_name(entry) ? read_name(parser, name_size) : read_offset(parser, entry);
    if (status != CKPT_OK)
        return status;
    if (entry->kind == TREE_FOLDER)
        return enter_folder(parser);

    status = read_bytes(parser, parser->digest, digest_size);
    return status == CKPT_OK ? read_payload(parser, entry) : status;
}

void
ckpt_tree_parser_free(ckpt_tree_parser *parser)
{
    free(parser->meta);
    free(parser->payload);
}
