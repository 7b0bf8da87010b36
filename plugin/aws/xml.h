/* Parses and escapes the XML of AWS's services, using expat. */
#ifndef CKPT_AWS_XML_H
#define CKPT_AWS_XML_H

#include "base/buffer.h"

/* Called as each element ends, with a path such as "/Error/Code" and the element's own text. */
typedef ckpt_status (*ckpt_xml_fn)(void *context, const char *path, const char *text,
                                   ckpt_error **error);

/* CKPT_DAMAGED unless the document is whole and well-formed, has no DTD, and no path in it is
 * longer than 255 bytes. Blanks may come before it: S3 sends them to keep a connection alive. */
ckpt_status ckpt_xml_parse(const char *document, size_t length, ckpt_xml_fn visit, void *context,
                           ckpt_error **error);

/* False if `text` has a control code, U+FFFE or U+FFFF, which XML cannot represent even escaped. */
bool ckpt_xml_can_carry(const char *text);
void ckpt_xml_escape(ckpt_buffer *buffer, const char *text);

#endif
