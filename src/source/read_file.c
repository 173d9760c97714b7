/* Looking at a file, or at a batch's bytes, without loading anything. */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "ledger/batch.h"
#include "ledger/duty.h"
#include "pg/args.h"
#include "pg/text.h"
#include "source/archive.h"
#include "source/file.h"
#include "source/xlsx/workbook.h"

/* The current record's values by column. */
static SqlArg
record_json(const FileReader *reader)
{
	if (reader->record.problem != NULL)
		return (SqlArg){JSONBOID, 0, true};
	return arg_datum(JSONBOID,
	                 DirectFunctionCall1(jsonb_in, CStringGetDatum(reader_values_json(reader))));
}

/* winnow.read_file(content, options, likely) */
SQL_FUNCTION(winnow_read_file)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow record", ALLOCSET_DEFAULT_SIZES);
	FileRequest request = {.name = "",
	                       .options = read_options(PG_ARGISNULL(1) ? NULL : PG_GETARG_JSONB_P(1)),
	                       .likely = call_list(fcinfo, 2)};
	FileReader *reader;
	MemoryContext caller;

	call_require(fcinfo, 0);
	InitMaterializedSRF(fcinfo, 0);
	request.content = content_of_bytes(span_of_datum(PG_GETARG_DATUM(0)));
	reader = file_open(&request);
	caller = MemoryContextSwitchTo(scratch);
	for (int64 row = 1; file_next(reader); row++, MemoryContextReset(scratch))
	{
		const Record *record = &reader->record;

		call_return_row(fcinfo, ARGS(arg_int(row), arg_int(record->line), record_json(reader),
		                             arg_text(record->problem),
		                             arg_text(record->problem ? record->raw : NULL)));
	}
	MemoryContextSwitchTo(caller);
	file_close(reader);
	PG_RETURN_VOID();
}

/* winnow.sheets(content) */
SQL_FUNCTION(winnow_sheets)
{
	Content content = content_of_bytes(span_of_datum(PG_GETARG_DATUM(0)));
	Span start = content_start(content);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	if (packing_of(start) != PACKING_ZIP || archive_packing(content, start) != PACKING_NONE)
		PG_RETURN_VOID();
	foreach (cell, workbook_open(content)->sheets)
	{
		const Sheet *sheet = lfirst(cell);

		call_return_row(fcinfo, ARGS(arg_datum(INT4OID, Int32GetDatum(sheet->number)),
		                             arg_text(sheet->name), arg_bool(sheet->is_hidden)));
	}
	PG_RETURN_VOID();
}

/* winnow.batch_content(batch_id) */
SQL_FUNCTION(winnow_batch_content)
{
	const Batch *batch = batch_get(PG_GETARG_INT64(0));
	StringInfo whole = makeStringInfo();
	int part = 0;

	duty_require(batch->owner, DUTY_OPERATOR, "read a batch's bytes");
	if (batch->purged)
		PG_RETURN_NULL();
	appendStringInfoSpaces(whole, VARHDRSZ);
	while (batch_copy_part(batch->id, part, whole))
		part++;
	SET_VARSIZE(whole->data, whole->len);
	PG_RETURN_BYTEA_P(whole->data);
}
