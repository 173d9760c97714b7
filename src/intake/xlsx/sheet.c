/* Reading a sheet's XML, a little at a time. */
#include "postgres.h"

#include "miscadmin.h"

#include "intake/archive.h"
#include "intake/xlsx/cells.h"
#include "intake/xlsx/sheet.h"
#include "intake/xlsx/xml.h"

/* A few bytes of XML can stand for a long string, so little is parsed between looks at the result.
 */
#define STEP_BYTES 2048
#define TEXT_BYTES (256 * 1024)

#define MAX_ATTRIBUTE_BYTES 16

typedef struct SheetStream
{
	ByteStream stream;
	ByteStream *xml;
	XmlParser *parser;
	CellWriter writer;
	StringInfoData pending; /* XML, which has been parsed up to its cursor */
	int64 written;
	bool has_ended;

	/* The cell being parsed. */
	bool in_data;
	bool in_cell;
	bool in_phonetic;
	Cell cell;
	char attributes[3][MAX_ATTRIBUTE_BYTES];
	StringInfoData value;
} SheetStream;

static Span
keep_attribute(char *room, const char *value)
{
	if (value == NULL)
		return (Span){NULL, 0};
	strlcpy(room, value, MAX_ATTRIBUTE_BYTES);
	return span_of(room);
}

static void
start_in_cell(SheetStream *stream, const char *name)
{
	stream->in_phonetic |= strcmp(name, "rPh") == 0;
	stream->cell.has_formula |= strcmp(name, "f") == 0;
	if (strcmp(name, "is") == 0)
		resetStringInfo(&stream->value);
	if (strcmp(name, "v") == 0 || (strcmp(name, "t") == 0 && !stream->in_phonetic))
	{
		stream->cell.value = span_of("");
		xml_collect(stream->parser, &stream->value);
	}
}

static void
start_element(void *state, const char *name, const char **attributes)
{
	SheetStream *stream = state;

	if (stream->in_cell)
		start_in_cell(stream, name);
	else if (!stream->in_data)
		stream->in_data = strcmp(name, "sheetData") == 0;
	else if (strcmp(name, "row") == 0)
		cells_begin_row(&stream->writer,
		                keep_attribute(stream->attributes[0], xml_attribute(attributes, "r")));
	else if (strcmp(name, "c") == 0)
	{
		stream->in_cell = true;
		stream->cell = (Cell){
			.reference = keep_attribute(stream->attributes[0], xml_attribute(attributes, "r")),
			.type = keep_attribute(stream->attributes[1], xml_attribute(attributes, "t")),
			.style = keep_attribute(stream->attributes[2], xml_attribute(attributes, "s"))};
		resetStringInfo(&stream->value);
	}
}

static void
end_element(void *state, const char *name)
{
	SheetStream *stream = state;

	xml_collect(stream->parser, NULL);
	if (!stream->in_cell)
		stream->in_data &= strcmp(name, "sheetData") != 0;
	else if (strcmp(name, "c") == 0)
	{
		stream->in_cell = false;
		xml_unescape_cell(&stream->value);
		if (stream->cell.value.data != NULL)
			stream->cell.value = (Span){stream->value.data, stream->value.len};
		cells_add(&stream->writer, &stream->cell);
	}
	else
		stream->in_phonetic &= strcmp(name, "rPh") != 0;
}

static void
parse_step(SheetStream *stream)
{
	StringInfo pending = &stream->pending;
	Span step;

	if (pending->cursor == pending->len)
	{
		resetStringInfo(pending);
		stream->has_ended = !stream->xml->read(stream->xml, pending);
	}
	step = (Span){pending->data + pending->cursor, Min(pending->len - pending->cursor, STEP_BYTES)};
	pending->cursor += step.length;
	xml_feed(stream->parser, step, stream->has_ended);
}

static bool
read_sheet(ByteStream *self, StringInfo out)
{
	SheetStream *stream = (SheetStream *) self;
	int before = out->len;

	stream->writer.out = out;
	while (!stream->has_ended && out->len - before < TEXT_BYTES)
		parse_step(stream);
	stream->written += out->len - before;
	archive_require_within_limits(stream->written, stream->writer.sheet->workbook->content.size);
	return out->len > before;
}

static ByteStream *
open_sheet(const void *arg)
{
	const Sheet *sheet = arg;
	SheetStream *stream = palloc0(sizeof(SheetStream));

	stream->stream.read = read_sheet;
	stream->xml = workbook_open_part(sheet->workbook, sheet->path);
	stream->parser = xml_create(sheet->path, (XmlHandlers){start_element, end_element}, stream);
	stream->writer.sheet = sheet;
	initStringInfo(&stream->pending);
	initStringInfo(&stream->value);
	return &stream->stream;
}

ByteSource
sheet_source(const Sheet *sheet)
{
	return (ByteSource){open_sheet, sheet};
}
