/* winnow.check_document */
#include "postgres.h"

#include "lib/ilist.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "check/document.h"
#include "check/template.h"
#include "pg/args.h"
#include "pg/text.h"

/*
 * Compiled lists are kept for the session, as a constraint or trigger is set up anew for each
 * statement.
 */
#define KEPT_LISTS 32

typedef struct CompiledList
{
	dlist_node link;
	MemoryContext memory;
	Jsonb *source;
	bool full_path;
	DocumentNode *tree; /* NULL for an empty list */
	Template **messages;
	List *warnings;
} CompiledList;

/* A fault, in the words of the error document. */
typedef struct Entry
{
	int order;    /* of its check */
	int sequence; /* of the walk */
	const char *error;
	const char *reason;
	const char *trace;
} Entry;

typedef struct Verdict
{
	const CompiledList *list;
	MemoryContext memory;
	bool standard_errors;
	List *entries;
} Verdict;

static const char *const kind_titles[] = {"Required", "Type",      "Pattern",   "Minimum",
                                          "Maximum",  "MinLength", "MaxLength", "Enum"};

/* The most recently used comes first. */
static dlist_head kept_lists = DLIST_STATIC_INIT(kept_lists);
static int kept_count;

/* Parses a check's message, which can quote the value and its path. */
static Template *
compile_message(const CheckDef *check)
{
	Template *message = template_parse(check);
	ListCell *cell;

	foreach (cell, message->names)
		if (strcmp(lfirst(cell), "value") != 0 && strcmp(lfirst(cell), "path") != 0)
			check_refuse(check, ERRCODE_INVALID_PARAMETER_VALUE,
			             psprintf("a message that quotes \"%s\"", (char *) lfirst(cell)),
			             "It can quote {value} and {path}.");
	return message;
}

/* Compiles a list in a memory context of its own. */
static CompiledList *
compile_list(Jsonb *source, bool full_path)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow checks", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	CompiledList *list = palloc0(sizeof(CompiledList));
	List *checks;
	ListCell *cell;

	list->memory = memory;
	list->source = DatumGetJsonbPCopy(PointerGetDatum(source));
	list->full_path = full_path;
	checks = checks_from_json(list->source, NIL, &list->warnings);
	list->messages = palloc0(sizeof(Template *) * list_length(checks));
	foreach (cell, checks)
	{
		CheckDef *check = lfirst(cell);

		if (check == NULL)
			continue;
		if (check->filter != NULL || check->kind > CHECK_ENUM)
			check_refuse(check, ERRCODE_FEATURE_NOT_SUPPORTED,
			             psprintf("%s, which only a table can have",
			                      check->filter
			                          ? "a filter"
			                          : psprintf("the kind %s", check_kind_names[check->kind])),
			             NULL);
		check->full_path |= full_path;
		list->tree = document_add(list->tree, check, check->path, foreach_current_index(cell));
		if (check->message != NULL)
			list->messages[foreach_current_index(cell)] = compile_message(check);
	}
	MemoryContextSwitchTo(caller);
	return list;
}

/* The compiled form of a list, which lasts until the next call. */
static const CompiledList *
find_list(Jsonb *source, bool full_path)
{
	CompiledList *list;
	dlist_iter each;

	dlist_foreach (each, &kept_lists)
	{
		list = dlist_container(CompiledList, link, each.cur);
		if (list->full_path == full_path && VARSIZE(list->source) == VARSIZE(source) &&
		    memcmp(list->source, source, VARSIZE(source)) == 0)
		{
			dlist_move_head(&kept_lists, &list->link);
			return list;
		}
	}
	list = compile_list(source, full_path);
	MemoryContextSetParent(list->memory, TopMemoryContext);
	dlist_push_head(&kept_lists, &list->link);
	if (kept_count < KEPT_LISTS)
		kept_count++;
	else
	{
		CompiledList *oldest = dlist_tail_element(CompiledList, link, &kept_lists);

		dlist_delete(&oldest->link);
		MemoryContextDelete(oldest->memory);
	}
	return list;
}

/* A fault in its check's own words. */
static char *
fill_message(const Template *message, const Fault *fault, char *path)
{
	Span text = fault->value ? json_text(fault->value) : (Span){NULL, 0};
	List *values = NIL;
	ListCell *cell;

	foreach (cell, message->names)
		values = lappend(values, strcmp(lfirst(cell), "path") == 0 ? path
		                         : text.data ? pnstrdup(text.data, text.length)
		                                     : NULL);
	return template_fill(message, values);
}

/* Adds a copy of an entry to the verdict. */
static void
keep_entry(Verdict *verdict, const Entry *entry)
{
	MemoryContext caller = MemoryContextSwitchTo(verdict->memory);
	Entry *kept = palloc(sizeof(Entry));

	*kept = (Entry){entry->order, entry->sequence, pstrdup(entry->error), NULL, NULL};
	if (verdict->standard_errors)
	{
		kept->reason = pstrdup(entry->reason);
		kept->trace = pstrdup(entry->trace);
	}
	verdict->entries = lappend(verdict->entries, kept);
	MemoryContextSwitchTo(caller);
}

/*
 * Puts a fault into words. One that is only a warning is given as one, and leaves the document
 * valid.
 */
static void
note_fault(const Fault *fault, void *arg)
{
	Verdict *verdict = arg;
	const Predicate *predicate = fault->check->predicate;
	const CheckDef *check = predicate->check;
	const Template *message = verdict->list->messages[fault->check->number];
	Entry *entry = palloc(sizeof(Entry));
	char *path = fault_path(fault);

	entry->order = fault->check->number + (check->kind == CHECK_TYPE ? PG_INT32_MAX / 2 : 0);
	entry->sequence = list_length(verdict->entries);
	entry->error = entry->reason = fault_explain(fault);
	if (fault->value != NULL)
	{
		entry->error = psprintf("%s: %s", path, entry->error);
		entry->reason = psprintf("%s, Source path: %s, Constraint: %s=%s", entry->error,
		                         fault->check->path, kind_titles[check->kind],
		                         check->kind == CHECK_REQUIRED ? "true"
		                         : check->kind == CHECK_TYPE   ? value_type_names[predicate->type]
		                                                     : span_shorten(span_of(check->value)));
	}
	if (message != NULL)
		entry->error = fill_message(message, fault, path);
	else if (check->label != NULL)
		entry->error = psprintf("%s: %s", check->label, entry->error);
	entry->trace =
		psprintf("Label: %s, Check: %s%s, Path: %s", check->label ? check->label : check->title,
	             check->name, check->code ? psprintf(", Code: %s", check->code) : "", path);
	if (check->severity == SEVERITY_WARNING)
		ereport(WARNING, errcode(ERRCODE_CHECK_VIOLATION), errmsg_internal("%s", entry->error));
	else
		keep_entry(verdict, entry);
}

/* Orders faults as their checks are listed, but with types last. */
static int
compare_entries(const ListCell *a, const ListCell *b)
{
	const Entry *one = lfirst(a);
	const Entry *other = lfirst(b);

	return one->order != other->order ? one->order - other->order : one->sequence - other->sequence;
}

/* Adds a key to an object. */
static void
push_key(JsonbParseState **state, char *key)
{
	pushJsonbValue(state, WJB_KEY, &(JsonbValue){jbvString, {.string = {(int) strlen(key), key}}});
}

/* Adds a member whose value is some lines, joined. */
static void
push_lines(JsonbParseState **state, char *key, const List *lines, const char *separator)
{
	char *text = strings_join(lines, separator);

	push_key(state, key);
	pushJsonbValue(state, WJB_VALUE,
	               &(JsonbValue){jbvString, {.string = {(int) strlen(text), text}}});
}

/* The error document. */
static Jsonb *
describe_faults(List *entries, Jsonb *original, bool standard_errors)
{
	JsonbParseState *state = NULL;
	JsonbValue document;
	List *errors = NIL;
	List *reasons = NIL;
	List *traces = NIL;
	ListCell *cell;

	list_sort(entries, compare_entries);
	foreach (cell, entries)
	{
		const Entry *entry = lfirst(cell);

		errors = lappend(errors, unconstify(char *, entry->error));
		reasons = lappend(reasons, unconstify(char *, entry->reason));
		traces = lappend(traces, unconstify(char *, entry->trace));
	}
	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	push_lines(&state, "error", errors, "; ");
	if (standard_errors)
	{
		push_lines(&state, "reason", reasons, "\n");
		push_lines(&state, "stacktrace", traces, "\n");
	}
	push_key(&state, "original");
	pushJsonbValue(&state, WJB_VALUE, json_root(original, &document));
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

/* winnow.check_document(document, checks, full_path, standard_errors) */
SQL_FUNCTION(winnow_check_document)
{
	Verdict verdict = {.memory = CurrentMemoryContext,
	                   .standard_errors = call_bool(fcinfo, 3, false)};
	Jsonb *document;

	call_require(fcinfo, 1);
	verdict.list = find_list(PG_GETARG_JSONB_P(1), call_bool(fcinfo, 2, false));
	/* Once for each statement, and not for each row. */
	if (fcinfo->flinfo->fn_extra == NULL)
		checks_warn(verdict.list->warnings);
	fcinfo->flinfo->fn_extra = &kept_lists;
	if (PG_ARGISNULL(0) || verdict.list->tree == NULL)
		PG_RETURN_NULL();
	document = PG_GETARG_JSONB_P(0);
	document_validate(verdict.list->tree, document, note_fault, &verdict);
	if (verdict.entries == NIL)
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(describe_faults(verdict.entries, document, verdict.standard_errors));
}
