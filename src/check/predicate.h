/*
 * The kernel: one test of one value. Registered checks, check_table and check_document all use it,
 * on a column's values and on those within a document.
 */
#ifndef WINNOW_PREDICATE_H
#define WINNOW_PREDICATE_H

#include "check/json_value.h"
#include "check/pattern.h"
#include "pg/chunk.h"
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

typedef struct Predicate
{
	const CheckDef *check;
	CheckKind kind;
	ValueType type;
	Pattern *pattern;
	int length;
	Scale scale;
	Decimal bound;
	Choices choices;
} Predicate;

/* The values of a column in some rows, but for the nulls, and what predicates have made of them. */
typedef struct Cells
{
	Reader *reader;
	int count;
	int at; /* the one that is being searched, should that raise */
	bool has_texts;
	Scale scale; /* of the keys */
	uint8 rows[CHUNK_ROWS];
	Datum datums[CHUNK_ROWS];
	Span texts[CHUNK_ROWS];
	bool on_scale[CHUNK_ROWS];
	Decimal keys[CHUNK_ROWS];
} Cells;

StaticAssertDecl(CHUNK_ROWS - 1 <= PG_UINT8_MAX, "a row's index must fit a byte");

/*
 * Compiles a check for a column of a type, or refuses its value. JSONBOID stands for the values in
 * a document, and InvalidOid for a column that is not known.
 */
extern Predicate *predicate_compile(const CheckDef *check, Oid type, const ValueFormat *format);

/* Lists the cells that fail, in order, and returns how many there are. */
extern int predicate_filter(const Predicate *predicate, Cells *cells, uint8 *failed);
extern bool predicate_holds_json(const Predicate *predicate, const JsonbValue *value);

/* Why a value fails. */
extern char *predicate_explain(const Predicate *predicate, Reader *reader, Datum value);
extern char *predicate_explain_json(const Predicate *predicate, const JsonbValue *value);

/* Puts a value on a scale; false if it has no place there. */
extern bool scale_read(Scale scale, Reader *reader, Datum value, Decimal *key);
extern int span_compare(const void *a, const void *b);
extern int key_compare(const void *a, const void *b);

/* Takes the values, a stride apart, that are not null. */
static inline void
cells_gather(Cells *cells, Reader *reader, const Datum *values, const bool *nulls, int stride,
             int nrows)
{
	int count = 0;

	for (int row = 0; row < nrows; row++)
	{
		cells->rows[count] = row;
		cells->datums[count] = values[row * stride];
		count += !nulls[row * stride];
	}
	cells->reader = reader;
	cells->count = count;
	cells->at = 0;
	cells->has_texts = false;
	cells->scale = SCALE_NONE;
}

#endif
