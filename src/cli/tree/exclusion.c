/* Finds a local job's folders, and compares others with them. */
#include "cli/tree/exclusion.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { OPEN_PLACE = O_PATH | O_DIRECTORY | O_CLOEXEC };

/* NULL if `url` has another scheme. A colon alone makes none: "a:b" is a plain path. */
static const char *
local_path(const char *url)
{
    if (strncasecmp(url, "file:", strlen("file:")) == 0)
        return url + strlen("file:");
    return strncmp(url + strcspn(url, ":/"), "://", strlen("://")) == 0 ? NULL : url;
}

job_folders
exclusion_find(const char *job_url)
{
    const char *path = local_path(job_url);
    int fd = path != NULL ? open(path, OPEN_PLACE) : -1;
    job_folders job = {0};

    if (fd < 0)
        return job;
    if (fstat(fd, &job.folders[job.count]) == 0)
        job.count++;
    if (fstatat(fd, "shared", &job.folders[job.count], 0) == 0)
        job.count++;
    close(fd);
    return job;
}

static bool
is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool
exclusion_has(const job_folders *job, const struct stat *folder)
{
    for (size_t i = 0; i < job->count; i++) {
        if (is_same(&job->folders[i], folder))
            return true;
    }
    return false;
}

bool
exclusion_encloses(const job_folders *job, int folder_fd)
{
    int fd = job->count > 0 ? openat(folder_fd, ".", OPEN_PLACE) : -1;
    struct stat below = {0};
    struct stat folder;
    bool is_inside = false;

    /* The root is its own parent. */
    while (!is_inside && fd >= 0 && fstat(fd, &folder) == 0 && !is_same(&folder, &below)) {
        int parent_fd = openat(fd, "..", OPEN_PLACE);

        is_inside = exclusion_has(job, &folder);
        below = folder;
        close(fd);
        fd = parent_fd;
    }
    if (fd >= 0)
        close(fd);
    return is_inside;
}
