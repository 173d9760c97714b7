/*
 * Which of a row's columns its table's BEFORE triggers have to do with. PL/pgSQL can reach the row
 * only by the name NEW, so the words of a function such as this one are proof enough:
 *
 *     BEGIN NEW.updated_at = now(); RETURN NEW; END
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "parser/scanner.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/triggers.h"
#include "pg/relation.h"
#include "pg/text.h"

/* The server promises these numbers in parser/scanner.h. */
#define TOKEN_NAME 258
#define TOKEN_ESCAPED_NAME 259

/* A function with one of these words may write to a table, or hide a name. */
static const char *const opaque_words[] = {"insert",   "update",  "delete",  "merge",
                                           "truncate", "perform", "execute", "call",
                                           "create",   "do",      "U&"};

/* Functions written in C that set only the column which their first argument names. */
static const char *const one_column_functions[] = {"moddatetime", "insert_username",
                                                   "tsvector_update_trigger_byid",
                                                   "tsvector_update_trigger_bycolumn"};

static bool
is_one_of(const char *word, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(word, words[i]) == 0)
			return true;
	return false;
}

/* A function's names, keywords and single marks. Any other token is an empty string. */
static List *
split_words(const char *source)
{
	static const ScanKeywordList no_keywords = {0};
	core_yy_extra_type state;
	core_yyscan_t scanner = scanner_init(source, &state, &no_keywords, NULL);
	List *words = NIL;
	core_YYSTYPE value;
	YYLTYPE location;

	for (int token; (token = core_yylex(&value, &location, scanner)) != 0;)
		if (token == TOKEN_NAME)
			words = lappend(words, value.str);
		else if (token == TOKEN_ESCAPED_NAME)
			words = lappend(words, "U&");
		else
			words = lappend(words, token <= CHAR_MAX ? psprintf("%c", token) : "");
	scanner_finish(scanner);
	return words;
}

static bool
word_is(const List *words, int position, const char *word)
{
	return position >= 0 && position < list_length(words) &&
	       strcmp(list_nth(words, position), word) == 0;
}

/*
 * Adds each name that follows "NEW.". False if the row is used whole, but to compare or return it.
 */
static bool
find_fields(const char *source, List **names)
{
	List *words = split_words(source);

	for (int i = 0; i < list_length(words); i++)
	{
		if (is_one_of(list_nth(words, i), opaque_words, lengthof(opaque_words)) ||
		    (word_is(words, i, "return") &&
		     !(word_is(words, i + 1, "new") && word_is(words, i + 2, ";"))))
			return false;
		if (!word_is(words, i, "new") || word_is(words, i - 1, "return") ||
		    word_is(words, i + 1, "is") || word_is(words, i - 2, "distinct"))
			continue;
		if (!word_is(words, i + 1, ".") || i + 2 == list_length(words))
			return false;
		*names = lappend(*names, list_nth(words, i + 2));
	}
	return true;
}

/* Adds the names of the columns that a function has to do with. False if those are not known. */
static bool
find_names_in_function(const char *language, const char *source, const char *argument, List **names)
{
	if (strcmp(language, "plpgsql") == 0)
		return find_fields(source, names);
	if ((strcmp(language, "c") != 0 && strcmp(language, "internal") != 0) || argument == NULL ||
	    !is_one_of(source, one_column_functions, lengthof(one_column_functions)))
		return false;
	*names = lappend(*names, pstrdup(argument));
	return true;
}

static bool
find_names(const Trigger *trigger, List **names)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(trigger->tgfoid));
	bool isnull;
	Oid language;
	const char *source;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", trigger->tgfoid);
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	source = TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull));
	ReleaseSysCache(tuple);
	return find_names_in_function(get_language_name(language, false), source,
	                              trigger->tgnargs > 0 ? trigger->tgargs[0] : NULL, names);
}

static bool
fires_before_write(int16 type, bool on_update)
{
	return TRIGGER_FOR_ROW(type) && TRIGGER_FOR_BEFORE(type) &&
	       (TRIGGER_FOR_INSERT(type) || (on_update && TRIGGER_FOR_UPDATE(type)));
}

static bool
find_names_in_part(Relation part, bool on_update, List **names)
{
	TriggerDesc *triggers = CopyTriggerDesc(part->trigdesc);

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (fires_before_write(trigger->tgtype, on_update) &&
		    trigger->tgenabled != TRIGGER_DISABLED && !find_names(trigger, names))
			return false;
	}
	return true;
}

bool
triggers_find_columns(Relation table, bool on_update, List **columns)
{
	Oid relid = RelationGetRelid(table);
	List *names = NIL;
	bool is_proven = true;
	ListCell *cell;

	foreach (cell, table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
	                   ? find_all_inheritors(relid, AccessShareLock, NULL)
	                   : list_make1_oid(relid))
	{
		Relation part = table_open(lfirst_oid(cell), NoLock);

		is_proven = is_proven && find_names_in_part(part, on_update, &names);
		table_close(part, NoLock);
	}
	foreach (cell, names)
		if (desc_find(RelationGetDescr(table), lfirst(cell)) >= 0)
			*columns =
				list_append_unique_int(*columns, desc_find(RelationGetDescr(table), lfirst(cell)));
	return is_proven;
}

bool
triggers_spare_remote(const RemoteTable *table, bool on_update, const List *column_names)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, table->before_triggers)
	{
		const RemoteTrigger *trigger = lfirst(cell);

		if (fires_before_write(trigger->type, on_update) &&
		    !find_names_in_function(trigger->language, trigger->source, trigger->argument, &names))
			return false;
	}
	foreach (cell, column_names)
	{
		const char *name = table->columns[get_attnum(table->relid, lfirst(cell)) - 1].name;

		if (name != NULL && strings_find(names, name) >= 0)
			return false;
	}
	return true;
}
