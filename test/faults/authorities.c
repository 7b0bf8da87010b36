/*
 * For LD_PRELOAD: libcurl's default bundle of certificate authorities becomes $AUTHORITIES/bundle,
 * and its default folder $AUTHORITIES/folder. Each opening of the bundle adds a byte to
 * $AUTHORITIES/opens.
 */
#undef _FILE_OFFSET_BITS

#include <curl/curl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *bundle;
static const char *folder;

__attribute__((constructor)) static void
find_defaults(void)
{
    bundle = curl_version_info(CURLVERSION_NOW)->cainfo;
    folder = curl_version_info(CURLVERSION_NOW)->capath;
}

static void
count_opening(void)
{
    char path[PATH_MAX];

    (void)snprintf(path, sizeof path, "%s/opens", getenv("AUTHORITIES"));
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (write(fd, "x", 1) != 1 || close(fd) != 0)
        abort();
}

static const char *
redirect(const char *path, bool opens, char room[PATH_MAX])
{
    if (bundle && strcmp(path, bundle) == 0) {
        if (opens)
            count_opening();
        (void)snprintf(room, PATH_MAX, "%s/bundle", getenv("AUTHORITIES"));
    } else if (folder && strncmp(path, folder, strlen(folder)) == 0) {
        (void)snprintf(room, PATH_MAX, "%s/folder%s", getenv("AUTHORITIES"), path + strlen(folder));
    } else {
        return path;
    }
    return room;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
#define REDIRECTED(type, name, second_type, opens)                                                 \
    type name(const char *path, second_type second)                                                \
    {                                                                                              \
        __typeof__(name) *next;                                                                    \
        char room[PATH_MAX];                                                                       \
        *(void **)&next = dlsym(RTLD_NEXT, #name);                                                 \
        return next(redirect(path, opens, room), second);                                          \
    }

REDIRECTED(FILE *, fopen, const char *, true)
REDIRECTED(FILE *, fopen64, const char *, true)
REDIRECTED(int, stat, struct stat *, false)
REDIRECTED(int, stat64, struct stat64 *, false)
REDIRECTED(int, lstat, struct stat *, false)
REDIRECTED(int, lstat64, struct stat64 *, false)
REDIRECTED(int, access, int, false)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
