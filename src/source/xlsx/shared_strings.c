/*
 * Shared strings, in blocks of a few dozen. When the blocks in memory pass a limit they all go to a
 * temporary file, from which those that cells ask for come back.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "source/xlsx/plain_xml.h"
#include "source/xlsx/shared_strings.h"
#include "source/xlsx/xml.h"

#define BLOCK_STRINGS 32
#define RESIDENT_BYTES ((Size) 32 * 1024 * 1024)
#define MAX_STRINGS 50000000
#define MAX_STRINGS_GB 4

/* A block is where each of its strings ends, and then their bytes. */
typedef struct Block
{
	int32 ends[BLOCK_STRINGS];
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} Block;

typedef struct BlockPlace
{
	int64 end;       /* in the file */
	Block *resident; /* or NULL */
} BlockPlace;

struct SharedStrings
{
	int64 count;
	BlockPlace *places;
	int nblocks;
	int capacity;
	int nwritten;
	MemoryContext residence;
	Size resident_bytes;
	int *residents; /* the numbers of the blocks that are in memory */
	int nresidents;
	File file; /* 0 until it is needed */

	/* While they are read. */
	XmlParser *parser;
	StringInfoData block;
	StringInfoData text;
	bool in_phonetic;
};

static int64
block_start(const SharedStrings *strings, int number)
{
	return number == 0 ? 0 : strings->places[number - 1].end;
}

static int
block_size(const SharedStrings *strings, int number)
{
	return (int) (strings->places[number].end - block_start(strings, number));
}

static void
release_file(void *arg)
{
	const SharedStrings *strings = arg;

	if (strings->file > 0)
		FileClose(strings->file);
}

/* The file belongs to no transaction, since a reader outlasts the subtransaction that opened it. */
static void
write_blocks(SharedStrings *strings)
{
	if (strings->file == 0)
		strings->file = OpenTemporaryFile(true);
	for (; strings->nwritten < strings->nblocks; strings->nwritten++)
	{
		int size = block_size(strings, strings->nwritten);

		if (FileWrite(strings->file, (char *) strings->places[strings->nwritten].resident, size,
		              block_start(strings, strings->nwritten), WAIT_EVENT_BUFFILE_WRITE) != size)
			ereport(ERROR, errcode_for_file_access(),
			        errmsg("could not write a workbook's strings to a temporary file: %m"));
	}
}

/* Makes room in memory for a block. */
static Block *
admit_block(SharedStrings *strings, int number)
{
	int size = block_size(strings, number);

	if (strings->resident_bytes + size > RESIDENT_BYTES)
	{
		write_blocks(strings);
		while (strings->nresidents > 0)
			strings->places[strings->residents[--strings->nresidents]].resident = NULL;
		MemoryContextReset(strings->residence);
		strings->resident_bytes = 0;
	}
	strings->residents[strings->nresidents++] = number;
	strings->places[number].resident = MemoryContextAlloc(strings->residence, size);
	strings->resident_bytes += size;
	return strings->places[number].resident;
}

static void
begin_block(SharedStrings *strings)
{
	resetStringInfo(&strings->block);
	appendStringInfoSpaces(&strings->block, offsetof(Block, bytes));
}

static void
end_block(SharedStrings *strings)
{
	int number = strings->nblocks;

	if (number == strings->capacity)
	{
		strings->capacity *= 2;
		strings->places = repalloc(strings->places, sizeof(BlockPlace) * strings->capacity);
		strings->residents = repalloc(strings->residents, sizeof(int) * strings->capacity);
	}
	strings->places[number].end = block_start(strings, number) + strings->block.len;
	if (strings->count > MAX_STRINGS || strings->places[number].end > (int64) MAX_STRINGS_GB << 30)
		xml_refuse(strings->parser,
		           psprintf("there are more than %d million strings, or %d GB of them",
		                    MAX_STRINGS / 1000000, MAX_STRINGS_GB));
	memcpy(admit_block(strings, number), strings->block.data, strings->block.len);
	strings->nblocks++;
	begin_block(strings);
}

static void
add_string(SharedStrings *strings, Span text)
{
	appendBinaryStringInfo(&strings->block, text.data, text.length);
	((Block *) strings->block.data)->ends[strings->count++ % BLOCK_STRINGS] =
		strings->block.len - (int) offsetof(Block, bytes);
	if (strings->count % BLOCK_STRINGS == 0)
		end_block(strings);
}

/* A string is the text of its runs, without the guide to its sound that Japanese ones have. */
static void
start_element(void *state, const char *name, const char **attributes)
{
	SharedStrings *strings = state;

	strings->in_phonetic |= strcmp(name, "rPh") == 0;
	if (strcmp(name, "t") == 0 && !strings->in_phonetic)
		xml_collect(strings->parser, &strings->text);
}

static void
end_element(void *state, const char *name)
{
	SharedStrings *strings = state;

	xml_collect(strings->parser, NULL);
	strings->in_phonetic &= strcmp(name, "rPh") != 0;
	if (strcmp(name, "si") != 0)
		return;
	xml_unescape_cell(&strings->text);
	add_string(strings, (Span){strings->text.data, strings->text.len});
	resetStringInfo(&strings->text);
	xml_end_item(strings->parser);
}

static const char *
read_plain(void *strings, const char *at)
{
	Span text;

	plain_skip_space(&at);
	if (!plain_literal(&at, "<si>") || !plain_string(&at, &text) || !plain_literal(&at, "</si>"))
		return NULL;
	add_string(strings, text);
	return at;
}

SharedStrings *
shared_strings_read(ByteStream *xml, const char *path)
{
	SharedStrings *strings = palloc0(sizeof(SharedStrings));

	strings->capacity = 1;
	strings->places = palloc(sizeof(BlockPlace));
	strings->residents = palloc(sizeof(int));
	strings->residence =
		GenerationContextCreate(CurrentMemoryContext, "winnow strings", ALLOCSET_DEFAULT_SIZES);
	release_with_memory(release_file, strings);
	if (xml == NULL)
		return strings;
	initStringInfo(&strings->block);
	initStringInfo(&strings->text);
	begin_block(strings);
	strings->parser = xml_open(
		xml, path, (XmlHandlers){start_element, end_element, "</si>", read_plain}, strings);
	xml_parse_all(strings->parser);
	end_block(strings);
	return strings;
}

Span
shared_string(SharedStrings *strings, int64 number)
{
	int block_number = (int) (number / BLOCK_STRINGS);
	int place = (int) (number % BLOCK_STRINGS);
	Block *block;
	int start;

	if (number < 0 || number >= strings->count)
		return (Span){NULL, 0};
	block = strings->places[block_number].resident;
	if (unlikely(block == NULL))
	{
		int size = block_size(strings, block_number);

		CHECK_FOR_INTERRUPTS();
		block = admit_block(strings, block_number);
		if (FileRead(strings->file, (char *) block, size, block_start(strings, block_number),
		             WAIT_EVENT_BUFFILE_READ) != size)
			ereport(ERROR, errcode_for_file_access(),
			        errmsg("could not read a workbook's strings from a temporary file: %m"));
	}
	start = place == 0 ? 0 : block->ends[place - 1];
	return (Span){block->bytes + start, block->ends[place] - start};
}
