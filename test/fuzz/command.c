/*
 * libFuzzer targets for what the winnow command reads and quotes; PARSER names one. It is linked
 * with the command's own code, less main.c, and with exit, calloc and free wrapped: the command
 * ends at an error and frees little. It works in the current folder, and needs the server.
 */
#include <assert.h>
#include <setjmp.h>
#include <unistd.h>
#include <wordexp.h>

#include "cli/compare.h"
#include "cli/edit.h"
#include "cli/input.h"
#include "cli/reading.h"

#define MAX_BLOCKS 10000
#define MAX_ARGUMENTS 64
#define MAX_OPTIONS 40
#define MAX_FILE_BYTES (1024 * 1024)
#define SCRATCH_FILE "scratch"

typedef void (*Parser)(int variant, char *text, size_t size);

/* NOLINTBEGIN: the linker and libFuzzer choose these names */
extern void *__real_calloc(size_t count, size_t size);
extern void __real_free(void *block);
extern _Noreturn void __real_exit(int code);
extern void *__wrap_calloc(size_t count, size_t size);
extern void __wrap_free(void *block);
extern void __wrap_exit(int code);
extern int LLVMFuzzerInitialize(int *argc, char ***argv);
extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
/* NOLINTEND */

static Parser parser;
static void *blocks[MAX_BLOCKS];
static int nblocks;
static jmp_buf way_out;
static bool is_trying;
static bool may_exit;

/* Notes a block, to be freed after this input. */
void *
__wrap_calloc(size_t count, size_t size)
{
	assert(nblocks < MAX_BLOCKS);
	return blocks[nblocks++] = __real_calloc(count, size);
}

/* Frees a block early. */
void
__wrap_free(void *block)
{
	for (int i = nblocks - 1; i >= 0; i--)
		if (blocks[i] == block)
			blocks[i] = blocks[--nblocks];
	__real_free(block);
}

/* Ends the work on an input, where that is a fair answer to it. */
void
__wrap_exit(int code)
{
	if (!is_trying)
		__real_exit(code);
	assert(may_exit);
	longjmp(way_out, 1);
}

/* Takes the value of an option that may be repeated. */
static void
take_value(const Option *option, const char *value)
{
	assert(value != NULL);
}

/*
 * A command line, with a NUL after each word. The arguments that are left are some of those words.
 */
static void
fuzz_options(int variant, char *text, size_t size)
{
	const Verb *const verbs[] = {&load_verb, &run_verb, &status_verb, &rejects_verb, &report_verb};
	Verb verb = *verbs[variant % 5];
	Option options[MAX_OPTIONS] = {0};
	char *argv[MAX_ARGUMENTS + 1] = {"winnow"};
	int argc = 1;
	int first;

	for (int i = 0; verb.options[i].name != NULL; i++)
	{
		options[i] = verb.options[i];
		options[i].add = options[i].add ? take_value : NULL;
	}
	verb.options = options;
	verb.file_options = verb.value_options = NULL;
	for (char *word = text; word < text + size && argc < MAX_ARGUMENTS; word += strlen(word) + 1)
		argv[argc++] = word;
	first = options_find_verb(argc, argv);
	assert(first >= 1 && first <= argc);
	may_exit = true;
	for (first = options_parse(&verb, argc, argv); first < argc; first++)
		assert(argv[first] >= text && argv[first] < text + size);
}

/* Is a text UTF-8? */
static bool
is_text(const char *text)
{
	int is_invalid;

	PQescapeStringConn(server_connection(), allocate(2 * strlen(text) + 1), text, strlen(text),
	                   &is_invalid);
	return !is_invalid;
}

/* A text is safe for a terminal, is one word to a shell, and is itself again to a JSON parser. */
static void
fuzz_quoting(int variant, char *text, size_t size)
{
	const char *read_back =
		query_value("SELECT $1::jsonb ->> 0", PARAMS(json_string(as_utf8(text))));
	wordexp_t words;

	advice_in(text);
	assert(!is_text(text) || strcmp(read_back, text) == 0);
	for (const unsigned char *c = (unsigned char *) printable(text); *c != '\0'; c++)
		assert(*c >= ' ' && *c != 0x7f && !(c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0));
	assert(wordexp(command_line("run", text), &words, WRDE_NOCMD) == 0);
	/* Unlike a shell, glibc makes a word of the empty quotes before a leading apostrophe. */
	assert(words.we_wordc == 3 || *text == '\'');
	assert(strcmp(words.we_wordv[words.we_wordc - 1], text) == 0);
	wordfree(&words);
}

/* Reads the scratch file whole. */
static Sheet
read_scratch(void)
{
	static char content[MAX_FILE_BYTES];
	Input *input = input_open(SCRATCH_FILE);
	int length = input_read(input, content, MAX_FILE_BYTES);

	input_close(input);
	return (Sheet){.bytes = content, .length = length, .options = "{}"};
}

/* A reject's sheet, read back, changes nothing; and once the reject differs, it gives the text. */
static void
fuzz_sheet(int variant, char *text, size_t size)
{
	PGresult *lines;
	Sheet sheet;

	if (!is_text(text))
		return;
	execute("BEGIN", NO_PARAMS);
	execute("SET LOCAL jit = off", NO_PARAMS);
	execute("INSERT INTO item_in VALUES ('x', $1)", PARAMS(text));
	execute("SELECT winnow.try_run('item')", NO_PARAMS);
	assert(freopen(SCRATCH_FILE, "w", stdout) != NULL);
	sheet_print("item", NULL);
	fflush(stdout);
	sheet = read_scratch();
	lines = sheet_compare(&sheet, "item");
	assert(PQntuples(lines) == 0);
	PQclear(lines);

	execute("UPDATE winnow._reject SET original[2] = '~' || original[2]", NO_PARAMS);
	lines = sheet_compare(&sheet, "item");
	assert(PQntuples(lines) == 1);
	assert(strcmp(query_value("SELECT $1::jsonb ->> 'a b'",
	                          PARAMS(edit_of_line(lines, 0, true).changes)),
	              text) == 0);
	PQclear(lines);
	execute("ROLLBACK", NO_PARAMS);
}

/* Chooses the parser. */
int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = getenv("PARSER");

	server_connect();
	parser = strcmp(name, "options") == 0   ? fuzz_options
	         : strcmp(name, "quoting") == 0 ? fuzz_quoting
	                                        : fuzz_sheet;
	return 0;
}

/* Tries one input: a byte that picks a variant, and then text. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size == 0)
		return 0;
	common = (Common){0};
	is_trying = true;
	may_exit = false;
	if (setjmp(way_out) == 0)
		parser(data[0], memcpy(allocate(size), data + 1, size - 1), size - 1);
	is_trying = false;
	while (nblocks > 0)
		__real_free(blocks[--nblocks]);
	return 0;
}
