/* A JSON record's members, as the server's parser meets them. */
#include "postgres.h"

#include "pg/subtransaction.h"
#include "pg/text.h"
#include "source/compat.h"
#include "source/json_parse.h"

/* Starts a member of the record's own. */
static JSON_ACTION
member_start(void *state, char *key, bool isnull)
{
	Parse *parse = state;

	if (parse->lexer->lex_level == 1)
	{
		Member *member = palloc0(sizeof(Member));

		member->key = key;
		member->json.data = isnull ? NULL : parse->lexer->token_start;
		parse->members = lappend(parse->members, member);
	}
	JSON_GO_ON;
}

/* Ends it. */
static JSON_ACTION
member_end(void *state, char *key, bool isnull)
{
	Parse *parse = state;

	if (parse->lexer->lex_level == 1 && !isnull)
	{
		Member *member = llast(parse->members);

		member->json.length = (int) (parse->lexer->prev_token_terminator - member->json.data);
	}
	JSON_GO_ON;
}

/* Keeps a member's string, without its escapes. */
static JSON_ACTION
take_scalar(void *state, char *token, JsonTokenType type)
{
	Parse *parse = state;

	if (parse->is_object && parse->lexer->lex_level == 1 && type == JSON_TOKEN_STRING)
		((Member *) llast(parse->members))->string = token;
	JSON_GO_ON;
}

/* Runs the server's parser. */
static bool
run_parser(void *arg)
{
	Parse *parse = arg;
	JsonSemAction actions = {.semstate = parse,
	                         .object_field_start = member_start,
	                         .object_field_end = member_end,
	                         .scalar = take_scalar};

	parse->error = pg_parse_json(parse->lexer, &actions);
	return true;
}

const char *
json_parse_members(Parse *parse, Span text)
{
	int encoding = GetDatabaseEncoding();
	ErrorData *raised = NULL;
	char *detail;

	*parse = (Parse){.lexer = json_lexer(text.data, text.length, encoding),
	                 .is_object = text.data[0] == '{'};
	if (JSON_ESCAPES_RAISE && encoding != PG_UTF8 && memmem(text.data, text.length, "\\u", 2))
		raised = subtransaction_try(run_parser, parse);
	else
		run_parser(parse);
	if (raised != NULL && raised->sqlerrcode != ERRCODE_UNTRANSLATABLE_CHARACTER &&
	    raised->sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED)
		ReThrowError(raised);
	if (raised != NULL)
		return psprintf("a \\u escape for a character that %s does not have",
		                GetDatabaseEncodingName());
	if (parse->error == JSON_SUCCESS)
		return NULL;
	if (parse->error == JSON_UNICODE_CODE_POINT_ZERO)
		return psprintf("\\u0000 is a NUL, which text in the encoding %s cannot hold",
		                encoding == PG_UTF8 ? "UTF-8" : GetDatabaseEncodingName());
	/* The detail may quote one byte of a longer character. */
	detail = pstrdup(json_errdetail(parse->error, parse->lexer));
	detail[pg_encoding_verifymbstr(encoding, detail, (int) strlen(detail))] = '\0';
	return psprintf("invalid JSON: %s", text_shorten(detail, 2 * NAMEDATALEN));
}
