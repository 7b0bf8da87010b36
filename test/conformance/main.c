/*
 * conformance mem|file|s3 [FILTER]
 *
 * Checks the plugin at $CKPT_PLUGIN against plugin.h, on one store, through the ABI alone.
 * For s3, test/harness/with_store.py names the server. $CKPT_TEST_OPTIONS may hold plugin options
 * for every storage, as name=value with spaces between them.
 */
#include "conformance.h"

int
main(int argc, char **argv)
{
    static const topic topics[] = {
        {"contract", contract_tests},
        {"bad_input", bad_input_tests},
        {"round_trips", round_trips_tests},
        {"streams", streams_tests},
        {"budget", budget_tests},
        {"scale", scale_tests},
        {"readers", readers_tests},
        {"small_blocks", small_blocks_tests},
        {"read_into", read_into_tests},
        {"handles", handles_tests},
        {"claims", claims_tests},
        {"workers", workers_tests},
        {"trees", trees_tests},
        {"races", races_tests},
        {"commit", commit_tests},
        {"declare", declare_tests},
        {"savepoints", savepoints_tests},
        {"inline_only", inline_only_tests},
        {"duplicates", duplicates_tests},
        {"large", large_tests},
        {"task_owned", task_owned_tests},
        {"pointers", pointers_tests},
        {"latest", latest_tests},
        {"list", list_tests},
        {"packing", packing_tests},
        {"dispose", dispose_tests},
        {"collect", collect_tests},
        {"inquiries", inquiry_tests},
        {"retention", retention_tests},
        {"reclaim", reclaim_tests},
        {"prune", prune_tests},
        {"steady", steady_tests},
        {"usage", usage_tests},
        {"reuse", reuse_tests},
        {"fencing", fencing_tests},
        {"copies", copies_tests},
        {"tasks", tasks_tests},
        {"snapshots", snapshots_tests},
        {"outputs", outputs_tests},
        {"objects", objects_tests},
        {"object_reads", object_reads_tests},
        {"resumable", resumable_tests},
        {"error_details", error_details_tests},
        {"digests", digests_tests},
        {"settling", settling_tests},
        {"unclaimed", unclaimed_tests},
        {"damage", damage_tests},
        {"safeguards", safeguards_tests},
        {"deadlines", deadlines_tests},
        {"monitoring", monitoring_tests},
        {"guest", guest_tests},
        {"libs3", libs3_tests},
    };

    return run_topics(topics, COUNT(topics), argc, argv);
}
