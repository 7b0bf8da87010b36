/*
 * Parses Flink's `_metadata`. Records do not store their lengths, so every field must be read to
 * find the next path.
 */
#include "input.h"
#include "tags.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Version 0, of Flink 1.1, hides its paths in Java objects whose classes may be the job's. */
    OLDEST_VERSION = 1,
    VERSION_WITH_OPERATORS = 2, /* Before it, each record is a task: a chain of operators. */
    VERSION_WITH_MASTER_STATE = 2,
    VERSION_WITH_COORDINATORS = 3,
    VERSION_WITH_RELATIVE_PATHS = 3,
    VERSION_WITH_PROPERTIES = 4,
    VERSION_WITH_NAMES = 5,
    VERSION_WITH_CHANNEL_TAGS = 6,
    NEWEST_VERSION = 7,

    I32 = 4,
    I64 = 8,
    KEY_GROUP_RANGE = 2 * I32,
    OPERATOR_ID_SIZE = 16,
    SHARED_SEGMENT = 1,
    LAST_DISTRIBUTION_MODE = 2,
};

/* Flags that a stream inherits from the record that contains it. */
enum {
    SHARED = 1 << 0,
    LOG = 1 << 1, /* Its file starts with a byte that the stored size leaves out. */
};

static const uint8_t MAGIC[FLINK_MAGIC_SIZE] = {0x49, 0x60, 0x67, 0x2d};
static const uint8_t MASTER_STATE_MAGIC[] = {0xc9, 0x6b, 0x16, 0x96};

typedef struct parser {
    flink_input in;
    flink_metadata *metadata;
} parser;

static void
count_inline(parser *state, size_t size)
{
    state->metadata->operators[state->metadata->operator_count - 1].inline_bytes += size;
}

/* Add `reference`, which ends at the current position. Takes ownership of its path. */
static void
add_reference(parser *state, flink_reference reference)
{
    flink_metadata *metadata = state->metadata;

    if (reference.kind != FLINK_MERGING_FOLDER && reference.path != NULL && !*reference.path)
        flink_fail(&state->in, FLINK_DAMAGED, "the file at byte %zu has no name", reference.from);

    flink_reference *all =
        flink_grow(&state->in, metadata->references, metadata->reference_count, sizeof *all);

    if (all == NULL) {
        free(reference.path);
        return;
    }
    reference.operator_index = metadata->operator_count - 1;
    reference.to = state->in.at;
    all[metadata->reference_count++] = reference;
    metadata->references = all;
}

static void
read_file(parser *state, bool is_relative, unsigned context)
{
    flink_input *in = &state->in;
    flink_reference file = {is_relative ? FLINK_RELATIVE_FILE : FLINK_ABSOLUTE_FILE,
                            .is_shared = context & SHARED, .from = in->at - 1};

    if (is_relative)
        file.path = flink_text(in);
    file.length = flink_i64(in);
    if (!is_relative)
        file.path = flink_text(in);
    if (file.length < -1)
        flink_fail(in, FLINK_DAMAGED, "the file at byte %zu has a negative size", file.from);
    file.min_size = file.length < 0 ? 0 : (uint64_t)file.length;
    file.max_size = file.length < 0 ? UINT64_MAX : file.min_size + ((context & LOG) != 0);
    add_reference(state, file);
}

static void
read_segment(parser *state, unsigned context)
{
    flink_input *in = &state->in;
    flink_reference segment = {FLINK_SEGMENT, .max_size = UINT64_MAX};
    int64_t start = flink_i64(in);

    segment.length = flink_i64(in);
    segment.is_shared = flink_i32(in) == SHARED_SEGMENT || (context & SHARED);
    if (start < 0 || segment.length < 0)
        flink_fail(in, FLINK_DAMAGED, "the segment before byte %zu has a negative bound", in->at);
    segment.start = (uint64_t)start;
    segment.min_size = segment.start + (uint64_t)segment.length;
    segment.from = in->at;
    segment.path = flink_text(in);
    add_reference(state, segment);
    flink_str(in);
}

/* The releases that wrote versions 1 and 2 had no tag from that of relative files on. */
static uint8_t
read_tag(parser *state, const char *what)
{
    uint8_t tag = flink_u8(&state->in);

    if (tag >= TAG_RELATIVE_FILE && state->metadata->version < VERSION_WITH_RELATIVE_PATHS)
        flink_refuse_tag(&state->in, what, tag);
    return tag;
}

static void
read_stream(parser *state, unsigned context)
{
    flink_input *in = &state->in;
    uint8_t tag = read_tag(state, "a stream");

    for (; tag == TAG_KEY_GROUPS_OLD; tag = read_tag(state, "a stream")) {
        flink_skip(in, I32);
        flink_skip_list(in, I64);
    }
    if (tag == TAG_INLINE) {
        flink_str(in);
        count_inline(state, flink_skip_list(in, 1));
    } else if (tag == TAG_ABSOLUTE_FILE || tag == TAG_RELATIVE_FILE) {
        read_file(state, tag == TAG_RELATIVE_FILE, context);
    } else if (tag == TAG_SEGMENT) {
        read_segment(state, context);
    } else if (tag != TAG_NONE && tag != TAG_EMPTY_SEGMENT) {
        flink_refuse_tag(in, "a stream", tag);
    }
}

static void
read_merging_folder(parser *state, bool is_shared)
{
    flink_reference folder = {FLINK_MERGING_FOLDER, is_shared, .from = state->in.at};

    folder.path = flink_text(&state->in);
    add_reference(state, folder);
}

static void
read_operator_state(parser *state)
{
    flink_input *in = &state->in;
    uint8_t tag = read_tag(state, "operator state");

    if (tag == TAG_NONE)
        return;
    if (tag != TAG_OPERATOR_STATE && tag != TAG_MERGED_OPERATOR_STATE)
        flink_refuse_tag(in, "operator state", tag);
    for (size_t left = flink_count(in); flink_more(in, &left);) {
        flink_str(in);

        uint8_t mode = flink_u8(in);
        if (mode > LAST_DISTRIBUTION_MODE)
            flink_refuse_tag(in, "a distribution mode", mode);
        flink_skip_list(in, I64);
    }
    if (tag == TAG_MERGED_OPERATOR_STATE) {
        read_merging_folder(state, false);
        read_merging_folder(state, true);
        flink_u8(in);
    }
    read_stream(state, 0);
}

/* A task has a handle for each operator in its chain. An operator has a flag and at most one. */
static void
read_operator_states(parser *state)
{
    flink_input *in = &state->in;
    size_t left =
        state->metadata->version < VERSION_WITH_OPERATORS ? flink_count(in) : flink_i32(in) != 0;

    while (flink_more(in, &left))
        read_operator_state(state);
}

static void
read_named_streams(parser *state, unsigned context)
{
    for (size_t left = flink_count(&state->in); flink_more(&state->in, &left);) {
        flink_str(&state->in);
        read_stream(state, context);
    }
}

static void
read_incremental(parser *state, bool is_current, unsigned context)
{
    flink_input *in = &state->in;

    flink_skip(in, I64);
    flink_str(in);
    flink_skip(in, KEY_GROUP_RANGE + (is_current ? I64 : 0));
    read_stream(state, context);
    read_named_streams(state, context | SHARED);
    read_named_streams(state, context);
    if (is_current)
        flink_str(in);
}

static void
read_log_files(parser *state, bool is_current)
{
    flink_input *in = &state->in;

    flink_skip(in, KEY_GROUP_RANGE);
    for (size_t left = flink_count(in); flink_more(in, &left);) {
        flink_skip(in, I64);
        read_stream(state, SHARED | LOG);
    }
    flink_skip(in, I64 + I64);
    flink_str(in);
    if (is_current)
        flink_str(in);
}

static void
read_inline_log(parser *state)
{
    flink_input *in = &state->in;

    flink_skip(in, KEY_GROUP_RANGE + I64 + I64);
    for (size_t left = flink_count(in); flink_more(in, &left);) {
        flink_skip(in, I32);
        count_inline(state, flink_skip_list(in, 1));
    }
    flink_str(in);
}

// NOLINTBEGIN(misc-no-recursion): flink_descend() bounds it.
static void read_keyed_state(parser *state, unsigned context);

/* A changelog has a materialized part and then a log. Later checkpoints share both. */
static void
read_changelog(parser *state, bool is_current)
{
    flink_input *in = &state->in;

    flink_skip(in, KEY_GROUP_RANGE + I64);
    flink_descend(in);
    for (int part = 0; part < 2; part++) {
        for (size_t left = flink_count(in); flink_more(in, &left);)
            read_keyed_state(state, SHARED);
    }
    flink_ascend(in);
    flink_skip(in, I64 + (is_current ? I64 : 0));
    flink_str(in);
}

static void
read_keyed_state(parser *state, unsigned context)
{
    flink_input *in = &state->in;
    uint8_t tag = read_tag(state, "keyed state");

    switch (tag) {
    case TAG_NONE:
        break;
    case TAG_KEY_GROUPS:
    case TAG_KEY_GROUPS_OLD:
    case TAG_SAVEPOINT_KEY_GROUPS:
        flink_skip(in, I32);
        flink_skip_list(in, I64);
        read_stream(state, context);
        if (tag == TAG_KEY_GROUPS)
            flink_str(in);
        break;
    case TAG_INCREMENTAL:
    case TAG_INCREMENTAL_OLD:
        read_incremental(state, tag == TAG_INCREMENTAL, context);
        break;
    case TAG_CHANGELOG:
    case TAG_CHANGELOG_OLD:
        read_changelog(state, tag == TAG_CHANGELOG);
        break;
    case TAG_LOG_FILES:
    case TAG_LOG_FILES_OLD:
        read_log_files(state, tag == TAG_LOG_FILES);
        break;
    case TAG_INLINE_LOG:
        read_inline_log(state);
        break;
    default:
        flink_refuse_tag(in, "keyed state", tag);
    }
}
// NOLINTEND(misc-no-recursion)

static void
read_channels(parser *state, uint8_t plain_tag, uint8_t merged_tag)
{
    flink_input *in = &state->in;

    for (size_t left = flink_count(in); flink_more(in, &left);) {
        uint8_t tag =
            state->metadata->version >= VERSION_WITH_CHANNEL_TAGS ? flink_u8(in) : plain_tag;

        if (tag == plain_tag) {
            flink_skip(in, I32 + I32 + I32);
            flink_skip_list(in, I64);
            flink_skip(in, I64);
            read_stream(state, 0);
        } else if (tag == merged_tag) {
            flink_skip(in, I32 + I64);
            read_stream(state, 0);
            flink_skip_list(in, 1);
        } else {
            flink_refuse_tag(in, "in-flight data", tag);
        }
    }
}

static void
read_managed_and_raw_state(parser *state)
{
    read_operator_states(state);
    read_operator_states(state);
    read_keyed_state(state, 0);
    read_keyed_state(state, 0);
}

static void
read_subtask(parser *state)
{
    /* A negative index stands for a subtask that has finished. */
    if (flink_i32(&state->in) < 0)
        return;
    read_managed_and_raw_state(state);
    read_channels(state, TAG_INPUT_CHANNEL, TAG_MERGED_INPUT);
    read_channels(state, TAG_OUTPUT_CHANNEL, TAG_MERGED_OUTPUT);
}

/* Versions 1 and 2 have no coordinators, no in-flight data, and nothing that has finished. */
static void
read_old_subtasks(parser *state)
{
    flink_input *in = &state->in;

    flink_skip(in, I32); /* The length of the chain. */
    for (size_t subtasks = flink_count(in); flink_more(in, &subtasks);) {
        if (flink_i32(in) < 0)
            flink_fail(in, FLINK_DAMAGED, "the subtask at byte %zu has a negative index",
                       in->at - I32);
        flink_skip(in, I64); /* A duration. */

        /* The state of the `Checkpointed` interface, which Flink wrote until 1.3. */
        for (size_t left = flink_count(in); flink_more(in, &left);)
            read_stream(state, 0);
        read_managed_and_raw_state(state);
    }
}

static char *
read_name(parser *state)
{
    char *name =
        state->metadata->version >= VERSION_WITH_NAMES ? flink_text(&state->in) : strdup("");

    if (name == NULL)
        flink_fail(&state->in, FLINK_NO_MEMORY, "out of memory");
    return name;
}

static void
read_operator(parser *state)
{
    flink_input *in = &state->in;
    flink_metadata *metadata = state->metadata;
    flink_operator *all =
        flink_grow(in, metadata->operators, metadata->operator_count, sizeof *all);

    if (all == NULL)
        return;
    metadata->operators = all;

    flink_operator *made = memset(&all[metadata->operator_count++], 0, sizeof *made);
    made->name = read_name(state);
    made->uid = read_name(state);
    for (size_t i = 0; i < OPERATOR_ID_SIZE; i++)
        (void)snprintf(made->id + 2 * i, 3, "%02x", flink_u8(in));
    made->parallelism = flink_i32(in);
    made->max_parallelism = flink_i32(in);
    if (metadata->version < VERSION_WITH_COORDINATORS) {
        read_old_subtasks(state);
        return;
    }
    read_stream(state, 0);

    int32_t subtasks = flink_i32(in);
    made->is_finished = subtasks < 0;
    for (size_t left = subtasks < 0 ? 0 : (size_t)subtasks; flink_more(in, &left);)
        read_subtask(state);
}

static void
skip_master_state(flink_input *in)
{
    const uint8_t *magic = flink_skip(in, sizeof MASTER_STATE_MAGIC);

    if (magic != NULL && memcmp(magic, MASTER_STATE_MAGIC, sizeof MASTER_STATE_MAGIC) != 0)
        flink_fail(in, FLINK_DAMAGED, "no master state starts at byte %zu",
                   in->at - sizeof MASTER_STATE_MAGIC);

    size_t size = flink_count(in);
    size_t from = in->at;

    flink_skip(in, I32);
    flink_str(in);
    flink_skip_list(in, 1);
    if (in->at - from != size)
        flink_fail(in, FLINK_DAMAGED, "the master state at byte %zu has the wrong length", from);
}

bool
flink_has_magic(const void *bytes, size_t size)
{
    return size >= sizeof MAGIC && memcmp(bytes, MAGIC, sizeof MAGIC) == 0;
}

bool
flink_allows_relative_paths(const flink_metadata *metadata)
{
    return metadata->version >= VERSION_WITH_RELATIVE_PATHS;
}

flink_status
flink_metadata_parse(const void *bytes, size_t size, flink_metadata *metadata, flink_error *error)
{
    parser state = {{bytes, size, .error = error}, metadata};
    flink_input *in = &state.in;

    *metadata = (flink_metadata){0};
    if (flink_skip(in, sizeof MAGIC) != NULL && !flink_has_magic(bytes, size))
        flink_fail(in, FLINK_UNSUPPORTED, "it does not start as Flink's does");
    metadata->version = flink_i32(in);
    if (metadata->version < OLDEST_VERSION || metadata->version > NEWEST_VERSION)
        flink_fail(in, FLINK_UNSUPPORTED, "it has Flink's format %d; only %d to %d are known",
                   metadata->version, OLDEST_VERSION, NEWEST_VERSION);
    metadata->checkpoint_id = flink_i64(in);
    if (metadata->checkpoint_id < 0)
        flink_fail(in, FLINK_DAMAGED, "its checkpoint id is negative");
    if (metadata->version >= VERSION_WITH_MASTER_STATE) {
        for (size_t left = flink_count(in); flink_more(in, &left);)
            skip_master_state(in);
    }
    for (size_t left = flink_count(in); flink_more(in, &left);)
        read_operator(&state);
    if (metadata->version >= VERSION_WITH_PROPERTIES)
        metadata->kind = flink_read_properties(in);

    /* Refuse trailing bytes: a count that damage made smaller would otherwise hide references. */
    if (in->at < size)
        flink_fail(in, FLINK_DAMAGED, "it goes on past its end, at byte %zu", in->at);
    return in->status;
}

void
flink_metadata_clear(flink_metadata *metadata)
{
    for (size_t i = 0; i < metadata->operator_count; i++) {
        free(metadata->operators[i].name);
        free(metadata->operators[i].uid);
    }
    for (size_t i = 0; i < metadata->reference_count; i++)
        free(metadata->references[i].path);
    free(metadata->operators);
    free(metadata->references);
    *metadata = (flink_metadata){0};
}
