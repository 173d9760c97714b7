/* Taking the new files of a folder on the server. The folder is only read. */
#include "postgres.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "catalog/pg_authid.h"
#include "common/string.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/memutils.h"

#include "pg/args.h"
#include "pg/subtransaction.h"
#include "source/fault.h"
#include "source/send.h"
#include "source/window.h"

/* A file that changed this lately may still be being written. */
#define DEFAULT_SETTLE_SECONDS 2.0
#define MAX_WAIT_SECONDS 3

/* The arguments of winnow.collect. */
enum
{
	ARG_SCOPE,
	ARG_FOLDER,
	ARG_PATTERN,
	ARG_SETTLE
};

typedef struct FoundFile
{
	char *name;
	char *path;
	char *key;   /* the path as text */
	char *stamp; /* changes when the file does */
	time_t modified;
} FoundFile;

/* What uploaders call a file until it is whole. */
static const char *const unfinished_endings[] = {".tmp", ".part", ".filepart", ".partial"};

/* Looks at a file. False unless it is an ordinary one with something in it. */
static bool
look_at(FoundFile *file)
{
	struct stat status;

	if (stat(file->path, &status) != 0)
	{
		if (errno != ENOENT)
			ereport(ERROR, errcode_for_file_access(),
			        errmsg("could not stat file \"%s\": %m", file->key));
		return false;
	}
	/* A time that was copied from a clock ahead of ours must not hold a file back. */
	file->modified = Min(status.st_mtime, status.st_ctime);
	file->stamp = psprintf("%lld bytes at %lld, %lld", (long long) status.st_size,
	                       (long long) status.st_mtime, (long long) status.st_ctime);
	return S_ISREG(status.st_mode) && status.st_size > 0;
}

/* Is a file as it was when it was last looked at? */
static bool
is_unchanged(const FoundFile *file)
{
	FoundFile now = *file;

	return look_at(&now) && strcmp(now.stamp, file->stamp) == 0;
}

/* Is this the name of a file to take? */
static bool
is_wanted(const char *name, const char *pattern)
{
	for (size_t i = 0; i < lengthof(unfinished_endings); i++)
		if (pg_str_endswith(name, unfinished_endings[i]))
			return false;
	return fnmatch(pattern, name, FNM_PERIOD) == 0;
}

/* Orders files as they arrived. */
static int
compare_arrival(const ListCell *a, const ListCell *b)
{
	const FoundFile *left = lfirst(a);
	const FoundFile *right = lfirst(b);

	if (left->modified != right->modified)
		return left->modified < right->modified ? -1 : 1;
	return strcmp(left->name, right->name);
}

/* Forgets the files that have left a folder, so that a purge may forget their bytes. */
static void
forget_others(const Source *source, const char *folder, const List *names)
{
	store_run_over(
		"DELETE FROM winnow._collected WHERE (target, source) = ($1, $2) AND path IN ("
		"  SELECT path FROM winnow._collected WHERE (target, source) = ($1, $2) AND starts_with(path, $3) "
		"  AND strpos(substr(path, length($3) + 1), '/') = 0 EXCEPT SELECT $3 || unnest($4::text[]))",
		ARGS(arg_text(source->target->name), arg_text(source->name),
	         arg_text(psprintf("%s/", folder)), arg_list(names)),
		NIL);
}

/* The folder's files that are new or have changed, oldest first. */
static List *
find_new_files(const Source *source, const char *folder, const char *pattern)
{
	DIR *entries = AllocateDir(folder);
	const struct dirent *entry;
	List *names = NIL;
	List *files = NIL;

	while ((entry = ReadDir(entries, folder)) != NULL)
	{
		FoundFile *file;

		names = lappend(names, bytes_as_text(span_of(entry->d_name)));
		if (!is_wanted(entry->d_name, pattern))
			continue;
		file = palloc(sizeof(FoundFile));
		file->name = llast(names);
		file->path = psprintf("%s/%s", folder, entry->d_name);
		file->key = psprintf("%s/%s", folder, file->name);
		if (look_at(file) &&
		    store_run(
				"SELECT FROM winnow._collected WHERE (target, source, path, stamp) = ($1, $2, $3, $4)",
				ARGS(arg_text(source->target->name), arg_text(source->name), arg_text(file->key),
		             arg_text(file->stamp)))
		            ->nrows == 0)
			files = lappend(files, file);
	}
	FreeDir(entries);
	forget_others(source, folder, names);
	list_sort(files, compare_arrival);
	return files;
}

/* Has a file been left alone for long enough? A short time is waited for, once for all files. */
static bool
has_settled(const FoundFile *file, double settle, time_t started)
{
	/* A file server's clock may be ahead of ours. */
	double due = (double) (file->modified > started + 1 ? started : file->modified) + settle;

	if (due > (double) started + MAX_WAIT_SECONDS)
		return false;
	while ((double) time(NULL) < due)
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(100000);
	}
	return is_unchanged(file);
}

/* Copies a file into a batch. */
static void
copy_file(const FoundFile *file, int64 batch_id)
{
	FILE *stream = AllocateFile(file->path, PG_BINARY_R);
	char *part = palloc(BATCH_PART_BYTES);
	size_t length;

	if (stream == NULL)
		ereport(ERROR, errcode_for_file_access(),
		        errmsg("could not open file \"%s\": %m", file->key));
	while ((length = fread(part, 1, BATCH_PART_BYTES, stream)) > 0)
		batch_append(batch_id, (Span){part, (int) length});
	if (ferror(stream))
		ereport(ERROR, errcode_for_file_access(),
		        errmsg("could not read file \"%s\": %m", file->key));
	FreeFile(stream);
	if (!is_unchanged(file))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		        errmsg("file \"%s\" changed while it was read", file->key),
		        errhint("Nothing was taken. Collect again, with a longer settle if this recurs."));
}

typedef struct Ending
{
	Batch *batch;
	List *batches;
} Ending;

static bool
end_batch(void *arg)
{
	Ending *ending = arg;

	ending->batches =
		send_end(ending->batch, (Content){.batch_id = ending->batch->id}, DUPLICATES_SKIP);
	return true;
}

static void
note_taken(const Source *source, const FoundFile *file, const List *batches)
{
	List *ids = NIL;
	ListCell *cell;

	foreach (cell, batches)
		ids = lappend(ids, psprintf(INT64_FORMAT, ((const Batch *) lfirst(cell))->first_id));
	store_run(
		"INSERT INTO winnow._collected VALUES ($1, $2, $3, $4, $5::bigint[]) "
		"ON CONFLICT (target, source, path) DO UPDATE SET stamp = $4, batch_ids = excluded.batch_ids",
		ARGS(arg_text(source->target->name), arg_text(source->name), arg_text(file->key),
	         arg_text(file->stamp), arg_list(ids)));
}

/*
 * Sends a file, and returns its batches. A damaged archive must not hold up the folder, so it
 * becomes a batch as it is, which the run cancels.
 */
static List *
take_file(const Source *source, const FoundFile *file)
{
	const SqlArg none = {JSONBOID, 0, true};
	Ending ending = {send_begin(source, file->name, none, none, NULL), NIL};
	ErrorData *error;

	copy_file(file, ending.batch->id);
	error = subtransaction_try(end_batch, &ending);
	if (error != NULL && fault_of_error(error) == NULL)
		ReThrowError(error);
	if (error != NULL)
		ending.batches = list_make1(
			send_end_as_is(ending.batch, (Content){.batch_id = ending.batch->id}, DUPLICATES_SKIP));
	note_taken(source, file, ending.batches);
	return ending.batches;
}

static void
return_batches(FunctionCallInfo fcinfo, const Source *source, const List *batches)
{
	ListCell *cell;

	foreach (cell, batches)
	{
		const Batch *batch = lfirst(cell);

		if (batch->id != 0)
			call_return_row(fcinfo, ARGS(arg_int(batch->id), arg_text(batch->name)));
		else
			ereport(NOTICE,
			        errmsg("skipping \"%s\": source \"%s\" has been sent the same bytes before",
			               batch->name, source->scope));
	}
}

/* winnow.collect */
SQL_FUNCTION(winnow_collect)
{
	Source *source = send_source(call_required_text(fcinfo, ARG_SCOPE));
	char *folder = call_required_text(fcinfo, ARG_FOLDER);
	double settle =
		PG_ARGISNULL(ARG_SETTLE) ? DEFAULT_SETTLE_SECONDS : call_seconds(fcinfo, ARG_SETTLE);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow collect", ALLOCSET_DEFAULT_SIZES);
	time_t started = time(NULL);
	ListCell *cell;

	if (!has_privs_of_role(GetUserId(), ROLE_PG_READ_SERVER_FILES))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to read files on the server"),
			errdetail("Only roles with the privileges of \"pg_read_server_files\" may collect."),
			errhint("winnow.add_batch and \"winnow load\" send a file from the client."));
	InitMaterializedSRF(fcinfo, 0);
	canonicalize_path(folder);
	foreach (cell, find_new_files(source, folder, call_required_text(fcinfo, ARG_PATTERN)))
	{
		const FoundFile *file = lfirst(cell);
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		if (has_settled(file, settle, started))
			return_batches(fcinfo, source, take_file(source, file));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	PG_RETURN_VOID();
}
