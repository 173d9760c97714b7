/*
 * The kernel: one test of one value. Registered checks, check_table and check_document all use it,
 * on a column's values and on those within a document.
 */
#ifndef WINNOW_CRITERION_H
#define WINNOW_CRITERION_H

#include "check/json_value.h"
#include "check/pattern.h"
#include "value/reader.h"

typedef enum ValueType
{
	TYPE_STRING,
	TYPE_NUMBER,
	TYPE_INTEGER,
	TYPE_OBJECT,
	TYPE_ARRAY,
	TYPE_BOOLEAN,
	TYPE_DATE,
	TYPE_TIME,
	TYPE_DATE_TIME,
	TYPE_LOCAL_DATE_TIME,
	TYPE_ANY
} ValueType;

extern const char *const value_type_names[];

/* How values are turned into numbers, to be compared with a bound or a list. */
typedef enum Scale
{
	SCALE_NONE,
	SCALE_NUMBER,
	SCALE_BOOLEAN,
	SCALE_LOCAL,   /* dates and times, on the source's clock */
	SCALE_INSTANT, /* the same in UTC */
	SCALE_CLOCK    /* times of day */
} Scale;

/* The values of an enum check. Strings and keys are sorted. */
typedef struct Choices
{
	Span *strings;
	int nstrings;
	Decimal **keys;
	int nkeys;
	List *others; /* of JsonbValue: booleans, null, arrays and objects */
} Choices;

typedef struct Criterion
{
	const CheckDef *check;
	CheckKind kind;
	ValueType type;
	Pattern *pattern;
	int length;
	Scale scale;
	Decimal bound;
	Choices choices;
} Criterion;

/* A column's value that is not null, and what criteria have made of it so far. */
typedef struct Cell
{
	Reader *reader;
	Datum datum;
	Span text;     /* its data is NULL until it is needed */
	Scale scale;   /* of the key */
	bool on_scale; /* false if it has no key there */
	Decimal key;
} Cell;

/*
 * Compiles a check for a column of a type, or refuses its value. JSONBOID stands for the values in
 * a document, and InvalidOid for a column that is not known.
 */
extern Criterion *criterion_compile(const CheckDef *check, Oid type, const ValueFormat *format);

extern bool criterion_holds(const Criterion *criterion, Cell *cell);
extern bool criterion_holds_json(const Criterion *criterion, const JsonbValue *value);

/* Why it does not hold. A NULL cell is a missing value. */
extern char *criterion_explain(const Criterion *criterion, Cell *cell);
extern char *criterion_explain_json(const Criterion *criterion, const JsonbValue *value);

extern bool cell_read_key(Cell *cell, Scale scale);
extern bool cell_has_type(Cell *cell, ValueType type);
extern int span_compare(const void *a, const void *b);
extern int key_compare(const void *a, const void *b);

static inline void
cell_init(Cell *cell, Reader *reader, Datum datum)
{
	cell->reader = reader;
	cell->datum = datum;
	cell->text.data = NULL;
	cell->scale = SCALE_NONE;
}

static inline Span
cell_text(Cell *cell)
{
	if (cell->text.data == NULL)
		cell->text = reader_text(cell->reader, cell->datum);
	return cell->text;
}

#endif
