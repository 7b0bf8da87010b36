/* Sorts, groups and prints the findings of `ckpt gc`. */
#include "cli/gc/findings.h"

#include "cli/base/output.h"
#include "cli/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum section { GARBAGE, KEPT, OUTSIDE, OBSTACLES, SECTION_COUNT } section;

typedef struct gc_finding {
    section section;
    int32_t kind;
    uint64_t bytes;
    int64_t time_ms;
    char *url;
    const char *reason; /* In the allocation of `url`. */
} gc_finding;

/* A range of adjacent findings. */
typedef struct run {
    const gc_finding *items;
    size_t count;
} run;

static section
section_of(const ckpt_finding *finding)
{
    if (finding->is_garbage)
        return GARBAGE;
    if (finding->kind == CKPT_FOUND_OBSTACLE)
        return OBSTACLES;
    return finding->kind == CKPT_FOUND_OUTSIDE ? OUTSIDE : KEPT;
}

static const char *
kind_name(int32_t kind)
{
    switch (kind) {
    case CKPT_FOUND_OBJECT:
        return "object";
    case CKPT_FOUND_UPLOAD:
        return "upload";
    case CKPT_FOUND_LOCATION:
        return "folder";
    default:
        return "checkpoint";
    }
}

static const char *
reason_of(const ckpt_finding *finding)
{
    if (!finding->is_garbage)
        return finding->reason;
    if (finding->kind == CKPT_FOUND_LOCATION)
        return "its checkpoint was abandoned";
    return finding->kind == CKPT_FOUND_UPLOAD ? "it was never finished" : "nothing references it";
}

void
gc_findings_add(gc_findings *findings, const ckpt_finding *finding)
{
    if (findings->count == findings->capacity) {
        size_t capacity = 2 * findings->capacity + 64;
        gc_finding *items = reallocarray(findings->items, capacity, sizeof *items);

        if (items == NULL) {
            findings->is_incomplete = true;
            return;
        }
        findings->items = items;
        findings->capacity = capacity;
    }

    char *texts;
    if (asprintf(&texts, "%s%c%s", finding->url, '\0', reason_of(finding)) < 0) {
        findings->is_incomplete = true;
        return;
    }
    findings->items[findings->count++] = (gc_finding){
        .section = section_of(finding),
        .kind = finding->kind,
        .bytes = finding->bytes,
        .time_ms = finding->time_ms,
        .url = texts,
        .reason = texts + strlen(texts) + 1,
    };
}

static int
compare_groups(const gc_finding *a, const gc_finding *b)
{
    int order = a->section != b->section ? (int)a->section - (int)b->section : a->kind - b->kind;

    return order != 0 ? order : strcmp(a->reason, b->reason);
}

static int
compare_findings(const void *left, const void *right)
{
    const gc_finding *a = left;
    const gc_finding *b = right;
    int order = compare_groups(a, b);

    return order != 0 ? order : strcmp(a->url, b->url);
}

static uint64_t
total_bytes(run some)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < some.count; i++)
        bytes += some.items[i].bytes;
    return bytes;
}

static void
print_group(run group, bool lists_each)
{
    const gc_finding *first = group.items;
    bool has_size = first->section == GARBAGE || first->section == KEPT;
    short_text noun;

    snprintf(noun.text, sizeof noun.text, "%s%s", kind_name(first->kind), text_plural(group.count));
    printf("%8zu %-11s %10s  %s\n", group.count, noun.text,
           has_size ? text_size(total_bytes(group)).text : "", first->reason);
    for (const gc_finding *each = first; lists_each && each < first + group.count; each++) {
        printf("%20s %10s  ", text_age(each->time_ms).text,
               has_size ? text_size(each->bytes).text : "");
        text_put_line(each->url, stdout);
    }
}

static void
print_section(const char *title, run some, bool lists_each)
{
    if (some.count > 0)
        printf("%s:\n", title);
    for (size_t first = 0, end = 0; first < some.count; first = end) {
        while (end < some.count && compare_groups(&some.items[first], &some.items[end]) == 0)
            end++;
        print_group((run){some.items + first, end - first}, lists_each);
    }
}

static void
print_text(const run *sections, unsigned flags, bool keeps_versions, bool is_finished)
{
    bool deletes = (flags & FLAG_DELETE) != 0;
    bool lists_each = (flags & FLAG_LIST) != 0;
    short_text size = text_size(total_bytes(sections[GARBAGE]));

    print_section(deletes ? "Deleted" : "Would delete", sections[GARBAGE], lists_each);
    print_section("Left alone", sections[KEPT], lists_each);
    print_section("Partly unseen", sections[OUTSIDE], lists_each);
    print_section("Obstacles", sections[OBSTACLES], true);
    if (!is_finished)
        return;
    if (sections[GARBAGE].count == 0)
        puts("Nothing to delete.");
    else if (deletes && keeps_versions)
        printf("Deleted %s, but the bucket is versioned: old versions still take that space until\n"
               "a lifecycle rule expires them.\n",
               size.text);
    else if (deletes)
        printf("Freed %s.\n", size.text);
    else
        printf("This was a dry run. With --delete it would free %s.\n", size.text);
}

static bool
put_finding(const gc_finding *finding)
{
    cJSON *object = cJSON_CreateObject();
    bool is_built = cJSON_AddStringToObject(object, "uri", finding->url) &&
                    cJSON_AddStringToObject(object, "kind", kind_name(finding->kind)) &&
                    json_add_integer(object, "size", finding->bytes) &&
                    json_add_time(object, finding->time_ms) &&
                    cJSON_AddStringToObject(object, "reason", finding->reason);

    return json_put(object, is_built, "}", stdout);
}

/* Print one finding at a time: a whole cJSON tree would take several times their memory. */
static bool
print_json(const run *sections, const cli_command *command, bool keeps_versions, bool is_finished)
{
    static const char *const names[] = {"garbage", "kept", "outside", "obstacles"};
    cJSON *head = cJSON_CreateObject();
    bool is_built = cJSON_AddStringToObject(head, "url", command->operands[0]) &&
                    cJSON_AddBoolToObject(head, "dry_run", (command->flags & FLAG_DELETE) == 0) &&
                    cJSON_AddBoolToObject(head, "finished", is_finished) &&
                    (!keeps_versions || cJSON_AddTrueToObject(head, "old_versions_kept")) &&
                    json_add_integer(head, "garbage_size", total_bytes(sections[GARBAGE])) &&
                    json_add_integer(head, "kept_size", total_bytes(sections[KEPT]));

    if (!json_put(head, is_built, "", stdout))
        return false;
    for (int each = 0; each < SECTION_COUNT; each++) {
        printf(",\"%s\":[", names[each]);
        for (size_t i = 0; i < sections[each].count; i++) {
            if (i > 0)
                putchar(',');
            if (!put_finding(&sections[each].items[i]))
                return false;
        }
        putchar(']');
    }
    puts("}");
    return true;
}

ckpt_status
gc_findings_print(gc_findings *findings, const cli_command *command, bool is_finished,
                  cli_failure *failure)
{
    run sections[SECTION_COUNT] = {0};

    if (findings->is_incomplete)
        return fail_no_memory(failure);
    if (findings->count > 0)
        qsort(findings->items, findings->count, sizeof *findings->items, compare_findings);
    for (size_t i = 0; i < findings->count; i++) {
        run *its = &sections[findings->items[i].section];

        if (its->count++ == 0)
            its->items = &findings->items[i];
    }
    if (!output_is_json())
        print_text(sections, command->flags, findings->keeps_versions, is_finished);
    else if (!print_json(sections, command, findings->keeps_versions, is_finished))
        return fail_no_memory(failure);
    return output_flush(failure);
}

void
gc_findings_clear(gc_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        free(findings->items[i].url);
    free(findings->items);
    *findings = (gc_findings){0};
}
