/*
 * A small stream engine, and a model for hosts of the plugin. It needs only plugin.h and dlopen().
 *
 * A coordinator reads a file and routes each word to the worker process that owns it. Now and then
 * it sends a barrier down the same pipes; each worker writes its counts and answers with a handle,
 * and the coordinator commits the handles with its position in the file. Killed at any moment and
 * started again, it prints the same totals. Started twice, the later run takes the job over and
 * the earlier one stops.
 *
 * It can also stop with a savepoint, and start another job from one. Counts that have not changed
 * since the last checkpoint are duplicated inside the store, not written again.
 *
 * checkpoint.c has the coordinator's use of the plugin, worker.c a worker's, and separators.c the
 * cluster snapshot.
 */
#include <signal.h>
#include <stdlib.h>

#include "coordinator.h"
#include "settings.h"
#include "worker.h"

int
main(int argc, char **argv)
{
    struct settings settings;

    settings_parse(argc, argv, &settings);
    /* A dead worker must not kill the coordinator, which has to clean up after it. */
    signal(SIGPIPE, SIG_IGN);
    if (getenv(WORKER_VARIABLE) != NULL)
        worker_run(&settings);
    else
        coordinator_run(&settings);
    settings_clear(&settings);
    return EXIT_SUCCESS;
}
