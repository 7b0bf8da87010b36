/* Finds a local job's folders, and compares others with them. */
#include "tree/exclusion.h"

#include "checkpoint/format/layout.h"
#include "store/store.h"
#include "store/url.h"

#include <fcntl.h>
#include <unistd.h>

enum { OPEN_PLACE = O_PATH | O_DIRECTORY | O_CLOEXEC };

ckpt_job_folders
ckpt_exclusion_find(const char *job_url)
{
    int fd = ckpt_store_traits(job_url).has_links ? open(ckpt_url_place(job_url), OPEN_PLACE) : -1;
    ckpt_job_folders job = {0};

    if (fd < 0)
        return job;
    if (fstat(fd, &job.folders[job.count]) == 0)
        job.count++;
    if (fstatat(fd, CKPT_SHARED, &job.folders[job.count], 0) == 0)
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
ckpt_exclusion_has(const ckpt_job_folders *job, const struct stat *folder)
{
    for (size_t i = 0; i < job->count; i++) {
        if (is_same(&job->folders[i], folder))
            return true;
    }
    return false;
}

bool
ckpt_exclusion_encloses(const ckpt_job_folders *job, int folder_fd)
{
    int fd = job->count > 0 ? openat(folder_fd, ".", OPEN_PLACE) : -1;
    struct stat below = {0};
    struct stat folder;
    bool is_inside = false;

    /* The root is its own parent. */
    while (!is_inside && fd >= 0 && fstat(fd, &folder) == 0 && !is_same(&folder, &below)) {
        int parent_fd = openat(fd, "..", OPEN_PLACE);

        is_inside = ckpt_exclusion_has(job, &folder);
        below = folder;
        close(fd);
        fd = parent_fd;
    }
    if (fd >= 0)
        close(fd);
    return is_inside;
}
