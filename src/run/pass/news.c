/* Writing and reading the parts of a partner's news. */
#include "postgres.h"

#include "utils/guc.h"

#include "pg/parcel.h"
#include "pg/relation.h"
#include "run/pass/news.h"

/* Settings that no run pins, and that a conversion or a finding's message can depend on. */
static const char *const session_settings[] = {"lc_messages", "lc_monetary",
                                               "timezone_abbreviations", "xmloption"};

/* Appends the names and types of some columns. */
static void
sign_columns(StringInfo signature, TupleDesc columns)
{
	for (int i = 0; i < columns->natts; i++)
		appendStringInfo(signature, "%u %u %s,", TupleDescAttr(columns, i)->atttypid,
		                 TupleDescAttr(columns, i)->attcollation, desc_name(columns, i));
}

/* An input's signature. */
char *
news_signature(const Input *input, bool judges)
{
	StringInfo signature = makeStringInfo();

	for (size_t i = 0; i < lengthof(session_settings); i++)
		appendStringInfo(signature, "%s,", GetConfigOption(session_settings[i], false, false));
	sign_columns(signature, input->bench->columns);
	if (judges)
	{
		sign_columns(signature, input->binding->fields);
		sign_columns(signature, input->checks->typed);
		appendStringInfo(signature, "%d", judge_check_count(input->judge));
	}
	return signature->data;
}

/* Appends a finding. */
void
news_put_finding(StringInfo news, const Finding *finding)
{
	appendBinaryStringInfo(news, (const char *) &finding->row_number, sizeof(int64));
	appendStringInfoChar(news, (char) finding->severity);
	parcel_put_string(news, finding->check);
	parcel_put_string(news, finding->path);
	parcel_put_string(news, finding->kind);
	parcel_put_string(news, finding->code);
	parcel_put_string(news, finding->value);
	parcel_put_string(news, finding->message);
}

/* The finding at a cursor, which moves past it. Its strings are not copied. */
Finding
news_get_finding(const char **cursor)
{
	Finding finding = {.severity = (Severity) (*cursor)[sizeof(int64)]};

	memcpy(&finding.row_number, *cursor, sizeof(int64));
	*cursor += sizeof(int64) + 1;
	finding.check = parcel_get_string(cursor);
	finding.path = parcel_get_string(cursor);
	finding.kind = parcel_get_string(cursor);
	finding.code = parcel_get_string(cursor);
	finding.value = parcel_get_string(cursor);
	finding.message = parcel_get_string(cursor);
	return finding;
}
