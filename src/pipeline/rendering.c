/* Looking at rows under the settings in which their values are kept as text. */
#include "postgres.h"

#include "pipeline/input.h"
#include "pipeline/rendering.h"

/* Takes the settings under which values are kept as text that reads back exactly. */
SavedUserContext
rendering_enter(const Source *source)
{
	const Input *input = context_current() ? context_current()->state.current : NULL;
	bool has_settings = input != NULL && input->source == source;
	SavedUserContext saved_user;

	if (has_settings)
		return render_settings_enter();
	saved_user = unit_enter_source(source->target, source);
	render_settings_enter(); /* the outer user_context_leave ends both */
	return saved_user;
}

/* Calls a function on a chunk, under those settings and in the chunk's memory. */
void
rendering_visit(const Source *source, const Chunk *chunk, ChunkFunction function, void *arg)
{
	MemoryContext caller = MemoryContextSwitchTo(chunk->memory);
	SavedUserContext saved_user = rendering_enter(source);

	function(chunk, arg);
	user_context_leave(saved_user);
	MemoryContextSwitchTo(caller);
}

/* Does so for each chunk of a stream, which is read under the run's own settings. */
void
rendering_walk(const Source *source, RowStream *rows, TupleDesc desc, ChunkFunction function,
               void *arg)
{
	Chunk *chunk = chunk_create(desc);

	while (rows->next(rows, chunk))
		rendering_visit(source, chunk, function, arg);
	chunk_free(chunk);
}
