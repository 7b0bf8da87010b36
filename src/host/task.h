/*
 * One blocking call of the simple layer. If the job has hooks, its work runs on a thread of its
 * own, so that the caller's thread is free to run them.
 */
#ifndef HOST_TASK_H
#define HOST_TASK_H

#include "host/job.h"

#include <pthread.h>

typedef struct host_task {
    struct ckpt_job *job;
    struct ckpt_result *result;
    ckpt_call call;

    pthread_mutex_t lock; /* Guards the rest. */
    ckpt_tree_progress progress;
    uint64_t moved_before; /* The storage's count of bytes when the stage began. */
} host_task;

/* It records its outcome in the task's result. */
typedef void (*task_fn)(host_task *task, const void *arguments);

/* Runs `work`, and returns as a function of the simple layer does. `job` may be NULL, which is
 * refused. */
int task_run(struct ckpt_job *job, task_fn work, const void *arguments,
             struct ckpt_result **result);

/* The `progress` of a request whose context is the task. */
void task_note_progress(void *task, const ckpt_tree_progress *progress);

/* Logs a warning, and makes it the result's message unless that has one. */
__attribute__((format(printf, 2, 3))) void task_warn(host_task *task, const char *format, ...);

/* Refuses the call unless `flags` are among `known`. */
bool task_check_flags(host_task *task, unsigned flags, unsigned known);

#endif
