/* Tallies the findings of a retention. */
#include "cli/base/keep.h"

#include "cli/base/output.h"
#include "cli/base/text.h"

#include <stdlib.h>
#include <string.h>

/* NULL without memory. `pointer` may be NULL. */
static keep_item *
add_item(keep_list *list, const char *pointer, const char *reason)
{
    keep_item *items = reallocarray(list->items, list->count + 1, sizeof *items);
    keep_item item = {pointer != NULL ? strdup(pointer) : NULL, strdup(reason), 0};

    if (items != NULL)
        list->items = items;
    if (items == NULL || item.reason == NULL || (pointer != NULL && item.pointer == NULL)) {
        free(item.pointer);
        free(item.reason);
        return NULL;
    }
    items[list->count] = item;
    return &items[list->count++];
}

static void
note_held_back(keep_result *result, const ckpt_finding *finding)
{
    keep_list *list = &result->held_back;
    keep_item *item = NULL;

    for (size_t i = 0; i < list->count && item == NULL; i++) {
        if (strcmp(list->items[i].reason, finding->reason) == 0)
            item = &list->items[i];
    }
    if (item == NULL)
        item = add_item(list, NULL, finding->reason);
    if (item != NULL)
        item->bytes += finding->bytes;
    result->is_cut_short |= item == NULL;
    result->bytes_held_back += finding->bytes;
}

void
keep_note_freed(keep_result *result, const ckpt_finding *finding)
{

    if (finding->is_garbage)
        result->bytes_freed += finding->bytes;
}

static void
note_finding(void *context, const ckpt_finding *finding)
{
    keep_result *result = context;

    keep_note_freed(result, finding);
    if (finding->kind == CKPT_FOUND_DISPOSED) {
        result->disposed++;
    } else if (finding->kind == CKPT_FOUND_DAMAGED) {
        output_note("warning: --keep passed over '%s', which is damaged: %s", finding->url,
                    finding->reason);
        result->is_cut_short |=
            add_item(&result->passed_over, finding->url, finding->reason) == NULL;
    } else if (!finding->is_garbage && finding->bytes > 0) {
        note_held_back(result, finding);
    }
}

void
keep_newest(cli_session *session, const ckpt_completed *newest, keep_result *result)
{
    const ckpt_retention retention = {.size = sizeof retention,
                                      .newest = newest,
                                      .count = (uint64_t)session->command->keep,
                                      .context = result,
                                      .report = note_finding};
    cli_failure failure = {0};
    ckpt_status status =
        ckpt->storage->retain(session->storage, &retention, &session->call, &failure.cause);

    /* As JSON, this is part of the result. */
    for (size_t i = 0; i < result->held_back.count && !output_is_json(); i++) {
        const keep_item *item = &result->held_back.items[i];

        output_note("--keep held back %s: %s", text_size(item->bytes).text, item->reason);
    }
    if (status != CKPT_OK) {
        fail(&failure, status, "'%s' is saved, but --keep did not finish",
             ckpt->completed->info(newest)->pointer);
        failure_advise(&failure, "the next save with --keep tries again");
        output_warning(&failure);
        result->error = ckpt->error->status_name(status);
    }
    failure_clear(&failure);
}

static bool
add_list(cJSON *object, const char *name, const keep_list *list)
{
    cJSON *array = cJSON_AddArrayToObject(object, name);
    bool is_built = array != NULL;

    for (size_t i = 0; is_built && i < list->count; i++) {
        const keep_item *item = &list->items[i];
        cJSON *entry = json_add_entry(array);

        is_built = (item->pointer != NULL ? json_add_text(entry, "pointer", item->pointer)
                                          : json_add_integer(entry, "bytes", item->bytes)) &&
                   json_add_text(entry, "reason", item->reason);
    }
    return is_built;
}

bool
keep_add_json(cJSON *object, const keep_result *result)
{
    return !result->is_cut_short &&
           json_add_integer(object, "checkpoints_removed", result->disposed) &&
           json_add_text(object, "retention_error", result->error) &&
           add_list(object, "passed_over", &result->passed_over) &&
           json_add_integer(object, "bytes_freed", result->bytes_freed) &&
           json_add_integer(object, "bytes_held_back", result->bytes_held_back) &&
           add_list(object, "held_back", &result->held_back);
}

static void
free_list(keep_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].pointer);
        free(list->items[i].reason);
    }
    free(list->items);
}

void
keep_result_free(keep_result *result)
{
    free_list(&result->passed_over);
    free_list(&result->held_back);
}
