#include "checkpoint/format/names.h"

#include "base/crc.h"
#include "checkpoint/format/layout.h"
#include "store/folder.h"

#include <string.h>

#define HEX "0123456789abcdef"

enum { TAG_BYTES = 3, TAG_DIGITS = 2 * TAG_BYTES };

static void
write_tag(uint64_t value, char digits[TAG_DIGITS + 1])
{
    const uint8_t bytes[TAG_BYTES] = {(uint8_t)(value >> 16), (uint8_t)(value >> 8),
                                      (uint8_t)value};

    ckpt_hex_encode(bytes, sizeof bytes, digits);
}

static bool
has_tag(const char *digits, uint64_t value)
{
    char tag[TAG_DIGITS + 1];

    write_tag(value, tag);
    return memcmp(digits, tag, TAG_DIGITS) == 0;
}

static uint32_t
hash_job(const char *job)
{
    return ckpt_crc(0, ckpt_url_place(job), strlen(ckpt_url_place(job)));
}

ckpt_status
ckpt_name_make(const ckpt_resolver *resolver, ckpt_scope scope, char name[CKPT_NAME_DIGITS + 1],
               ckpt_error **error)
{
    size_t tagged = 0;

    if (scope == CKPT_SCOPE_SHARED) {
        write_tag(hash_job(resolver->job), name);
        write_tag((uint64_t)ckpt_checkpoint_id(ckpt_url_name(resolver->folder), ""),
                  name + TAG_DIGITS);
        tagged = strlen(name);
    }
    return ckpt_random_hex(name + tagged, CKPT_NAME_DIGITS - tagged, error);
}

bool
ckpt_name_is_ours(const char *name)
{
    return strspn(name, HEX) == CKPT_NAME_DIGITS && name[CKPT_NAME_DIGITS] == '\0';
}

bool
ckpt_name_has_job(const char *name, const char *job)
{
    return has_tag(name, hash_job(job));
}

bool
ckpt_name_has_id(const char *name, int64_t id)
{
    return has_tag(name + TAG_DIGITS, (uint64_t)id);
}

/* Flink names its files with UUIDs. A copy by `ckpt cp` adds a hyphen and COPY_DIGITS digits. */
static bool
is_flink_name(const char *name)
{
    enum { UUID_GROUPS = 5, COPY_DIGITS = 20 };
    static const size_t groups[] = {8, 4, 4, 4, 12, COPY_DIGITS};

    for (size_t i = 0; i < CKPT_COUNT(groups) && strspn(name, HEX) == groups[i]; i++) {
        name += groups[i];
        if (*name != '-')
            return *name == '\0' && i + 1 >= UUID_GROUPS;
        name++;
    }
    return false;
}

/* The last segment of `path`, or if that is an upload's record, the name that it is for. */
static const char *
object_name(const char *path)
{
    return ckpt_last_segment(path) + (ckpt_is_upload_record(path) ? strlen(CKPT_UPLOAD_RECORD) : 0);
}

bool
ckpt_is_shared_path(const char *path)
{
    const char *name = object_name(path);

    /* Flink's file merging and its ForSt backend have a folder for each subtask. */
    if (strchr(path, '/'))
        return is_flink_name(name) &&
               (ckpt_starts_with(path, "job_") || ckpt_starts_with(path, "op_"));
    return ckpt_name_is_ours(name) || is_flink_name(name);
}

bool
ckpt_is_location_path(const char *path)
{
    const char *name = object_name(path);

    /* Flink's file systems write `_metadata` under temporary names that start with it. */
    return ckpt_is_folder_marker(path) || is_flink_name(name) ||
           (!strchr(path, '/') &&
            (ckpt_name_is_ours(name) || strcmp(name, CKPT_MANIFEST) == 0 ||
             strcmp(name, CKPT_PENDING) == 0 ||
             ckpt_starts_with(name + (name[0] == '.'), CKPT_METADATA) ||
             ckpt_starts_with(name, CKPT_REMOVING) || ckpt_starts_with(name, "_probe.")));
}

bool
ckpt_is_folder_marker(const char *path)
{
    return !*path || ckpt_ends_with(path, "/") || ckpt_ends_with(path, "_$folder$");
}
