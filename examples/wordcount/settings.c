/* Parses the command line. */
#include "settings.h"

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, DEFAULT_WORKERS = 2, DEFAULT_INTERVAL_BYTES = 16 << 20 };

static const char usage[] =
    "Usage: wordcount [OPTION...] FILE JOB-URL\n"
    "Count the words of FILE, with checkpoints at JOB-URL, from the latest one found there.\n"
    "\n"
    "  --plugin PATH       the plugin (default: $CKPT_PLUGIN, or else ckpt_s3.so)\n"
    "  --workers N         worker processes (default: 2)\n"
    "  --every BYTES       input between checkpoints (default: 16777216)\n"
    "  --separators CHARS  what ends a word besides white space; fixed at the job's first start\n"
    "  --savepoint FOLDER  stop at the next checkpoint, and print the URL of a savepoint of it\n"
    "  --from SAVEPOINT    start from there if the job has no checkpoint\n"
    "  --pause-at ID       wait to be killed between writing checkpoint ID and committing it\n"
    "  -o NAME=VALUE       an option for the plugin, such as part_size=5MiB\n"
    "  --help              show this\n";

static int64_t
parse_number(const char *name, const char *text, int64_t maximum)
{
    char *end;
    intmax_t value;

    errno = 0;
    value = strtoimax(text, &end, 10);
    if (errno != 0 || *end != '\0' || value < 1 || value > maximum)
        errx(EXIT_USAGE, "%s takes a number from 1 to %" PRId64 ", not '%s'", name, maximum, text);
    return value;
}

/* Copies the name instead of cutting `text` at '=', since the workers get the same argv. */
static void
add_option(struct settings *settings, size_t index, const char *text)
{
    const char *equals = strchr(text, '=');

    if (equals == NULL || index == MAX_OPTIONS)
        errx(EXIT_USAGE, "-o takes NAME=VALUE, at most %d times", MAX_OPTIONS);
    settings->options[2 * index] = strndup(text, (size_t)(equals - text));
    settings->options[2 * index + 1] = equals + 1;
    if (settings->options[2 * index] == NULL)
        err(EXIT_FAILURE, "reading options");
}

void
settings_parse(int argc, char **argv, struct settings *settings)
{
    static const struct option long_options[] = {
        {"plugin", required_argument, NULL, 'p'},
        {"workers", required_argument, NULL, 'w'},
        {"every", required_argument, NULL, 'e'},
        {"pause-at", required_argument, NULL, 'a'},
        {"separators", required_argument, NULL, 'c'},
        {"savepoint", required_argument, NULL, 's'},
        {"from", required_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    const char *plugin_path = getenv("CKPT_PLUGIN");
    size_t option_count = 0;
    int letter;

    *settings = (struct settings){
        .argv = argv,
        .plugin_path = plugin_path != NULL ? plugin_path : "ckpt_s3.so",
        .separators = "",
        .worker_count = DEFAULT_WORKERS,
        .interval_bytes = DEFAULT_INTERVAL_BYTES,
    };
    while ((letter = getopt_long(argc, argv, "o:", long_options, NULL)) != -1) {
        switch (letter) {
        case 'p':
            settings->plugin_path = optarg;
            break;
        case 'w':
            settings->worker_count = (size_t)parse_number("--workers", optarg, MAX_WORKERS);
            break;
        case 'e':
            settings->interval_bytes = parse_number("--every", optarg, INT64_MAX);
            break;
        case 'c':
            settings->separators = optarg;
            break;
        case 's':
            settings->savepoint_folder = optarg;
            break;
        case 'f':
            settings->savepoint_pointer = optarg;
            break;
        case 'a':
            settings->pause_at_id = parse_number("--pause-at", optarg, INT64_MAX);
            break;
        case 'o':
            add_option(settings, option_count++, optarg);
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            errx(EXIT_USAGE, "see --help");
        }
    }
    if (argc - optind != 2)
        errx(EXIT_USAGE, "give a file and a job's URL; see --help");
    settings->input_path = argv[optind];
    settings->job_url = argv[optind + 1];
}

void
settings_clear(struct settings *settings)
{
    for (const char **name = settings->options; *name != NULL; name += 2)
        free((void *)*name);
    *settings = (struct settings){0};
}
