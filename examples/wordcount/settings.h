/* The command line, which is the same for the coordinator and its workers. */
#ifndef WORDCOUNT_SETTINGS_H
#define WORDCOUNT_SETTINGS_H

#include <stddef.h>
#include <stdint.h>

enum { MAX_WORKERS = 64, MAX_OPTIONS = 32 };

/* Present in the environment of a worker. */
#define WORKER_VARIABLE "WORDCOUNT_WORKER"

struct settings {
    char **argv;
    const char *input_path;
    const char *job_url;
    const char *plugin_path;
    const char *separators;                   /* Besides white space. */
    const char *savepoint_folder;             /* To stop with a savepoint in, or NULL. */
    const char *savepoint_pointer;            /* To start from, or NULL. */
    const char *options[2 * MAX_OPTIONS + 1]; /* As ckpt_config wants them. */
    size_t worker_count;
    int64_t interval_bytes;
    int64_t pause_at_id; /* 0: never. */
};

/* Exits after --help or a mistake. */
void settings_parse(int argc, char **argv, struct settings *settings);

void settings_clear(struct settings *settings);

#endif
