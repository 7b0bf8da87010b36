/*
 * The input is a config file. An error must name a line. Accepted members must parse the same when
 * rewritten as plain JSON, with or without a leading byte order mark and comment.
 */
#include "support/fuzz.h"

#include "base/json.h"
#include "config/config_file.h"

static ckpt_status
collect(void *context, const char *name, const char *value, unsigned line, ckpt_error **error)
{
    (void)error;
    REQUIRE(line >= 1);
    REQUIRE(value ? cJSON_AddStringToObject(context, name, value)
                  : cJSON_AddNullToObject(context, name));
    return CKPT_OK;
}

/* The members as plain JSON, or NULL if the text is refused. */
static char *
normalize(const ckpt_buffer *text)
{
    cJSON *members = cJSON_CreateObject();
    ckpt_error *error = NULL;
    ckpt_status status = ckpt_config_parse(text->data, text->length, "f", collect, members, &error);

    REQUIRE(!error || (status == CKPT_INVALID && ckpt_starts_with(error->message, "f, line ")));
    char *plain = fuzz_succeeded(status, &error) ? cJSON_Print(members) : NULL;
    cJSON_Delete(members);
    return plain;
}

static void
require_same_after(const char *start, const char *plain)
{
    ckpt_buffer text = {0};

    ckpt_buffer_printf(&text, "%s%s", start, plain);
    char *again = normalize(&text);
    REQUIRE(again && strcmp(again, plain) == 0);
    cJSON_free(again);
    ckpt_buffer_free(&text);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ckpt_buffer text = fuzz_copy(data, size);
    char *plain = normalize(&text);

    if (plain) {
        require_same_after("", plain);
        require_same_after("\xEF\xBB\xBF# {\r\n", plain);
    }
    cJSON_free(plain);
    ckpt_buffer_free(&text);
    return 0;
}
