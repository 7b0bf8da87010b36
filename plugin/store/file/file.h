/* The file back end: an object is a file, published by a link or a rename after an fsync. */
#ifndef CKPT_STORE_FILE_FILE_H
#define CKPT_STORE_FILE_FILE_H

#include "store/backend.h"

extern const ckpt_backend ckpt_file_backend;

#endif
