/*
 * Rows as the journal hashes and stores them. Common types keep their bytes. Others may have OIDs
 * in theirs, which a restore changes, so they are taken as text.
 */
#ifndef WINNOW_ROW_CODEC_H
#define WINNOW_ROW_CODEC_H

#include "access/tupdesc.h"
#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

typedef struct RowCodec RowCodec;

/* For some columns of a row type. Its functions may allocate in the current memory context. */
extern RowCodec *codec_create(TupleDesc desc, const List *columns);

/* Unlike a digest, it tells 1.0 from 1.00. In SQL it is winnow._row_hash. */
extern int64 codec_hash(RowCodec *codec, const Datum *values, const bool *nulls);

/* A row is stored by its difference from the one before, since the last restart. */
extern void codec_restart(RowCodec *codec);
extern void codec_encode(RowCodec *codec, const Datum *values, const bool *nulls, StringInfo out);
extern void codec_decode(RowCodec *codec, StringInfo in, Datum *values, bool *nulls);

/* What stored rows and hashes depend on, in words. */
extern char *codec_platform(void);

#endif
