/* Parsing a workbook's XML a block at a time, with Expat. */
#ifndef WINNOW_XML_H
#define WINNOW_XML_H

#include "source/byte_stream.h"

/* An element's name comes without its prefix. Attributes are names and values in turn. */
typedef struct XmlHandlers
{
	void (*start)(void *state, const char *name, const char **attributes);
	void (*end)(void *state, const char *name);

	/*
	 * Of a document that is mostly one element over and over: its end tag, and a function that
	 * reads the next such element if that is plain, and returns where it ends; else NULL, with
	 * nothing done.
	 */
	const char *item_end;
	const char *(*read_plain)(void *state, const char *at);
} XmlHandlers;

typedef struct XmlParser XmlParser;

/* The path names the document in messages. All of this raises a Fault for bad XML. */
extern XmlParser *xml_open(ByteStream *bytes, const char *path, XmlHandlers handlers, void *state);

/* Parses an item, or a few kilobytes. False once the document has ended. */
extern bool xml_step(XmlParser *parser);
extern void xml_parse_all(XmlParser *parser);

/* Has the text that comes from now on appended to a string; with NULL, to none. */
extern void xml_collect(XmlParser *parser, StringInfo text);

/* For the end handler to call when an item has ended, and another may follow. */
extern void xml_end_item(XmlParser *parser);

/* An attribute's value, whatever its prefix; or NULL. */
extern const char *xml_attribute(const char **attributes, const char *name);

/* Undoes the _x000D_ by which a workbook writes characters that XML lacks, in place. */
extern void xml_unescape_cell(StringInfo text);

extern void xml_refuse(const XmlParser *parser, const char *problem);

#endif
