#include "store/file/clocks.h"

#include "base/clock.h"
#include "base/digest.h"
#include "store/file/task.h"
#include "store/skew.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A kernel stamps files with the time of its last tick, which may be late. FAT keeps even seconds.
 */
enum { TICK_US = 100000, COARSEST_US = 2000000 };

void
ckpt_file_clocks_init(ckpt_file_clocks *clocks)
{
    *clocks = (ckpt_file_clocks){0};
    pthread_mutex_init(&clocks->mutex, NULL);
}

void
ckpt_file_clocks_destroy(ckpt_file_clocks *clocks)
{
    for (size_t i = 0; i < clocks->known.count; i++)
        free(clocks->known.items[i].folder);
    free(clocks->known.items);
    pthread_mutex_destroy(&clocks->mutex);
}

static ckpt_file_clock *
find_locked(ckpt_file_clocks *clocks, dev_t device)
{
    for (size_t i = 0; i < clocks->known.count; i++) {
        if (clocks->known.items[i].device == device)
            return &clocks->known.items[i];
    }
    return NULL;
}

static int64_t
learn(ckpt_file_clocks *clocks, dev_t device, const char *folder, const ckpt_clock_reading *reading)
{
    pthread_mutex_lock(&clocks->mutex);
    ckpt_file_clock *clock = find_locked(clocks, device);
    int64_t skew_us = ckpt_skew_revise(clock ? clock->skew_us : 0, reading);
    char *copy = clock ? NULL : strdup(folder);

    if (clock)
        clock->skew_us = skew_us;
    else if (copy && (clock = ckpt_array_push(&clocks->known)))
        *clock = (ckpt_file_clock){device, copy, skew_us};
    else
        free(copy);
    pthread_mutex_unlock(&clocks->mutex);
    return skew_us;
}

void
ckpt_file_clocks_stamp(ckpt_file_clocks *clocks, int fd, const char *folder)
{
    ckpt_clock_reading reading = {.before_us = ckpt_unix_time_us()};
    struct stat facts;

    /* Given no time, NFS has the server use its own. If this fails, the file keeps the time of its
     * last write, which is the file system's too. */
    if (futimens(fd, NULL) != 0 || fstat(fd, &facts) != 0)
        return;
    reading.after_us = ckpt_unix_time_us();
    reading.store_us = ckpt_file_time_us(&facts);
    reading.resolution_us = facts.st_mtim.tv_nsec == 0 ? COARSEST_US : TICK_US;

    /* Ticks are too coarse to order commits, so add the precision of our own clock. */
    int64_t now_us = reading.after_us + learn(clocks, facts.st_dev, folder, &reading);
    struct timespec now = {now_us / 1000000, now_us % 1000000 * 1000};
    futimens(fd, (struct timespec[]){now, now});
}

static bool
knows(ckpt_file_clocks *clocks, dev_t device)
{
    pthread_mutex_lock(&clocks->mutex);
    bool is_known = find_locked(clocks, device) != NULL;
    pthread_mutex_unlock(&clocks->mutex);
    return is_known;
}

bool
ckpt_file_clocks_probe(ckpt_file_clocks *clocks, const char *folder)
{
    char path[PATH_MAX + NAME_MAX];
    char digits[17];
    struct stat facts;

    if (stat(folder, &facts) != 0)
        return false;
    if (knows(clocks, facts.st_dev))
        return true;

    /* NFS has no nameless files. One that a crash leaves there is an unfinished upload. */
    int fd = open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
    bool is_named = fd < 0 && ckpt_random_hex(digits, sizeof digits - 1, NULL) == CKPT_OK;
    if (is_named) {
        (void)snprintf(path, sizeof path, "%s.%s._clock" CKPT_FILE_UPLOAD_SUFFIX, folder, digits);
        fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    if (fd < 0)
        return false;
    ckpt_file_clocks_stamp(clocks, fd, folder);
    close(fd);
    if (is_named)
        unlink(path);
    return true;
}

/* Takes the clock that was read nearest to `path`: asking for its device could block. */
int64_t
ckpt_file_clocks_skew_us(ckpt_file_clocks *clocks, const char *path)
{
    size_t longest = 0;
    int64_t skew_us = 0;

    pthread_mutex_lock(&clocks->mutex);
    for (size_t i = 0; i < clocks->known.count; i++) {
        const ckpt_file_clock *clock = &clocks->known.items[i];
        size_t shared = 0;

        while (path[shared] && path[shared] == clock->folder[shared])
            shared++;
        if (shared >= longest) {
            longest = shared;
            skew_us = clock->skew_us;
        }
    }
    pthread_mutex_unlock(&clocks->mutex);
    return skew_us;
}
