/* Looking up what the target has under the keys of a chunk's rows. */
#include "postgres.h"

#include "catalog/live_rows.h"
#include "check/stored_values.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/text.h"

void
stored_values_each(const Binding *binding, const Chunk *typed, const bool *chosen,
                   const List *columns, SqlRowFunction function, void *arg)
{
	int nkeys = list_length(binding->key);
	Datum *values = palloc(sizeof(Datum) * (nkeys + 1));
	bool *nulls = palloc0(sizeof(bool) * (nkeys + 1));
	bool has_null = false;
	Spool *keys = spool_create(
		"winnow_keys", desc_append(desc_select(typed->desc, binding->key), "place", INT4OID));

	for (int row = 0; row < typed->nrows; row++)
	{
		if (chosen != NULL && !chosen[row])
			continue;
		for (int i = 0; i < nkeys; i++)
		{
			values[i] = chunk_values(typed, row)[list_nth_int(binding->key, i)];
			nulls[i] = chunk_nulls(typed, row)[list_nth_int(binding->key, i)];
			has_null |= nulls[i];
		}
		values[nkeys] = Int32GetDatum(row);
		spool_put(keys, values, nulls);
	}
	sql_each(psprintf("SELECT r.place, %s FROM winnow_keys AS r JOIN %s AS t ON %s",
	                  strings_join(clause_columns("t", binding->columns, columns), ", "),
	                  binding->source->target->relation,
	                  binding_same_row(binding, typed->desc, binding->nulls_match && has_null)),
	         list_make1(keys), function, arg);
	spool_free(keys);
}
