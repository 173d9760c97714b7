/* Where a run is, so that an error can be told with its rule and row. */
#ifndef WINNOW_PLACE_H
#define WINNOW_PLACE_H

typedef struct Place
{
	const char *kind; /* "rule", "check", "validation", ...; NULL between them */
	const char *name; /* must outlive an error's abort */
	int64 row;        /* 0 where none is known */
} Place;

extern Place current_place;

static inline void
place_enter(const char *kind, const char *name)
{
	current_place = (Place){kind, name, 0};
}

static inline void
place_leave(void)
{
	place_enter(NULL, NULL);
}

#endif
