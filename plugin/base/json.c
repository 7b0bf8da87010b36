#include "base/json.h"

#include "base/process.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>

/*
 * Limits depth and size before parsing. cJSON recurses per level, on a stack that the host sized,
 * and allocates about 80 bytes for a value that takes two bytes of text.
 */
static ckpt_status
check_limits(const char *text, size_t length, size_t max_members, ckpt_error **error)
{
    size_t depth = 0;
    size_t members = 0;
    bool quoted = false;

    for (size_t i = 0; i < length; i++) {
        char letter = text[i];
        bool opens = letter == '{' || letter == '[';

        if (quoted || letter == '"') {
            i += letter == '\\';
            quoted ^= letter == '"';
        } else if (opens && ++depth > CKPT_JSON_MAX_LEVELS) {
            return ckpt_fail(error, CKPT_TOO_LARGE, "its JSON nests past the limit of %d levels",
                             CKPT_JSON_MAX_LEVELS);
        } else if ((opens || letter == ',') && ++members > max_members) {
            return ckpt_fail(error, CKPT_TOO_LARGE, "its JSON passes the limit of %zu members",
                             max_members);
        } else if ((letter == '}' || letter == ']') && depth > 0) {
            depth--;
        }
    }
    return CKPT_OK;
}

ckpt_status
ckpt_json_parse(const char *text, size_t length, cJSON **json, ckpt_error **error)
{
    return ckpt_json_parse_up_to(text, length, CKPT_JSON_MAX_MEMBERS, json, error);
}

ckpt_status
ckpt_json_parse_up_to(const char *text, size_t length, size_t max_members, cJSON **json,
                      ckpt_error **error)
{
    ckpt_status status = check_limits(text, length, max_members, error);

    *json = NULL;
    if (status != CKPT_OK)
        return status;

    /*
     * Lock, because every parse writes to a cJSON global. Only errno distinguishes running out of
     * memory from a syntax error.
     */
    ckpt_global_lock(CKPT_GLOBAL_JSON);
    errno = 0;
    *json = cJSON_ParseWithLengthOpts(text, length + 1, NULL, true);
    bool out_of_memory = !*json && errno == ENOMEM;
    ckpt_global_unlock(CKPT_GLOBAL_JSON);

    if (cJSON_IsObject(*json))
        return CKPT_OK;
    cJSON_Delete(*json);
    *json = NULL;
    return out_of_memory ? ckpt_no_memory(error)
                         : ckpt_fail(error, CKPT_DAMAGED, "not a JSON object");
}

const char *
ckpt_json_text(const cJSON *object, const char *name)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name));
}

bool
ckpt_json_u64(const cJSON *object, const char *name, uint64_t *value)
{
    return ckpt_parse_u64(ckpt_json_text(object, name), value);
}

bool
ckpt_json_add_u64(cJSON *object, const char *name, uint64_t value)
{
    char digits[24];

    (void)snprintf(digits, sizeof digits, "%" PRIu64, value);
    return cJSON_AddStringToObject(object, name, digits) != NULL;
}
