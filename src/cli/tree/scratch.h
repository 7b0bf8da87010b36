/*
 * The hidden folder that holds a restore's work. It stays locked while its process lives, so a
 * later restore can tell which ones were left by a process that was killed.
 */
#ifndef CLI_TREE_SCRATCH_H
#define CLI_TREE_SCRATCH_H

#include "cli/base/failure.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct scratch_folder {
    int fd;
    int marker_fd; /* A file in it, with the same name as the folder; -1 if there is none. */
    char *path;    /* NULL once the folder is gone. */
} scratch_folder;

/* Make one in `parent`, with its marker. Close it whatever the result. */
ckpt_status scratch_create(const char *parent, scratch_folder *scratch, cli_failure *failure);

const char *scratch_name(const scratch_folder *scratch);

/* Whether `name` is of the kind that scratch folders have. */
bool scratch_is_name(const char *name);

/* Remove the marker, so that only the tree is left. */
ckpt_status scratch_unmark(scratch_folder *scratch, cli_failure *failure);

/* Record in a new marker that the entries packed in `names` are about to move to the parent. If the
 * process dies midway, scratch_clear_abandoned() removes those that did. */
ckpt_status scratch_record_move(scratch_folder *scratch, const char *names, size_t size,
                                cli_failure *failure);

/* Rename one entry without replacing another. Returns 0, or -1 with errno set. */
int scratch_move_entry(int from_fd, int to_fd, const char *name);

/* Remove the folder with all in it, unless `path` is NULL. */
void scratch_close(scratch_folder *scratch);

/* Remove those in `parent` that this user's dead restores left. It does what it can. */
void scratch_clear_abandoned(const char *parent);

/* The same, but what they had moved to `parent` stays there. */
void scratch_drop_abandoned(const char *parent);

#endif
