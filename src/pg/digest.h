/*
 * A hash by which a row's values are known again in a later run. It holds across dumps, versions
 * and the session's settings, and takes 1.0 and 1.00 for one number. In SQL, see clause_digest.
 */
#ifndef WINNOW_DIGEST_H
#define WINNOW_DIGEST_H

#include "access/tupdesc.h"
#include "fmgr.h"
#include "nodes/pg_list.h"

typedef struct Digester Digester;

/* For some columns of a row type, in the current memory context. */
extern Digester *digester_create(TupleDesc desc, const List *columns);

/* A uuid, valid until the next call with that digester. */
extern Datum digest_row(Digester *digester, const Datum *values, const bool *nulls);

/* A value as its type writes it, with any datetimes inside it in ISO style and in UTC. */
extern const char *output_alike_everywhere(FmgrInfo *output, Datum value);

#endif
