/*
 * Reading ahead on a second core. A partner process reads a large input and applies its first
 * rules. While it keeps ahead it also pushes and judges the rows, which leaves the run's own
 * process little but the writing.
 */
#ifndef WINNOW_AHEAD_H
#define WINNOW_AHEAD_H

#include "report/checksum.h"
#include "run/pass/outlet.h"

typedef struct Ahead
{
	RowStream rows;  /* as those rules leave them; a chunk may be empty */
	int nrules;      /* how many of the pass's rules that is */
	RowStream again; /* then all the rows as read, once more; closing it lets the partner go */

	/* Of the last chunk. */
	Chunk *as_read;
	Checksums checksums;
	bool is_judged; /* the outlet holds its rows, and the sink has their findings */

	Input *input;
	const List *rules;
	Outlet *outlet;
	struct Partner *partner;
	StringInfo changes; /* of the next chunk's rows, by observed rules */
	Chunk *single;
} Ahead;

/*
 * For an intake that is open and unread, with an outlet if the pass ends in one. NULL where a
 * partner could not give the same rows, or pay.
 */
extern Ahead *ahead_start(Input *input, const List *rules, Outlet *outlet);

#endif
