/* The sums of one control total. A group's lines are named like "amount by region: north". */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"

#include "pg/render.h"
#include "pg/text.h"
#include "report/evidence/evidence.h"
#include "report/evidence/total_sums.h"

#define MAX_GROUPS 1000

/* Longer values are told apart by their start. */
#define GROUP_NAME_BYTES 200

static const char *const fate_names[] = {"read",   "added",    "deleted",   "moved",
                                         "merged", "rejected", "unchanged", "loaded"};

struct TotalSums
{
	const char *name;
	MemoryContext memory;
	Renderer *renderer; /* NULL without groups */
	HTAB *by_value;
	List *all; /* of Sums */
};

typedef struct GroupSums
{
	uint64 hash; /* of its value */
	Sums sums;
} GroupSums;

TotalSums *
total_sums_create(const char *name, Oid group_type)
{
	TotalSums *sums = palloc(sizeof(TotalSums));
	HASHCTL control = {
		.keysize = sizeof(uint64), .entrysize = sizeof(GroupSums), .hcxt = CurrentMemoryContext};

	*sums = (TotalSums){.name = name, .memory = CurrentMemoryContext};
	if (OidIsValid(group_type))
	{
		sums->renderer = renderer_create(desc_of("value", group_type, NULL), 1);
		sums->by_value =
			hash_create("winnow groups", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	else
	{
		sums->all = list_make1(palloc0(sizeof(Sums)));
		((Sums *) linitial(sums->all))->name = name;
	}
	return sums;
}

static void
start_group(TotalSums *sums, GroupSums *group, const char *value)
{
	MemoryContext caller = MemoryContextSwitchTo(sums->memory);

	group->sums = (Sums){.name = psprintf("%s: %s", sums->name, value)};
	sums->all = lappend(sums->all, &group->sums);
	MemoryContextSwitchTo(caller);
}

Sums *
total_sums_find(TotalSums *sums, Datum value, bool isnull)
{
	Span name = {0};
	uint64 hash;
	GroupSums *group;
	bool found;

	if (sums->renderer == NULL)
		return linitial(sums->all);
	if (!isnull)
	{
		const text *rendered = render_value(sums->renderer, 0, value);

		name = span_trim((Span){VARDATA_ANY(rendered), (int) VARSIZE_ANY_EXHDR(rendered)});
	}
	if (name.length == 0)
		name = span_of("(blank)");
	else if (name.length > GROUP_NAME_BYTES)
		name = span_of(text_shorten(pnstrdup(name.data, name.length), GROUP_NAME_BYTES));
	hash = hash_bytes_extended((const unsigned char *) name.data, (int) name.length, 0);
	group = hash_search(sums->by_value, &hash, HASH_ENTER, &found);
	if (!found)
		start_group(sums, group, pnstrdup(name.data, name.length));
	if (list_length(sums->all) > MAX_GROUPS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("the total \"%s\" has more than %d groups", sums->name, MAX_GROUPS),
		        errhint("Group it by a column that has fewer values."));
	return &group->sums;
}

/*
 * What rules did to amounts is the difference between those that came and those that have a fate.
 */
static void
report_sums(const Sums *sums, const Input *input, bool sees_stage)
{
	Datum fixed = DirectFunctionCall2(numeric_sub, sum_value(&sums->of[AFTER_FIX]),
	                                  sum_value(&sums->of[BEFORE_FIX]));
	Datum adjusted = DirectFunctionCall1(numeric_uminus, fixed);

	totals_add_line(input, sums->name, "fixed", sees_stage ? fixed : 0, 0);
	for (int fate = 0; fate < FATE_COUNT; fate++)
	{
		Datum amount = sum_value(&sums->of[fate]);

		if (fate == FATE_MERGED && input->record.counts.merged == 0)
			continue;
		adjusted =
			DirectFunctionCall2(fate <= FATE_ADDED ? numeric_sub : numeric_add, adjusted, amount);
		totals_add_line(input, sums->name, fate_names[fate],
		                sees_stage || fate > FATE_MOVED ? amount : 0, sums->of[fate].unreadable);
	}
	totals_add_line(input, sums->name, "adjusted", sees_stage ? adjusted : 0, 0);
}

void
total_sums_report(const TotalSums *sums, const Input *input, bool sees_stage)
{
	ListCell *cell;

	foreach (cell, sums->all)
		report_sums(lfirst(cell), input, sees_stage);
}
