/* An array of any size, of which only a part is in memory. The rest is in a temporary file. */
#ifndef WINNOW_PAGED_H
#define WINNOW_PAGED_H

typedef struct Paged Paged;

/* All its bytes are zero. It lasts as long as the current memory context, or until it is freed. */
extern Paged *paged_create(void);
extern void paged_free(Paged *paged);

extern void paged_read(Paged *paged, int64 offset, void *into, Size size);
extern void paged_write(Paged *paged, int64 offset, const void *from, Size size);

/* The same for an array of items of one size. */
#define paged_get(paged, index, item)                                                              \
	paged_read(paged, (int64) (index) * (int64) sizeof(*(item)), item, sizeof(*(item)))
#define paged_set(paged, index, item)                                                              \
	paged_write(paged, (int64) (index) * (int64) sizeof(*(item)), item, sizeof(*(item)))

#endif
