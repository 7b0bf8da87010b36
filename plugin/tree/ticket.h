/*
 * A ticket names a claim that a coordinator holds. A worker hands a part in by writing its records
 * into that checkpoint's folder, under a name that both can derive. The name is tied to the claim,
 * so a late worker cannot add to a later attempt at the same id.
 */
#ifndef CKPT_TREE_TICKET_H
#define CKPT_TREE_TICKET_H

#include "checkpoint/format/handle.h"
#include "tree/call.h"

enum { CKPT_TICKET_DIGITS = 16, CKPT_TICKET_SIZE = 40 };

typedef struct {
    int64_t id;
    char
        writer[CKPT_TICKET_DIGITS + 1]; /* The start of the holder's, which all its tokens share. */
} ckpt_ticket;

void ckpt_ticket_format(const ckpt_ticket *ticket, char text[CKPT_TICKET_SIZE]);
ckpt_status ckpt_ticket_parse(const char *text, ckpt_ticket *ticket, ckpt_error **error);

ckpt_status ckpt_check_part_name(const char *name, ckpt_error **error);

/* The name of the object that has the records of `part`. It starts with the ticket's `writer`. */
ckpt_status ckpt_ticket_object(const ckpt_ticket *ticket, const char *part,
                               char name[CKPT_NAME_DIGITS + 1], ckpt_error **error);

/* CKPT_CONFLICT unless the coordinator still holds its claim. */
ckpt_status ckpt_ticket_check(const ckpt_tree_call *call, const ckpt_ticket *ticket,
                              ckpt_error **error);

ckpt_status ckpt_ticket_hand_in(const ckpt_tree_call *call, const ckpt_ticket *ticket,
                                const char *part, const ckpt_buffer *records, ckpt_error **error);

#endif
