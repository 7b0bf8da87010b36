/*
 * crt_peer save|restore BUCKET PREFIX FOLDER NAME...
 *
 * AWS's own C client, with its defaults and CRC32C, moving the named files all at once. A save ends
 * with one small PUT. It is told the names, so unlike the others it lists nothing.
 */
#include <aws/auth/credentials.h>
#include <aws/common/uri.h>
#include <aws/http/request_response.h>
#include <aws/io/channel_bootstrap.h>
#include <aws/io/event_loop.h>
#include <aws/io/host_resolver.h>
#include <aws/io/stream.h>
#include <aws/io/tls_channel_handler.h>
#include <aws/s3/s3.h>
#include <aws/s3/s3_client.h>

#include <limits.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define CURSOR aws_byte_cursor_from_c_str

static struct aws_allocator *allocator;
static struct aws_uri endpoint;
static sem_t finished;

static void
require(bool condition, const char *what)
{
    if (!condition) {
        (void)fprintf(stderr, "crt_peer: %s: %s\n", what, aws_error_str(aws_last_error()));
        _Exit(EXIT_FAILURE);
    }
}

static struct aws_byte_cursor
variable(const char *name)
{
    const char *value = getenv(name);

    require(value != NULL, name);
    return CURSOR(value);
}

static struct aws_tls_connection_options *
trust_bundle(void)
{
    static struct aws_tls_connection_options connection;
    struct aws_tls_ctx_options options;

    aws_tls_ctx_options_init_default_client(&options, allocator);
    aws_tls_ctx_options_override_default_trust_store_from_path(&options, NULL,
                                                               getenv("AWS_CA_BUNDLE"));
    aws_tls_connection_options_init_from_ctx(&connection,
                                             aws_tls_client_ctx_new(allocator, &options));
    return &connection;
}

static struct aws_s3_client *
new_client(void)
{
    static struct aws_signing_config_aws signing;
    struct aws_byte_cursor url = variable("AWS_ENDPOINT_URL");
    struct aws_event_loop_group *loops = aws_event_loop_group_new_default(allocator, 0, NULL);
    struct aws_host_resolver_default_options names = {.max_entries = 8, .el_group = loops};
    struct aws_client_bootstrap_options bootstrap = {
        .event_loop_group = loops,
        .host_resolver = aws_host_resolver_new_default(allocator, &names)};
    struct aws_credentials_provider_static_options keys = {
        .access_key_id = variable("AWS_ACCESS_KEY_ID"),
        .secret_access_key = variable("AWS_SECRET_ACCESS_KEY")};

    require(aws_uri_init_parse(&endpoint, allocator, &url) == AWS_OP_SUCCESS, "the endpoint");
    aws_s3_init_default_signing_config(&signing, variable("AWS_REGION"),
                                       aws_credentials_provider_new_static(allocator, &keys));
    signing.flags.use_double_uri_encode = false;

    bool secure = aws_byte_cursor_eq_c_str(aws_uri_scheme(&endpoint), "https");
    struct aws_s3_client_config config = {
        .region = variable("AWS_REGION"),
        .client_bootstrap = aws_client_bootstrap_new(allocator, &bootstrap),
        .signing_config = &signing,
        .tls_mode = secure ? AWS_MR_TLS_ENABLED : AWS_MR_TLS_DISABLED,
        .tls_connection_options = secure ? trust_bundle() : NULL,
    };
    struct aws_s3_client *client = aws_s3_client_new(allocator, &config);

    require(client != NULL, "the client");
    return client;
}

static void
note_finish(struct aws_s3_meta_request *request, const struct aws_s3_meta_request_result *result,
            void *context)
{
    (void)request, (void)context;
    aws_raise_error(result->error_code);
    require(result->error_code == AWS_ERROR_SUCCESS, "a transfer");
    sem_post(&finished);
}

/* With no `file`, it puts a few bytes from memory. */
static void
start(struct aws_s3_client *client, bool saving, const char *path, const char *file)
{
    static struct aws_byte_cursor marker = AWS_BYTE_CUR_INIT_FROM_STRING_LITERAL("done");
    struct aws_http_message *message = aws_http_message_new_request(allocator);
    struct aws_http_headers *headers = aws_http_message_get_headers(message);
    struct aws_s3_checksum_config checksum = {.validate_response_checksum = !saving};
    struct aws_s3_meta_request_options options = {
        .type = saving ? AWS_S3_META_REQUEST_TYPE_PUT_OBJECT : AWS_S3_META_REQUEST_TYPE_GET_OBJECT,
        .message = message,
        .endpoint = &endpoint,
        .checksum_config = &checksum,
        .finish_callback = note_finish,
    };
    struct stat facts = {.st_size = (off_t)marker.len};
    char length[32];

    aws_http_message_set_request_method(message, CURSOR(saving ? "PUT" : "GET"));
    aws_http_message_set_request_path(message, CURSOR(path));
    aws_http_headers_add(headers, CURSOR("Host"), *aws_uri_authority(&endpoint));
    if (saving) {
        require(file == NULL || stat(file, &facts) == 0, file);
        (void)snprintf(length, sizeof length, "%lld", (long long)facts.st_size);
        aws_http_headers_add(headers, CURSOR("Content-Length"), CURSOR(length));
        checksum.location = AWS_SCL_TRAILER;
        checksum.checksum_algorithm = AWS_SCA_CRC32C;
    }
    if (file == NULL)
        aws_http_message_set_body_stream(message,
                                         aws_input_stream_new_from_cursor(allocator, &marker));
    else if (saving)
        options.send_filepath = CURSOR(file);
    else
        options.recv_filepath = CURSOR(file);

    struct aws_s3_meta_request *request = aws_s3_client_make_meta_request(client, &options);
    require(request != NULL, path);
    aws_s3_meta_request_release(request);
    aws_http_message_release(message);
}

int
main(int argc, char **argv)
{
    char path[PATH_MAX];
    char file[PATH_MAX];

    require(argc > 5, "usage: crt_peer save|restore BUCKET PREFIX FOLDER NAME...");
    allocator = aws_default_allocator();
    aws_s3_library_init(allocator);
    sem_init(&finished, 0, 0);

    bool saving = strcmp(argv[1], "save") == 0;
    struct aws_s3_client *client = new_client();

    if (!saving)
        mkdir(argv[4], 0700);
    for (int i = 5; i < argc; i++) {
        (void)snprintf(path, sizeof path, "/%s/%s/%s", argv[2], argv[3], argv[i]);
        (void)snprintf(file, sizeof file, "%s/%s", argv[4], argv[i]);
        start(client, saving, path, file);
    }
    for (int i = 5; i < argc; i++)
        sem_wait(&finished);
    if (saving) {
        (void)snprintf(path, sizeof path, "/%s/%s.done", argv[2], argv[3]);
        start(client, true, path, NULL);
        sem_wait(&finished);
    }

    /* Skip the client's orderly shutdown, which is not part of what is measured. */
    _Exit(EXIT_SUCCESS);
}
