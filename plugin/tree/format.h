/*
 * The `_metadata` of a saved tree: a stream of records, in constant memory. It does no I/O
 * of its own and trusts none of its input. docs/format.md specifies every byte.
 */
#ifndef CKPT_TREE_FORMAT_H
#define CKPT_TREE_FORMAT_H

#include <ckpt/plugin.h>
#include <stdbool.h>

enum {
    TREE_MAX_NAME = 255,
    TREE_MAX_PATH = 4095, /* From the root, so that one system call reaches any entry. */
    TREE_MAX_DEPTH = 512, /* Folders below the root. A walk holds a descriptor for each. */
    TREE_MAX_TARGET = 4095,
    TREE_MAX_HANDLE = 32 << 20, /* The block checksums of S3's largest object take 20 MiB. */
    TREE_MAX_META = 64 << 10,
    TREE_DIGEST_SIZE = 32,
    TREE_STAMP_SIZE = 32,
    TREE_MODE_BITS = 07777
};

/* Version 2 adds the last three kinds, version 3 stamps, and version 4 named strings and
 * chunk lists. A tree is written in the lowest
 * version that can hold it, so that as many releases as possible read it. */
enum {
    TREE_VERSION_PLAIN = 1,
    TREE_VERSION_LINKS_AND_HOLES = 2,
    TREE_VERSION_STAMPS = 3,
    TREE_VERSION_CHUNKS = 4
};

/* A payload that starts with these is a chunk list, and no handle. */
#define TREE_CHUNK_LETTERS "CKL"

typedef enum {
    TREE_FILE = 'F',
    TREE_LINK = 'L',
    TREE_FOLDER = 'D',      /* What follows lies inside it, up to its TREE_FOLDER_END. */
    TREE_FOLDER_END = 'E',  /* Has the folder's attributes, which can only be applied last. */
    TREE_HARD_LINK = 'H',   /* Another name for the earlier entry whose path is its payload. */
    TREE_SPARSE_FILE = 'S', /* All holes, but for the extents that follow it. */
    TREE_EXTENT = 'X' /* A run of data. It has the path of its file, and a size but no mode. */
} ckpt_tree_kind;

typedef struct {
    uint32_t mode;
    uint32_t user;
    uint32_t group;
    uint32_t mtime_nanoseconds;
    int64_t mtime_seconds;
    uint64_t size; /* Of a file or an extent; otherwise 0. */
} ckpt_tree_attributes;

typedef struct {
    ckpt_tree_kind kind;
    const char *path; /* From the root, which is "" and has only a TREE_FOLDER_END. */
    ckpt_tree_attributes attributes;
    uint64_t offset;     /* Of an extent in its file. */
    const void *digest;  /* The SHA-256 of a file or an extent, or NULL. */
    const void *stamp;   /* Only with a digest: which file that was taken of. May be NULL. */
    const void *payload; /* A handle, a chunk list or a link's target. The parser adds a NUL. */
    size_t payload_size;
} ckpt_tree_entry;

/* How many bytes the entry's handle holds; 0 if it has none. */
uint64_t ckpt_tree_stored_bytes(const ckpt_tree_entry *entry);

bool ckpt_tree_has_chunks(const ckpt_tree_entry *entry);

/* What follows `folder` and a slash in `path`, or NULL if that is not inside. "" is the root. */
const char *ckpt_tree_below(const char *path, const char *folder);

/* Whether no part of `path` is empty, "." or "..". */
bool ckpt_tree_is_plain_path(const char *path);

/* Whether the entry is one of a regular file's names. */
bool ckpt_tree_is_file(const ckpt_tree_entry *entry);

/* Why the parser would refuse the entry, or NULL. Its path and depth are the walk's to check. */
const char *ckpt_tree_entry_fault(const ckpt_tree_entry *entry);

/* A copy in one block for free(), with a link's target but no digest, stamp or handle. NULL without
 * memory. */
ckpt_tree_entry *ckpt_tree_entry_copy(const ckpt_tree_entry *entry);

typedef struct {
    ckpt_status (*write)(void *context, const void *bytes, size_t size);
    void *context;
    uint32_t checksum;
} ckpt_tree_writer;

/* Set `write` and `context` and zero the rest. Write the header and then the entries, each within
 * the limits, ending with the root's. Failures are those of `write`. */
ckpt_status ckpt_tree_write_header(ckpt_tree_writer *writer, uint32_t version, uint64_t total_bytes,
                                   const char *meta, size_t meta_size);
ckpt_status ckpt_tree_write_entry(ckpt_tree_writer *writer, const ckpt_tree_entry *entry);

typedef struct {
    /* Gives fewer than `size` bytes only at the end. */
    ckpt_status (*read)(void *context, void *buffer, size_t size, size_t *count);
    void *context;

    const char *fault;    /* After a failure: what is wrong, or NULL if `read` failed. */
    uint32_t version;     /* After the header. */
    uint64_t total_bytes; /* Likewise: the sum of ckpt_tree_stored_bytes(). */
    char *meta; /* Likewise: names and values in turn, each with a NUL. NULL if it has none. */
    size_t meta_size;
    bool is_finished; /* The root's entry was given, and the whole stream is sound. */

    uint32_t checksum;
    uint64_t bytes_to_come;
    uint64_t sparse_size;     /* Of the file whose extents may follow; otherwise 0. */
    uint64_t sparse_position; /* Where its last extent ended. */
    size_t depth;
    size_t folder_length; /* How much of `path` names the open folder. */
    char path[TREE_MAX_PATH + 1];
    unsigned char digest[TREE_DIGEST_SIZE + TREE_STAMP_SIZE];
    char *payload;
    size_t payload_capacity;
} ckpt_tree_parser;

/* Set `read` and `context` and zero the rest. CKPT_UNSUPPORTED for another format or version. */
ckpt_status ckpt_tree_parse_header(ckpt_tree_parser *parser);

/* Call until `is_finished` or a failure. `entry` is valid until the next call. Each part of its
 * path but the last was given earlier as a TREE_FOLDER, and none is empty, "." or "..". A hard
 * link's target has no such part either, but may lead through a symbolic link or to nothing. That,
 * and a name that occurs twice, are for the caller to notice. */
ckpt_status ckpt_tree_parse_entry(ckpt_tree_parser *parser, ckpt_tree_entry *entry);

void ckpt_tree_parser_free(ckpt_tree_parser *parser);

#endif
