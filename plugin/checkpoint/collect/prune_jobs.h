/* For prune: finds the jobs in a listing, and decides which of them are dead. Sends no request. */
#ifndef CKPT_CHECKPOINT_COLLECT_PRUNE_JOBS_H
#define CKPT_CHECKPOINT_COLLECT_PRUNE_JOBS_H

#include "checkpoint/collect/prune_run.h"

extern const char ckpt_prune_changed[];

/* Makes the jobs, locations and items from the listings of run->marks. */
ckpt_status ckpt_prune_find_jobs(ckpt_prune_run *run, ckpt_error **error);

/* Compares later listings of the root with the first. A job that was
 * written to, or has lost a checkpoint that was to stay, has changed. */
void ckpt_prune_notice_changes(ckpt_prune_run *run, const ckpt_listing *objects,
                               const ckpt_listing *uploads);

/* Whether `tree`, a later listing of the job alone, shows a write. It changes nothing. */
bool ckpt_prune_job_has_woken(const ckpt_prune_run *run, const ckpt_prune_job *job,
                              const ckpt_listing *tree);

/* Sets `spared` in each job that is not dead. It can be repeated as more becomes known. */
void ckpt_prune_judge_jobs(ckpt_prune_run *run);

/* Of the job's own folder, and of those that may be part of it. */
ckpt_activity ckpt_prune_activity(const ckpt_prune_job *job);

/* NULL if no job has that URL. */
ckpt_prune_job *ckpt_prune_job_at(ckpt_prune_run *run, const char *url);

void ckpt_prune_clear_jobs(ckpt_prune_run *run);

#endif
