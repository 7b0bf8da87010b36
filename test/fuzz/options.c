/*
 * The input has option names and values on alternate lines. Accepted values must be in range, and
 * unable to corrupt a request's headers. Nothing connects to the endpoint.
 */
#include "support/fuzz.h"

#include "aws/endpoint.h"
#include "common/quantity.h"

#include <inttypes.h>

enum { MAX_LINES = 32 };

static void
require_exact(const char *text, bool (*parse)(const char *, uint64_t *), const char *least_unit)
{
    char exact[32];
    uint64_t value;
    uint64_t again;

    if (!parse(text, &value))
        return;
    (void)snprintf(exact, sizeof exact, "%" PRIu64 "%s", value, least_unit);
    REQUIRE(parse(exact, &again) && again == value);
}

static void
require_usable(const ckpt_options *options)
{
    ckpt_endpoint endpoint = {0};
    ckpt_error *error = NULL;

    REQUIRE(options->part_bytes >= 5 * CKPT_MIB && options->part_bytes <= CKPT_GIB);
    REQUIRE(options->part_bytes % CKPT_MIB == 0 && options->inline_threshold_bytes <= CKPT_MIB);
    REQUIRE(options->memory_budget_bytes >= CKPT_MIB && options->max_parts >= 2);
    REQUIRE(options->timeout_ms > 0 && options->claim_lease_ms <= UINT32_MAX);
    REQUIRE(options->single_writer <= 1 && options->addressing <= CKPT_ADDRESSING_VIRTUAL);
    REQUIRE(options->spill_dir && options->max_connections > 0);

    if (options->endpoint &&
        fuzz_succeeded(ckpt_endpoint_parse(options->endpoint, &endpoint, &error), &error)) {
        REQUIRE(!strpbrk(endpoint.authority, "\r\n /@?#") && !strpbrk(endpoint.path, "\r\n ?#"));
        REQUIRE(!ckpt_ends_with(endpoint.path, "/"));
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ckpt_buffer text = fuzz_copy(data, size);
    const char *pairs[MAX_LINES + 3] = {0};
    char *rest = text.data;
    ckpt_options options;
    ckpt_error *error = NULL;
    size_t count = 0;

    for (; rest && count < MAX_LINES; count++) {
        pairs[count] = strsep(&rest, "\n");
        require_exact(pairs[count], ckpt_parse_size, "");
        require_exact(pairs[count], ckpt_parse_duration_ms, "ms");
    }
    /* The last value of a name wins, so this stops any input from making us read a file. */
    size_t end = count - count % 2;
    pairs[end] = "config_file";
    pairs[end + 1] = "";
    if (fuzz_succeeded(ckpt_options_parse(NULL, pairs, &options, &error), &error))
        require_usable(&options);
    ckpt_options_clear(&options);
    ckpt_buffer_free(&text);
    return 0;
}
