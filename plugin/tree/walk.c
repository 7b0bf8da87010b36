/* Walks a local tree with openat() and readdir(). */
#include "tree/walk.h"

#include "tree/format.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

typedef struct walker {
    ckpt_walk_fn visit;
    void *context;
    size_t depth;
    char path[TREE_MAX_PATH + 1];
} walker;

ckpt_status
ckpt_walk_folder(int parent_fd, const char *name, const char *shown_as, ckpt_walk_name_fn visit,
                 void *context, ckpt_error **error)
{
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    ckpt_status status = CKPT_OK;

    if (folder == NULL) {
        status = ckpt_fail_file(error, "open", shown_as);
        if (fd >= 0)
            close(fd);
        return status;
    }
    while (status == CKPT_OK) {
        const struct dirent *entry;

        errno = 0;
        entry = readdir(folder);
        if (entry == NULL) {
            if (errno != 0)
                status = ckpt_fail_file(error, "list", shown_as);
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            status = visit(context, fd, entry->d_name, error);
    }
    closedir(folder);
    return status;
}

static ckpt_status visit_entry(void *context, int folder_fd, const char *name, ckpt_error **error);

static ckpt_status
descend(walker *walk, ckpt_walk_step *step, ckpt_error **error)
{
    ckpt_status status;

    if (walk->depth == TREE_MAX_DEPTH)
        return ckpt_tree_fail(error, CKPT_TOO_LARGE, "folders are nested more than %d deep at '%s'",
                              TREE_MAX_DEPTH, walk->path);
    walk->depth++;
    status = ckpt_walk_folder(step->parent_fd, step->name, walk->path, visit_entry, walk, error);
    walk->depth--;
    step->is_leaving = true;
    return status == CKPT_OK ? walk->visit(walk->context, step, error) : status;
}

static ckpt_status
visit_entry(void *context, int folder_fd, const char *name, ckpt_error **error)
{
    walker *walk = context;
    ckpt_walk_step step = {.parent_fd = folder_fd, .name = name, .path = walk->path};
    const char *separator = walk->depth > 0 ? "/" : "";
    size_t folder_length = strlen(walk->path);
    ckpt_status status;

    if (strlen(name) > TREE_MAX_NAME)
        return ckpt_tree_fail(error, CKPT_TOO_LARGE, "a name is longer than %d bytes: '%s%s%s'",
                              TREE_MAX_NAME, walk->path, separator, name);
    if (folder_length + strlen(separator) + strlen(name) > TREE_MAX_PATH)
        return ckpt_tree_fail(error, CKPT_TOO_LARGE, "a path is longer than %d bytes: '%s%s%s'",
                              TREE_MAX_PATH, walk->path, separator, name);
    stpcpy(stpcpy(walk->path + folder_length, separator), name);

    if (fstatat(folder_fd, name, &step.stat, AT_SYMLINK_NOFOLLOW) != 0)
        return ckpt_fail_file(error, "examine", walk->path);
    status = walk->visit(walk->context, &step, error);
    if (status == CKPT_OK && S_ISDIR(step.stat.st_mode) && !step.is_skipped)
        status = descend(walk, &step, error);
    walk->path[folder_length] = '\0';
    return status;
}

ckpt_status
ckpt_walk_tree(int root_fd, ckpt_walk_fn visit, void *context, ckpt_error **error)
{
    walker walk = {.visit = visit, .context = context};

    return ckpt_walk_folder(root_fd, ".", ".", visit_entry, &walk, error);
}
