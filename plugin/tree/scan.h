/* The list of what a save will store. It is kept in a temporary file, since a tree may have more
 * names than fit in memory. */
#ifndef CKPT_TREE_SCAN_H
#define CKPT_TREE_SCAN_H

#include "tree/call.h"
#include "tree/format.h"
#include "tree/tempfile.h"

#include <sys/types.h>

typedef struct {
    const ckpt_tree_call *call;
    int root_fd;
    ckpt_tempfile *list;
    uint64_t total_bytes; /* Without holes, and with each hard-linked file once. */
    uint32_t version;     /* The lowest that can hold the tree. */
    bool has_content;     /* See ckpt_tree_is_content(). */
} ckpt_tree_scan;

typedef struct {
    ckpt_tree_entry entry; /* A link has its payload; a file has none yet. */
    ckpt_tree_attributes
        file;              /* Of the file that an extent or a hard link belongs to, or its own. */
    uint64_t folder_stamp; /* Of a TREE_FOLDER_END: changes when an entry comes or goes. */
    dev_t device;
    ino_t inode;
} ckpt_scanned_entry;

typedef ckpt_status (*ckpt_scan_fn)(void *context, const ckpt_scanned_entry *scanned,
                                    ckpt_error **error);

/* List the tree at `folder` as it was at one moment, naming what cannot be saved. The folders of
 * the storage's job are left out. Close it whatever the result. */
ckpt_status ckpt_scan_tree(const ckpt_tree_call *call, const char *folder, ckpt_tree_scan *scan,
                           ckpt_error **error);

/* Visit the entries in the order of the format, up to the first failure or a cancel. */
ckpt_status ckpt_scan_each(ckpt_tree_scan *scan, ckpt_scan_fn visit, void *context,
                           ckpt_error **error);

/* Open a file for reading. Fails if it is no longer as it was scanned. */
ckpt_status ckpt_scan_open_file(const ckpt_tree_scan *scan, const ckpt_scanned_entry *scanned,
                                int *fd, ckpt_error **error);

/* Fail, naming it, if any file is no longer as it was scanned. */
ckpt_status ckpt_scan_check_unchanged(ckpt_tree_scan *scan, ckpt_error **error);

/* Report that the file at `path` changed during the save. Returns CKPT_IO. */
ckpt_status ckpt_scan_fail_changed(const char *path, ckpt_error **error);

/* Accepts one that is all zeros. */
void ckpt_scan_close(ckpt_tree_scan *scan);

#endif
