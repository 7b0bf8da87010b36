/* Tests of the simple layer, job.h. They need the proxy that test_job.py starts. */
#include "simple.h"

int
main(int argc, char **argv)
{
    const topic topics[] = {
        {"saves", save_tests}, {"failures", failure_tests}, {"hooks", hook_tests},
        {"parts", part_tests}, {"counters", counter_tests}, {"misuse", misuse_tests},
    };

    return run_topics(topics, COUNT(topics), argc, argv);
}
