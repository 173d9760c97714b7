/* Finding a workbook's parts through its relationships, and reading the small ones. */
#include "postgres.h"

#include "common/string.h"

#include "pg/text.h"
#include "source/archive.h"
#include "source/fault.h"
#include "source/window.h"
#include "source/xlsx/workbook.h"
#include "source/xlsx/xml.h"

/* Far more than a workbook has of each. */
#define MAX_RELATIONSHIPS 10000
#define MAX_SHEETS 2000
#define MAX_FORMATS 10000
#define MAX_STYLES 1000000
#define MAX_ATTRIBUTE_BYTES 1024

typedef struct Relationship
{
	const char *id;
	const char *type; /* the last word of its address, like worksheet */
	const char *path;
} Relationship;

/* What is gathered from a part. */
typedef struct Gathering
{
	XmlParser *parser;
	Workbook *workbook;
	const char *folder; /* of the part whose relationships they are, with its slash */
	List *relationships;
	int tabs;
	List *format_ids;
	List *formats;
	const char *section; /* of the styles */
} Gathering;

static _Noreturn void
refuse_workbook(const char *problem)
{
	fault_raise((Fault){CODE_UNREADABLE, 0, problem, NULL});
	pg_unreachable();
}

ByteStream *
workbook_open_part(const Workbook *workbook, const char *path)
{
	ByteStream *part = archive_open_entry(workbook->content, path);

	if (part == NULL)
		refuse_workbook(psprintf("the workbook cannot be read: it lacks its part %s", path));
	return part;
}

static void
parse_part(Gathering *gathering, const char *path,
           void (*start)(void *state, const char *name, const char **attributes))
{
	gathering->parser = xml_open(workbook_open_part(gathering->workbook, path), path,
	                             (XmlHandlers){.start = start}, gathering);
	xml_parse_all(gathering->parser);
}

static void
require_room(const Gathering *gathering, int count, int most, const char *what)
{
	if (count >= most)
		xml_refuse(gathering->parser, psprintf("there are more than %d %s", most, what));
}

/* A copy of an attribute as text of the server's, or an empty one. */
static char *
attribute_text(const Gathering *gathering, const char **attributes, const char *name)
{
	const char *value = xml_attribute(attributes, name);
	Span text = span_of(value ? value : "");

	require_room(gathering, text.length, MAX_ATTRIBUTE_BYTES, "bytes in a name");
	return utf8_as_text(text);
}

static const char *
last_segment(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static void
start_relationship(void *state, const char *name, const char **attributes)
{
	Gathering *gathering = state;
	Relationship *relationship;
	const char *type;
	char *path;

	if (strcmp(name, "Relationship") != 0)
		return;
	require_room(gathering, list_length(gathering->relationships), MAX_RELATIONSHIPS, "parts");
	type = attribute_text(gathering, attributes, "Type");
	path = attribute_text(gathering, attributes, "Target");
	path = *path == '/' ? path + 1 : psprintf("%s%s", gathering->folder, path);
	canonicalize_path(path);
	relationship = palloc(sizeof(Relationship));
	*relationship =
		(Relationship){attribute_text(gathering, attributes, "Id"), last_segment(type), path};
	gathering->relationships = lappend(gathering->relationships, relationship);
}

/* Reads the relationships of a part or, for an empty path, of the whole package. */
static void
read_relationships(Gathering *gathering, const char *path)
{
	const char *name = last_segment(path);

	gathering->folder = pnstrdup(path, name - path);
	gathering->relationships = NIL;
	parse_part(gathering, psprintf("%s_rels/%s.rels", gathering->folder, name), start_relationship);
}

/* The path of the first part of a type that has an id, or with NULL any id. */
static const char *
find_part(const Gathering *gathering, const char *type, const char *id)
{
	ListCell *cell;

	foreach (cell, gathering->relationships)
	{
		const Relationship *relationship = lfirst(cell);

		if ((id == NULL || strcmp(relationship->id, id) == 0) &&
		    strcmp(relationship->type, type) == 0)
			return relationship->path;
	}
	return NULL;
}

static void
add_sheet(Gathering *gathering, const char **attributes)
{
	const char *state = xml_attribute(attributes, "state");
	Sheet *sheet = palloc(sizeof(Sheet));

	require_room(gathering, gathering->tabs++, MAX_SHEETS, "sheets");
	*sheet =
		(Sheet){gathering->workbook, gathering->tabs, attribute_text(gathering, attributes, "name"),
	            state != NULL && strcmp(state, "visible") != 0,
	            find_part(gathering, "worksheet", attribute_text(gathering, attributes, "id"))};
	if (sheet->path != NULL)
		gathering->workbook->sheets = lappend(gathering->workbook->sheets, sheet);
}

static void
start_in_workbook(void *state, const char *name, const char **attributes)
{
	Gathering *gathering = state;
	const char *system = xml_attribute(attributes, "date1904");

	if (strcmp(name, "sheet") == 0)
		add_sheet(gathering, attributes);
	else if (strcmp(name, "workbookPr") == 0 && system != NULL)
		gathering->workbook->from_1904 = strcmp(system, "1") == 0 || strcmp(system, "true") == 0;
}

Workbook *
workbook_open(Content content)
{
	Workbook *workbook = palloc0(sizeof(Workbook));
	Gathering gathering = {.workbook = workbook};
	const char *path;

	workbook->content = content;
	if (archive_open_entry(content, "_rels/.rels") == NULL)
		refuse_workbook("the file is an OpenDocument one, such as .ods; save it as .xlsx or CSV");
	read_relationships(&gathering, "");
	path = find_part(&gathering, "officeDocument", NULL);
	if (path != NULL && pg_str_endswith(path, ".bin"))
		refuse_workbook("the file is an .xlsb workbook; save it as .xlsx or CSV");
	if (path == NULL || strncmp(path, "word/", strlen("word/")) == 0)
		refuse_workbook("the file is a document, but no workbook");
	read_relationships(&gathering, path);
	parse_part(&gathering, path, start_in_workbook);
	if (workbook->sheets == NIL)
		refuse_workbook("the file is a document with no sheet of cells");
	workbook->strings_path = find_part(&gathering, "sharedStrings", NULL);
	workbook->styles_path = find_part(&gathering, "styles", NULL);
	return workbook;
}

static NumberFormat *
add_format(Gathering *gathering, int id, const char *code)
{
	NumberFormat *format = palloc(sizeof(NumberFormat));

	require_room(gathering, list_length(gathering->formats), MAX_FORMATS, "number formats");
	*format = number_format_of(id, code);
	gathering->format_ids = lappend_int(gathering->format_ids, id);
	gathering->formats = lappend(gathering->formats, format);
	return format;
}

static void
add_style(Gathering *gathering, int id)
{
	Workbook *workbook = gathering->workbook;
	NumberFormat *format = NULL;

	require_room(gathering, list_length(workbook->styles), MAX_STYLES, "styles");
	for (int i = 0; i < list_length(gathering->formats) && format == NULL; i++)
		if (list_nth_int(gathering->format_ids, i) == id)
			format = list_nth(gathering->formats, i);
	workbook->styles = lappend(workbook->styles, format ? format : add_format(gathering, id, NULL));
}

/* Other sections have elements of the same names, for named styles and conditional formats. */
static void
start_in_styles(void *state, const char *name, const char **attributes)
{
	static const char *const sections[] = {"numFmts", "cellXfs", "cellStyleXfs",
	                                       "dxfs",    "extLst",  NULL};
	Gathering *gathering = state;
	const char *id_text = xml_attribute(attributes, "numFmtId");
	int id = id_text ? (int) strtol(id_text, NULL, 10) : 0;

	if (choice_find(name, sections) >= 0)
		gathering->section = sections[choice_find(name, sections)];
	else if (strcmp(name, "numFmt") == 0 && strcmp(gathering->section, "numFmts") == 0)
		add_format(gathering, id, attribute_text(gathering, attributes, "formatCode"));
	else if (strcmp(name, "xf") == 0 && strcmp(gathering->section, "cellXfs") == 0)
		add_style(gathering, id);
}

/* Some writers name a part for strings that they do not write. */
void
workbook_load(Workbook *workbook)
{
	const char *path = workbook->strings_path;

	if (workbook->styles_path != NULL)
		parse_part(&(Gathering){.workbook = workbook, .section = ""}, workbook->styles_path,
		           start_in_styles);
	workbook->strings =
		shared_strings_read(path ? archive_open_entry(workbook->content, path) : NULL, path);
}
