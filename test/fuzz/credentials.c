/*
 * The input is the JSON of a credential process or an agent. Accepted keys must be safe to put in a
 * header, and errors must not quote secrets.
 */
#include "support/fuzz.h"

#include "aws/credentials.h"

#define NOW_MS INT64_C(1700000000000)

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ckpt_buffer text = fuzz_copy(data, size);
    ckpt_credentials *keys = NULL;
    ckpt_error *error = NULL;
    ckpt_status status = ckpt_credentials_from_json(text.data, size, NOW_MS, NULL, &keys, &error);

    /* Each secret in the corpus has this word. */
    REQUIRE(!error || !strstr(error->message, "hidden"));
    REQUIRE(fuzz_succeeded(status, &error) == (keys != NULL));
    if (keys) {
        const char *token = keys->session_token;

        REQUIRE(*keys->access_key_id && ckpt_text_is_printable(keys->access_key_id));
        REQUIRE(*keys->secret_access_key && keys->lifetime_ms > -NOW_MS);
        REQUIRE(!token || (*token && ckpt_text_is_printable(token)));
    }
    ckpt_credentials_release(keys);
    ckpt_buffer_free(&text);
    return 0;
}
