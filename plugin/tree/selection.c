#include "tree/selection.h"

#include "tree/staging.h"

#include <fcntl.h>
#include <string.h>

void
ckpt_selection_rewind(ckpt_selection *selection, ckpt_destination *gathering)
{
    selection->gathering = gathering;
    selection->current =
        selection->destinations[0].path[0] == '\0' ? &selection->destinations[0] : NULL;
}

/* Gives the destination that the entry lies in. The records that open and close its folder are in
 * none. */
static ckpt_destination *
follow(ckpt_selection *selection, const ckpt_tree_entry *entry)
{
    ckpt_destination *current = selection->current;

    if (current && entry->kind == TREE_FOLDER_END && strcmp(entry->path, current->path) == 0) {
        current->is_found = true;
        current->root = entry->attributes;
        return selection->current = NULL;
    }
    for (size_t i = 0; !current && entry->kind == TREE_FOLDER && i < selection->count; i++) {
        if (strcmp(entry->path, selection->destinations[i].path) == 0)
            selection->current = &selection->destinations[i];
    }
    return current;
}

static bool
has_data(const ckpt_tree_entry *entry)
{
    return entry->kind == TREE_FILE || entry->kind == TREE_SPARSE_FILE ||
           entry->kind == TREE_EXTENT;
}

ckpt_destination *
ckpt_selection_route(ckpt_selection *selection, ckpt_tree_entry *entry)
{
    if (selection->is_blob) {
        bool is_blob = has_data(entry) && strcmp(entry->path, CKPT_BLOB_NAME) == 0;

        selection->destinations[0].is_found |= is_blob;
        return is_blob ? &selection->destinations[0] : NULL;
    }
    if (selection->gathering) {
        entry->path =
            has_data(entry) ? ckpt_index_get(&selection->gathering->outside, entry->path) : NULL;
        return entry->path ? selection->gathering : NULL;
    }

    ckpt_destination *found = follow(selection, entry);
    if (!found)
        return NULL;
    entry->path = ckpt_tree_below(entry->path, found->path);
    if (entry->kind == TREE_HARD_LINK) {
        const char *inside = ckpt_tree_below(entry->payload, found->path);
        const char *target = inside ? inside : ckpt_index_get(&found->outside, entry->payload);

        /* The survey has named each outside file, unless the tree has been replaced since. */
        entry->payload = target ? target : "";
        entry->payload_size = strlen(entry->payload);
    }
    return found;
}

/* Two trees that share any path share one at the top. Any two volumes may share a lost+found. */
static bool
is_in_common(int folder_fd, const char *path)
{
    struct stat found;

    return folder_fd >= 0 && !strchr(path, '/') &&
           fstatat(folder_fd, path, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
           !ckpt_staging_is_volume_folder(folder_fd, path);
}

static ckpt_status
survey_entry(ckpt_selection *selection, const ckpt_tree_entry *entry, ckpt_error **error)
{
    ckpt_destination *found = follow(selection, entry);

    if (!found)
        return CKPT_OK;
    selection->total_bytes += ckpt_tree_stored_bytes(entry);
    if (!found->is_related)
        found->is_related =
            is_in_common(found->related_fd, ckpt_tree_below(entry->path, found->path));
    if (entry->kind != TREE_HARD_LINK || ckpt_tree_below(entry->payload, found->path))
        return CKPT_OK;

    ckpt_index_node *node = ckpt_index_add(&found->outside, entry->payload);
    if (node && !node->value)
        node->value = ckpt_format(".ckpt-link-%zu", found->outside_count++);
    return node && node->value ? CKPT_OK : ckpt_no_memory(error);
}

ckpt_status
ckpt_selection_survey(ckpt_selection *selection, const ckpt_completed *completed,
                      const ckpt_deadline *deadline, ckpt_error **error)
{
    const ckpt_destination *first = &selection->destinations[0];
    bool is_whole = first->path[0] == '\0';
    ckpt_tree_reader reader;
    ckpt_tree_entry entry;

    if (is_whole && first->related_fd < 0)
        return CKPT_OK;
    ckpt_selection_rewind(selection, NULL);

    ckpt_status status = ckpt_tree_reader_open(completed, deadline, &reader, error);
    while (status == CKPT_OK && !reader.parser.is_finished && !(is_whole && first->is_related) &&
           (status = ckpt_tree_reader_next(&reader, &entry)) == CKPT_OK)
        status = survey_entry(selection, &entry, error);
    ckpt_tree_reader_close(&reader);
    for (size_t i = 0; status == CKPT_OK && !is_whole && i < selection->count; i++) {
        if (!selection->destinations[i].is_found)
            status = ckpt_tree_fail(error, CKPT_INVALID, "it has no part or folder '%s'",
                                    selection->destinations[i].path);
    }
    return status;
}

void
ckpt_selection_reset(ckpt_selection *selection)
{
    selection->total_bytes = 0;
    for (size_t i = 0; i < selection->count; i++) {
        ckpt_destination *each = &selection->destinations[i];

        ckpt_index_clear(&each->outside, true);
        *each = (ckpt_destination){each->path, .fd = -1, .related_fd = -1};
    }
}
