#include "base/identity.h"

#include "base/fileio.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BOOT_ID_LENGTH = 36,
    LARGEST_FILE = 4096,
    STATE_FIELD = 3,
    THREADS_FIELD = 20,
    START_FIELD = 22
};

typedef struct {
    uint64_t pid;
    uint64_t started; /* In ticks since boot. It tells a process from a later one with its pid. */
    bool is_zombie;
} process_facts;

static bool
read_facts(const char *path, process_facts *facts)
{
    ckpt_buffer text = {0};
    bool is_read = ckpt_read_whole(path, LARGEST_FILE, &text, NULL) == CKPT_OK &&
                   ckpt_scan_u64(ckpt_buffer_text(&text), &facts->pid);

    /* The program's name, in parentheses, may itself hold spaces and parentheses. */
    const char *field = is_read ? strrchr(text.data, ')') : NULL;
    facts->is_zombie = field && ckpt_starts_with(field, ") Z");
    for (int i = STATE_FIELD; field && i <= START_FIELD; i++) {
        field = strchr(field + 1, ' ');

        /* A process shows as a zombie once its first thread has ended, even if others run on. */
        if (field && i == THREADS_FIELD)
            facts->is_zombie &= ckpt_starts_with(field, " 1 ");
    }
    is_read = field && ckpt_scan_u64(field + 1, &facts->started);
    ckpt_buffer_free(&text);
    return is_read;
}

void
ckpt_identity_of_self(char identity[CKPT_IDENTITY_SIZE])
{
    ckpt_buffer boot = {0};
    process_facts self;
    struct stat space;

    /* The pids differ if /proc was mounted for another namespace. */
    identity[0] = '\0';
    if (read_facts("/proc/self/stat", &self) && self.pid == (uint64_t)getpid() &&
        stat("/proc/self/ns/pid", &space) == 0 &&
        ckpt_read_whole("/proc/sys/kernel/random/boot_id", LARGEST_FILE, &boot, NULL) == CKPT_OK &&
        strspn(ckpt_buffer_text(&boot), "0123456789abcdef-") == BOOT_ID_LENGTH)
        (void)snprintf(identity, CKPT_IDENTITY_SIZE, "%.36s.%ju.%" PRIu64 ".%" PRIu64, boot.data,
                       (uintmax_t)space.st_ino, self.pid, self.started);
    ckpt_buffer_free(&boot);
}

bool
ckpt_identity_has_ended(const char *other, const char *self)
{
    const char *dot = self[0] ? strchr(self + BOOT_ID_LENGTH + 1, '.') : NULL;
    size_t machine_length = dot ? (size_t)(dot + 1 - self) : 0;
    process_facts then;
    process_facts now;
    char path[48];

    if (!dot || strncmp(other, self, machine_length) != 0 ||
        !(dot = ckpt_scan_u64(other + machine_length, &then.pid)) || *dot != '.' ||
        !ckpt_parse_u64(dot + 1, &then.started) || then.pid == 0 || then.pid > INT32_MAX)
        return false;

    /* Ask the kernel first, since /proc may hide the processes of other users. */
    if (getpgid((pid_t)then.pid) < 0)
        return errno == ESRCH;
    (void)snprintf(path, sizeof path, "/proc/%" PRIu64 "/stat", then.pid);
    return read_facts(path, &now) && (now.is_zombie || now.started != then.started);
}
