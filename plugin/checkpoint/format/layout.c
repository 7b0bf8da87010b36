#include "checkpoint/format/layout.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

ckpt_status
ckpt_check_id(int64_t id, ckpt_error **error)
{
    return id >= 0
               ? CKPT_OK
               : ckpt_fail(error, CKPT_INVALID, "the checkpoint id %" PRId64 " is negative", id);
}

const char *
ckpt_scan_id(const char *text, int64_t *id)
{
    uint64_t value;
    const char *end = ckpt_scan_u64(text, &value);

    if (!end || value > INT64_MAX || (text[0] == '0' && end != text + 1))
        return NULL;
    *id = (int64_t)value;
    return end;
}

int64_t
ckpt_checkpoint_id(const char *name, const char *suffix)
{
    int64_t id = -1;
    const char *end = ckpt_starts_with(name, CKPT_CHECKPOINT_PREFIX)
                          ? ckpt_scan_id(name + strlen(CKPT_CHECKPOINT_PREFIX), &id)
                          : NULL;

    return end && strcmp(end, suffix) == 0 ? id : -1;
}

bool
ckpt_is_savepoint_name(const char *name)
{
    const char *random = strrchr(name, '-');

    return ckpt_starts_with(name, CKPT_SAVEPOINT_PREFIX) && random &&
           random >= name + strlen(CKPT_SAVEPOINT_PREFIX) && strlen(random + 1) == 12 &&
           strspn(random + 1, "0123456789abcdef") == 12;
}

bool
ckpt_is_flink_job_id(const char *name)
{
    return strlen(name) == 32 && strspn(name, "0123456789abcdef") == 32;
}

bool
ckpt_is_checkpoint_folder(const char *url)
{
    const char *name = ckpt_url_name(url);

    return ckpt_checkpoint_id(name, "") >= 0 || ckpt_is_savepoint_name(name);
}

char *
ckpt_checkpoint_url(const char *job, int64_t id)
{
    return ckpt_format("%s/" CKPT_CHECKPOINT_PREFIX "%" PRId64, job, id);
}

char *
ckpt_claim_url(const char *job, int64_t id)
{
    return ckpt_format("%s/" CKPT_CLAIMS "/%" PRId64, job, id);
}

char *
ckpt_retired_url(const char *job, int64_t id)
{
    return ckpt_format("%s/" CKPT_CLAIMS "/%" PRId64 CKPT_RETIRED_SUFFIX, job, id);
}

ckpt_status
ckpt_pointer_parse(const char *pointer, char **folder, ckpt_error **error)
{
    if (strcmp(pointer, CKPT_NO_POINTER) == 0)
        return ckpt_fail(error, CKPT_NOT_FOUND,
                         "that checkpoint was not stored: its storage had no checkpoint URL");

    ckpt_status status = ckpt_url_parse(pointer, folder, error);
    if (status == CKPT_OK && strcmp(ckpt_url_name(*folder), CKPT_METADATA) == 0)
        (*folder)[strlen(*folder) - strlen("/" CKPT_METADATA)] = '\0';
    return status;
}
