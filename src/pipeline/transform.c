/* The transform: the one loop over row-local rules, and the push. */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"

#include "catalog/mapping.h"
#include "check/key_of.h"
#include "check/source_keys.h"
#include "ledger/place.h"
#include "pg/compat.h"
#include "pipeline/observer.h"
#include "pipeline/transform.h"
#include "pipeline/unmapped.h"

/* The server moves no value of this size or less out of its row. */
#define LARGEST_INLINE MAXALIGN(TOAST_POINTER_SIZE)

Push *
push_create(RulePlan *plan, const Stage *stage, const List *skip, LOCKMODE lock,
            MemoryContext steps)
{
	Push *push = palloc0(sizeof(Push));

	push->skipped_checks = skip;
	push->binding = binding_create(stage->source, lock);
	binding_choose_key(push->binding);
	push->mappings = mappings_get(stage->source);
	push->value_maps = unmapped_prepare(push->binding, push->mappings);
	push->translator = translator_create(push->binding);
	push->validator = validator_create(push->binding, skip);
	push->checks = set_checks_create(push->binding, push->validator);
	push->context = CreateStandaloneExprContext();
	plan_push(plan, stage, push->binding->fields, validator_why_not_local(push->validator), steps);
	if (plan->errors == NULL && !mappings_reject_errors(push->mappings))
		return push;
	plan_guarded_push(plan, stage, push->binding->fields, mappings_reject_errors(push->mappings));
	push->guarded = guarded_push_create(stage, push->binding, push->mappings);
	return push;
}

void
push_check(const Push *push, const Chunk *pushed, Chunk *typed, FindingSink *sink)
{
	place_enter("rule", "push");
	if (push->guarded != NULL)
		sink = guarded_push_filter(push->guarded, sink);
	sink = unmapped_check(push->value_maps, pushed, sink);
	if (push->checks->source_keys != NULL)
		push->checks->source_keys->pushed = pushed;
	pushed = translate_keys(push->translator, pushed, &sink);
	validator_check_chunk(push->validator, pushed, typed, sink);
}

void
transform_begin(const Transform *transform)
{
	ListCell *cell;

	foreach (cell, transform->rules)
		row_view_begin(((PlannedRule *) lfirst(cell))->local->view);
	if (transform->view != NULL)
		row_view_begin(transform->view);
}

void
transform_end(const Transform *transform)
{
	ListCell *cell;

	foreach (cell, transform->rules)
	{
		PlannedRule *planned = lfirst(cell);

		place_enter("rule", planned->step->name);
		deadline_start(&planned->deadline);
		row_rule_finish(planned->local);
		deadline_stop(&planned->deadline);
	}
	place_leave();
	if (transform->view != NULL)
		row_view_end(transform->view);
}

void
transform_hash(const Transform *transform, RowForms *rows)
{
	const Chunk *read = rows->read;
	MemoryContext caller;
	SavedUserContext saved_user;

	if (read == NULL)
		return;
	rows->hashes.checksums = checksum_chunk(read);
	if (transform->digester == NULL)
		return;
	saved_user = render_settings_enter();
	caller = MemoryContextSwitchTo(read->memory);
	for (int row = 0; row < read->nrows; row++)
		rows->hashes.digests[row] =
			render_digest(transform->digester, chunk_values(read, row), chunk_nulls(read, row), 0);
	MemoryContextSwitchTo(caller);
	user_context_leave(saved_user);
}

void
transform_rules(const Transform *transform, int first, int end, Chunk *staged, bool is_observed)
{
	for (int i = first; i < end; i++)
	{
		PlannedRule *planned = list_nth(transform->rules, i);
		Observer *observer = is_observed ? planned->observer : NULL;

		place_enter("rule", planned->step->name);
		chunk_compact(staged);
		observer_chunk_begin(observer, staged);
		deadline_start(&planned->deadline);
		row_rule_apply(planned->local, transform->stage, staged, transform->errors);
		deadline_stop(&planned->deadline);
		observer_chunk_end(observer, staged);
	}
	place_leave();
}

void
transform_push(const Transform *transform, const RowForms *rows, FindingSink *sink)
{
	place_enter("rule", "push");
	if (transform->push->guarded != NULL)
		guarded_push_rows(transform->push->guarded, transform->view, transform->errors,
		                  rows->staged, rows->pushed);
	else
		push_rows(transform->view, transform->push->context, rows->staged, rows->pushed);
	push_check(transform->push, rows->pushed, rows->typed, sink);
	place_leave();
}

void
transform_form(const Transform *transform, Chunk *staged)
{
	Size cells = (Size) staged->nrows * staged->width;
	bool *nulls = staged->nulls;

	staged->nulls = memcpy(MemoryContextAlloc(staged->memory, cells), nulls, cells);
	for (int column = -1; (column = bms_next_member(transform->unstaged, column)) >= 0;)
		for (Size cell = column; cell < cells; cell += staged->width)
			staged->nulls[cell] = true;
	chunk_form(staged, staged->desc);
	staged->nulls = nulls;
}

/* An upper bound on the size of a row in a table, once its long values are out of line. */
static Size
stored_size(const Chunk *chunk, int row)
{
	Size size = MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(chunk->width));

	for (int i = 0; i < chunk->width; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(chunk->desc, i);
		const char *value = DatumGetPointer(chunk_values(chunk, row)[i]);

		if (chunk_nulls(chunk, row)[i])
			continue;
		if (attr->attlen > 0)
			size = att_align_nominal(size, attr->attalign) + attr->attlen;
		else if (VARATT_IS_EXTERNAL(value) || VARSIZE_ANY_EXHDR(value) >= LARGEST_INLINE)
			size += LARGEST_INLINE;
		else
			size += VARHDRSZ_SHORT + VARSIZE_ANY_EXHDR(value);
	}
	return MAXALIGN(size);
}

void
transform_reject_wide(Chunk *staged, FindingSink *sink)
{
	int kept = 0;

	if (staged->width * (LARGEST_INLINE + MAXIMUM_ALIGNOF) < MaxHeapTupleSize)
		return;
	for (int row = 0; row < staged->nrows; row++)
	{
		Size size = stored_size(staged, row);

		if (size <= MaxHeapTupleSize)
		{
			chunk_copy_row(staged, kept++, staged, row);
			continue;
		}
		sink->add(sink,
		          &(Finding){chunk_row_number(staged, row), SEVERITY_ERROR, "row_size", NULL,
		                     "size", NULL, NULL,
		                     psprintf("the row's values take %zu bytes as text, but a row of the "
		                              "stage table holds at most %zu",
		                              size, (Size) MaxHeapTupleSize)});
	}
	staged->nrows = kept;
}
