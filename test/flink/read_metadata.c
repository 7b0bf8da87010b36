/*
 * Gives the `_metadata` on standard input to src/flinkmeta, for test_format.py.
 *
 *   read_metadata show             prints what it holds, as JSON
 *   read_metadata cut              prints the status of each shorter length, one digit each
 *   read_metadata rename PATH...   prints it with a path for each reference; "-" keeps one
 *
 * The exit status is the flink_status.
 */
#include "flinkmeta/flinkmeta.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void
print_text(const char *name, const char *text)
{
    printf("\"%s\": \"", name);
    for (const unsigned char *at = (const unsigned char *)text; *at != 0; at++)
        printf(*at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
    printf("\", ");
}

static void
show(const flink_metadata *metadata)
{
    printf("{\"version\": %d, \"id\": %" PRId64 ", \"kind\": %d, \"operators\": [",
           metadata->version, metadata->checkpoint_id, metadata->kind);
    for (size_t i = 0; i < metadata->operator_count; i++) {
        const flink_operator *each = &metadata->operators[i];

        printf(i > 0 ? ", {" : "{");
        print_text("id", each->id);
        print_text("name", each->name);
        print_text("uid", each->uid);
        printf("\"parallelism\": [%d, %d], \"finished\": %d, \"inline\": %" PRIu64 "}",
               each->parallelism, each->max_parallelism, each->is_finished, each->inline_bytes);
    }
    printf("], \"references\": [");
    for (size_t i = 0; i < metadata->reference_count; i++) {
        const flink_reference *each = &metadata->references[i];

        printf(i > 0 ? ", {" : "{");
        print_text("path", each->path);
        printf("\"kind\": %d, \"shared\": %d, \"operator\": %zu, \"start\": %" PRIu64
               ", \"length\": %" PRId64 ", \"least\": %" PRIu64 ", \"most\": %" PRIu64 "}",
               each->kind, each->is_shared, each->operator_index, each->start, each->length,
               each->min_size, each->max_size);
    }
    puts("]}");
}

/* Each length has a block of its own, so that a sanitizer sees a read past its end. */
static void
cut(const char *bytes, size_t size)
{
    for (size_t length = 0; length < size; length++) {
        char *start = malloc(length > 0 ? length : 1);
        flink_metadata metadata;
        flink_error error;

        if (start == NULL)
            abort();
        memcpy(start, bytes, length);
        printf("%d", flink_metadata_parse(start, length, &metadata, &error));
        flink_metadata_clear(&metadata);
        free(start);
    }
}

static const char *
next_path(void *context, const flink_reference *reference)
{
    char ***paths = context;
    const char *path = **paths != NULL ? *(*paths)++ : "-";

    (void)reference;
    return strcmp(path, "-") != 0 ? path : NULL;
}

int
main(int argc, char **argv)
{
    static char bytes[1 << 20];
    size_t size = fread(bytes, 1, sizeof bytes, stdin);
    flink_metadata metadata;
    flink_error error;

    if (argc < 2 || !feof(stdin))
        abort();

    flink_status status = flink_metadata_parse(bytes, size, &metadata, &error);
    if (status == FLINK_OK && strcmp(argv[1], "show") == 0) {
        show(&metadata);
    } else if (status == FLINK_OK && strcmp(argv[1], "cut") == 0) {
        cut(bytes, size);
    } else if (status == FLINK_OK) {
        char **paths = argv + 2;
        void *result;

        status = flink_metadata_rewrite(bytes, size, &metadata, next_path, (void *)&paths, &result,
                                        &size, &error);
        if (status == FLINK_OK)
            (void)fwrite(result, 1, size, stdout);
        free(result);
    }
    if (status != FLINK_OK)
        (void)fputs(error.message, stderr);
    flink_metadata_clear(&metadata);
    return (int)status;
}
