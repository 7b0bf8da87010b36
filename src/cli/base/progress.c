/* Draws the progress bar. */
#include "cli/base/progress.h"

#include "cli/base/clock.h"
#include "cli/base/output.h"
#include "cli/base/plugin.h"
#include "cli/base/text.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { REDRAW_MS = 100, USUAL_COLUMNS = 80 };

static const char *const labels[] = {
    [PROGRESS_SAVING] = "saving",   [PROGRESS_RESTORING] = "restoring",
    [PROGRESS_READING] = "reading", [PROGRESS_COPYING] = "copying",
    [PROGRESS_PRUNING] = "pruning", [PROGRESS_SCANNING] = "scanning"};
static const char full_bar[] = "####################";
enum { BAR_COLUMNS = sizeof full_bar - 1 };

struct progress_bar {
    ckpt_storage *storage;
    progress_direction direction;
    uint64_t total_bytes;
    uint64_t start_us;
    uint64_t start_bytes; /* Bytes moved earlier, for other checkpoints. */
    _Atomic uint64_t skipped_bytes;
    int stop_event;
    pthread_t thread;
};

static uint64_t
bytes_done(const progress_bar *bar)
{
    ckpt_counters counters = {.size = sizeof counters};
    uint64_t moved;

    ckpt->storage->counters(bar->storage, &counters);
    moved = bar->direction == PROGRESS_SAVING ? counters.bytes_sent : counters.bytes_received;
    if (bar->direction == PROGRESS_COPYING)
        moved = counters.bytes_sent + counters.bytes_copied;
    moved += bar->skipped_bytes - bar->start_bytes;

    /* The counters include metadata and repeated reads, so they can exceed the total. */
    return moved < bar->total_bytes ? moved : bar->total_bytes;
}

static size_t
terminal_columns(void)
{
    struct winsize size;

    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0)
        return USUAL_COLUMNS;
    return size.ws_col;
}

static void
draw(const progress_bar *bar)
{
    uint64_t done = bytes_done(bar);
    double fraction = bar->total_bytes > 0 ? (double)done / (double)bar->total_bytes : 1;
    double seconds = (double)(clock_us() - bar->start_us) / 1e6;
    uint64_t rate = seconds * 1000 >= REDRAW_MS ? (uint64_t)((double)done / seconds) : 0;
    size_t columns = terminal_columns();
    char line[128];

    snprintf(line, sizeof line, "%s [%-*.*s] %3d%%  %s of %s  %s/s", labels[bar->direction],
             BAR_COLUMNS, (int)(fraction * BAR_COLUMNS), full_bar, (int)(fraction * 100),
             text_size(done).text, text_size(bar->total_bytes).text, text_size(rate).text);
    if (bar->direction == PROGRESS_PRUNING || bar->direction == PROGRESS_SCANNING) {
        ckpt_counters counters = {.size = sizeof counters};

        ckpt->storage->counters(bar->storage, &counters);
        snprintf(line, sizeof line, "%s: %" PRIu64 " requests in %.0f s", labels[bar->direction],
                 counters.requests, seconds);
    }

    /* A line that wraps cannot be overwritten. */
    if (columns <= sizeof line)
        line[columns - 1] = '\0';
    output_status_line(line);
}

static void *
keep_drawing(void *context)
{
    const progress_bar *bar = context;
    struct pollfd stop = {.fd = bar->stop_event, .events = POLLIN};

    do
        draw(bar);
    while (poll(&stop, 1, REDRAW_MS) == 0);
    output_status_line("");
    return NULL;
}

progress_bar *
progress_start(ckpt_storage *storage, progress_direction direction, uint64_t total_bytes)
{
    progress_bar *bar = isatty(STDERR_FILENO) ? malloc(sizeof *bar) : NULL;

    if (bar == NULL)
        return NULL;
    *bar = (progress_bar){.storage = storage,
                          .direction = direction,
                          .total_bytes = total_bytes,
                          .start_us = clock_us(),
                          .stop_event = eventfd(0, EFD_CLOEXEC)};
    if (direction == PROGRESS_READING || direction == PROGRESS_COPYING) {
        ckpt_counters counters = {.size = sizeof counters};

        ckpt->storage->counters(storage, &counters);
        bar->start_bytes = direction == PROGRESS_READING
                               ? counters.bytes_received
                               : counters.bytes_sent + counters.bytes_copied;
    }
    if (bar->stop_event >= 0) {
        if (pthread_create(&bar->thread, NULL, keep_drawing, bar) == 0)
            return bar;
        close(bar->stop_event);
    }
    free(bar);
    return NULL;
}

void
progress_follow(progress_bar **bar, ckpt_storage *storage, const ckpt_tree_progress *progress)
{
    bool is_reading = progress->stage == CKPT_STAGE_READING;

    if (progress->stage == CKPT_STAGE_FOUND || progress->stage == CKPT_STAGE_CLEANING_UP) {
        progress_stop(*bar);
        *bar = NULL;
    } else if (*bar != NULL) {
        (*bar)->skipped_bytes = progress->skipped_bytes;
    } else if ((is_reading || progress->stage == CKPT_STAGE_WRITING) &&
               progress->skipped_bytes == 0) {
        *bar = progress_start(storage, is_reading ? PROGRESS_RESTORING : PROGRESS_SAVING,
                              progress->total_bytes);
    }
}

void
progress_stop(progress_bar *bar)
{
    if (bar == NULL)
        return;
    eventfd_write(bar->stop_event, 1);
    pthread_join(bar->thread, NULL);
    close(bar->stop_event);
    free(bar);
}
