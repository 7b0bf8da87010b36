/*
 * The requests of one loop, from their submission to their end: when each gets an attempt, and when
 * it is retried, hedged or given up. Only the loop's thread calls these functions.
 */
#ifndef CKPT_HTTP_SCHEDULE_H
#define CKPT_HTTP_SCHEDULE_H

#include "http/lifecycle.h"

/* For one that is zeroed but for its first five fields. */
void ckpt_schedule_init(ckpt_schedule *schedule, size_t connections);

void ckpt_schedule_add(ckpt_schedule *schedule, ckpt_http_request *request);

/* Does all that is due, after libcurl has had its turn. */
void ckpt_schedule_run(ckpt_schedule *schedule, bool curl_ran_out_of_memory);

/* Ends every request without a call to libcurl, whose handles are left to the exit. */
void ckpt_schedule_fail_at_exit(ckpt_schedule *schedule);

/* No request may be unfinished. */
void ckpt_schedule_clear(ckpt_schedule *schedule);

#endif
