/*
 * The hidden folder that holds a restore's work. It stays locked while its process lives, so a
 * later restore can tell which ones were left by a process that was killed.
 */
#ifndef CKPT_TREE_SCRATCH_H
#define CKPT_TREE_SCRATCH_H

#include "tree/failure.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const ckpt_observer *observer;
    int fd;
    int marker_fd; /* A file in it, with the same name as the folder; -1 if there is none. */
    char *path;    /* NULL once the folder is gone. */
} ckpt_scratch_folder;

/* Make one in `parent`, with its marker. Close it whatever the result. */
ckpt_status ckpt_scratch_create(const ckpt_observer *observer, const char *parent,
                                ckpt_scratch_folder *scratch, ckpt_error **error);

const char *ckpt_scratch_name(const ckpt_scratch_folder *scratch);

/* Whether `name` is of the kind that scratch folders have. */
bool ckpt_scratch_is_name(const char *name);

/* Remove the marker, so that only the tree is left. */
ckpt_status ckpt_scratch_unmark(ckpt_scratch_folder *scratch, ckpt_error **error);

/* Record in a new marker that the entries packed in `names` are about to move to the parent. If the
 * process dies midway, ckpt_scratch_clear_abandoned() removes those that did. */
ckpt_status ckpt_scratch_record_move(ckpt_scratch_folder *scratch, const char *names, size_t size,
                                     ckpt_error **error);

/* Rename one entry without replacing another. Returns 0, or -1 with errno set. */
int ckpt_scratch_move_entry(int from_fd, int to_fd, const char *name);

/* Remove the folder with all in it, unless `path` is NULL. */
void ckpt_scratch_close(ckpt_scratch_folder *scratch);

/* Remove those in `parent` that this user's dead restores left. It does what it can. */
void ckpt_scratch_clear_abandoned(const ckpt_observer *observer, const char *parent);

/* The same, but what they had moved to `parent` stays there. */
void ckpt_scratch_drop_abandoned(const ckpt_observer *observer, const char *parent);

#endif
