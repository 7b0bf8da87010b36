/* Reads the input, routes its words to the workers and prints their totals. */
#include "coordinator.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "checkpoint.h"
#include "record.h"
#include "separators.h"
#include "storage.h"

static FILE *
open_input(const char *path, int64_t *size)
{
    FILE *input = fopen(path, "re");
    struct stat status;

    if (input == NULL || fstat(fileno(input), &status) != 0)
        err(EXIT_FAILURE, "%s", path);
    if (!S_ISREG(status.st_mode))
        errx(EXIT_FAILURE, "%s: only a regular file can be read again after a crash", path);
    *size = status.st_size;
    return input;
}

static void
route_words(struct pool *pool, char *line, const char *separators)
{
    const char *word;

    while ((word = strsep(&line, separators)) != NULL) {
        if (*word != '\0') {
            struct worker *owner = pool_owner(pool, word);

            record_write(owner->orders, RECORD_WORD, 0, word, strlen(word));
            worker_forget_state(owner);
        }
    }
}

static void
process_input(struct job *job, FILE *input)
{
    int64_t checkpointed = job->position;
    char *separators = separators_agree(job->storage, job->settings->separators);
    char *line = NULL;
    size_t capacity = 0;
    ssize_t length;

    if (fseeko(input, job->position, SEEK_SET) != 0)
        err(EXIT_FAILURE, "%s", job->settings->input_path);
    while ((length = getline(&line, &capacity, input)) != -1) {
        route_words(&job->pool, line, separators);
        job->position += length;
        if (job->position - checkpointed >= job->settings->interval_bytes) {
            if (job->settings->savepoint_folder != NULL)
                break;
            checkpoint_take(job);
            checkpointed = job->position;
        }
    }
    if (length == -1 && !feof(input))
        err(EXIT_FAILURE, "%s", job->settings->input_path);
    free(line);
    free(separators);
}

static void
print_totals(const struct pool *pool)
{
    for (size_t i = 0; i < pool->count; i++) {
        const struct worker *worker = &pool->workers[i];
        struct record total = {0};

        record_write(worker->orders, RECORD_REPORT, 0, NULL, 0);
        fflush(worker->orders);
        while (record_expect(worker->answers, RECORD_COUNT, &total))
            printf("%s %" PRId64 "\n", total.bytes, total.number);
        if (total.type != RECORD_END)
            errx(EXIT_FAILURE, "worker %zu did not report its totals", i);
        record_clear(&total);
    }
}

void
coordinator_run(const struct settings *settings)
{
    struct job job = {.settings = settings};
    FILE *input = open_input(settings->input_path, &job.input_size);

    pool_start(&job.pool, settings);
    job.storage = storage_open(settings, 0);

    checkpoint_resume(&job);
    process_input(&job, input);
    if (settings->savepoint_folder != NULL)
        checkpoint_stop_with_savepoint(&job);
    else
        print_totals(&job.pool);
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "writing the result");

    pool_stop(&job.pool);
    ckpt->completed->free(job.latest);
    ckpt->storage->close(job.storage);
    fclose(input);
}
