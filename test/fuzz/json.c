/* The input is JSON. The limit check must count the same nesting depth as cJSON does. */
#include "support/fuzz.h"

#include "base/json.h"

static size_t
levels(const cJSON *json) // NOLINT(misc-no-recursion): bounded by cJSON
{
    size_t below = 0;

    for (const cJSON *child = json->child; child; child = child->next)
        below = ckpt_max(below, levels(child));
    return below + (cJSON_IsArray(json) || cJSON_IsObject(json));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ckpt_buffer text = fuzz_copy(data, size);
    cJSON *unchecked = cJSON_ParseWithLengthOpts(text.data, size + 1, NULL, true);
    cJSON *json = NULL;
    ckpt_error *error = NULL;
    bool accepted = fuzz_succeeded(ckpt_json_parse(text.data, size, &json, &error), &error);

    REQUIRE(accepted == (json != NULL));
    REQUIRE(accepted == (cJSON_IsObject(unchecked) && levels(unchecked) <= CKPT_JSON_MAX_LEVELS));
    cJSON_Delete(json);
    cJSON_Delete(unchecked);
    ckpt_buffer_free(&text);
    return 0;
}
