#include "http/poller.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Ignores epoll errors: the attempt will stall, and be retried like any stalled attempt. */
static int
watch_socket(CURL *curl, curl_socket_t fd, int what, void *context, void *socket_context)
{
    const ckpt_poller *poller = context;
    struct epoll_event event = {
        .events = (what & CURL_POLL_IN ? EPOLLIN : 0U) | (what & CURL_POLL_OUT ? EPOLLOUT : 0U),
        .data.fd = fd,
    };

    (void)curl, (void)socket_context;
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(poller->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
    else if (epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, fd, &event) != 0)
        epoll_ctl(poller->epoll_fd, EPOLL_CTL_MOD, fd, &event);
    return 0;
}

static int
set_timer(CURLM *multi, long delay_ms, void *context)
{
    (void)multi;
    ((ckpt_poller *)context)->curl_due_ms =
        delay_ms < 0 ? UINT64_MAX : ckpt_clock_ms() + (uint64_t)delay_ms + (delay_ms > 0);
    return 0;
}

ckpt_status
ckpt_poller_open(ckpt_poller *poller, size_t kept_connections, ckpt_error **error)
{
    *poller = (ckpt_poller){.curl_due_ms = UINT64_MAX};
    poller->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    poller->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    struct epoll_event wake = {.events = EPOLLIN, .data.fd = poller->wake_fd};
    if (poller->epoll_fd < 0 || poller->wake_fd < 0 ||
        epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, poller->wake_fd, &wake) != 0)
        return ckpt_fail_errno(error, errno, "starting the event loop");

    poller->multi = curl_multi_init();
    if (!poller->multi)
        return ckpt_no_memory(error);
    curl_multi_setopt(poller->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(poller->multi, CURLMOPT_SOCKETDATA, poller);
    curl_multi_setopt(poller->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(poller->multi, CURLMOPT_TIMERDATA, poller);
    curl_multi_setopt(poller->multi, CURLMOPT_MAXCONNECTS, (long)kept_connections);
    return CKPT_OK;
}

void
ckpt_poller_wait(ckpt_poller *poller, uint64_t until_ms)
{
    uint64_t due_ms = ckpt_min(until_ms, poller->curl_due_ms);
    uint64_t left_ms = due_ms - ckpt_min(due_ms, ckpt_clock_ms());

    poller->event_count = epoll_wait(poller->epoll_fd, poller->events, CKPT_COUNT(poller->events),
                                     left_ms > INT32_MAX ? -1 : (int)left_ms);
    for (int i = 0; i < poller->event_count; i++) {
        eventfd_t count;
        if (poller->events[i].data.fd == poller->wake_fd)
            eventfd_read(poller->wake_fd, &count);
    }
}

static bool
act(ckpt_poller *poller, curl_socket_t fd, int ready)
{
    int running;

    return curl_multi_socket_action(poller->multi, fd, ready, &running) == CURLM_OK;
}

bool
ckpt_poller_drive(ckpt_poller *poller)
{
    for (int i = 0; i < poller->event_count; i++) {
        uint32_t events = poller->events[i].events;
        int ready = (events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                    (events & EPOLLOUT ? CURL_CSELECT_OUT : 0);

        if (poller->events[i].data.fd != poller->wake_fd &&
            !act(poller, poller->events[i].data.fd, ready))
            return false;
    }
    if (poller->curl_due_ms <= ckpt_clock_ms()) {
        long delay_ms = -1;

        if (!act(poller, CURL_SOCKET_TIMEOUT, 0))
            return false;

        /* Ask again: libcurl does not repeat a timer that was not yet due by its own clock. */
        curl_multi_timeout(poller->multi, &delay_ms);
        set_timer(poller->multi, delay_ms, poller);
    }
    return true;
}

void
ckpt_poller_wake(ckpt_poller *poller)
{
    eventfd_write(poller->wake_fd, 1);
}

void
ckpt_poller_disconnect(ckpt_poller *poller)
{
    curl_multi_cleanup(poller->multi);
    poller->multi = NULL;
}

void
ckpt_poller_close(ckpt_poller *poller)
{
    if (poller->epoll_fd >= 0)
        close(poller->epoll_fd);
    if (poller->wake_fd >= 0)
        close(poller->wake_fd);
}
