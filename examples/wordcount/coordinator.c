/* Reads the input, routes its words to the workers and prints their totals. */
#include "coordinator.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "checkpoint.h"
#include "record.h"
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
route_words(const struct pool *pool, char *line)
{
    const char *word;

    while ((word = strsep(&line, " \t\n\v\f\r")) != NULL) {
        if (*word != '\0')
            record_write(pool_owner(pool, word)->orders, RECORD_WORD, 0, word, strlen(word));
    }
}

static void
process_input(struct job *job, FILE *input)
{
    int64_t checkpointed = job->position;
    char *line = NULL;
    size_t capacity = 0;
    ssize_t length;

    if (fseeko(input, job->position, SEEK_SET) != 0)
        err(EXIT_FAILURE, "%s", job->settings->input_path);
    while ((length = getline(&line, &capacity, input)) != -1) {
        route_words(&job->pool, line);
        job->position += length;
        if (job->position - checkpointed >= job->settings->interval_bytes) {
            checkpoint_take(job);
            checkpointed = job->position;
        }
    }
    if (!feof(input))
        err(EXIT_FAILURE, "%s", job->settings->input_path);
    free(line);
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
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "writing the totals");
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
    print_totals(&job.pool);

    pool_stop(&job.pool);
    ckpt->completed->free(job.latest);
    ckpt->storage->close(job.storage);
    fclose(input);
}
