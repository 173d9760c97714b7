/* Reading a sheet's XML, a little at a time. */
#include "postgres.h"

#include "source/archive.h"
#include "source/xlsx/cells.h"
#include "source/xlsx/plain_xml.h"
#include "source/xlsx/sheet.h"
#include "source/xlsx/xml.h"

#define TEXT_BYTES (256 * 1024)

#define MAX_ATTRIBUTE_BYTES 16

typedef struct SheetStream
{
	ByteStream stream;
	XmlParser *parser;
	CellWriter writer;
	int64 written;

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
	if (!stream->in_cell && stream->in_data && strcmp(name, "row") == 0)
		xml_end_item(stream->parser);
	else if (!stream->in_cell)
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

/* A formula's text is of no use, so it may have entities. */
static bool
skip_formula(const char **at)
{
	PlainTag tag;

	if (!plain_attributes(at, &tag))
		return false;
	if (tag.is_empty)
		return true;
	*at += strcspn(*at, "<");
	return plain_literal(at, "</f>");
}

static inline bool
read_plain_cell(const char **at, Cell *cell)
{
	PlainTag tag;

	if (!plain_attributes(at, &tag))
		return false;
	*cell = (Cell){.reference = tag.r, .type = tag.t, .style = tag.s};
	if (tag.is_empty)
		return true;
	cell->has_formula = plain_literal(at, "<f");
	if (cell->has_formula && !skip_formula(at))
		return false;
	if (plain_literal(at, "<v>"))
		return plain_text(at, &cell->value, "</v></c>");
	if (plain_literal(at, "<is>"))
		return plain_string(at, &cell->value) && plain_literal(at, "</is></c>");
	return plain_literal(at, "</c>");
}

static bool
read_plain_cells(CellWriter *writer, const char **at)
{
	Cell cell;

	for (plain_skip_space(at); plain_literal(at, "<c"); plain_skip_space(at))
	{
		if (!read_plain_cell(at, &cell))
			return false;
		cells_add(writer, &cell);
	}
	return plain_literal(at, "</row>");
}

/* A row that turns out not to be plain is taken back. */
static const char *
read_plain_row(void *state, const char *at)
{
	CellWriter *writer = &((SheetStream *) state)->writer;
	CellWriter before = *writer;
	int length = writer->out->len;
	PlainTag tag;

	plain_skip_space(&at);
	if (!plain_literal(&at, "<row") || !plain_attributes(&at, &tag))
		return NULL;
	cells_begin_row(writer, tag.r);
	if (tag.is_empty || read_plain_cells(writer, &at))
		return at;
	*writer = before;
	writer->out->len = length;
	return NULL;
}

static bool
read_sheet(ByteStream *self, StringInfo out)
{
	SheetStream *stream = (SheetStream *) self;
	int before = out->len;

	stream->writer.out = out;
	while (out->len - before < TEXT_BYTES && xml_step(stream->parser))
		continue;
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
	stream->parser =
		xml_open(workbook_open_part(sheet->workbook, sheet->path), sheet->path,
	             (XmlHandlers){start_element, end_element, "</row>", read_plain_row}, stream);
	stream->writer.sheet = sheet;
	initStringInfo(&stream->value);
	return &stream->stream;
}

ByteSource
sheet_source(const Sheet *sheet)
{
	return (ByteSource){open_sheet, sheet};
}
