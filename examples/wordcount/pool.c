/* Starts and stops the worker processes. */
#include "pool.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "storage.h"

enum { READ_END, WRITE_END };

static _Noreturn void
become_worker(char **argv, pid_t coordinator, int orders_fd, int answers_fd)
{
    /* Die with the coordinator: an orphaned worker could write into a checkpoint that the next run
     * has disposed. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == coordinator &&
        dup2(orders_fd, STDIN_FILENO) != -1 && dup2(answers_fd, STDOUT_FILENO) != -1 &&
        setenv(WORKER_VARIABLE, "1", 1) == 0)
        execv("/proc/self/exe", argv);
    warn("starting a worker");
    _exit(EXIT_FAILURE);
}

static void
start_worker(struct worker *worker, char **argv)
{
    pid_t coordinator = getpid();
    int orders[2];
    int answers[2];

    if (pipe2(orders, O_CLOEXEC) != 0 || pipe2(answers, O_CLOEXEC) != 0)
        err(EXIT_FAILURE, "making a pipe");
    worker->pid = fork();
    if (worker->pid == 0)
        become_worker(argv, coordinator, orders[READ_END], answers[WRITE_END]);
    if (worker->pid == -1)
        err(EXIT_FAILURE, "starting a worker");

    close(orders[READ_END]);
    close(answers[WRITE_END]);
    worker->orders = fdopen(orders[WRITE_END], "w");
    worker->answers = fdopen(answers[READ_END], "r");
    if (worker->orders == NULL || worker->answers == NULL)
        err(EXIT_FAILURE, "opening a pipe");
}

void
pool_start(struct pool *pool, const struct settings *settings)
{
    pool->count = settings->worker_count;
    for (size_t i = 0; i < pool->count; i++)
        start_worker(&pool->workers[i], settings->argv);
}

struct worker *
pool_owner(struct pool *pool, const char *word)
{
    uint32_t hash = 2166136261U; /* FNV-1a */

    for (; *word != '\0'; word++)
        hash = (hash ^ (unsigned char)*word) * 16777619U;
    return &pool->workers[hash % pool->count];
}

void
worker_forget_state(struct worker *worker)
{
    ckpt->handle->free(worker->state);
    worker->state = NULL;
}

void
pool_stop(struct pool *pool)
{
    for (size_t i = 0; i < pool->count; i++) {
        struct worker *worker = &pool->workers[i];
        int status;

        worker_forget_state(worker);
        fclose(worker->orders);
        fclose(worker->answers);
        if (waitpid(worker->pid, &status, 0) == -1 || status != 0)
            errx(EXIT_FAILURE, "worker %zu failed", i);
    }
}
