#include "endpoint.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>

#include "capability.h"
#include "host.h"

endpoint
closed_endpoint(fixture *f)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = own_descriptor(f, socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));

    assert_int_equal(bind(fd, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &size), 0);
    return (endpoint){text(f, "http://127.0.0.1:%d", ntohs(address.sin_port)), fd};
}

endpoint
silent_endpoint(fixture *f)
{
    endpoint silent = closed_endpoint(f);

    assert_int_equal(listen(silent.socket, SOMAXCONN), 0);
    return silent;
}

const failing_store *
failing_stores(fixture *f)
{
    require(f, AUTHENTICATION);

    failing_store *stores = allocate(f, FAILING_STORES * sizeof *stores);
    const char *const *closed = OPTIONS("endpoint", closed_endpoint(f).url);
    const char *const *wrong = OPTIONS("access_key_id", "nobody", "secret_access_key", "not-a-key");
    ckpt_config missing = job_config(f, "job", NULL);

    missing.checkpoint_url = "s3://" MISSING_BUCKET "/jobs";
    stores[0] = (failing_store){f->root, open_worker(f, "job", closed), CKPT_UNREACHABLE};
    stores[1] = (failing_store){f->root, open_worker(f, "job", wrong), CKPT_DENIED};
    stores[2] = (failing_store){missing.checkpoint_url, open_storage(f, missing), CKPT_REJECTED};
    return stores;
}
