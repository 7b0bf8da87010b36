/*
 * The requests of one loop, from their submission to their end: when each gets an attempt, and when
 * it is retried, hedged or given up. Only the loop's thread calls these functions.
 */
#ifndef CKPT_HTTP_SCHEDULE_H
#define CKPT_HTTP_SCHEDULE_H

#include "http/lifecycle.h"

/* `schedule` must have its first five fields set and the rest zeroed. */
void ckpt_schedule_init(ckpt_schedule *schedule, size_t connections);

void ckpt_schedule_add(ckpt_schedule *schedule, ckpt_http_request *request);

/* Serves the sockets that ckpt_poller_wait() found ready, and does all the work that is due. */
void ckpt_schedule_run(ckpt_schedule *schedule);

/* Fails every request without calling libcurl, whose handles are left for the exit to reclaim. */
void ckpt_schedule_fail_at_exit(ckpt_schedule *schedule);

/* Frees the spare attempts. Every request must have finished. */
void ckpt_schedule_clear(ckpt_schedule *schedule);

#endif
