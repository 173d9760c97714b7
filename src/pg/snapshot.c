/* Snapshots that show this transaction's own writes. */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "pg/snapshot.h"

/* It must be a copy: under REPEATABLE READ, the transaction's own moves on with each command. */
static void
push_advanced(Snapshot snapshot)
{
	PushCopiedSnapshot(snapshot);
	CommandCounterIncrement();
	UpdateActiveSnapshotCommandId();
}

Snapshot
snapshot_advance(Snapshot snapshot)
{
	push_advanced(snapshot);
	snapshot = RegisterSnapshot(GetActiveSnapshot());
	PopActiveSnapshot();
	return snapshot;
}

Snapshot
snapshot_take(void)
{
	return snapshot_advance(GetTransactionSnapshot());
}

void
snapshot_push(void)
{
	push_advanced(GetTransactionSnapshot());
}

void
snapshot_refresh(void)
{
	PopActiveSnapshot();
	snapshot_push();
}
