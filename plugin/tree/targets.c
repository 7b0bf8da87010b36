#include "tree/targets.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct ckpt_target {
    char *path;   /* In the tree. */
    char *folder; /* Where that goes. */
    ckpt_delta_target delta;
    ckpt_staging_folder staging; /* Unless the delta has entries. */
    bool has_delta;
    bool has_staging;
    bool is_used; /* The staging folder may hold something. */
};

/* People write a folder as "./name/" too. */
static ckpt_status
take_path(const char *text, char **path, ckpt_error **error)
{
    const char *start = ckpt_starts_with(text, "./") ? text + strlen("./") : text;
    size_t length = strlen(start);

    while (length > 0 && start[length - 1] == '/')
        length--;
    if (!(*path = strndup(start, length)))
        return ckpt_no_memory(error);
    if (!ckpt_tree_is_plain_path(*path))
        return ckpt_tree_fail(
            error, CKPT_INVALID,
            "'%s' is not a part's name, or a folder's path from the top of the checkpoint", text);
    return CKPT_OK;
}

static ckpt_status
refuse_overlap(const ckpt_target *all, size_t last, ckpt_error **error)
{
    const char *path = all[last].path;

    for (size_t i = 0; i < last; i++) {
        if (strcmp(all[i].path, path) == 0 || ckpt_tree_below(all[i].path, path) ||
            ckpt_tree_below(path, all[i].path))
            return ckpt_tree_fail(error, CKPT_INVALID, "'%s' and '%s' overlap", all[i].path, path);
    }
    return CKPT_OK;
}

static ckpt_status
make_folder(ckpt_targets *targets, const char *path, size_t length, ckpt_error **error)
{
    char *folder = strndup(path, length);
    char **slot = folder ? ckpt_array_push(&targets->made) : NULL;
    ckpt_status status = slot ? CKPT_OK : ckpt_no_memory(error);

    if (slot && mkdir(folder, 0777) == 0) {
        *slot = folder;
        return CKPT_OK;
    }
    if (slot && errno == ENOENT)
        status = ckpt_tree_fail(error, CKPT_INVALID,
                                "the folder that is to hold '%s' does not exist", folder);
    else if (slot && errno != EEXIST)
        status = ckpt_fail_file(error, "create", folder);
    free(folder);
    return status;
}

/* An earlier checkpoint may have put a link there, which must not lead this one out of the folder.
 */
static ckpt_status
refuse_link(char *path, size_t length, ckpt_error **error)
{
    char next = path[length];
    struct stat found;

    path[length] = '\0';

    ckpt_status status = lstat(path, &found) == 0 && S_ISLNK(found.st_mode)
                             ? ckpt_tree_fail(error, CKPT_INVALID, "'%s' is a symbolic link", path)
                             : CKPT_OK;
    path[length] = next;
    return status;
}

/* Makes the request's folder, and those between it and the target. */
static ckpt_status
make_parents(ckpt_targets *targets, const ckpt_target *target, ckpt_error **error)
{
    char *folder = target->folder;
    ckpt_status status = CKPT_OK;

    for (size_t end = strlen(folder) - strlen(target->path) - 1;
         status == CKPT_OK && folder[end];) {
        status = make_folder(targets, folder, end, error);
        end += 1 + strcspn(folder + end + 1, "/");
        if (status == CKPT_OK)
            status = refuse_link(folder, end, error);
    }
    return status;
}

static ckpt_status
open_staging(const ckpt_targets *targets, ckpt_target *target, ckpt_error **error)
{
    target->has_staging = true;
    return ckpt_staging_open(&targets->call->storage->observer, target->folder, &target->staging,
                             error);
}

static ckpt_status
open_target(ckpt_targets *targets, const ckpt_restore_request *request, ckpt_target *target,
            ckpt_error **error)
{
    if (!(target->folder =
              ckpt_format("%s%s%s", request->folder, *target->path ? "/" : "", target->path)))
        return ckpt_no_memory(error);

    ckpt_status status = *target->path ? make_parents(targets, target, error) : CKPT_OK;
    target->has_delta = status == CKPT_OK && (request->flags & CKPT_RESTORE_DELTA);
    if (target->has_delta)
        status = ckpt_delta_open(targets->call, target->folder, &target->delta, error);
    if (status == CKPT_OK && !target->delta.has_entries)
        status = open_staging(targets, target, error);
    return status == CKPT_OK ? status
                             : ckpt_tree_wrap(error, status, "restoring into '%s'", target->folder);
}

ckpt_status
ckpt_targets_open(ckpt_tree_call *call, const ckpt_restore_request *request, ckpt_targets *targets,
                  ckpt_error **error)
{
    ckpt_selection *selection = &targets->selection;
    ckpt_status status = CKPT_OK;
    size_t count = request->only ? 0 : 1;

    while (request->only && request->only[count])
        count++;
    *targets = (ckpt_targets){call, .all = calloc(count + 1, sizeof(ckpt_target))};
    if (!targets->all || !(selection->destinations = calloc(count + 1, sizeof(ckpt_destination))))
        return ckpt_no_memory(error);
    if (count == 0)
        return ckpt_fail(error, CKPT_INVALID, "the list of parts to restore is empty");
    selection->count = count;

    for (size_t i = 0; status == CKPT_OK && i < count; i++) {
        char **path = &targets->all[i].path;

        if (!request->only)
            status = (*path = strdup("")) ? CKPT_OK : ckpt_no_memory(error);
        else if ((status = take_path(request->only[i], path, error)) == CKPT_OK)
            status = refuse_overlap(targets->all, i, error);
        selection->destinations[i].path = *path;
    }
    for (size_t i = 0; status == CKPT_OK && i < count; i++)
        status = open_target(targets, request, &targets->all[i], error);
    return status;
}

static ckpt_status
prepare(ckpt_targets *targets, size_t index, const char *job_url, ckpt_error **error)
{
    ckpt_target *target = &targets->all[index];
    ckpt_destination *place = &targets->selection.destinations[index];
    ckpt_status status = CKPT_OK;

    if (!target->has_staging) {
        ckpt_delta_abandon(&target->delta);
        return ckpt_delta_check(&target->delta, job_url, place, error);
    }
    if (target->is_used) {
        ckpt_staging_close(&target->staging);
        status = open_staging(targets, target, error);
    }
    target->is_used = true;
    place->fd = target->staging.scratch.fd;
    return status;
}

ckpt_status
ckpt_targets_stage(ckpt_targets *targets, const ckpt_completed *completed, ckpt_error **error)
{
    ckpt_selection *selection = &targets->selection;
    ckpt_status status = CKPT_OK;

    ckpt_selection_reset(selection);
    for (size_t i = 0; status == CKPT_OK && i < selection->count; i++)
        status = prepare(targets, i, completed->job, error);
    if (status == CKPT_OK)
        status = ckpt_selection_survey(selection, completed, targets->call->deadline, error);
    for (size_t i = 0; status == CKPT_OK && i < selection->count; i++) {
        if (!targets->all[i].has_staging)
            status = ckpt_delta_stage(&targets->all[i].delta, &selection->destinations[i],
                                      &targets->refusals, error);
    }
    return status;
}

ckpt_status
ckpt_targets_publish(ckpt_targets *targets, bool sync, ckpt_error **error)
{
    ckpt_status status = ckpt_deadline_check(targets->call->deadline, error);

    for (size_t i = 0; status == CKPT_OK && i < targets->selection.count; i++) {
        ckpt_target *target = &targets->all[i];
        const ckpt_tree_attributes *root = &targets->selection.destinations[i].root;

        status = target->has_staging
                     ? ckpt_staging_publish(&target->staging, root, &targets->refusals, sync, error)
                     : ckpt_delta_publish(&target->delta, root, &targets->refusals, sync, error);
        if (status != CKPT_OK && i > 0)
            ckpt_error_append(error, "; the %zu folders before that one are restored", i);
    }
    if (status == CKPT_OK)
        ckpt_attributes_warn(&targets->call->storage->observer, &targets->refusals);
    return status;
}

void
ckpt_targets_close(ckpt_targets *targets)
{
    for (size_t i = 0; i < targets->selection.count; i++) {
        ckpt_target *target = &targets->all[i];

        if (target->has_staging)
            ckpt_staging_close(&target->staging);
        if (target->has_delta) {
            ckpt_delta_abandon(&target->delta);
            ckpt_delta_close(&target->delta);
        }
        free(target->folder);
        free(target->path);
    }

    /* Those that hold a restored folder stay, since they are not empty. */
    for (size_t i = targets->made.count; i-- > 0;) {
        if (targets->made.items[i])
            (void)rmdir(targets->made.items[i]);
        free(targets->made.items[i]);
    }
    ckpt_selection_reset(&targets->selection);
    free(targets->selection.destinations);
    free((void *)targets->made.items);
    free(targets->all);
}
