/* Builds and writes JSON with cJSON. */
#include "cli/base/json.h"

#include "cli/base/text.h"

#include <inttypes.h>
#include <string.h>

bool
json_add_integer(cJSON *object, const char *name, uint64_t value)
{
    short_text digits;

    snprintf(digits.text, sizeof digits.text, "%" PRIu64, value);
    return cJSON_AddRawToObject(object, name, digits.text) != NULL;
}

bool
json_add_if_known(cJSON *object, const char *name, uint64_t value, bool is_known)
{
    return is_known ? json_add_integer(object, name, value) : json_add_text(object, name, NULL);
}

bool
json_add_text(cJSON *object, const char *name, const char *text)
{
    return (text != NULL ? cJSON_AddStringToObject(object, name, text)
                         : cJSON_AddNullToObject(object, name)) != NULL;
}

bool
json_add_time(cJSON *object, int64_t time_ms)
{
    return json_add_if_known(object, "time_ms", (uint64_t)time_ms, time_ms > 0);
}

cJSON *
json_add_entry(cJSON *array)
{
    cJSON *entry = cJSON_CreateObject();

    if (cJSON_AddItemToArray(array, entry))
        return entry;
    cJSON_Delete(entry);
    return NULL;
}

void
json_take_meta(void *meta, const char *name, const char *value)
{
    cJSON **object = &((json_meta *)meta)->object;

    if (!json_add_text(*object, name, value)) {
        cJSON_Delete(*object);
        *object = NULL;
    }
}

cJSON *
json_checkpoint(const ckpt_checkpoint_info *info)
{
    cJSON *object = cJSON_CreateObject();

    if (json_add_text(object, "pointer", info->pointer) &&
        json_add_text(object, "job", info->job_url) &&
        json_add_if_known(object, "checkpoint_id", (uint64_t)info->id, info->id >= 0) &&
        json_add_time(object, info->time_ms) && json_add_integer(object, "size", info->bytes) &&
        cJSON_AddBoolToObject(object, "complete", (info->flags & CKPT_CHECKPOINT_COMPLETE) != 0) &&
        cJSON_AddBoolToObject(object, "damaged", (info->flags & CKPT_CHECKPOINT_DAMAGED) != 0) &&
        cJSON_AddBoolToObject(object, "uncertain", (info->flags & CKPT_CHECKPOINT_UNCERTAIN) != 0))
        return object;
    cJSON_Delete(object);
    return NULL;
}

bool
json_put(cJSON *object, bool is_built, const char *ending, FILE *stream)
{
    char *json = is_built ? cJSON_PrintUnformatted(object) : NULL;

    cJSON_Delete(object);
    if (json == NULL)
        return false;
    json[strlen(json) - 1] = '\0';
    text_put_json(json, stream);
    fputs(ending, stream);
    cJSON_free(json);
    return true;
}
