#include "base/cpus.h"

#include "base/fileio.h"
#include "base/text.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CGROUPS "/sys/fs/cgroup"

enum { FILE_LIMIT = 65536 };

/* The numbers that a cgroup's file starts with. They stay 0 for "max", -1 or no file. */
static void
read_numbers(const char *root, const char *group, const char *name, uint64_t *numbers, size_t count)
{
    char path[PATH_MAX];
    ckpt_buffer text = {0};

    if (snprintf(path, sizeof path, "%s%s/%s", root, group, name) < (int)sizeof path &&
        ckpt_read_whole(path, FILE_LIMIT, &text, NULL) == CKPT_OK) {
        char *at = text.data;

        for (size_t i = 0; at && i < count && *at != '-'; i++)
            numbers[i] = strtoull(at, &at, 10);
    }
    ckpt_buffer_free(&text);
}

/* The least quota of `group` and those above it. A container may see only the top. Cuts `group`. */
static uint64_t
least_quota(char *group, bool is_version_1)
{
    uint64_t least = UINT64_MAX;

    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        uint64_t quota_and_period[2] = {0};

        *end = '\0';
        if (is_version_1) {
            read_numbers(CGROUPS "/cpu", group, "cpu.cfs_quota_us", &quota_and_period[0], 1);
            read_numbers(CGROUPS "/cpu", group, "cpu.cfs_period_us", &quota_and_period[1], 1);
        } else {
            read_numbers(CGROUPS, group, "cpu.max", quota_and_period, 2);
        }
        if (quota_and_period[0] > 0 && quota_and_period[1] > 0)
            least = ckpt_min(least, ckpt_pieces(quota_and_period[0], quota_and_period[1]));
    }
    return least;
}

static bool
names_cpu(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));) {
        if (strcmp(name, "cpu") == 0)
            return true;
    }
    return false;
}

size_t
ckpt_usable_cpus(void)
{
    cpu_set_t mask;
    uint64_t count = sched_getaffinity(0, sizeof mask, &mask) == 0
                         ? (uint64_t)CPU_COUNT(&mask)
                         : (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    ckpt_buffer groups = {0};

    /* Each line is "<number>:<controllers>:<path>". Version 2 names no controller. */
    ckpt_read_whole("/proc/self/cgroup", FILE_LIMIT, &groups, NULL);
    for (char *rest = groups.data, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");

        char *controllers = strsep(&line, ":");
        bool is_version_1 = line && *controllers;
        if (line && (!is_version_1 || names_cpu(controllers)))
            count = ckpt_min(count, least_quota(line, is_version_1));
    }
    ckpt_buffer_free(&groups);
    return ckpt_max(count, 1);
}
