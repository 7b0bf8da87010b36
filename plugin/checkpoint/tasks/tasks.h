/*
 * Task checkpoints. Each task and version has one object, which is replaced only if its ETag is
 * still the last one seen. A delayed write therefore fails and cannot overwrite a newer one.
 *
 * That also fences an earlier owner, as the new one rewrites every record; see epoch.h. So the
 * epoch needs checking only before the first write, and after a conflict. A creation cannot be
 * fenced that way, so a writer first creates a placeholder, which reads as no checkpoint, and then
 * replaces it.
 */
#ifndef CKPT_CHECKPOINT_TASKS_TASKS_H
#define CKPT_CHECKPOINT_TASKS_TASKS_H

#include "base/index.h"
#include "storage/storage.h"

struct ckpt_tasks {
    ckpt_storage *storage;
    char *folder;
    atomic_bool started;

    pthread_mutex_t mutex;
    ckpt_index registered; /* The names of the registered tasks. */
    ckpt_index etags;      /* What was last seen at each URL; saves a round trip. */
};

ckpt_status ckpt_tasks_open(ckpt_storage *storage, ckpt_tasks **tasks, ckpt_error **error);
ckpt_status ckpt_tasks_create_resources(ckpt_tasks *tasks, const ckpt_deadline *deadline,
                                        ckpt_error **error);
ckpt_status ckpt_tasks_register(ckpt_tasks *tasks, const char *name, ckpt_error **error);
ckpt_status ckpt_tasks_read(ckpt_tasks *tasks, const char *const *names, size_t count,
                            uint64_t version, ckpt_task_fn visit, void *context,
                            const ckpt_deadline *deadline, ckpt_error **error);
ckpt_status ckpt_tasks_clear(ckpt_tasks *tasks, const ckpt_deadline *deadline, ckpt_error **error);
void ckpt_tasks_free(ckpt_tasks *tasks);

/* The rest is for write.c. */
ckpt_status ckpt_tasks_check_usable(ckpt_tasks *tasks, const char *name, ckpt_error **error);
ckpt_status ckpt_tasks_url(const ckpt_tasks *tasks, const char *name, uint64_t version, char **url,
                           ckpt_error **error);

typedef struct {
    char etag[CKPT_ETAG_SIZE]; /* Empty if there is no record. */
    bool is_checked;           /* Our epoch held when it was current, or at the write before it. */
} ckpt_task_sighting;

void ckpt_tasks_remember(ckpt_tasks *tasks, const char *url, const char *etag, bool is_checked);
ckpt_task_sighting ckpt_tasks_recall(ckpt_tasks *tasks, const char *url);

#endif
