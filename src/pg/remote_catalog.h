/* Reading a remote table's definition from its server's catalog. */
#ifndef WINNOW_REMOTE_CATALOG_H
#define WINNOW_REMOTE_CATALOG_H

#include "pg/remote_table.h"

/* With the current user's mapping, into the current memory context. */
extern RemoteTable remote_catalog_read(Oid relid);

#endif
