/* The folders of a local job, which a save must not store into that job. They are known by their
 * inodes, so it does not matter how they are spelt or linked. */
#ifndef CLI_TREE_EXCLUSION_H
#define CLI_TREE_EXCLUSION_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

typedef struct job_folders {
    struct stat folders[2]; /* The job's own, and `shared`, which may be a link to elsewhere. */
    size_t count;
} job_folders;

/* There are none if the job is in a bucket, or does not exist yet. */
job_folders exclusion_find(const char *job_url);

bool exclusion_has(const job_folders *job, const struct stat *folder);

/* Whether the open folder is one of the job's, or lies inside one. */
bool exclusion_encloses(const job_folders *job, int folder_fd);

#endif
