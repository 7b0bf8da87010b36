#include "runner.h"
#include "isolation.h"

#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_TESTS = 512, MAX_NAME = 128, EXIT_USAGE = 2 };

static const char peer_flag[] = "--peer";

/* The same for every test of a run. */
static char *program;
static char *store_name;
static store_kind store;

typedef struct test_run {
    char name[MAX_NAME];
    const test_case *test;
    fixture fixture;
} test_run;

static bool
choose_store(void)
{
    if (strcmp(store_name, "mem") == 0)
        store = STORE_MEM;
    else if (strcmp(store_name, "file") == 0)
        store = STORE_FILE;
    else if (strcmp(store_name, "s3") == 0)
        store = STORE_S3;
    return store != 0;
}

/* With any of these unset, the plugin would look for a server or for credentials elsewhere. */
static bool
s3_is_named(void)
{
    static const char *const required[] = {"CKPT_TEST_S3_URL", "AWS_ENDPOINT_URL", "AWS_REGION",
                                           "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"};

    for (size_t i = 0; i < COUNT(required); i++) {
        const char *value = getenv(required[i]);
        if (value == NULL || *value == '\0') {
            print_error("%s is not set: run this under test/harness/with_store.py\n", required[i]);
            return false;
        }
    }
    return true;
}

static int
set_up(void **state)
{
    test_run *run = *state;

    fixture_start(&run->fixture, store);
    return 0;
}

static void
run_one(void **state)
{
    test_run *run = *state;

    run->test->run(&run->fixture);
}

static int
tear_down(void **state)
{
    test_run *run = *state;

    fixture_end(&run->fixture);
    return 0;
}

static bool
has_any(const char *name, const char *words)
{
    for (size_t length;; words += length + 1) {
        length = strcspn(words, ",");
        if (memmem(name, strlen(name), words, length) != NULL)
            return true;
        if (words[length] == '\0')
            return false;
    }
}

/* A filter is a list of words, separated by commas. A leading '-' excludes the tests that match. */
static bool
is_chosen(const char *name, const char *filter)
{
    return *filter == '-' ? !has_any(name, filter + 1) : has_any(name, filter);
}

static int
run_matching(const topic *topics, size_t topic_count, const char *filter)
{
    static test_run runs[MAX_TESTS];
    static struct CMUnitTest tests[MAX_TESTS];
    size_t count = 0;

    for (size_t i = 0; i < topic_count; i++) {
        for (const test_case *test = topics[i].cases; test->name != NULL; test++) {
            if (count == MAX_TESTS) {
                print_error("more than %d tests\n", MAX_TESTS);
                return EXIT_FAILURE;
            }
            test_run *run = &runs[count];
            run->test = test;
            (void)snprintf(run->name, sizeof run->name, "%s.%s", topics[i].name, test->name);
            if ((test->stores & store) != 0 && is_chosen(run->name, filter))
                tests[count++] = (struct CMUnitTest){run->name, run_one, set_up, tear_down, run};
        }
    }
    if (count == 0) {
        print_error("no test on %s passes the filter \"%s\"\n", store_name, filter);
        return EXIT_USAGE;
    }
    int failures = _cmocka_run_group_tests(store_name, tests, count, NULL, NULL);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int
play_role(const topic *topics, size_t topic_count, const char *role, const char *scratch)
{
    /* Outside a test, cmocka shows a failed assertion only when it is told to abort. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);

    for (size_t i = 0; i < topic_count; i++) {
        for (const test_case *test = topics[i].cases; test->name != NULL; test++) {
            if (strcmp(test->name, role) == 0) {
                fixture f = {0};
                fixture_join(&f, store, scratch);
                test->run(&f);
                fixture_leave(&f);
                return EXIT_SUCCESS;
            }
        }
    }
    print_error("no role is named %s\n", role);
    return EXIT_USAGE;
}

int
run_topics(const topic *topics, size_t count, int argc, char **argv)
{
    bool is_peer = argc == 5 && strcmp(argv[2], peer_flag) == 0;

    program = argv[0];
    store_name = argv[1];
    if (!(argc == 2 || argc == 3 || is_peer) || !choose_store()) {
        print_error("usage: %s mem|file|s3 [FILTER]\n", program);
        return EXIT_USAGE;
    }
    isolate_from_aws(1);
    if ((store == STORE_S3 && !s3_is_named()) || !load_plugin())
        return EXIT_USAGE;

    if (is_peer)
        return play_role(topics, count, argv[3], argv[4]);
    return run_matching(topics, count, argc == 3 ? argv[2] : "");
}

int
await_peer(fixture *f)
{
    int status = 0;

    assert_int_equal(waitpid(f->peer, &status, WUNTRACED), f->peer);
    if (!WIFSTOPPED(status))
        f->peer = 0;
    return status;
}

int
run_peer_named(fixture *f, const char *role)
{
    char *arguments[] = {program,
                         store_name,
                         text(f, "%s", peer_flag),
                         text(f, "%s", role),
                         text(f, "%s", f->scratch),
                         NULL};
    /* Under an emulator, a script that starts this program in it. */
    const char *script = getenv("CKPT_TEST_SELF");
    const char *self = script != NULL ? script : "/proc/self/exe";

    assert_int_equal(posix_spawn(&f->peer, self, NULL, NULL, arguments, environ), 0);
    return await_peer(f);
}
