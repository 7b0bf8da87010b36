#include "http/attempt.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    MAX_REPLY_HEADERS = 256,
    ERROR_REPLY_BYTES = 1024 * 1024,
    SMALL_BODY_BYTES = 64 * 1024,
    PROXY_WANTS_PASSWORD = 407,
};

ckpt_http_attempt *
ckpt_http_attempt_new(void)
{
    ckpt_http_attempt *attempt = calloc(1, sizeof *attempt);

    if (attempt && !(attempt->curl = curl_easy_init())) {
        free(attempt);
        return NULL;
    }
    return attempt;
}

static void
note_pause(ckpt_http_attempt *attempt)
{
    if (attempt->paused_at_ms == 0)
        attempt->paused_at_ms = ckpt_clock_ms();
}

static size_t
give_body(char *data, size_t unit, size_t count, void *context)
{
    ckpt_http_attempt *attempt = context;
    size_t size = ckpt_min(unit * count, attempt->body_left);

    if (size == 0)
        return 0;
    if (attempt->request->handler->send(attempt->request, &attempt->exchange, data, &size,
                                        &attempt->refusal) != CKPT_OK)
        return CURL_READFUNC_ABORT;
    if (size == 0) {
        note_pause(attempt);
        return CURL_READFUNC_PAUSE;
    }
    attempt->body_left -= size;
    return size;
}

static void
keep_header(ckpt_http_attempt *attempt, const char *line, size_t size)
{
    ckpt_fields *headers = &attempt->exchange.reply_headers;

    ckpt_fields_add_line(headers, line, size);
    if (headers->failed)
        (void)ckpt_no_memory(&attempt->refusal);
    else if (headers->list.count > MAX_REPLY_HEADERS)
        ckpt_error_set(&attempt->refusal, CKPT_TOO_LARGE, "the reply has over %d headers",
                       MAX_REPLY_HEADERS);
}

static size_t
take_header(char *line, size_t unit, size_t count, void *context)
{
    ckpt_http_attempt *attempt = context;
    size_t size = unit * count;

    /* Only the last reply counts: a "100 Continue" may come before it. */
    if (size > 5 && memcmp(line, "HTTP/", 5) == 0)
        ckpt_fields_clear(&attempt->exchange.reply_headers);
    else
        keep_header(attempt, line, size);
    curl_easy_getinfo(attempt->curl, CURLINFO_RESPONSE_CODE, &attempt->exchange.status);
    return attempt->refusal ? 0 : size;
}

/*
 * libcurl reads while the socket has data, and copies what it holds at a pause into new memory,
 * which is slow. So pause at the end of a read. It hands each read over in adjacent pieces, of
 * which only the last is short. A wrong guess costs only that copy.
 */
static void
pause_if_congested(ckpt_http_attempt *attempt, const char *piece, size_t size)
{
    attempt->read_bytes = (uintptr_t)piece == attempt->read_end ? attempt->read_bytes + size : size;
    attempt->read_end = (uintptr_t)piece + size;
    if (attempt->exchange.congested && attempt->paused_at_ms == 0 &&
        (size < CURL_MAX_WRITE_SIZE || attempt->read_bytes == CKPT_HTTP_RECEIVE_BYTES)) {
        note_pause(attempt);
        curl_easy_pause(attempt->curl, CURLPAUSE_RECV);
    }
}

static size_t
take_body(char *data, size_t unit, size_t count, void *context)
{
    ckpt_http_attempt *attempt = context;
    ckpt_http_exchange *exchange = &attempt->exchange;
    bool success = exchange->status / 100 == 2;
    uint64_t limit = success ? exchange->reply_limit : ERROR_REPLY_BYTES;
    size_t size = unit * count;

    if (success && exchange->stream_reply) {
        attempt->request->handler->receive(attempt->request, exchange, data, size,
                                           &attempt->refusal);
    } else if (exchange->reply.length + size > limit) {
        ckpt_error_set(&attempt->refusal, CKPT_TOO_LARGE,
                       "the reply is larger than the limit of %" PRIu64 " bytes", limit);
    } else {
        ckpt_buffer_add(&exchange->reply, data, size);
        ckpt_buffer_check(&exchange->reply, &attempt->refusal);
    }
    if (exchange->deferred && !attempt->refusal) {
        note_pause(attempt);
        return CURL_WRITEFUNC_PAUSE;
    }
    pause_if_congested(attempt, data, size);
    return attempt->refusal || exchange->is_satisfied ? 0 : size;
}

/* Opens sockets with SOCK_CLOEXEC. libcurl's own would leak into programs that the host runs. */
static curl_socket_t
open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    ckpt_http_attempt *attempt = context;

    (void)purpose;
    if (attempt->resolved_ms == 0)
        attempt->resolved_ms = ckpt_clock_ms();
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static int
note_connected(void *context, char *server_ip, char *local_ip, int server_port, int local_port)
{
    ckpt_http_attempt *attempt = context;

    (void)server_ip, (void)local_ip, (void)server_port, (void)local_port;

    /* A second call means that libcurl silently resent a bodiless request on a new connection. */
    attempt->request->in_doubt |= attempt->connected;
    attempt->connected = true;
    return CURL_PREREQFUNC_OK;
}

static ckpt_status
add_header_line(ckpt_http_attempt *attempt, const char *name, const char *value, ckpt_error **error)
{
    if (strpbrk(value, "\r\n"))
        return ckpt_fail(error, CKPT_INVALID, "the value for the header %s has a line break", name);

    char *line = ckpt_format("%s: %s", name, value);
    struct curl_slist *lines = line ? curl_slist_append(attempt->header_lines, line) : NULL;
    free(line);
    if (!lines)
        return ckpt_no_memory(error);
    attempt->header_lines = lines;
    return CKPT_OK;
}

static ckpt_status
add_header_lines(ckpt_http_attempt *attempt, ckpt_error **error)
{
    const ckpt_http_exchange *exchange = &attempt->exchange;

    /*
     * A server that refuses a large body may hang up before we can read its reply. "Expect:
     * 100-continue" avoids that but costs a round trip, so use it only after a broken connection.
     */
    bool ask_first =
        attempt->request->loop.connection_broke && exchange->body_length > SMALL_BODY_BYTES;
    ckpt_status status = add_header_line(attempt, "Expect", ask_first ? "100-continue" : "", error);

    for (size_t i = 0; status == CKPT_OK && i < exchange->headers.list.count; i++)
        status = add_header_line(attempt, exchange->headers.list.items[i].name,
                                 exchange->headers.list.items[i].value, error);
    return status;
}

#define SET(option, value) (curl_easy_setopt(attempt->curl, CURLOPT_##option, value) == CURLE_OK)

/* Empty strings keep libcurl from reading the environment, which is not safe on this thread. */
static bool
configure_route(ckpt_http_attempt *attempt, const ckpt_options *options,
                const ckpt_http_route *route)
{
    const ckpt_http_exchange *exchange = &attempt->exchange;
    const char *proxy = route->proxies[ckpt_starts_with(exchange->url.data, "https:")];

    attempt->has_proxy = proxy && !exchange->direct;
    return SET(PROXY, attempt->has_proxy ? proxy : "") &&
           SET(NOPROXY, route->no_proxy ? route->no_proxy : "") &&
           SET(SSL_VERIFYPEER, (long)options->verify_tls) &&
           SET(SSL_VERIFYHOST, options->verify_tls ? 2L : 0L) &&
           ckpt_trust_configure(attempt->curl, route, attempt->trust);
}

/*
 * There is no seek callback, so libcurl cannot resend a body without the loop knowing. Each new
 * connection resolves the host again and picks a random address, since S3 spreads load by DNS.
 */
static bool
configure(ckpt_http_attempt *attempt, const ckpt_options *options)
{
    const ckpt_http_exchange *exchange = &attempt->exchange;

    return SET(PRIVATE, attempt) && SET(ERRORBUFFER, attempt->curl_message) && SET(NOSIGNAL, 1L) &&
           SET(URL, exchange->url.data) && SET(PATH_AS_IS, 1L) &&
           SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           SET(USERAGENT, "ckpt/" PACKAGE_VERSION) && SET(HTTPGET, 1L) &&
           SET(UPLOAD, (long)exchange->has_body) &&
           SET(INFILESIZE_LARGE, (curl_off_t)exchange->body_length) &&
           (strcmp(exchange->method, "HEAD") != 0 || SET(NOBODY, 1L)) &&
           SET(CUSTOMREQUEST, exchange->method) && SET(HTTPHEADER, attempt->header_lines) &&
           SET(SUPPRESS_CONNECT_HEADERS, 1L) &&
           SET(CONNECTTIMEOUT_MS, (long)options->connect_timeout_ms) && SET(TCP_KEEPALIVE, 1L) &&
           SET(DNS_CACHE_TIMEOUT, 0L) && SET(DNS_SHUFFLE_ADDRESSES, 1L) &&
           SET(BUFFERSIZE, (long)CKPT_HTTP_RECEIVE_BYTES) &&
           SET(UPLOAD_BUFFERSIZE, (long)CKPT_HTTP_SEND_BYTES) && SET(READFUNCTION, give_body) &&
           SET(READDATA, attempt) && SET(HEADERFUNCTION, take_header) && SET(HEADERDATA, attempt) &&
           SET(WRITEFUNCTION, take_body) && SET(WRITEDATA, attempt) &&
           SET(OPENSOCKETFUNCTION, open_socket) && SET(OPENSOCKETDATA, attempt) &&
           SET(PREREQFUNCTION, note_connected) && SET(PREREQDATA, attempt);
}

ckpt_status
ckpt_http_attempt_prepare(ckpt_http_attempt *attempt, ckpt_http_request *request,
                          const ckpt_options *options, const ckpt_http_route *route,
                          ckpt_trust trust, ckpt_error **error)
{
    ckpt_http_exchange *exchange = &attempt->exchange;

    attempt->request = request;
    attempt->trust = trust;
    attempt->started_ms = attempt->moved_ms = ckpt_clock_ms();

    ckpt_status status = request->handler->prepare(request, exchange, error);
    if (exchange->postponed)
        return status;
    if (status == CKPT_OK && (exchange->url.failed || exchange->headers.failed))
        status = ckpt_no_memory(error);
    if (status == CKPT_OK)
        status = add_header_lines(attempt, error);
    if (status == CKPT_OK &&
        !(configure(attempt, options) && configure_route(attempt, options, route)))
        status = ckpt_no_memory(error);
#if LIBCURL_VERSION_NUM >= 0x075700
    /* Without this option, ending an attempt joins its resolver thread, which stops the loop. */
    attempt->can_abandon_lookup = SET(QUICK_EXIT, 1L);
#endif
    attempt->body_left = exchange->body_length;
    return status;
}

uint64_t
ckpt_http_attempt_paused_ms(const ckpt_http_attempt *attempt, uint64_t now_ms)
{
    uint64_t since_ms = attempt->paused_at_ms ? ckpt_min(attempt->paused_at_ms, now_ms) : now_ms;

    return attempt->paused_for_ms + now_ms - since_ms;
}

CURLcode
ckpt_http_attempt_resume(ckpt_http_attempt *attempt)
{
    attempt->exchange.deferred = attempt->exchange.congested = false;
    if (attempt->paused_at_ms == 0)
        return CURLE_OK;

    uint64_t now_ms = ckpt_clock_ms();
    uint64_t paused_ms = ckpt_http_attempt_paused_ms(attempt, now_ms);

    /* We caused the silence during the pause, so do not count it towards a stall. */
    attempt->moved_ms = ckpt_min(attempt->moved_ms + paused_ms - attempt->paused_for_ms, now_ms);
    attempt->paused_for_ms = paused_ms;
    attempt->paused_at_ms = 0;

    return curl_easy_pause(attempt->curl, CURLPAUSE_CONT);
}

void
ckpt_http_attempt_measure(ckpt_http_attempt *attempt, uint64_t now_ms)
{
    curl_off_t sent = 0;
    curl_off_t received = 0;

    /* Before it connects, a reused handle still reports the byte counts of its last transfer. */
    if (!attempt->connected) {
        attempt->moved_ms = now_ms;
        return;
    }
    curl_easy_getinfo(attempt->curl, CURLINFO_SIZE_UPLOAD_T, &sent);
    if (attempt->exchange.status / 100 == 2)
        curl_easy_getinfo(attempt->curl, CURLINFO_SIZE_DOWNLOAD_T, &received);
    if ((uint64_t)(sent + received) != attempt->moved) {
        attempt->moved = (uint64_t)(sent + received);
        attempt->moved_ms = now_ms;
    }

    uint64_t reached = attempt->exchange.resumed_at + attempt->moved;
    if (reached > attempt->request->loop.max_moved) {
        attempt->request->loop.max_moved = reached;
        attempt->request->loop.progress_ms = now_ms;
    }
}

int64_t
ckpt_http_header_time_us(const ckpt_http_exchange *exchange, const char *name)
{
    const char *value = ckpt_fields_get(&exchange->reply_headers, name);
    time_t time_s = value ? curl_getdate(value, NULL) : 0;

    return time_s > 0 && time_s < INT64_MAX / 1000000 ? (int64_t)time_s * 1000000 : 0;
}

int
ckpt_http_origin_length(const char *url)
{
    const char *host = strstr(url, "//") + 2;

    return (int)(host + strcspn(host, "/?") - url);
}

/* OpenSSL's words for a first reply that is no TLS record. They vary with its version. */
static bool
answers_without_tls(const char *cause)
{
    return strstr(cause, "wrong version number") || strstr(cause, "packet length too long") ||
           strstr(cause, "record layer failure");
}

static ckpt_http_verdict
classify_transport(const ckpt_http_attempt *attempt, CURLcode result, ckpt_error **error)
{
    const char *cause =
        attempt->curl_message[0] ? attempt->curl_message : curl_easy_strerror(result);
    const char *url = attempt->exchange.url.data;
    int origin_length = ckpt_http_origin_length(url);
    long tunnel_status = 0;

    curl_easy_getinfo(attempt->curl, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
    if (tunnel_status == PROXY_WANTS_PASSWORD) {
        ckpt_error_set(error, CKPT_DENIED,
                       "HTTP %ld for a tunnel to %.*s; check the proxy's user and password",
                       tunnel_status, origin_length, url);
        return CKPT_HTTP_FINAL;
    }
    switch (result) {
    case CURLE_OUT_OF_MEMORY:
        (void)ckpt_no_memory(error);
        return CKPT_HTTP_FINAL;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        ckpt_error_set(error, CKPT_UNREACHABLE,
                       "TLS with %.*s failed: %s; for a private CA, or on a system without CA "
                       "certificates, set the option ca_bundle or AWS_CA_BUNDLE",
                       origin_length, url, cause);
        return CKPT_HTTP_FINAL;
    case CURLE_SSL_CONNECT_ERROR:
        if (!answers_without_tls(cause))
            break;
        ckpt_error_set(error, CKPT_UNREACHABLE,
                       "%.*s does not speak TLS (%s); if it is a plain HTTP server, write the "
                       "endpoint as http%.*s",
                       origin_length, url, cause, origin_length - (int)strcspn(url, ":"),
                       strchr(url, ':'));
        return CKPT_HTTP_FINAL;
    case CURLE_SEND_FAIL_REWIND:
    case CURLE_OK:
        cause = "it was closed without a reply";
        break;
    default:
        break;
    }
    if (attempt->connected)
        ckpt_error_set(error, CKPT_UNREACHABLE, "the connection to %.*s broke: %s", origin_length,
                       url, cause);
    else
        ckpt_error_set(error, CKPT_UNREACHABLE,
                       "cannot connect to %.*s (check the endpoint%s and the network): %s",
                       origin_length, url, attempt->has_proxy ? ", the proxy" : "", cause);
    return CKPT_HTTP_RETRY;
}

ckpt_http_verdict
ckpt_http_attempt_classify(ckpt_http_attempt *attempt, CURLcode result, ckpt_error **error)
{
    ckpt_http_request *request = attempt->request;

    if (attempt->refusal) {
        /* The server can have applied the request only if the whole body was sent. */
        request->in_doubt |= attempt->connected && attempt->body_left == 0;
        ckpt_error_copy(attempt->refusal, error);
        return CKPT_HTTP_FINAL;
    }
    if ((result != CURLE_OK && !attempt->exchange.is_satisfied) || attempt->exchange.status < 200) {
        request->in_doubt |= attempt->connected;
        request->loop.connection_broke |= attempt->connected;
        return classify_transport(attempt, result, error);
    }

    *request->server_answered = true;
    ckpt_http_verdict verdict = request->handler->classify(request, &attempt->exchange, error);
    request->in_doubt |= verdict == CKPT_HTTP_RETRY || verdict == CKPT_HTTP_THROTTLED ||
                         (*error && (*error)->status == CKPT_NO_MEMORY);
    return verdict;
}

void
ckpt_http_attempt_reset(ckpt_http_attempt *attempt)
{
    ckpt_buffer_free(&attempt->exchange.url);
    ckpt_fields_clear(&attempt->exchange.headers);
    ckpt_fields_clear(&attempt->exchange.reply_headers);
    ckpt_buffer_free(&attempt->exchange.reply);
    curl_slist_free_all(attempt->header_lines);
    ckpt_error_free(attempt->refusal);
    *attempt = (ckpt_http_attempt){.curl = attempt->curl};
}

void
ckpt_http_attempt_free(ckpt_http_attempt *attempt)
{
    curl_easy_cleanup(attempt->curl);
    free(attempt);
}
