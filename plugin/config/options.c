#include "config/options.h"

#include "base/text.h"
#include "common/quantity.h"
#include "config/config_file.h"
#include "config/padding.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef enum { TEXT, PATH, SWITCH, CHOICE, COUNT, SIZE, POWER_OF_TWO, DURATION } option_kind;

typedef struct {
    const char *name;
    size_t offset;
    option_kind kind;
    const char *preset;
    const char *least; /* For a CHOICE: the allowed words, in enum order. */
    const char *most;
} option;

#define AT(field) offsetof(ckpt_options, field)

static const option known[] = {
    {"config_file", AT(config_file), PATH, NULL, NULL, NULL},
    {"endpoint", AT(endpoint), TEXT, NULL, NULL, NULL},
    {"region", AT(region), TEXT, NULL, NULL, NULL},
    {"access_key_id", AT(access_key_id), TEXT, NULL, NULL, NULL},
    {"secret_access_key", AT(secret_access_key), TEXT, NULL, NULL, NULL},
    {"session_token", AT(session_token), TEXT, NULL, NULL, NULL},
    {"profile", AT(profile), TEXT, NULL, NULL, NULL},
    {"anonymous", AT(anonymous), SWITCH, "false", NULL, NULL},
    {"role_arn", AT(role_arn), TEXT, NULL, NULL, NULL},
    {"role_session_name", AT(role_session_name), TEXT, NULL, NULL, NULL},
    {"role_external_id", AT(role_external_id), TEXT, NULL, NULL, NULL},
    {"role_duration", AT(role_duration_ms), DURATION, "1h", "15min", "12h"},
    {"sts_endpoint", AT(sts_endpoint), TEXT, NULL, NULL, NULL},
    {"ca_bundle", AT(ca_bundle), PATH, NULL, NULL, NULL},
    {"verify_tls", AT(verify_tls), SWITCH, "true", NULL, NULL},
    {"proxy", AT(proxy), TEXT, NULL, NULL, NULL},
    {"no_proxy", AT(no_proxy), TEXT, NULL, NULL, NULL},
    {"sse", AT(sse), CHOICE, "default", "default, s3, kms", NULL},
    {"sse_kms_key_id", AT(sse_kms_key_id), TEXT, NULL, NULL, NULL},
    {"sse_kms_context", AT(sse_kms_context), TEXT, NULL, NULL, NULL},
    {"storage_class", AT(storage_class), TEXT, NULL, NULL, NULL},
    {"acl", AT(acl), TEXT, NULL, NULL, NULL},
    {"requester_pays", AT(requester_pays), SWITCH, "false", NULL, NULL},
    {"addressing", AT(addressing), CHOICE, "auto", "auto, path, virtual", NULL},
    {"upload_checksum", AT(upload_checksum), CHOICE, "crc32c", "crc32c, md5, none", NULL},
    {"single_writer", AT(single_writer), SWITCH, "false", NULL, NULL},
    {"epoch", AT(epoch), COUNT, "0", "0", "9223372036854775807"},
    {"part_size", AT(part_bytes), SIZE, "8MiB", "5MiB", "1GiB"},
    {"max_parts", AT(max_parts), COUNT, "10000", "2", "10000"},
    {"pack_size", AT(pack_bytes), SIZE, "2MiB", "0", "64MiB"},
    {"checksum_block", AT(checksum_block_bytes), POWER_OF_TWO, "1MiB", "4KiB", "1MiB"},
    {"inline_threshold", AT(inline_threshold_bytes), SIZE, "20KiB", "0", "1MiB"},
    {"inline_only", AT(inline_only), SWITCH, "false", NULL, NULL},
    {"max_state_size", AT(max_state_bytes), SIZE, "5MiB", "1", "1GiB"},
    {"memory_budget", AT(memory_budget_bytes), SIZE, "64MiB", "1MiB", "1TiB"},
    {"spill_dir", AT(spill_dir), PATH, NULL, NULL, NULL},
    {"max_connections", AT(max_connections), COUNT, "64", "1", "1024"},
    {"io_threads", AT(io_threads), COUNT, "0", "0", "64"},
    {"hedge", AT(hedge), SWITCH, "true", NULL, NULL},
    {"timeout", AT(timeout_ms), DURATION, "2min", "1ms", "7d"},
    {"connect_timeout", AT(connect_timeout_ms), DURATION, "5s", "1ms", "1h"},
    {"stall_timeout", AT(stall_timeout_ms), DURATION, "30s", "1ms", "1h"},
    {"claim_lease", AT(claim_lease_ms), DURATION, "5min", "1s", "7d"},
    {"retention_grace", AT(retention_grace_ms), DURATION, "0", "0", "365d"},
};

enum { LONGEST_NAME = 48, LONGEST_RANGE = 96, LONGEST_VALUE = 16384 };

_Static_assert(CKPT_COUNT(known) <= CKPT_MAX_OPTIONS, "each option needs a place in file_lines");

static int
fold(char letter)
{
    return letter == '-' ? '_' : ckpt_lower(letter);
}

static const option *
find(const char *typed)
{
    for (const option *spec = known; spec < known + CKPT_COUNT(known); spec++) {
        for (size_t i = 0; fold(typed[i]) == spec->name[i]; i++) {
            if (!typed[i])
                return spec;
        }
    }
    return NULL;
}

static size_t
edit_distance(const char *typed, const char *name)
{
    size_t row[LONGEST_NAME + 1];
    size_t length = strnlen(name, LONGEST_NAME);

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; typed[i] && i < LONGEST_NAME; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (fold(typed[i]) != name[j - 1]);
            diagonal = row[j];
            row[j] = ckpt_min(replaced, ckpt_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static ckpt_status
refuse_name(const char *name, bool in_file, ckpt_error **error)
{
    const option *nearest = known;

    for (size_t i = 1; i < CKPT_COUNT(known); i++) {
        if (edit_distance(name, known[i].name) < edit_distance(name, nearest->name))
            nearest = &known[i];
    }
    /* Do not quote a name from a file if it resembles no option: it may be a misplaced secret. */
    if (in_file && edit_distance(name, nearest->name) > strlen(nearest->name) / 2)
        return ckpt_fail(error, CKPT_INVALID, "unknown option; the nearest known one is '%s'",
                         nearest->name);

    /* Quote only up to '=' or ':', since a whole "name=value" string may hold a secret. */
    return ckpt_fail(error, CKPT_INVALID, "unknown option '%.*s'; the nearest known one is '%s'",
                     (int)ckpt_min(strcspn(name, "=:"), LONGEST_NAME), name, nearest->name);
}

static bool
parse_choice(const char *words, const char *text, uint64_t *value)
{
    for (*value = 0; *words; ++*value) {
        size_t length = strcspn(words, ",");
        if (strlen(text) == length && strncasecmp(text, words, length) == 0)
            return true;
        words += length + strspn(words + length, ", ");
    }
    return false;
}

/* `shown` is NULL for a value from the config file, since messages never quote that file. */
static ckpt_status
refuse_value(const option *spec, const char *shown, const char *wanted, ckpt_error **error)
{
    return shown ? ckpt_fail(error, CKPT_INVALID, "option %s is '%s', but must be %s", spec->name,
                             shown, wanted)
                 : ckpt_fail(error, CKPT_INVALID, "option %s must be %s", spec->name, wanted);
}

static ckpt_status
set_quantity(const option *spec, const char *text, const char *shown, uint64_t *value,
             ckpt_error **error)
{
    bool (*parse)(const char *, uint64_t *) = spec->kind == COUNT      ? ckpt_parse_u64
                                              : spec->kind == DURATION ? ckpt_parse_duration_ms
                                                                       : ckpt_parse_size;
    const char *wanted = spec->kind == SIZE           ? "a size"
                         : spec->kind == POWER_OF_TWO ? "a power of two"
                         : spec->kind == DURATION     ? "a duration, with its unit,"
                                                      : "a whole number";
    uint64_t least = 0;
    uint64_t most = 0;
    char range[LONGEST_RANGE];

    parse(spec->least, &least);
    parse(spec->most, &most);
    if (parse(text, value) && *value >= least && *value <= most &&
        (spec->kind != POWER_OF_TWO || (*value & (*value - 1)) == 0))
        return CKPT_OK;
    (void)snprintf(range, sizeof range, "%s from %s to %s", wanted, spec->least, spec->most);
    return refuse_value(spec, shown, range, error);
}

static ckpt_status
set(ckpt_options *options, const option *spec, const char *text, ckpt_error **error)
{
    void *field = (char *)options + spec->offset;
    const char *shown = options->file_lines[spec - known] ? NULL : text;
    char range[LONGEST_RANGE];

    switch (spec->kind) {
    case TEXT:
    case PATH:
        /* The value is not shown: it may be a secret. */
        if (!ckpt_text_is_printable(text))
            return ckpt_fail(error, CKPT_INVALID,
                             "option %s has a line break or another control code, or is not UTF-8",
                             spec->name);
        free(*(char **)field);
        *(char **)field = *text ? strdup(text) : NULL;
        return *text && !*(char **)field ? ckpt_no_memory(error) : CKPT_OK;
    case SWITCH:
        if (!parse_choice("false, true, no, yes, off, on, 0, 1", text, field))
            return refuse_value(spec, shown, "true or false", error);
        *(uint64_t *)field %= 2;
        return CKPT_OK;
    case CHOICE:
        if (parse_choice(spec->least, text, field))
            return CKPT_OK;
        (void)snprintf(range, sizeof range, "one of: %s", spec->least);
        return refuse_value(spec, shown, range, error);
    default:
        return set_quantity(spec, text, shown, field, error);
    }
}

/* `line` is that of the config file, or 0. */
static ckpt_status
set_by_name(ckpt_options *options, const char *name, const char *text, unsigned line,
            ckpt_error **error)
{
    const option *spec = find(name);

    if (!spec)
        return refuse_name(name, line != 0, error);
    if (!text)
        return ckpt_fail(error, CKPT_INVALID, "option %s has no value", spec->name);
    if (strnlen(text, LONGEST_VALUE + 1) > LONGEST_VALUE)
        return ckpt_fail(error, CKPT_INVALID, "option %s is over %d bytes long", spec->name,
                         LONGEST_VALUE);
    options->file_lines[spec - known] = line;
    options->given[spec - known] = true;

    /* A file's name may well start or end with a blank. */
    if (spec->kind == PATH)
        return set(options, spec, text, error);

    char *copy = strdup(text);
    ckpt_status status = copy ? set(options, spec, ckpt_unpad(copy), error) : ckpt_no_memory(error);

    free(copy);
    return status;
}

static ckpt_status
set_pairs(ckpt_options *options, const char *const *pairs, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    for (; status == CKPT_OK && pairs && pairs[0]; pairs += 2)
        status = set_by_name(options, pairs[0], pairs[1], 0, error);
    return status;
}

typedef struct {
    ckpt_options *options;
    unsigned seen_on[CKPT_COUNT(known)];
} file_reading;

static ckpt_status
set_from_file(void *context, const char *name, const char *text, unsigned line, ckpt_error **error)
{
    file_reading *reading = context;
    const option *spec = find(name);

    if (!spec)
        return refuse_name(name, true, error);
    if (spec->offset == AT(config_file))
        return ckpt_fail(error, CKPT_INVALID, "one config file cannot name another");
    if (reading->seen_on[spec - known])
        return ckpt_fail(error, CKPT_INVALID, "option %s is already set on line %u", spec->name,
                         reading->seen_on[spec - known]);
    reading->seen_on[spec - known] = line;
    return text ? set_by_name(reading->options, name, text, line, error) : CKPT_OK;
}

ckpt_status
ckpt_options_read_file(const char *path, ckpt_options *options, ckpt_error **error)
{
    return ckpt_config_read(path, set_from_file, &(file_reading){.options = options}, error);
}

static ckpt_status
refuse_option(const ckpt_options *options, const char *name, const char *fault, ckpt_error **error)
{
    unsigned line = ckpt_options_file_line(options, name);

    ckpt_error_set(error, CKPT_INVALID, "option %s %s", name, fault);
    return line ? ckpt_error_wrap(error, CKPT_INVALID, "%s, line %u", options->config_file, line)
                : CKPT_INVALID;
}

ckpt_status
ckpt_options_check(ckpt_options *options, ckpt_error **error)
{
    const char *class = options->storage_class;

    /* A part must end where a checksum block does. */
    if (options->part_bytes % CKPT_MIB != 0)
        return refuse_option(options, "part_size", "must be a whole number of MiB", error);
    if (!options->spill_dir)
        return refuse_option(options, "spill_dir", "must name a folder", error);
    if ((options->sse_kms_key_id || options->sse_kms_context) && options->sse != CKPT_SSE_KMS)
        return refuse_option(options,
                             options->sse_kms_key_id ? "sse_kms_key_id" : "sse_kms_context",
                             "needs sse=kms", error);
    if (class && (strcasecmp(class, "GLACIER") == 0 || strcasecmp(class, "DEEP_ARCHIVE") == 0))
        return refuse_option(options, "storage_class",
                             "names an archive, from which nothing can be read back directly",
                             error);
    for (char *letter = options->storage_class; letter && *letter; letter++)
        *letter = (char)(*letter >= 'a' && *letter <= 'z' ? *letter & ~0x20 : *letter);
    return CKPT_OK;
}

ckpt_status
ckpt_options_gather(const char *const *defaults, const char *const *pairs, ckpt_options *options,
                    ckpt_error **error)
{
    const char *temporary_dir = ckpt_environment("TMPDIR");

    *options = (ckpt_options){0};
    ckpt_status status =
        set_by_name(options, "spill_dir", temporary_dir ? temporary_dir : "/tmp", 0, error);
    for (size_t i = 0; status == CKPT_OK && i < CKPT_COUNT(known); i++) {
        if (known[i].preset)
            status = set(options, &known[i], known[i].preset, error);
    }
    if (status == CKPT_OK)
        status = set_pairs(options, defaults, error);

    /* Apply `pairs` twice: first to learn config_file, then to override what that file sets. */
    if (status == CKPT_OK)
        status = set_pairs(options, pairs, error);
    if (status == CKPT_OK && options->config_file) {
        status = ckpt_options_read_file(options->config_file, options, error);
        if (status == CKPT_OK)
            status = set_pairs(options, pairs, error);
    }
    return status;
}

ckpt_status
ckpt_options_parse(const char *const *defaults, const char *const *pairs, ckpt_options *options,
                   ckpt_error **error)
{
    ckpt_status status = ckpt_options_gather(defaults, pairs, options, error);

    return status == CKPT_OK ? ckpt_options_check(options, error) : status;
}

ckpt_status
ckpt_options_copy(const ckpt_options *from, const char *name, ckpt_options *options,
                  ckpt_error **error)
{
    const option *spec = find(name);
    const void *field = (const char *)from + spec->offset;
    bool has_same_file = from->config_file && options->config_file &&
                         strcmp(from->config_file, options->config_file) == 0;

    options->given[spec - known] = from->given[spec - known];
    options->file_lines[spec - known] = has_same_file ? from->file_lines[spec - known] : 0;
    if (spec->kind == TEXT || spec->kind == PATH)
        return set(options, spec, *(char *const *)field ? *(char *const *)field : "", error);
    memcpy((char *)options + spec->offset, field, sizeof(uint64_t));
    return CKPT_OK;
}

unsigned
ckpt_options_file_line(const ckpt_options *options, const char *name)
{
    const option *spec = find(name);

    return spec ? options->file_lines[spec - known] : 0;
}

bool
ckpt_options_is_given(const ckpt_options *options, const char *name)
{
    const option *spec = find(name);

    return spec && options->given[spec - known];
}

void
ckpt_options_clear(ckpt_options *options)
{
    for (size_t i = 0; i < CKPT_COUNT(known); i++) {
        if (known[i].kind == TEXT || known[i].kind == PATH)
            set(options, &known[i], "", NULL);
    }
}

const char *
ckpt_environment(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}
