/* Sending files. Their bytes go as they are: the server unpacks and reads them. */
#include "cli/input.h"
#include "cli/progress.h"
#include "cli/upload.h"

#define PART_BYTES (256 * 1024)
#define MEGABYTE 1e6

void
upload_begin(bool is_kept)
{
	PGresult *made;

	execute("BEGIN", NO_PARAMS);
	if (query_value("SELECT 1 FROM pg_extension WHERE extname = 'pg_winnow'", NO_PARAMS) != NULL)
		return;
	made = query_or_error("CREATE EXTENSION pg_winnow", NO_PARAMS, NULL);
	if (result_has_state(made, "42501"))
		fail(EXIT_FAILED, "this database does not have the extension pg_winnow",
		     "Have a superuser run CREATE EXTENSION pg_winnow in it.");
	result_require(made);
	if (is_kept)
		tell("notice", "creating the extension pg_winnow in this database");
}

/* Shows how far a file has been sent. Its lines are what the run's progress is measured by. */
static void
note_progress(Upload *upload, const Input *input, const char *part, int length)
{
	const char *end = part + length;

	if (!progress_is_shown())
		return;
	if (memchr(part, '\0', length) == NULL)
		for (const char *at = part; (at = memchr(at, '\n', end - at)) != NULL; at++)
			upload->lines++;
	progress_show(input->name, input->done / MEGABYTE, input->size / MEGABYTE, "MB sent");
}

/* Sends a file's bytes. The next part is read while the server stores the last. */
static void
send_parts(Upload *upload, Input *input, const char *id)
{
	static char part[PART_BYTES];
	int length = input_read(input, part, PART_BYTES);

	while (length > 0)
	{
		server_send("SELECT winnow.append_batch($1, $2)", PARAMS(id), part, length);
		note_progress(upload, input, part, length);
		length = input_read(input, part, PART_BYTES);
		PQclear(result_require(server_result(NULL)));
	}
}

/* Sends a file, and returns its batches. One that was sent but did not load is queued again. */
static PGresult *
send_file(Upload *upload, const char *path)
{
	Input *input = input_open(path);
	char *id = query_value(
		"SELECT winnow.begin_batch($1, $2, $3, $4, $5)",
		PARAMS(upload->scope, input->name, upload->metadata, upload->options, upload->mode));
	PGresult *ended;

	send_parts(upload, input, id);
	input_close(input);
	ended = query_or_error("SELECT batch_id FROM winnow.end_batches($1, $2)",
	                       PARAMS(id, upload->allows_copies ? "allow" : "retry"), NULL);
	if (result_has_state(ended, "23505"))
		fail(EXIT_FAILED, result_message(ended),
		     format(
				 "Nothing was sent. Add --again to load it once more; or, to try only its rejects "
				 "again, type: %s --reprocess",
				 command_line("run", upload->scope)));
	return result_require(ended);
}

/* Lists a batch, with a comma after it. A copy of an earlier file comes back as that one's. */
static void
note_batch(Text *ids, const char *id, const char *path)
{
	char *member = format(",%s,", id);

	if (strstr(ids->data, member) != NULL)
		fail(EXIT_FAILED,
		     format("\"%s\" has the same bytes as an earlier one of these files", path),
		     "Nothing was sent. Leave it out, or add --again to load both.");
	text_add(ids, member + 1);
	free(member);
}

void
upload_files(Upload *upload, int count, char **paths)
{
	Text ids = {0};

	text_add(&ids, ",");
	for (int i = 0; i < count || i == 0; i++)
	{
		const char *path = i < count ? paths[i] : "-";
		PGresult *batches = send_file(upload, path);

		for (int j = 0; j < PQntuples(batches); j++)
			note_batch(&ids, PQgetvalue(batches, j, 0), path);
		PQclear(batches);
	}
	progress_clear();
	upload->batches = format("{%.*s}", larger((int) ids.length - 2, 0), ids.data + 1);
}
