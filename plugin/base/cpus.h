/* How many CPUs this process may use. */
#ifndef CKPT_BASE_CPUS_H
#define CKPT_BASE_CPUS_H

#include <stddef.h>

/* The CPUs of its affinity mask, or fewer if a cgroup's quota is less. At least 1. */
size_t ckpt_usable_cpus(void);

#endif
