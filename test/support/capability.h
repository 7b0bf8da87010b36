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
/* The store refuses an upload that fails some checksum. moto stores it, and only its ETag tells. */
#define UPLOAD_CHECKS "upload_checks"
/* CompleteMultipartUpload enforces If-None-Match. Without that, long metadata goes in one PUT. */
#define COMPLETE_IF_NONE_MATCH "complete_if_none_match"
/* It enforces If-Match. Without that, a sync sends the whole object in one PUT. */
#define COMPLETE_IF_MATCH "complete_if_match"
/* An upload can be completed without its last parts. */
#define SPARE_PARTS "spare_parts"

/* The store has UploadPartCopy. */
#define PART_COPY "part_copy"
/* The store keeps an object whose key ends in a slash. rclone has only files and real folders. */
#define FOLDER_MARKERS "folder_markers"
/* A PUT that fails leaves the key's object as it was. rclone writes in place, and then deletes. */
#define ATOMIC_PUT "atomic_put"
/* A delete takes no other object. Asked to delete "a/b", rclone deletes an object "a". */
#define EXACT_DELETES "exact_deletes"

bool store_has(const fixture *f, const char *capability);

/* Skip the rest of the test unless the store has `capability`. */
void require(const fixture *f, const char *capability);

#endif
