plugin_libplugin_la_SOURCES += \
	plugin/checkpoint/catalog/catalog.c plugin/checkpoint/catalog/catalog.h \
	plugin/checkpoint/catalog/completed.c plugin/checkpoint/catalog/completed.h \
	plugin/checkpoint/catalog/dispose.c plugin/checkpoint/catalog/dispose.h \
	plugin/checkpoint/catalog/history.c plugin/checkpoint/catalog/history.h \
	plugin/checkpoint/catalog/initialize.c plugin/checkpoint/catalog/initialize.h \
	plugin/checkpoint/catalog/latest.c plugin/checkpoint/catalog/latest.h \
	plugin/checkpoint/catalog/seize.c plugin/checkpoint/catalog/seize.h \
	plugin/checkpoint/catalog/stored.c plugin/checkpoint/catalog/stored.h \
	plugin/checkpoint/claim/borrower.c plugin/checkpoint/claim/borrower.h \
	plugin/checkpoint/claim/claim.c plugin/checkpoint/claim/claim.h \
	plugin/checkpoint/claim/epoch.c plugin/checkpoint/claim/epoch.h \
	plugin/checkpoint/claim/lease.c plugin/checkpoint/claim/lease.h \
	plugin/checkpoint/claim/purge_log.c plugin/checkpoint/claim/purge_log.h \
	plugin/checkpoint/claim/register.c plugin/checkpoint/claim/register.h \
	plugin/checkpoint/claim/token.c plugin/checkpoint/claim/token.h \
	plugin/checkpoint/collect/collect.c plugin/checkpoint/collect/collect.h \
	plugin/checkpoint/collect/denial.c plugin/checkpoint/collect/denial.h \
	plugin/checkpoint/collect/entropy.c plugin/checkpoint/collect/entropy.h \
	plugin/checkpoint/collect/expected.c plugin/checkpoint/collect/expected.h \
	plugin/checkpoint/collect/marks.h \
	plugin/checkpoint/collect/prune.c plugin/checkpoint/collect/prune.h \
	plugin/checkpoint/collect/prune_delete.c plugin/checkpoint/collect/prune_delete.h \
	plugin/checkpoint/collect/prune_heirs.c plugin/checkpoint/collect/prune_heirs.h \
	plugin/checkpoint/collect/prune_jobs.c plugin/checkpoint/collect/prune_jobs.h \
	plugin/checkpoint/collect/prune_paths.c plugin/checkpoint/collect/prune_paths.h \
	plugin/checkpoint/collect/prune_run.h \
	plugin/checkpoint/collect/prune_scan.c plugin/checkpoint/collect/prune_scan.h \
	plugin/checkpoint/collect/prune_verdict.c plugin/checkpoint/collect/prune_verdict.h \
	plugin/checkpoint/collect/purge.c plugin/checkpoint/collect/purge.h \
	plugin/checkpoint/collect/reclaim.c plugin/checkpoint/collect/reclaim.h \
	plugin/checkpoint/collect/references.c plugin/checkpoint/collect/references.h \
	plugin/checkpoint/collect/retention.c plugin/checkpoint/collect/retention.h \
	plugin/checkpoint/collect/scan.c plugin/checkpoint/collect/scan.h \
	plugin/checkpoint/collect/siblings.c plugin/checkpoint/collect/siblings.h \
	plugin/checkpoint/collect/steady.c plugin/checkpoint/collect/steady.h \
	plugin/checkpoint/collect/usage.c plugin/checkpoint/collect/usage.h \
	plugin/checkpoint/collect/usage_jobs.c plugin/checkpoint/collect/usage_jobs.h \
	plugin/checkpoint/collect/usage_ledger.h \
	plugin/checkpoint/collect/usage_loans.c plugin/checkpoint/collect/usage_loans.h \
	plugin/checkpoint/collect/verdict.c plugin/checkpoint/collect/verdict.h \
	plugin/checkpoint/copy/copy.c plugin/checkpoint/copy/copy.h \
	plugin/checkpoint/copy/ledger.c plugin/checkpoint/copy/ledger.h \
	plugin/checkpoint/copy/overlap.c plugin/checkpoint/copy/overlap.h \
	plugin/checkpoint/copy/placement.c plugin/checkpoint/copy/placement.h \
	plugin/checkpoint/copy/standby.c plugin/checkpoint/copy/standby.h \
	plugin/checkpoint/copy/trim.c plugin/checkpoint/copy/trim.h \
	plugin/checkpoint/format/handle.c plugin/checkpoint/format/handle.h \
	plugin/checkpoint/format/layout.c plugin/checkpoint/format/layout.h \
	plugin/checkpoint/format/manifest.c plugin/checkpoint/format/manifest.h \
	plugin/checkpoint/format/manifest_json.c \
	plugin/checkpoint/format/names.c plugin/checkpoint/format/names.h \
	plugin/checkpoint/format/resolver.c plugin/checkpoint/format/resolver.h \
	plugin/checkpoint/restore/check.c plugin/checkpoint/restore/check.h \
	plugin/checkpoint/restore/compare.c plugin/checkpoint/restore/compare.h \
	plugin/checkpoint/restore/reader.c plugin/checkpoint/restore/reader.h \
	plugin/checkpoint/restore/source.c plugin/checkpoint/restore/source.h \
	plugin/checkpoint/save/acquire.c plugin/checkpoint/save/acquire.h \
	plugin/checkpoint/save/claim_check.c plugin/checkpoint/save/claim_check.h \
	plugin/checkpoint/save/commit.c \
	plugin/checkpoint/save/duplicate.c plugin/checkpoint/save/duplicate.h \
	plugin/checkpoint/save/holder.c plugin/checkpoint/save/holder.h \
	plugin/checkpoint/save/location.c plugin/checkpoint/save/location.h \
	plugin/checkpoint/save/metadata.c plugin/checkpoint/save/metadata.h \
	plugin/checkpoint/save/new_claim.c plugin/checkpoint/save/new_claim.h \
	plugin/checkpoint/save/pack.c plugin/checkpoint/save/pack.h \
	plugin/checkpoint/save/pending.c plugin/checkpoint/save/pending.h \
	plugin/checkpoint/save/reuse.c plugin/checkpoint/save/reuse.h \
	plugin/checkpoint/save/rivals.c plugin/checkpoint/save/rivals.h \
	plugin/checkpoint/save/stream.c plugin/checkpoint/save/stream.h \
	plugin/checkpoint/save/unclaimed.c plugin/checkpoint/save/unclaimed.h \
	plugin/checkpoint/save/witness.c plugin/checkpoint/save/witness.h \
	plugin/checkpoint/tasks/fence.c plugin/checkpoint/tasks/fence.h \
	plugin/checkpoint/tasks/record.h \
	plugin/checkpoint/tasks/snapshot.c plugin/checkpoint/tasks/snapshot.h \
	plugin/checkpoint/tasks/tasks.c plugin/checkpoint/tasks/tasks.h \
	plugin/checkpoint/tasks/write.c plugin/checkpoint/tasks/write.h
