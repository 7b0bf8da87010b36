/* Periodic checks on a loop's requests: deadlines, cancels, stalls and hedges. */
#ifndef CKPT_HTTP_WATCH_H
#define CKPT_HTTP_WATCH_H

#include "http/lifecycle.h"

/* The error with which the request must end now, or NULL. */
ckpt_error *ckpt_request_reason_to_end(const ckpt_schedule *schedule, ckpt_http_request *request,
                                       uint64_t now_ms);

/* Looks at every request, if `next_tick_ms` has come. */
void ckpt_schedule_tick(ckpt_schedule *schedule);

#endif
