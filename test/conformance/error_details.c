/* What an error tells besides its message: the URL, the operation and S3's reply. */
#include "conformance.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A copy of an error's details, with "none" for NULL. */
typedef struct details {
    const char *url;
    const char *operation;
    int32_t http_status;
    const char *s3_code;
    const char *reason;
} details;

#define DETAILS_OF(f, status, function, ...)                                                       \
    take_details(f, status, (function)(__VA_ARGS__, &call_error))

static const char *
copy_of(fixture *f, const char *detail)
{
    return text(f, "%s", detail != NULL ? detail : "none");
}

static details
take_details(fixture *f, ckpt_status expected, ckpt_status status)
{
    details found = {
        .url = copy_of(f, ckpt->error->url(call_error)),
        .operation = copy_of(f, ckpt->error->operation(call_error)),
        .http_status = ckpt->error->http_status(call_error),
        .s3_code = copy_of(f, ckpt->error->s3_code(call_error)),
        .reason = copy_of(f, ckpt->error->reason(call_error)),
    };

    check_call(expected, status, "the call", __FILE__, __LINE__);
    return found;
}

static int
ignore_object(void *context, const ckpt_object_info *info)
{
    (void)context, (void)info;
    return 0;
}

static void
a_wrong_argument_has_only_a_reason(fixture *f)
{
    assert_true(CKPT_HAS(ckpt_error_api, ckpt->error, reason) && ckpt->error->version >= 2);

    details found = DETAILS_OF(f, CKPT_INVALID, ckpt->storage->initialize, NULL, NULL);
    assert_string_equal(found.url, "none");
    assert_string_equal(found.operation, "none");
    assert_int_equal(found.http_status, 0);
    assert_string_equal(found.s3_code, "none");
    assert_string_equal(found.reason, FAILS(CKPT_INVALID, ckpt->storage->initialize, NULL, NULL));
}

static void
a_missing_object_is_named(fixture *f)
{
    const char *url = url_of(f, "plain/absent");
    ckpt_reader *reader;
    details found =
        DETAILS_OF(f, CKPT_NOT_FOUND, ckpt->objects->open, f->storage, url, NULL, &reader);

    assert_string_equal(found.url, url);
    assert_string_equal(found.operation, "read");
    assert_int_equal(found.http_status, f->store == STORE_S3 ? 404 : 0);
    assert_string_equal(found.s3_code, f->store == STORE_S3 ? "NoSuchKey" : "none");
    assert_lacks(found.reason, url);
    assert_lacks(found.reason, "HTTP");
}

/* The failed read is copied out of its request, and then wrapped to become CKPT_DAMAGED. */
static void
details_survive_a_change_of_status(fixture *f)
{
    ckpt_completed *completed = save(f, f->storage, 1, small_state(f, 1));
    ckpt_handle *handle = saved_handle(f, completed);
    ckpt_place place = {.size = sizeof place};

    SUCCEEDS(ckpt->handle->locate, handle, AT_CHECKPOINT(completed), &place);
    SUCCEEDS(ckpt->objects->remove, f->storage, place.url, NULL);

    details found = DETAILS_OF(f, CKPT_DAMAGED, ckpt->handle->read_into, &handle, 1,
                               AT_CHECKPOINT(completed), &checking_sink, NULL);
    assert_string_equal(found.url, place.url);
    assert_string_equal(found.operation, "read");
    assert_string_equal(found.s3_code, f->store == STORE_S3 ? "NoSuchKey" : "none");
    assert_lacks(found.reason, place.url);
}

static void
flip_first_byte(fixture *f, const char *key)
{
    bytes content = stored_get(f, key);

    content.data[0] ^= 1;
    stored_put(f, key, content);
}

static void
damage_names_its_object_and_no_request(fixture *f)
{
    ckpt_completed *completed = save(f, f->storage, 1, small_state(f, 1));
    ckpt_handle *handle = saved_handle(f, completed);
    const char *key = state_key(f, "job/chk-1/");

    flip_first_byte(f, key);
    details found = DETAILS_OF(f, CKPT_DAMAGED, ckpt->handle->read_into, &handle, 1,
                               AT_CHECKPOINT(completed), &checking_sink, NULL);
    assert_string_equal(found.url, url_of(f, key));
    assert_string_equal(found.operation, "none");
    assert_contains(found.reason, "checksum");
    assert_lacks(found.reason, key);

    stored_put(f, "job/chk-1/_metadata", pattern(f, 1, 1));
    found = DETAILS_OF(f, CKPT_DAMAGED, ckpt->storage->resolve, f->storage, url_of(f, "job/chk-1"),
                       NULL, &completed);
    assert_string_equal(found.url, url_of(f, "job/chk-1/_metadata"));

    flip_first_byte(f, "job/chk-1/_manifest");
    found = DETAILS_OF(f, CKPT_DAMAGED, ckpt->storage->resolve, f->storage, url_of(f, "job/chk-1"),
                       NULL, &completed);
    assert_string_equal(found.url, url_of(f, "job/chk-1/_manifest"));
    assert_lacks(found.reason, "chk-1");
}

static void
each_refused_request_gives_its_operation(fixture *f)
{
    require(f, AUTHENTICATION);

    static const char secret[] = "not-the-secret-access-key";
    ckpt_storage *storage = open_worker(
        f, "job",
        OPTIONS("access_key_id", s3_setting("AWS_ACCESS_KEY_ID"), "secret_access_key", secret));
    const char *url = url_of(f, "plain/a");
    ckpt_object_info info = {.size = sizeof info};
    ckpt_output *output;

    SUCCEEDS(ckpt->objects->create, storage, url, 0, &output);
    own(f, output);

    const struct {
        details found;
        const char *operation;
        const char *url;
    } cases[] = {
        {DETAILS_OF(f, CKPT_DENIED, ckpt->objects->stat, storage, url, 0, NULL, &info), "stat",
         url},
        {DETAILS_OF(f, CKPT_DENIED, ckpt->objects->finish, output, NULL), "write", url},
        {DETAILS_OF(f, CKPT_DENIED, ckpt->objects->remove, storage, url, NULL), "delete", url},
        {DETAILS_OF(f, CKPT_DENIED, ckpt->objects->list, storage, url, 0, ignore_object, NULL,
                    NULL),
         "list", text(f, "%s/", url)},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_string_equal(cases[i].found.operation, cases[i].operation);
        assert_string_equal(cases[i].found.url, cases[i].url);
        assert_int_equal(cases[i].found.http_status, 403);
        assert_string_not_equal(cases[i].found.s3_code, "none");
        assert_lacks(cases[i].found.reason, secret);
    }
}

static void
a_store_that_does_not_answer_gives_no_code(fixture *f)
{
    ckpt_storage *storage = open_worker(f, "job", OPTIONS("endpoint", silent_endpoint(f).url));
    const ckpt_call call = {.size = sizeof call, .timeout_ms = 100};
    details found =
        DETAILS_OF(f, CKPT_TIMED_OUT, ckpt->objects->remove, storage, url_of(f, "a"), &call);

    assert_string_equal(found.url, url_of(f, "a"));
    assert_string_equal(found.operation, "delete");
    assert_int_equal(found.http_status, 0);
    assert_string_equal(found.s3_code, "none");
}

typedef struct one_reply {
    int listener;
    const char *bytes;
} one_reply;

/* Answer one request that has no body. */
static void *
serve_once(void *context)
{
    enum { PATIENCE_MS = 60000 };
    const one_reply *reply = context;
    struct pollfd waiting = {.fd = reply->listener, .events = POLLIN};
    int peer = poll(&waiting, 1, PATIENCE_MS) == 1 ? accept(reply->listener, NULL, NULL) : -1;
    char request[8192] = "";

    if (peer < 0)
        return NULL;
    for (size_t size = 0; strstr(request, "\r\n\r\n") == NULL;) {
        ssize_t count = recv(peer, request + size, sizeof request - 1 - size, 0);

        if (count <= 0)
            break;
        size += (size_t)count;
    }
    (void)send(peer, reply->bytes, strlen(reply->bytes), MSG_NOSIGNAL);
    close(peer);
    return NULL;
}

#define TOKEN "a-session-token-that-no-error-may-show"

static details
refusal_with(fixture *f, const char *code, const char *message)
{
    endpoint server = silent_endpoint(f);
    const char *body =
        text(f, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message);
    one_reply reply = {
        server.socket,
        text(f, "HTTP/1.1 403 Forbidden\r\nContent-Length: %zu\r\n\r\n%s", strlen(body), body)};
    ckpt_storage *storage =
        open_worker(f, "job",
                    OPTIONS("endpoint", server.url, "access_key_id", "id", "secret_access_key",
                            "secret", "session_token", TOKEN));
    const char *url = url_of(f, "a");
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, serve_once, &reply), 0);
    ckpt_status status = ckpt->objects->remove(storage, url, NULL, &call_error);
    pthread_join(thread, NULL);
    return take_details(f, CKPT_DENIED, status);
}

static void
the_stores_words_hold_no_secret_or_control_code(fixture *f)
{
    details found = refusal_with(f, "Not\tAllowed", "first\nsecond");

    assert_string_equal(found.s3_code, "Not?Allowed");
    assert_string_equal(found.reason, "first?second");

    found = refusal_with(f, TOKEN, "you sent " TOKEN);
    assert_int_equal(found.http_status, 403);
    assert_string_equal(found.s3_code, "none");
    assert_contains(found.reason, "403");
    assert_lacks(found.reason, TOKEN);
}

const test_case error_details_tests[] = {
    ON_ALL_STORES(a_wrong_argument_has_only_a_reason),
    ON_ALL_STORES(a_missing_object_is_named),
    ON_ALL_STORES(details_survive_a_change_of_status),
    ON_VISIBLE_STORES(damage_names_its_object_and_no_request),
    ON_S3(each_refused_request_gives_its_operation),
    ON_S3(a_store_that_does_not_answer_gives_no_code),
    ON_S3(the_stores_words_hold_no_secret_or_control_code),
    END_OF_TESTS,
};
