/* The definitions that a run runs with: gathered once for the run, and stored once for all runs. */
#include "postgres.h"

#include "utils/datum.h"

#include "catalog/value_map.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "report/checksum.h"
#include "report/definitions.h"

/* Takes the settings under which definitions are written. */
Persona
definitions_enter(void)
{
	Persona persona = persona_enter(InvalidOid, &(Settings){"pg_catalog, pg_temp", "ISO", "UTC"});

	setting_pin("IntervalStyle", "postgres");
	setting_pin("quote_all_identifiers", "off");
	setting_pin("standard_conforming_strings", "on");
	setting_pin("plan_cache_mode", "force_generic_plan");
	setting_pin("jit", "off");
	return persona;
}

/* Adds a value map's entry to its checksum. */
static void
sum_entry(TupleTableSlot *row, void *arg)
{
	ListCell cells[] = {{.int_value = 0}, {.int_value = 1}};
	List both = {.type = T_IntList, .length = 2, .max_length = 2, .elements = cells};

	*(uint64 *) arg += checksum_number(
		checksum_columns(row->tts_tupleDescriptor, &both, row->tts_values, row->tts_isnull), 0);
}

/* The names of a target's value maps, each followed by the checksum of its entries. */
static List *
value_map_checksums(const Target *target)
{
	SqlResult *maps = store_run("SELECT DISTINCT value_map FROM winnow._mapping "
	                            "WHERE target = $1 AND value_map IS NOT NULL",
	                            ARGS(arg_text(target->name)));
	List *pairs = NIL;

	for (int i = 0; i < maps->nrows; i++)
	{
		char *name = sql_text(maps, i, "value_map");
		uint64 sum = 0;

		sql_each(psprintf("SELECT legacy, target FROM %s",
		                  relation_qualified(value_map_relation(name, target))),
		         NIL, sum_entry, &sum);
		pairs = lappend(lappend(pairs, name), checksum_text(sum));
	}
	return pairs;
}

/* Gathers a target's definitions. */
Definitions *
definitions_gather(const Target *target, MemoryContext memory)
{
	Persona persona = definitions_enter();
	SqlResult *row = store_run(
		"SELECT items, encode(sha256(convert_to(items::text, getdatabaseencoding())), 'hex') AS hash FROM ("
		"  SELECT jsonb_agg(jsonb_build_object('kind', kind, 'scope', scope, 'name', name, 'definition', "
		"    jsonb_strip_nulls(definition || jsonb_build_object('entries', "
		"      CASE kind WHEN 'value_map' THEN jsonb_object($2) -> name END))) "
		"    ORDER BY rank, scope COLLATE \"C\", position, name COLLATE \"C\", kind) AS items "
		"  FROM winnow._definitions($1)) AS gathered",
		ARGS(arg_text(target->name), arg_list(value_map_checksums(target))));
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Definitions *definitions = palloc0(sizeof(Definitions));
	bool isnull;

	definitions->hash = sql_text(row, 0, "hash");
	definitions->items = datumCopy(sql_datum(row, 0, "items", &isnull), false, -1);
	MemoryContextSwitchTo(caller);
	persona_leave(persona);
	return definitions;
}

/* Stores a run's definitions. The lock keeps a purge from taking them before the run commits. */
void
definitions_store(const Definitions *definitions)
{
	SqlArg hash = arg_text(definitions->hash);

	if (store_run("SELECT FROM winnow._definition WHERE hash = $1 FOR KEY SHARE", ARGS(hash))
	        ->nrows == 0)
		store_run("INSERT INTO winnow._definition VALUES ($1, $2) ON CONFLICT DO NOTHING",
		          ARGS(hash, arg_datum(JSONBOID, definitions->items)));
}
