/* The folders of a local job, which a save must not store into that job. They are known by their
 * inodes, so it does not matter how they are spelt or linked. */
#ifndef CKPT_TREE_EXCLUSION_H
#define CKPT_TREE_EXCLUSION_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

typedef struct {
    struct stat folders[2]; /* The job's own, and `shared`, which may be a link to elsewhere. */
    size_t count;
} ckpt_job_folders;

/* There are none if the job is in a bucket, or does not exist yet. */
ckpt_job_folders ckpt_exclusion_find(const char *job_url);

bool ckpt_exclusion_has(const ckpt_job_folders *job, const struct stat *folder);

/* Whether the open folder is one of the job's, or lies inside one. */
bool ckpt_exclusion_encloses(const ckpt_job_folders *job, int folder_fd);

#endif
