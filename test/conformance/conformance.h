/* The conformance suite: one table of tests for each topic, and the support that they share. */
#ifndef TEST_CONFORMANCE_H
#define TEST_CONFORMANCE_H

#include "support/capability.h"
#include "support/endpoint.h"
#include "support/host.h"
#include "support/inspector.h"
#include "support/objects.h"
#include "support/proxy.h"
#include "support/race.h"
#include "support/runner.h"

/* A flag that version 1 does not define. */
#define UNKNOWN_FLAG (UINT32_C(1) << 30)

extern const test_case contract_tests[];
extern const test_case bad_input_tests[];
extern const test_case round_trips_tests[];
extern const test_case streams_tests[];
extern const test_case budget_tests[];
extern const test_case scale_tests[];
extern const test_case readers_tests[];
extern const test_case small_blocks_tests[];
extern const test_case read_into_tests[];
extern const test_case handles_tests[];
extern const test_case claims_tests[];
extern const test_case workers_tests[];
extern const test_case trees_tests[];
extern const test_case races_tests[];
extern const test_case commit_tests[];
extern const test_case declare_tests[];
extern const test_case savepoints_tests[];
extern const test_case inline_only_tests[];
extern const test_case duplicates_tests[];
extern const test_case large_tests[];
extern const test_case task_owned_tests[];
extern const test_case pointers_tests[];
extern const test_case latest_tests[];
extern const test_case list_tests[];
extern const test_case packing_tests[];
extern const test_case dispose_tests[];
extern const test_case collect_tests[];
extern const test_case inquiry_tests[];
extern const test_case retention_tests[];
extern const test_case reclaim_tests[];
extern const test_case prune_tests[];
extern const test_case steady_tests[];
extern const test_case usage_tests[];
extern const test_case reuse_tests[];
extern const test_case fencing_tests[];
extern const test_case copies_tests[];
extern const test_case tasks_tests[];
extern const test_case snapshots_tests[];
extern const test_case outputs_tests[];
extern const test_case objects_tests[];
extern const test_case object_reads_tests[];
extern const test_case resumable_tests[];
extern const test_case error_details_tests[];
extern const test_case digests_tests[];
extern const test_case settling_tests[];
extern const test_case unclaimed_tests[];
extern const test_case damage_tests[];
extern const test_case safeguards_tests[];
extern const test_case deadlines_tests[];
extern const test_case monitoring_tests[];
extern const test_case guest_tests[];
extern const test_case libs3_tests[];

#endif
