/* What both kinds of process need of the plugin: loading it, its errors, its streams as FILEs. */
#ifndef WORDCOUNT_STORAGE_H
#define WORDCOUNT_STORAGE_H

#include <stdbool.h>
#include <stdio.h>

#include <ckpt/plugin.h>

#include "settings.h"

/* Tells a supervisor not to start this run again, which would take the job back. */
enum { EXIT_SUPERSEDED = 4 };

/* The plugin's tables, once storage_open() has returned. */
extern const ckpt_plugin *ckpt;

/* Load the plugin and open the job's storage, as the owner with `epoch` unless that is 0. Exits on
 * failure. */
ckpt_storage *storage_open(const struct settings *settings, int64_t epoch);

/* True for CKPT_OK. Otherwise prints *error, frees it and sets it to NULL. On a conflict it exits
 * with EXIT_SUPERSEDED instead, since the job is no longer this run's to write or clean up. */
bool succeeded(ckpt_status status, ckpt_error **error);

/* As succeeded(), but exits on failure. That is always safe: it leaves what a crash would. */
void require(ckpt_status status, ckpt_error **error);

/* A buffered writer. fclose() says whether all writes succeeded, and leaves the stream open. */
FILE *stream_as_file(ckpt_stream *stream);

/* Read the bytes of `handle`, which belongs to `checkpoint`. They exit if that fails. */
ckpt_reader *handle_open(ckpt_handle *handle, const ckpt_completed *checkpoint);
FILE *handle_as_file(ckpt_handle *handle, const ckpt_completed *checkpoint);

/* Write a RECORD_HANDLE for another process. `handle` is NULL for an empty stream. */
void handle_send(ckpt_handle *handle, FILE *file);

#endif
