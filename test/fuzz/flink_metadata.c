/*
 * The input is Flink's `_metadata`. If it is accepted, rewriting its paths must succeed and change
 * nothing else.
 */
#include "support/fuzz.h"

#include "flinkmeta/flinkmeta.h"

static bool
is_whole_file(const flink_reference *reference)
{
    return reference->kind == FLINK_ABSOLUTE_FILE || reference->kind == FLINK_RELATIVE_FILE;
}

static const char RELATIVE[] = "n\xc3\xa4me \xf0\x9f\x98\x80";

/* Picks a path by the reference's offset, so both passes agree. NULL keeps the old path. */
static const char *
new_path(void *metadata, const flink_reference *reference)
{
    bool may_be_relative = is_whole_file(reference) && flink_allows_relative_paths(metadata);
    const char *const paths[] = {NULL, "/", "s3://another-bucket/a/much/longer/path/than/most",
                                 may_be_relative ? RELATIVE : NULL};

    return paths[reference->from % (sizeof paths / sizeof *paths)];
}

static void
require_same_operator(const flink_operator *a, const flink_operator *b)
{
    REQUIRE(strcmp(a->id, b->id) == 0);
    REQUIRE(strcmp(a->name, b->name) == 0 && strcmp(a->uid, b->uid) == 0);
    REQUIRE(a->parallelism == b->parallelism && a->max_parallelism == b->max_parallelism);
    REQUIRE(a->is_finished == b->is_finished && a->inline_bytes == b->inline_bytes);
}

static void
require_renamed(flink_metadata *metadata, const flink_reference *before,
                const flink_reference *after)
{
    const char *path = new_path(metadata, before);
    flink_reference_kind kind = before->kind;

    if (path != NULL && is_whole_file(before))
        kind = path == RELATIVE ? FLINK_RELATIVE_FILE : FLINK_ABSOLUTE_FILE;
    REQUIRE(after->kind == kind && strcmp(after->path, path != NULL ? path : before->path) == 0);
    REQUIRE(after->is_shared == before->is_shared);
    REQUIRE(after->operator_index == before->operator_index);
    REQUIRE(after->start == before->start && after->length == before->length);
    REQUIRE(after->min_size == before->min_size && after->max_size == before->max_size);
}

static void
check_rewrite(const uint8_t *data, size_t size, flink_metadata *before)
{
    flink_metadata after;
    flink_error error;
    void *written;
    size_t written_size;

    REQUIRE(flink_metadata_rewrite(data, size, before, new_path, before, &written, &written_size,
                                   &error) == FLINK_OK);
    REQUIRE(flink_metadata_parse(written, written_size, &after, &error) == FLINK_OK);
    REQUIRE(after.version == before->version && after.checkpoint_id == before->checkpoint_id);
    REQUIRE(after.kind == before->kind && after.operator_count == before->operator_count);
    REQUIRE(after.reference_count == before->reference_count);
    for (size_t i = 0; i < before->operator_count; i++)
        require_same_operator(&before->operators[i], &after.operators[i]);
    for (size_t i = 0; i < before->reference_count; i++) {
        const flink_reference *each = &before->references[i];

        REQUIRE(each->operator_index < before->operator_count);
        REQUIRE(each->min_size <= each->max_size);
        require_renamed(before, each, &after.references[i]);
    }
    flink_metadata_clear(&after);
    free(written);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    flink_metadata metadata;
    flink_error error = {""};

    if (flink_metadata_parse(data, size, &metadata, &error) == FLINK_OK)
        check_rewrite(data, size, &metadata);
    else
        REQUIRE(error.message[0] != '\0');
    flink_metadata_clear(&metadata);
    return 0;
}
