/* The column of an origin by which a run tells new rows from those that it has read. */
#ifndef WINNOW_CATALOG_WATERMARK_H
#define WINNOW_CATALOG_WATERMARK_H

#include "catalog/target.h"

typedef struct WatermarkColumn
{
	Oid type; /* with any domain resolved */
	bool is_time;
	List *tables; /* those that the origin reads, where their writers can be waited for */
} WatermarkColumn;

/* Refuses a watermark or an overlap that does not suit the origin as it is now. */
extern WatermarkColumn watermark_column(const Source *source);

#endif
