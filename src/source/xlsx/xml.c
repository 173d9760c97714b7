/*
 * Expat, with its memory in a context of its own. That frees it after an error, and one cap on the
 * context bounds long tags, deep nesting and endless new names alike.
 */
#include "postgres.h"

#include <expat.h>

#include "utils/memutils.h"

#include "source/fault.h"
#include "source/xlsx/xml.h"

#define MAX_PARSER_MB 8
#define MAX_TEXT_MB 1 /* Excel's own limit is 32,767 characters */
#define ESCAPE_LENGTH 7

/* A few bytes can stand for a long string, so little is parsed between looks at the result. */
#define STEP_BYTES 2048

/* An item that is longer than this may be left to Expat. */
#define PLAIN_ITEM_BYTES (16 * 1024)

struct XmlParser
{
	XML_Parser expat;
	MemoryContext memory;
	const char *path;
	XmlHandlers handlers;
	void *state;
	StringInfo text;

	ByteStream *bytes;
	StringInfoData pending; /* parsed up to its cursor */
	bool has_all;           /* the stream has no more */
	bool has_ended;
	int64 fed; /* to Expat */
	bool is_utf8;
	bool is_between_items; /* and Expat has parsed all that it was fed */
};

/* Expat passes its allocator no argument. */
static MemoryContext expat_memory;

static void *
expat_allocate(size_t size)
{
	return MemoryContextAlloc(expat_memory, size);
}

static void *
expat_resize(void *pointer, size_t size)
{
	return pointer ? repalloc(pointer, size) : expat_allocate(size);
}

static void
expat_free(void *pointer)
{
	if (pointer != NULL)
		pfree(pointer);
}

void
xml_refuse(const XmlParser *parser, const char *problem)
{
	fault_raise((Fault){CODE_UNREADABLE, 0,
	                    psprintf("the workbook cannot be read: in %s, %s", parser->path, problem),
	                    NULL});
}

static inline const char *
local_name(const char *name)
{
	for (const char *at = name; *at != '\0'; at++)
		if (*at == ':')
			return at + 1;
	return name;
}

static void
start_element(void *arg, const char *name, const char **attributes)
{
	XmlParser *parser = arg;

	parser->handlers.start(parser->state, local_name(name), attributes);
}

static void
end_element(void *arg, const char *name)
{
	XmlParser *parser = arg;

	if (parser->handlers.end != NULL)
		parser->handlers.end(parser->state, local_name(name));
}

static void
take_text(void *arg, const char *text, int length)
{
	XmlParser *parser = arg;

	if (parser->text == NULL)
		return;
	if (parser->text->len + length > MAX_TEXT_MB * 1024 * 1024)
		xml_refuse(parser, psprintf("a cell has more than %d MB of text", MAX_TEXT_MB));
	appendBinaryStringInfo(parser->text, text, length);
}

/* Only a document type can declare entities, and no workbook has one. */
static void
refuse_doctype(void *parser, const char *name, const char *system_id, const char *public_id,
               int has_subset)
{
	xml_refuse(parser, "there is a document type");
}

static void
note_encoding(void *arg, const char *version, const char *encoding, int standalone)
{
	((XmlParser *) arg)->is_utf8 &= encoding == NULL || pg_strcasecmp(encoding, "UTF-8") == 0;
}

XmlParser *
xml_open(ByteStream *bytes, const char *path, XmlHandlers handlers, void *state)
{
	static const XML_Memory_Handling_Suite allocator = {expat_allocate, expat_resize, expat_free};
	XmlParser *parser = palloc(sizeof(XmlParser));

	*parser = (XmlParser){
		.path = path, .handlers = handlers, .state = state, .bytes = bytes, .is_utf8 = true};
	initStringInfo(&parser->pending);
	expat_memory = parser->memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow xml", ALLOCSET_DEFAULT_SIZES);
	parser->expat = XML_ParserCreate_MM(NULL, &allocator, NULL);
	XML_SetUserData(parser->expat, parser);
	XML_SetElementHandler(parser->expat, start_element, end_element);
	XML_SetCharacterDataHandler(parser->expat, take_text);
	XML_SetStartDoctypeDeclHandler(parser->expat, refuse_doctype);
	XML_SetXmlDeclHandler(parser->expat, note_encoding);
	return parser;
}

static void
feed_expat(XmlParser *parser, Span bytes, bool is_last)
{
	parser->is_between_items = false;
	if (parser->fed == 0 && memchr(bytes.data, '\0', bytes.length) != NULL)
		parser->is_utf8 = false;
	expat_memory = parser->memory;
	parser->fed += bytes.length;
	if (XML_Parse(parser->expat, bytes.data, bytes.length, is_last) != XML_STATUS_OK)
		xml_refuse(parser, psprintf("the XML is damaged (%s)",
		                            XML_ErrorString(XML_GetErrorCode(parser->expat))));
	if (MemoryContextMemAllocated(parser->memory, false) > (Size) MAX_PARSER_MB * 1024 * 1024)
		xml_refuse(parser, psprintf("the XML takes more than %d MB to parse", MAX_PARSER_MB));
}

/* Returns the bytes that are in hand, after fetching more if they are few. */
static Span
pending_bytes(XmlParser *parser)
{
	StringInfo pending = &parser->pending;

	while (!parser->has_all && pending->len - pending->cursor < PLAIN_ITEM_BYTES)
	{
		pending->len -= pending->cursor;
		memmove(pending->data, pending->data + pending->cursor, pending->len);
		pending->cursor = 0;
		parser->has_all = !parser->bytes->read(parser->bytes, pending);
		pending->data[pending->len] = '\0';
	}
	return (Span){pending->data + pending->cursor, pending->len - pending->cursor};
}

/* Expat is fed no further than an item's end, so that the next can be read without it. */
bool
xml_step(XmlParser *parser)
{
	const char *item_end = parser->handlers.item_end;
	Span step = pending_bytes(parser);
	const char *end;

	if (parser->has_ended)
		return false;
	end = parser->is_between_items ? parser->handlers.read_plain(parser->state, step.data) : NULL;
	if (end != NULL)
	{
		parser->pending.cursor += (int) (end - step.data);
		return true;
	}
	step.length = Min(step.length, STEP_BYTES);
	end = item_end ? memmem(step.data, step.length, item_end, strlen(item_end)) : NULL;
	if (end != NULL)
		step.length = (int) (end + strlen(item_end) - step.data);
	parser->pending.cursor += step.length;
	parser->has_ended = step.length == 0;
	feed_expat(parser, step, parser->has_ended);
	return true;
}

void
xml_parse_all(XmlParser *parser)
{
	while (xml_step(parser))
		continue;
}

void
xml_collect(XmlParser *parser, StringInfo text)
{
	parser->text = text;
}

void
xml_end_item(XmlParser *parser)
{
	parser->is_between_items = parser->is_utf8 && XML_GetCurrentByteIndex(parser->expat) +
	                                                      XML_GetCurrentByteCount(parser->expat) ==
	                                                  parser->fed;
}

const char *
xml_attribute(const char **attributes, const char *name)
{
	for (; *attributes != NULL; attributes += 2)
		if (strcmp(local_name(attributes[0]), name) == 0 && strncmp(attributes[0], "xmlns", 5) != 0)
			return attributes[1];
	return NULL;
}

/* The UTF-16 unit that an escape at a place stands for, or -1. The text ends in a zero. */
static int
escaped_unit(const char *at)
{
	if (at[0] != '_' || at[1] != 'x')
		return -1;
	for (int i = 2; i < ESCAPE_LENGTH - 1; i++)
		if (!isxdigit((unsigned char) at[i]))
			return -1;
	return at[ESCAPE_LENGTH - 1] == '_' ? (int) strtol(at + 2, NULL, 16) : -1;
}

void
xml_unescape_cell(StringInfo text)
{
	char *to = memchr(text->data, '_', text->len);
	const char *end = text->data + text->len;

	if (to == NULL)
		return;
	for (const char *from = to; from < end;)
	{
		int unit = escaped_unit(from);

		if (unit < 0)
		{
			*to++ = *from++;
			continue;
		}
		from += ESCAPE_LENGTH;
		if (is_utf16_surrogate_first(unit) && is_utf16_surrogate_second(escaped_unit(from)))
		{
			unit = (int) surrogate_pair_to_codepoint(unit, escaped_unit(from));
			from += ESCAPE_LENGTH;
		}
		to += pg_utf_mblen(unicode_to_utf8(unit, (unsigned char *) to));
	}
	text->len = (int) (to - text->data);
	*to = '\0';
}
