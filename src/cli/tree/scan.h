/* The list of what a save will store. It is kept in a temporary file, since a tree may have more
 * names than fit in memory. */
#ifndef CLI_TREE_SCAN_H
#define CLI_TREE_SCAN_H

#include "cli/base/failure.h"
#include "cli/tree/format.h"

#include <stdio.h>
#include <sys/types.h>

typedef struct tree_scan {
    int root_fd;
    FILE *list;
    uint64_t total_bytes; /* Without holes, and with each hard-linked file once. */
    uint32_t version;     /* The lowest that can hold the tree. */
    bool has_content;     /* See emptiness_is_content(). */
} tree_scan;

typedef struct scanned_entry {
    tree_entry entry;      /* A link has its payload; a file has none yet. */
    tree_attributes file;  /* Of the file that an extent or a hard link belongs to, or its own. */
    uint64_t folder_stamp; /* Of a TREE_FOLDER_END: changes when an entry comes or goes. */
    dev_t device;
    ino_t inode;
} scanned_entry;

typedef ckpt_status (*scan_fn)(void *context, const scanned_entry *scanned, cli_failure *failure);

/* List the tree at `folder` as it was at one moment, naming what cannot be saved. The folders of
 * the job at `job_url` are left out. Close it whatever the result. */
ckpt_status scan_tree(const char *folder, const char *job_url, tree_scan *scan,
                      cli_failure *failure);

/* Visit the entries in the order of the format, up to the first failure or an interrupt. */
ckpt_status scan_each(tree_scan *scan, scan_fn visit, void *context, cli_failure *failure);

/* Open a file for reading. Fails if it is no longer as it was scanned. */
ckpt_status scan_open_file(const tree_scan *scan, const scanned_entry *scanned, int *fd,
                           cli_failure *failure);

/* Fail, naming it, if any file is no longer as it was scanned. */
ckpt_status scan_check_unchanged(tree_scan *scan, cli_failure *failure);

/* Report that the file at `path` changed during the save. Returns CKPT_IO. */
ckpt_status scan_fail_changed(const char *path, cli_failure *failure);

void scan_close(tree_scan *scan);

#endif
