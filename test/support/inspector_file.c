/* The inspector for the file store, which it reads as a directory tree. */
#include "inspector.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *
path_of(fixture *f, const char *key)
{
    return text(f, "%s/%s", f->root + strlen("file://"), key);
}

static void
list_files(fixture *f, bool uploads, key_list *found)
{
    char *root = text(f, "%s", f->root + strlen("file://"));
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);

    assert_non_null(walk);
    for (const FTSENT *entry; (entry = fts_read(walk)) != NULL;) {
        bool is_upload = fnmatch(".*.ckpt-upload", entry->fts_name, 0) == 0;
        if (entry->fts_info == FTS_F && is_upload == uploads)
            key_list_add(f, found, text(f, "%s", entry->fts_path + strlen(root) + 1));
    }
    fts_close(walk);
}

static void
list_objects(fixture *f, key_list *found)
{
    list_files(f, false, found);
}

static void
list_uploads(fixture *f, key_list *found)
{
    list_files(f, true, found);
}

static bytes
get_object(fixture *f, const char *key)
{
    return read_file(f, path_of(f, key));
}

static void
put_object(fixture *f, const char *key, bytes content)
{
    char *path = path_of(f, key);

    for (char *c = path + strlen(f->scratch) + 1; (c = strchr(c, '/')) != NULL; c++) {
        *c = '\0';
        assert_true(mkdir(path, S_IRWXU) == 0 || errno == EEXIST);
        *c = '/';
    }
    write_file(path, content);
}

static void
remove_object(fixture *f, const char *key)
{
    assert_int_equal(unlink(path_of(f, key)), 0);
}

const inspector file_inspector = {list_objects, list_uploads, get_object, put_object,
                                  remove_object};
