/* Parsing a workbook's XML a block at a time, with Expat. */
#ifndef WINNOW_XML_H
#define WINNOW_XML_H

#include "intake/byte_stream.h"

/* An element's name comes without its prefix. Attributes are names and values in turn. */
typedef struct XmlHandlers
{
	void (*start)(void *state, const char *name, const char **attributes);
	void (*end)(void *state, const char *name);
} XmlHandlers;

typedef struct XmlParser XmlParser;

/* The path names the document in messages. All of this raises a Fault for bad XML. */
extern XmlParser *xml_create(const char *path, XmlHandlers handlers, void *state);
extern void xml_feed(XmlParser *parser, Span bytes, bool is_last);
extern void xml_feed_all(XmlParser *parser, ByteStream *bytes);

/* Has the text that comes from now on appended to a string; with NULL, to none. */
extern void xml_collect(XmlParser *parser, StringInfo text);

/* In a handler of a document in UTF-8: does its tag end the bytes that have been fed? */
extern bool xml_is_drained(const XmlParser *parser);

/* An attribute's value, whatever its prefix; or NULL. */
extern const char *xml_attribute(const char **attributes, const char *name);

/* Undoes the _x000D_ by which a workbook writes characters that XML lacks, in place. */
extern void xml_unescape_cell(StringInfo text);

extern void xml_refuse(const XmlParser *parser, const char *problem);

#endif
