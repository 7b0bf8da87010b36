/*
 * Capabilities that some S3 stores lack. $CKPT_TEST_STORE_LACKS lists those missing from this one.
 */
#ifndef TEST_SUPPORT_CAPABILITY_H
#define TEST_SUPPORT_CAPABILITY_H

#include "fixture.h"

/* The store enforces If-None-Match and If-Match on writes. */
#define CONDITIONAL_WRITES "conditional_writes"
/* A folder disappears from listings as soon as its last object is deleted. */
#define PROMPT_FOLDERS "prompt_folders"
/* The store preserves backslashes in keys. */
#define BACKSLASHES "backslashes"
/* The store accepts Signature Version 2, the only one that libs3 has. */
#define SIGNATURE_V2 "signature_v2"
/* The store checks signatures. moto takes any key and any secret. */
#define AUTHENTICATION "authentication"

bool store_has(const fixture *f, const char *capability);

/* Skip the rest of the test unless the store has `capability`. */
void require(const fixture *f, const char *capability);

#endif
