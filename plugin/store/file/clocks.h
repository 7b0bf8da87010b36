/*
 * The clocks of file systems. Machines that share a folder may disagree on the time, so they all go
 * by the clock of the file system, which on NFS is the server's.
 */
#ifndef CKPT_STORE_FILE_CLOCKS_H
#define CKPT_STORE_FILE_CLOCKS_H

#include "base/buffer.h"

#include <pthread.h>
#include <sys/types.h>

typedef struct {
    dev_t device;
    char *folder; /* Where it was first read. */
    int64_t skew_us;
} ckpt_file_clock;

typedef struct {
    pthread_mutex_t mutex;
    CKPT_ARRAY(ckpt_file_clock) known;
} ckpt_file_clocks;

void ckpt_file_clocks_init(ckpt_file_clocks *clocks);
void ckpt_file_clocks_destroy(ckpt_file_clocks *clocks);

/* Sets the times of our own file `fd`, which is in `folder`, to its file system's present. */
void ckpt_file_clocks_stamp(ckpt_file_clocks *clocks, int fd, const char *folder);

/* Whether the clock of `folder` is known, if need be from a short-lived file there. */
bool ckpt_file_clocks_probe(ckpt_file_clocks *clocks, const char *folder);

/* What to add to our clock for `path`: 0 until a clock has been read. It touches no disk. */
int64_t ckpt_file_clocks_skew_us(ckpt_file_clocks *clocks, const char *path);

#endif
