/*
 * A store that costs next to nothing, to find the top rate of a client. It drops what it is sent,
 * unread, and answers every ranged GET from one file of zeros. It prints its port on loopback, and
 * serves until it is killed.
 */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define CRC_HEADER "x-amz-checksum-crc32c:"
#define OBJECT_BYTES (1LL << 40)

enum { HEAD_BYTES = 8192, TAIL_BYTES = 64, ZEROS_BYTES = 1 << 20 };

static int zeros;

/* Reads just the request's head. */
static bool
read_head(int socket, char head[HEAD_BYTES])
{
    for (size_t length = 0; length < HEAD_BYTES - 1;) {
        ssize_t got = recv(socket, head + length, HEAD_BYTES - 1 - length, MSG_PEEK);
        if (got <= 0)
            return false;

        const char *end = memmem(head, length + (size_t)got, "\r\n\r\n", 4);
        size_t wanted = end ? (size_t)(end + 4 - head) - length : (size_t)got;
        if (recv(socket, head + length, wanted, 0) != (ssize_t)wanted)
            return false;
        head[length += wanted] = '\0';
        if (end)
            return true;
    }
    return false;
}

/* Keeps the end of the body, where a trailer has the checksum that the reply must echo. */
static bool
drop_body(int socket, const char *head, char tail[TAIL_BYTES + 1])
{
    const char *header = strcasestr(head, "\ncontent-length:");
    size_t length = header ? strtoull(strchr(header, ':') + 1, NULL, 10) : 0;
    size_t kept = length < TAIL_BYTES ? length : TAIL_BYTES;

    memset(tail, 0, TAIL_BYTES + 1);
    return (length == kept || recv(socket, NULL, length - kept, MSG_TRUNC | MSG_WAITALL) ==
                                  (ssize_t)(length - kept)) &&
           (kept == 0 || recv(socket, tail, kept, MSG_WAITALL) == (ssize_t)kept);
}

static bool
send_range(int socket, const char *range)
{
    char *dash;
    long long first = strtoll(strchr(range, '=') + 1, &dash, 10);
    long long last = strtoll(dash + 1, NULL, 10);

    dprintf(socket,
            "HTTP/1.1 206 OK\r\nETag: \"e\"\r\nContent-Range: bytes %lld-%lld/%lld\r\n"
            "Content-Length: %lld\r\n\r\n",
            first, last, OBJECT_BYTES, last + 1 - first);
    for (ssize_t left = last + 1 - first, sent; left > 0; left -= sent) {
        sent =
            sendfile(socket, zeros, &(off_t){0}, left < ZEROS_BYTES ? (size_t)left : ZEROS_BYTES);
        if (sent <= 0)
            return false;
    }
    return true;
}

static void
acknowledge(int socket, const char *head, const char *tail)
{
    const char *crc = memmem(tail, TAIL_BYTES, CRC_HEADER, strlen(CRC_HEADER));
    const char *body = strncmp(head, "POST", 4) != 0 ? ""
                       : strstr(head, "?uploads")
                           ? "<InitiateMultipartUploadResult><UploadId>u</UploadId>"
                             "</InitiateMultipartUploadResult>"
                           : "<CompleteMultipartUploadResult><ETag>e</ETag>"
                             "</CompleteMultipartUploadResult>";

    if (!crc && !(crc = strstr(head, CRC_HEADER)))
        crc = "x-amz-checksum-algorithm: CRC32C";
    dprintf(socket, "HTTP/1.1 200 OK\r\nETag: \"e\"\r\n%.*s\r\nContent-Length: %zu\r\n\r\n%s",
            (int)strcspn(crc, "\r"), crc, strlen(body), body);
}

static void *
serve(void *accepted)
{
    int socket = *(int *)accepted;
    char head[HEAD_BYTES];
    char tail[TAIL_BYTES + 1];

    while (read_head(socket, head) && drop_body(socket, head, tail)) {
        const char *range = strcasestr(head, "\nrange:");

        if (!range)
            acknowledge(socket, head, tail);
        else if (!send_range(socket, range))
            break;
    }
    close(socket);
    free(accepted);
    return NULL;
}

int
main(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    zeros = memfd_create("zeros", 0);
    if (ftruncate(zeros, ZEROS_BYTES) != 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        return 1;
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    for (;;) {
        int *accepted = malloc(sizeof *accepted);
        pthread_t thread;

        if (!accepted || (*accepted = accept(listener, NULL, NULL)) < 0 ||
            pthread_create(&thread, NULL, serve, accepted) != 0)
            _Exit(1);
        pthread_detach(thread);
    }
}
