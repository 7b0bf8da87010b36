/* ckpt inspect JOB|POINTER: describes one checkpoint and lists the files that it needs. */
#include "cli/base/newest.h"
#include "cli/base/output.h"
#include "cli/base/text.h"
#include "cli/base/url.h"
#include "cli/verbs.h"
#include "cli/verify/inventory.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct operator_size {
    const flink_operator *facts;
    uint64_t shared_bytes;
    uint64_t exclusive_bytes;
} operator_size;

typedef struct inspection {
    inventory found;
    operator_size *operators; /* The largest first. */
    size_t operator_count;
    bool is_tree;
    ckpt_tree_totals tree;
    json_meta meta;
} inspection;

static uint64_t
total_of(const operator_size *each)
{
    return each->shared_bytes + each->exclusive_bytes + each->facts->inline_bytes;
}

static int
largest_first(const void *left, const void *right)
{
    const operator_size *a = left;
    const operator_size *b = right;

    if (total_of(a) != total_of(b))
        return total_of(a) > total_of(b) ? -1 : 1;
    return (a->facts > b->facts) - (a->facts < b->facts);
}

static ckpt_status
measure_operators(inspection *seen, cli_failure *failure)
{
    const flink_metadata *metadata = &seen->found.flink.metadata;

    seen->operators = calloc(metadata->operator_count + 1, sizeof *seen->operators);
    if (seen->operators == NULL)
        return fail_no_memory(failure);
    seen->operator_count = metadata->operator_count;
    for (size_t i = 0; i < seen->operator_count; i++)
        seen->operators[i].facts = &metadata->operators[i];
    for (size_t i = 0; i < seen->found.piece_count; i++) {
        const state_piece *piece = &seen->found.pieces[i];
        operator_size *owner = &seen->operators[metadata->references[piece->index].operator_index];

        *(piece->is_shared ? &owner->shared_bytes : &owner->exclusive_bytes) += piece->length;
    }
    qsort(seen->operators, seen->operator_count, sizeof *seen->operators, largest_first);
    return CKPT_OK;
}

static ckpt_status
measure_tree(cli_session *session, inspection *seen, cli_failure *failure)
{
    seen->tree.size = sizeof seen->tree;
    seen->meta.object = cJSON_CreateObject();

    ckpt_status status = ckpt->tree->describe(seen->found.completed, json_take_meta, &seen->meta,
                                              &session->call, &seen->tree, &failure->cause);
    seen->is_tree = status == CKPT_OK;
    if (status == CKPT_UNSUPPORTED)
        return failure_dismiss(failure);
    return status == CKPT_OK && seen->meta.object == NULL ? fail_no_memory(failure) : status;
}

/* Look up the sizes of packs and merged files. They are optional, so a failure only warns. */
static ckpt_status
measure_packs(cli_session *session, inventory *found, cli_failure *failure)
{
    verify_memo memo = VERIFY_MEMO_EMPTY;
    ckpt_status status = inventory_look_up(session, &memo, found, false, failure);

    memo_clear(&memo);
    if (status == CKPT_OK || status == CKPT_CANCELLED || status == CKPT_NO_MEMORY)
        return status;
    fail(failure, status, "some sizes are not known");
    output_warning(failure);
    return failure_dismiss(failure);
}

static const char *
kind_name(const inventory *found)
{
    switch (found->flink.metadata.kind) {
    case FLINK_CHECKPOINT:
        return "checkpoint";
    case FLINK_CANONICAL_SAVEPOINT:
        return "canonical savepoint";
    case FLINK_NATIVE_SAVEPOINT:
        return "native savepoint";
    default:
        return (found->info.flags & CKPT_CHECKPOINT_SAVEPOINT) != 0 ? "savepoint" : "checkpoint";
    }
}

static const char *
format_name(const inspection *seen)
{
    if (seen->found.flink.bytes != NULL)
        return "flink";
    return seen->is_tree ? "tree" : "other";
}

static uint64_t
inline_bytes(const inspection *seen)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < seen->operator_count; i++)
        bytes += seen->operators[i].facts->inline_bytes;
    return bytes;
}

static bool
is_outside(const inventory *found, const state_file *file)
{
    return url_below(file->object.url, found->info.job_url) == NULL;
}

static bool
has_size(const state_file *file)
{
    return file->max_size != UINT64_MAX || file->object.presence == OBJECT_FOUND;
}

/* Only a lower bound unless has_size(). */
static uint64_t
size_of(const state_file *file)
{
    return file->object.presence == OBJECT_FOUND ? file->object.size : file->min_size;
}

static bool
json_add_name(cJSON *object, const char *name, const char *text)
{
    return json_add_text(object, name, text[0] != '\0' ? text : NULL);
}

static bool
json_add_operators(cJSON *result, const inspection *seen)
{
    cJSON *array = cJSON_AddArrayToObject(result, "operators");
    bool is_built = array != NULL;

    for (size_t i = 0; is_built && i < seen->operator_count; i++) {
        const operator_size *each = &seen->operators[i];
        cJSON *object = json_add_entry(array);

        is_built =
            json_add_name(object, "id", each->facts->id) &&
            json_add_name(object, "name", each->facts->name) &&
            json_add_name(object, "uid", each->facts->uid) &&
            cJSON_AddNumberToObject(object, "parallelism", each->facts->parallelism) &&
            cJSON_AddNumberToObject(object, "max_parallelism", each->facts->max_parallelism) &&
            cJSON_AddBoolToObject(object, "finished", each->facts->is_finished) &&
            json_add_integer(object, "size", total_of(each)) &&
            json_add_integer(object, "shared_size", each->shared_bytes) &&
            json_add_integer(object, "exclusive_size", each->exclusive_bytes) &&
            json_add_integer(object, "inline_size", each->facts->inline_bytes);
    }
    return is_built;
}

static bool
json_add_files(cJSON *result, const inventory *found)
{
    if (!found->is_known)
        return cJSON_AddNullToObject(result, "files") != NULL;

    cJSON *array = cJSON_AddArrayToObject(result, "files");
    bool is_built = array != NULL && json_add_integer(result, "shared_size", found->shared_bytes) &&
                    json_add_integer(result, "exclusive_size", found->exclusive_bytes);

    for (size_t i = 0; is_built && i < found->file_count; i++) {
        const state_file *file = &found->files[i];
        cJSON *object = json_add_entry(array);

        is_built = cJSON_AddStringToObject(object, "uri", file->object.url) &&
                   json_add_if_known(object, "size", size_of(file), has_size(file)) &&
                   (file->max_size != UINT64_MAX ||
                    json_add_integer(object, "min_size", file->min_size)) &&
                   cJSON_AddBoolToObject(object, "shared", file->is_shared) &&
                   cJSON_AddBoolToObject(object, "outside_job", is_outside(found, file));
    }
    return is_built;
}

static ckpt_status
print_json(const inspection *seen, cli_failure *failure)
{
    const inventory *found = &seen->found;
    cJSON *result = json_checkpoint(&found->info);
    bool is_built = cJSON_AddStringToObject(result, "kind", kind_name(found)) &&
                    cJSON_AddStringToObject(result, "format", format_name(seen)) &&
                    json_add_integer(result, "metadata_size", found->metadata_size);

    if (is_built && found->flink.bytes != NULL)
        is_built =
            cJSON_AddNumberToObject(result, "format_version", found->flink.metadata.version) &&
            json_add_integer(result, "inline_size", inline_bytes(seen)) &&
            json_add_operators(result, seen);
    if (is_built && seen->is_tree)
        is_built = json_add_integer(result, "tree_file_count", seen->tree.files) &&
                   json_add_integer(result, "tree_size", seen->tree.bytes) &&
                   cJSON_AddItemReferenceToObject(result, "meta", seen->meta.object);
    return output_json(result, is_built && json_add_files(result, found), failure);
}

static void
print_files(const inventory *found, const char *label, bool is_shared)
{
    size_t count = 0;

    for (size_t i = 0; i < found->file_count; i++)
        count += found->files[i].is_shared == is_shared;
    printf("  %-10s%s in %zu object%s\n", label,
           text_size(is_shared ? found->shared_bytes : found->exclusive_bytes).text, count,
           text_plural(count));
}

static void
print_summary(const inspection *seen)
{
    const inventory *found = &seen->found;

    fputs("pointer     ", stdout);
    text_put_printable(found->info.pointer, stdout);
    printf("\nid          %" PRId64 "\nkind        %s\n", found->info.id, kind_name(found));
    if (found->flink.bytes != NULL)
        printf("format      Flink, version %" PRId32 "\n", found->flink.metadata.version);
    else if (seen->is_tree)
        printf("format      a tree from 'ckpt save': %s in %" PRIu64 " file%s\n",
               text_size(seen->tree.bytes).text, seen->tree.files, text_plural(seen->tree.files));
    else
        puts("format      another application's");

    printf("size        %s\n", found->is_known ? text_size(found->info.bytes).text
                                               : "unknown: it does not declare its references");
    printf("  metadata  %s", text_size(found->metadata_size).text);
    if (inline_bytes(seen) > 0)
        printf(", with %s of inline state", text_size(inline_bytes(seen)).text);
    putchar('\n');
    if (found->is_known) {
        print_files(found, "exclusive", false);
        print_files(found, "shared", true);
    }
}

static void
print_meta(const inspection *seen)
{
    const cJSON *each;

    cJSON_ArrayForEach (each, seen->meta.object) {
        fputs("meta        ", stdout);
        text_put_printable(each->string, stdout);
        putchar('=');
        text_put_line(each->valuestring, stdout);
    }
}

static void
print_operators(const inspection *seen)
{
    if (seen->operator_count > 0)
        printf("\n%10s  %10s  %10s  %10s  %8s  OPERATOR\n", "SIZE", "SHARED", "EXCLUSIVE", "INLINE",
               "SUBTASKS");
    for (size_t i = 0; i < seen->operator_count; i++) {
        const operator_size *each = &seen->operators[i];

        printf("%10s  %10s  %10s  %10s  %8" PRId32 "  %s", text_size(total_of(each)).text,
               text_size(each->shared_bytes).text, text_size(each->exclusive_bytes).text,
               text_size(each->facts->inline_bytes).text, each->facts->parallelism,
               each->facts->id);
        fputs(each->facts->name[0] != '\0' ? "  " : "", stdout);
        text_put_printable(each->facts->name, stdout);
        fputs(each->facts->uid[0] != '\0' ? "  uid=" : "", stdout);
        text_put_printable(each->facts->uid, stdout);
        puts(each->facts->is_finished ? "  (finished)" : "");
    }
}

static void
print_outside_files(const inventory *found)
{
    enum { MAX_SHOWN = 20 };
    size_t count = 0;

    for (size_t i = 0; i < found->file_count; i++) {
        const state_file *file = &found->files[i];

        if (!is_outside(found, file) || ++count > MAX_SHOWN)
            continue;
        if (count == 1)
            puts("\nIt needs these files outside its job:");
        printf("%10s%c ", text_size(size_of(file)).text, has_size(file) ? ' ' : '+');
        text_put_line(file->object.url, stdout);
    }
    if (count > MAX_SHOWN)
        printf("and %zu more, which --json lists\n", count - MAX_SHOWN);
}

static ckpt_status
print_text(const inspection *seen, cli_failure *failure)
{
    print_summary(seen);
    print_meta(seen);
    print_operators(seen);
    print_outside_files(&seen->found);
    return output_flush(failure);
}

static ckpt_status
inspect(cli_session *session, const ckpt_completed *completed, void *context, cli_failure *failure)
{
    inspection seen = {0};
    ckpt_status status = inventory_take(session, completed, &seen.found, failure);

    (void)context;
    if (status == CKPT_OK)
        status = seen.found.flink.bytes != NULL ? measure_operators(&seen, failure)
                                                : measure_tree(session, &seen, failure);
    if (status == CKPT_OK)
        status = measure_packs(session, &seen.found, failure);
    if (status == CKPT_OK)
        status = output_is_json() ? print_json(&seen, failure) : print_text(&seen, failure);
    else
        fail(failure, status, "inspecting '%s'", ckpt->completed->info(completed)->pointer);

    cJSON_Delete(seen.meta.object);
    free(seen.operators);
    inventory_clear(&seen.found);
    return status;
}

static ckpt_status
run(cli_session *session, cli_failure *failure)
{
    return newest_use(session, session->command->operands[0], NEWEST_OF_ANY_JOB, inspect, NULL,
                      failure);
}

const cli_verb verb_inspect = {
    .name = "inspect",
    .operand_names = "JOB|POINTER",
    .operand_count = 1,
    .summary = "show what a checkpoint holds, and which files it needs",
    .description =
        "Describes the job's latest checkpoint, or the one at POINTER: its kind, its size and the\n"
        "files that it needs outside its job, and for Flink's the size of each operator. With\n"
        "--json it lists every file. 'ckpt verify' checks that they exist.\n",
    .examples = "  ckpt inspect s3://bucket/job/chk-7\n"
                "  ckpt inspect s3://bucket/job --json | jq -r '.files[].uri'\n",
    .run = run,
};
