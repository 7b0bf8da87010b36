/*
 * libckpt finds the plugin, loads it and checks its tables. Link with -lckpt.
 *
 *     const ckpt_plugin *ckpt;
 *     char reason[CKPT_HOST_REASON_SIZE];
 *     if (ckpt_host_load(NULL, &ckpt, reason, sizeof reason) != CKPT_OK)
 *         fprintf(stderr, "%s\n", reason);
 *
 * It is a convenience: a host that knows where the plugin is needs only plugin.h and dlopen().
 */
#ifndef CKPT_HOST_H
#define CKPT_HOST_H

#include <ckpt/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Room for any reason that ckpt_host_load() gives, unless its paths are very long. */
#define CKPT_HOST_REASON_SIZE 1024

/**
 * Load a plugin and check that it has every table and function of version 1. The file is the first
 * of these, and no other is tried when that one fails:
 *
 *   1. `path`, unless it is NULL;
 *   2. $CKPT_PLUGIN, unless it is empty or the process runs with raised privileges;
 *   3. ckpt/ckpt_s3.so in the folder of this libckpt, if it exists: an installation can be moved;
 *   4. the plugin in the folder that `configure` chose.
 *
 * Paths are file names: the library search path plays no part. A build tree is not searched, so set
 * $CKPT_PLUGIN to use a plugin that is not installed.
 *
 * Thread-safe. Reads local files only. Loading the same file again gives the same pointer.
 *
 * @param plugin Valid for the life of the process, so there is nothing to release. NULL after a
 *               failure. A file stays mapped once it is opened, even if it is then refused.
 * @param reason On failure, receives a line that names the file and the cause, cut to
 *               `reason_size` bytes with its NUL. It is the caller's buffer because there is no
 *               plugin yet to own a ckpt_error. May be NULL when `reason_size` is 0.
 * @return CKPT_NOT_FOUND when the file does not exist, CKPT_IO when it cannot be loaded,
 *         CKPT_UNSUPPORTED when it is not a whole plugin of this major version, and CKPT_INVALID
 *         when `plugin` is NULL.
 */
ckpt_status ckpt_host_load(const char *path, const ckpt_plugin **plugin, char *reason,
                           size_t reason_size);

/**
 * The file that `plugin` came from, or NULL if it lies in no loaded file. Thread-safe. The string
 * belongs to the dynamic linker and lives as long as the process.
 */
const char *ckpt_host_path(const ckpt_plugin *plugin);

#ifdef __cplusplus
}
#endif

#endif
