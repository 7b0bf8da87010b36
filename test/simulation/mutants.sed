# Each edit lets one safety rule be switched off, as in: WITHOUT=fence_wait mutants 5000
# The simulation must catch every one. local.mk lists the sources that are edited.

# save/commit.c, save/reuse.c
s/!(lease && ckpt_claim_check_holds(/!without("claim_check") \&\& &/
s/ckpt_clock_ms() > metadata->checked_ms/!without("check_after_slow_commit") \&\& &/
s/ckpt_check_objects(&run.resolver, &check, deadline/without("existence_check") ? CKPT_OK : &/
s/ckpt_borrower_mark(store, job->key/without("borrower_marks") ? CKPT_OK : &/

# save/witness.c
s/ckpt_purges_veto(storage->store, job, &query/without("purge_veto") ? CKPT_OK : &/
s/query.has_sweep || may_sweep/(query.has_sweep \&\& !without("witness")) || may_sweep/

# save/new_claim.c, save/acquire.c
/^ckpt_check_claim_late(/,/^}/s/= ckpt_epoch_check_listed(/= without("late_epoch_check") ? CKPT_OK : ckpt_epoch_check_listed(/
s/status = skip_next_id(/status = without("skipped_id") ? CKPT_OK : skip_next_id(/
/^ckpt_check_new_claim(/,/^}/s/^    ckpt_early_check_end(/    if (without("epoch_check_after_claim") \&\& status == CKPT_CONFLICT \&\& location->is_automatic)\n        return CKPT_OK;\n&/
s/return rewrite_claim(/return without("rewrite_of_claims") ? CKPT_OK : rewrite_claim(/
s/^    ckpt_abandoned \*location = ckpt_array_push(&run->unfinished)/    if (without("disposal_of_open_claims"))\n        return CKPT_OK;\n&/
s/= ckpt_tasks_fence(/= without("rewrite_of_tasks") ? CKPT_OK : ckpt_tasks_fence(/

# tasks/write.c
s/write->etag\[0\] || run->tasks->storage->options.single_writer/& || without("task_placeholder")/

# catalog/seize.c, catalog/stored.c, claim/claim.c
s/? ckpt_sleep(CKPT_FENCE_MS, run->deadline/\&\& !without("fence_wait") &/
/^try_to_seize(/,/^}/s/= ckpt_removal_check_epoch(/= without("epoch_check_before_dispose") ? CKPT_OK : ckpt_removal_check_epoch(/
s/^    stored->complete = !is_debris;/    is_debris |= without("lost_manifest_as_damage");\n&/
/^ckpt_claim_retire(/,/^}/s/^    static const char content/    if (without("retired_ids"))\n        return CKPT_OK;\n&/

# catalog/dispose.c
s/return has_revoked ?/return has_revoked \&\& !without("fence_wait") ?/
s/^    if (run->disposal->abandoned ||/    if ((run->disposal->abandoned \&\& !without("foreign_names_in_locations")) ||/

# collect/
s/^        status = rescan(run, error);/        status = without("second_read_of_manifests") ? CKPT_OK : rescan(run, error);/
s/= spare_uncommitted(/= without("sparing_of_open_claims") ? CKPT_OK : spare_uncommitted(/
s/= ckpt_check_soundness(/= without("soundness_check") ? CKPT_OK : ckpt_check_soundness(/
s/!ckpt_is_shared_path(place.rest)/& \&\& !without("foreign_names_in_shared")/
s/holds = is_sound(/holds = without("steady_soundness_check") || is_sound(/
s/holds = expects(/holds = without("search_for_other_writers") || expects(/

# copy/
s/? check_not_disposing(run, found)/? (without("check_of_finished_copy") ? CKPT_OK : check_not_disposing(run, found))/
s/!ckpt_index_get(&existing->purged, extent->name)/without("avoidance_of_purged_names") || &/
