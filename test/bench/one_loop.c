/*
 * one_loop ckpt|libcurl get|put ENDPOINT FILE MIB
 *
 * Moves so many MiB through one event loop, in requests of 8 MiB, to or from null_store. A put
 * sends FILE over and over, and a get drops the bytes. Both clients compute a CRC32C. The bare
 * libcurl loop does nothing else: it signs, retries and times nothing.
 */
#include "../support/isolation.h"

#include <ckpt/host.h>
#include <curl/curl.h>
#include <fcntl.h>
#include <isa-l/crc.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    REQUEST_BYTES = 8 << 20,
    CONNECTIONS = 16,
    SEND_BYTES = 256 << 10,
    RECEIVE_BYTES = 128 << 10
};

static const char *endpoint;
static int file;
static uint64_t file_bytes;
static uint64_t total_bytes;
static uint64_t moved_bytes;
static uint32_t crc;

static int
drop(void *context, size_t index, int *fd, uint64_t *offset)
{
    (void)context, (void)index;
    *fd = -1;
    *offset = 0;
    return 0;
}

static bool
run_ckpt(bool puts)
{
    const char *const options[] = {"endpoint",
                                   endpoint,
                                   "region",
                                   "us-east-1",
                                   "access_key_id",
                                   "unused",
                                   "secret_access_key",
                                   "unused",
                                   "io_threads",
                                   "1",
                                   NULL};
    const char *url = "s3://null/object";
    const ckpt_plugin *ckpt;
    ckpt_storage *storage;
    ckpt_output *output = NULL;
    ckpt_error *error = NULL;

    if (ckpt_host_load(NULL, &ckpt, NULL, 0) != CKPT_OK ||
        ckpt->storage->open(&(ckpt_config){sizeof(ckpt_config), .options = options}, &storage,
                            NULL))
        return false;
    if (puts)
        ckpt->objects->create(storage, url, 0, &output, &error);
    else
        ckpt->objects->read_into(storage, &url, &total_bytes, 1,
                                 &(ckpt_sink){sizeof(ckpt_sink), .open = drop}, NULL, &error);
    for (; output && !error && moved_bytes < total_bytes; moved_bytes += file_bytes)
        ckpt->objects->write_file(output, file, 0, file_bytes, NULL, &error);
    if (output && !error)
        ckpt->objects->finish(output, NULL, &error);
    if (error)
        fprintf(stderr, "%s\n", ckpt->error->message(error));
    return !error;
}

static size_t
take(char *data, size_t unit, size_t count, void *context)
{
    (void)context;
    crc = crc32_iscsi((unsigned char *)data, (int)(unit * count), crc);
    moved_bytes += unit * count;
    return unit * count;
}

static size_t
give(char *data, size_t unit, size_t count, void *context)
{
    uint64_t *offset = context;
    size_t left = REQUEST_BYTES - *offset % REQUEST_BYTES;
    ssize_t got =
        pread(file, data, unit * count < left ? unit * count : left, (off_t)(*offset % file_bytes));

    *offset += got > 0 ? (uint64_t)got : 0;
    return got > 0 ? take(data, 1, (size_t)got, NULL) : CURL_READFUNC_ABORT;
}

static void
start(CURLM *multi, CURL *curl, uint64_t *requested)
{
    char *offset;

    curl_easy_getinfo(curl, CURLINFO_PRIVATE, &offset);
    memcpy(offset, requested, sizeof *requested);
    *requested += REQUEST_BYTES;
    curl_multi_add_handle(multi, curl);
}

static bool
run_libcurl(bool puts)
{
    static uint64_t offsets[CONNECTIONS];
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    CURLM *multi = curl_multi_init();
    uint64_t requested = 0;

    for (int i = 0; i < CONNECTIONS; i++) {
        CURL *curl = curl_easy_init();

        curl_easy_setopt(curl, CURLOPT_URL, endpoint);
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(curl, CURLOPT_RANGE, puts ? NULL : "0-8388607");
        curl_easy_setopt(curl, CURLOPT_UPLOAD, (long)puts);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)REQUEST_BYTES);
        curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)RECEIVE_BYTES);
        curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)SEND_BYTES);
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, give);
        curl_easy_setopt(curl, CURLOPT_READDATA, &offsets[i]);
        curl_easy_setopt(curl, CURLOPT_PRIVATE, &offsets[i]);
        start(multi, curl, &requested);
    }
    for (uint64_t done = 0; done < total_bytes;) {
        int count;

        curl_multi_poll(multi, NULL, 0, 1000, NULL);
        curl_multi_perform(multi, &count);
        for (CURLMsg *message; (message = curl_multi_info_read(multi, &count));) {
            CURL *curl = message->easy_handle;

            if (message->data.result != CURLE_OK)
                return false;
            done += REQUEST_BYTES;
            curl_multi_remove_handle(multi, curl);
            if (requested < total_bytes)
                start(multi, curl, &requested);
        }
    }
    return moved_bytes == total_bytes;
}

int
main(int argc, char **argv)
{
    if (argc != 6 || (file = open(argv[4], O_RDONLY | O_CLOEXEC)) < 0)
        return 2;
    isolate_from_aws(1);
    endpoint = argv[3];
    file_bytes = (uint64_t)lseek(file, 0, SEEK_END);
    total_bytes = strtoull(argv[5], NULL, 10) << 20;
    return !(strcmp(argv[1], "ckpt") == 0 ? run_ckpt : run_libcurl)(strcmp(argv[2], "put") == 0);
}
