/* The steps of a host that uses the `objects` table, on the fixture's storage and by key. */
#ifndef TEST_SUPPORT_OBJECTS_H
#define TEST_SUPPORT_OBJECTS_H

#include "bytes.h"

ckpt_output *create_object(fixture *f, const char *key, uint32_t flags);
void append_output(ckpt_output *output, bytes content);
void put_object(fixture *f, const char *key, bytes content);

ckpt_reader *open_object(fixture *f, const char *key);
bytes get_object(fixture *f, const char *key);
void assert_no_object(fixture *f, const char *key);

/* The names in a listing, each followed by a space. A folder's name ends in a slash. */
const char *list_names(fixture *f, const char *folder, uint32_t flags);

#endif
