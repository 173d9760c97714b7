/*
 * Mailing notifications through a sendmail-compatible command. What users wrote goes in the body
 * alone; the headers hold an interface's name, addresses and our own words.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "catalog/plugin.h"
#include "interface/mail.h"
#include "pg/args.h"
#include "pg/background.h"
#include "pg/liveness_lock.h"
#include "pg/program.h"
#include "pg/text.h"
#include "pg/transaction.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define MAX_ADDRESS_BYTES 254
#define MAX_LINE 72
#define DEFAULT_TIME_LIMIT_SECONDS 30

/* The wait doubles from a second to an hour. A worker stays for the first attempts only. */
#define MAX_ATTEMPTS 30
#define WORKER_ATTEMPTS 8
#define LOOK_SECONDS 0.1

PGDLLEXPORT void winnow_mailer_main(Datum arg);

/* Refuses a bad address. */
void
mail_validate_address(const char *address)
{
	const char *at = address + strspn(address, ALPHANUMERIC ".+-_'=");

	if (strspn(address, ALPHANUMERIC "_") == 0 || *at != '@' || strspn(at + 1, ALPHANUMERIC) == 0 ||
	    at[1 + strspn(at + 1, ALPHANUMERIC ".-")] != '\0' || strlen(address) > MAX_ADDRESS_BYTES)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("invalid mail address \"%s\"", text_shorten(address, MAX_ADDRESS_BYTES)),
		        errhint("Give one bare address, like 'ops@example.com'."));
}

/* Appends text as quoted-printable UTF-8. */
static void
append_quoted(StringInfo message, const char *text)
{
	int column = 0;

	/* SQL_ASCII may hold any bytes, and an error here would hold up all later mail. */
	if (GetDatabaseEncoding() != PG_SQL_ASCII)
		text = pg_server_to_any(text, (int) strlen(text), PG_UTF8);
	for (const char *c = text; *c != '\0'; c++)
	{
		bool is_plain = (*c > ' ' && *c <= '~' && *c != '=' && (*c != '.' || column > 0)) ||
		                (*c == ' ' && c[1] != '\n') || *c == '\n';

		if (is_plain)
			appendStringInfoChar(message, *c);
		else
			appendStringInfo(message, "=%02X", (unsigned char) *c);
		column = *c == '\n' ? 0 : column + (is_plain ? 1 : 3);
		if (column >= MAX_LINE && c[1] != '\n')
		{
			appendStringInfoString(message, "=\n");
			column = 0;
		}
	}
}

/* A notification as a message. The command adds Date, Message-ID and, if we do not, From. */
static char *
compose(const SqlResult *mail, const List *recipients)
{
	StringInfo message = makeStringInfo();

	if (!sql_is_null(mail, 0, "sender"))
		appendStringInfo(message, "From: %s\n", sql_text(mail, 0, "sender"));
	appendStringInfo(message,
	                 "To: %s\nSubject: %s\nAuto-Submitted: auto-generated\nMIME-Version: 1.0\n"
	                 "Content-Type: text/plain; charset=UTF-8\n"
	                 "Content-Transfer-Encoding: quoted-printable\n\n",
	                 strings_join(recipients, ",\n "), sql_text(mail, 0, "subject"));
	append_quoted(message, sql_text(mail, 0, "body"));
	return message->data;
}

/* Hands a notification to the command. Returns why that failed, or NULL. */
static const char *
hand_over(const SqlResult *mail, const List *recipients)
{
	if (recipients == NIL)
		return "its role has no contact";
	return program_run(list_concat(lappend(sql_list(mail, 0, "command"), "--"), recipients),
	                   compose(mail, recipients), sql_seconds(mail, 0, "time_limit"))
	    .failure;
}

/* Tries to mail a notification, unless it has been, or is being, mailed. Returns whether it did. */
static bool
send_one(int64 id)
{
	SqlResult *mail = store_run(
		"SELECT v.*, m.* FROM winnow._notification AS n JOIN winnow.notifications AS v USING (notification_id), "
		"winnow._mailer AS m WHERE notification_id = $1 AND n.state <> 'sent' FOR UPDATE OF n SKIP LOCKED",
		ARGS(arg_int(id)));
	List *recipients;
	const char *failure;

	if (mail->nrows == 0)
		return false;
	recipients = sql_list(mail, 0, "recipients");
	failure = hand_over(mail, recipients);
	if (failure == NULL)
		store_run(
			"UPDATE winnow._notification SET state = 'sent', attempts = attempts + 1, error = NULL, "
			"sent_at = clock_timestamp(), recipients = $2 WHERE notification_id = $1",
			ARGS(arg_int(id), arg_list(recipients)));
	else
		store_run(
			"UPDATE winnow._notification SET attempts = attempts + 1, error = $2, "
			"state = CASE WHEN attempts + 1 >= $3 THEN 'failed' ELSE state END, next_attempt = "
			"clock_timestamp() + least(2 ^ least(attempts, 12), 3600) * interval '1 second' "
			"WHERE notification_id = $1",
			ARGS(arg_int(id), arg_text(failure), arg_int(MAX_ATTEMPTS)));
	return failure == NULL;
}

/* The notifications whose next attempt is due. */
static SqlResult *
due_mail(void)
{
	return store_run(
		"SELECT notification_id FROM winnow._notification WHERE state = 'pending' "
		"AND next_attempt <= clock_timestamp() AND EXISTS (TABLE winnow._mailer) ORDER BY 1",
		NULL);
}

/* Starts a mailer, unless there is one. */
bool
mail_start(void)
{
	if (due_mail()->nrows == 0)
		return true;
	liveness_lock_share(LIVENESS_NOTIFYING, 0, false);
	return liveness_lock_is_held(LIVENESS_MAILING, 0) ||
	       background_launch("winnow_mailer_main", "winnow mailer", InvalidOid);
}

/* Sends what is due. */
void
mail_send_due(void)
{
	SqlResult *due = due_mail();

	for (int i = 0; i < due->nrows; i++)
	{
		send_one(sql_int(due, i, "notification_id"));
		transaction_commit();
	}
}

/* Is there mail that will be due soon, or that a transaction has yet to commit? */
static bool
mail_is_coming(void)
{
	return liveness_lock_is_held(LIVENESS_NOTIFYING, 0) ||
	       store_run(
			   "SELECT FROM winnow._notification JOIN winnow.notifications AS v USING (notification_id) "
			   "WHERE v.state = 'pending' AND EXISTS (TABLE winnow._mailer) AND "
			   "(v.attempts < $1 AND v.recipients <> '{}' OR v.next_attempt <= clock_timestamp()) LIMIT 1",
			   ARGS(arg_int(WORKER_ATTEMPTS)))
	               ->nrows > 0;
}

/*
 * A mailer's work. It releases its liveness lock before it looks for the last time, so nothing is
 * missed.
 */
static void
serve_mail(void)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow mail", ALLOCSET_DEFAULT_SIZES);

	MemoryContextSwitchTo(memory);
	while (mail_is_coming() && liveness_lock_claim(LIVENESS_MAILING, 0, true))
	{
		mail_send_due();
		transaction_pause(LOOK_SECONDS, true);
		liveness_lock_release(LIVENESS_MAILING, 0, true);
		MemoryContextReset(memory);
	}
}

/* The entry point of a mailer. */
void
winnow_mailer_main(Datum arg pg_attribute_unused())
{
	background_main(serve_mail);
}

/* winnow.send_notifications */
SQL_FUNCTION(winnow_send_notifications)
{
	SqlResult *unsent = store_run(
		"SELECT notification_id FROM winnow._notification WHERE state IN ('pending', 'failed') "
		"AND pg_has_role($1::oid, owner, 'USAGE') ORDER BY 1",
		ARGS(arg_role(GetUserId())));
	int64 sent = 0;

	if (store_run("TABLE winnow._mailer", NULL)->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("no mail command is set"),
		        errhint("A superuser sets one with winnow.set_mail_command."));
	for (int i = 0; i < unsent->nrows; i++)
		sent += send_one(sql_int(unsent, i, "notification_id"));
	PG_RETURN_INT64(sent);
}

/* winnow.set_mail_command */
SQL_FUNCTION(winnow_set_mail_command)
{
	List *command = call_list(fcinfo, 0);
	char *sender = call_text(fcinfo, 1);
	double limit = call_seconds(fcinfo, 2);

	superuser_require("set the mail command");
	store_run("DELETE FROM winnow._mailer", NULL);
	if (PG_ARGISNULL(0))
		PG_RETURN_VOID();
	program_validate(command);
	if (sender != NULL)
		mail_validate_address(sender);
	store_run("INSERT INTO winnow._mailer (command, sender, time_limit) VALUES ($1, $2, $3)",
	          ARGS(arg_list(command), arg_text(sender),
	               arg_seconds(limit > 0 ? limit : DEFAULT_TIME_LIMIT_SECONDS)));
	mail_start();
	PG_RETURN_VOID();
}
