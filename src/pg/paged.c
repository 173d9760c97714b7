/* A direct-mapped cache of small pages. It grows to its limit before the file is opened. */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "pg/paged.h"

/* Items are often read in no order, so a larger page would mostly be copied in vain. */
#define PAGE_BYTES 1024

typedef struct CachedPage
{
	int64 number;
	bool is_dirty;
	char bytes[PAGE_BYTES];
} CachedPage;

struct Paged
{
	MemoryContextCallback on_free;
	CachedPage *pages;
	int64 npages; /* a power of two */
	int64 most;
	int64 end; /* of what has been written */
	File file; /* 0 until it is needed */
};

static void
close_file(void *paged)
{
	if (((Paged *) paged)->file > 0)
		FileClose(((Paged *) paged)->file);
}

Paged *
paged_create(void)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow paged", ALLOCSET_SMALL_SIZES);
	Paged *paged = MemoryContextAlloc(memory, sizeof(Paged));

	*paged = (Paged){.on_free = {close_file, paged},
	                 .pages = MemoryContextAllocZero(memory, sizeof(CachedPage)),
	                 .npages = 1,
	                 .most = pg_prevpower2_32(maintenance_work_mem) / 4 * (1024 / PAGE_BYTES)};
	MemoryContextRegisterResetCallback(memory, &paged->on_free);
	return paged;
}

void
paged_free(Paged *paged)
{
	MemoryContextDelete(GetMemoryChunkContext(paged));
}

static void
grow(Paged *paged)
{
	paged->pages = repalloc_huge(paged->pages, sizeof(CachedPage) * paged->npages * 2);
	for (int64 i = paged->npages; i < paged->npages * 2; i++)
		paged->pages[i] = (CachedPage){.number = i};
	paged->npages *= 2;
}

/* The file belongs to no transaction, as the array may outlast the one that first fills it. */
static void
swap_page(Paged *paged, CachedPage *page, int64 number)
{
	if (paged->file == 0)
		paged->file = OpenTemporaryFile(true);
	if (page->is_dirty && FileWrite(paged->file, page->bytes, PAGE_BYTES, page->number * PAGE_BYTES,
	                                WAIT_EVENT_BUFFILE_WRITE) != PAGE_BYTES)
		ereport(ERROR, errcode_for_file_access(),
		        errmsg("could not write to a temporary file: %m"));
	*page = (CachedPage){.number = number};
	if (FileRead(paged->file, page->bytes, PAGE_BYTES, number * PAGE_BYTES,
	             WAIT_EVENT_BUFFILE_READ) < 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not read a temporary file: %m"));
}

static CachedPage *
page_at(Paged *paged, int64 offset)
{
	int64 number = offset / PAGE_BYTES;
	CachedPage *page;

	while (number >= paged->npages && paged->npages < paged->most)
		grow(paged);
	page = &paged->pages[number & (paged->npages - 1)];
	if (page->number != number)
		swap_page(paged, page, number);
	return page;
}

void
paged_read(Paged *paged, int64 offset, void *into, Size size)
{
	for (Size done = 0, part; done < size; done += part, offset += (int64) part)
	{
		part = Min(size - done, (Size) (PAGE_BYTES - offset % PAGE_BYTES));
		if (offset >= paged->end)
			memset((char *) into + done, 0, part);
		else
			memcpy((char *) into + done, page_at(paged, offset)->bytes + offset % PAGE_BYTES, part);
	}
}

void
paged_write(Paged *paged, int64 offset, const void *from, Size size)
{
	for (Size done = 0, part; done < size; done += part, offset += (int64) part)
	{
		CachedPage *page = page_at(paged, offset);

		part = Min(size - done, (Size) (PAGE_BYTES - offset % PAGE_BYTES));
		memcpy(page->bytes + offset % PAGE_BYTES, (const char *) from + done, part);
		page->is_dirty = true;
	}
	paged->end = Max(paged->end, offset);
}
