/* The columns of each part of a shard's reply. */
#include "postgres.h"

#include "cluster/cluster.h"

TupleDesc
reply_columns(ReplyPart part, const Input *input)
{
	switch (part)
	{
		case REPLY_FAILURE:
			return desc_of("code", INT8OID, "step", TEXTOID, "message", TEXTOID, "detail", TEXTOID,
			               "hint", TEXTOID, "row", INT8OID, "kind", TEXTOID, NULL);
		case REPLY_COUNTS:
			return desc_of("read", INT8OID, "deleted", INT8OID, "unchanged", INT8OID, "loaded",
			               INT8OID, "numbered", INT8OID, "checksum", INT8OID, "digest", INT8OID,
			               NULL);
		case REPLY_UNCHANGED:
			return desc_of("word", INT8OID, "bits", INT8OID, NULL);
		case REPLY_STEPS:
			return desc_of("n", INT8OID, "rows", INT8OID, "change", INT8OID, "seconds", FLOAT8OID,
			               NULL);
		case REPLY_READ:
			return input->result.rejects->as_read->desc;
		case REPLY_PUSHED:
			return input->result.rejects->as_pushed->desc;
		case REPLY_CARRIED:
			return input->result.rejects->carried->desc;
		case REPLY_LAPSED:
			return desc_of("correction_id", INT8OID, NULL);
		case REPLY_TOTALS:
			return desc_of("name", TEXTOID, "fate", TEXTOID, "amount", NUMERICOID, "unreadable",
			               INT8OID, NULL);
		case REPLY_FINDINGS:
			return desc_of("row", INT8OID, "severity", INT8OID, "check", TEXTOID, "path", TEXTOID,
			               "kind", TEXTOID, "code", TEXTOID, "value", TEXTOID, "message", TEXTOID,
			               NULL);
		default:
			return desc_of("digest", INT8OID, "seen_as", INT4OID, NULL);
	}
}
