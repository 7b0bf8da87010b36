/* Keeps a test program from the AWS profiles and the metadata service of the machine it runs on. */
#ifndef TEST_SUPPORT_ISOLATION_H
#define TEST_SUPPORT_ISOLATION_H

#include <stdlib.h>

/* Pass `overwrite` as 0 to keep the stand-ins that the program's caller has set. */
static inline void
isolate_from_aws(int overwrite)
{
    setenv("AWS_EC2_METADATA_DISABLED", "true",
           overwrite || !getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"));
    setenv("AWS_CONFIG_FILE", "/dev/null", overwrite);
    setenv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null", overwrite);
}

#endif
