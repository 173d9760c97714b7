/* A value of any type, seen as text, as a number or as a datetime. */
#ifndef WINNOW_READER_H
#define WINNOW_READER_H

#include "value/datetime.h"
#include "value/decimal.h"

/* Types that are read and written alike. */
typedef enum Family
{
	FAMILY_STRING,
	FAMILY_INTEGER,
	FAMILY_NUMERIC,
	FAMILY_FLOAT,
	FAMILY_MONEY,
	FAMILY_DATETIME,
	FAMILY_BOOLEAN,
	FAMILY_ENUM,
	FAMILY_JSON,
	FAMILY_ARRAY,
	FAMILY_OTHER
} Family;

typedef struct Reader
{
	Oid type; /* never a domain */
	Family family;
	bool is_text; /* its bytes are its text */
	const ValueFormat *format;
	FmgrInfo output;
} Reader;

extern Family type_family(Oid type);
extern void reader_init(Reader *reader, Oid type, const ValueFormat *format);
extern Span reader_spell(Reader *reader, Datum value);
extern bool reader_typed_number(Reader *reader, Datum value, Decimal *number);
extern const char *reader_number_problem(Reader *reader, Datum value);
extern bool reader_boolean(Reader *reader, Datum value, bool *result);

static inline bool
family_is_number(Family family)
{
	return family >= FAMILY_INTEGER && family <= FAMILY_MONEY;
}

/* The value as a cast to text gives it. */
static inline Span
reader_text(Reader *reader, Datum value)
{
	return reader->is_text ? span_of_datum(value) : reader_spell(reader, value);
}

/* False if the value is no finite number. */
static inline bool
reader_number(Reader *reader, Datum value, Decimal *number)
{
	if (reader->family == FAMILY_STRING)
		return decimal_scan(reader_text(reader, value), reader->format, number);
	return reader_typed_number(reader, value, number);
}

/* NULL, or why the value is no date or time. */
static inline const char *
reader_datetime(Reader *reader, Datum value, Datetime *datetime)
{
	if (reader->family == FAMILY_DATETIME && datetime_from_datum(value, reader->type, datetime))
		return NULL;
	return datetime_scan_in(reader_text(reader, value), reader->format, datetime);
}

#endif
