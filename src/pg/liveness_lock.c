/* Locks that tell other processes what this one is doing. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "storage/lock.h"

#include "pg/compat.h"
#include "pg/liveness_lock.h"

/* Our schema's OID keeps the tag ours. */
static LOCKTAG
liveness_lock_tag(LivenessLock kind, int64 id)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, get_namespace_oid("winnow", false), (uint32) id, kind);
	return tag;
}

/* Takes a share of a lock, unless this process has one already. */
void
liveness_lock_share(LivenessLock kind, int64 id, bool across_commits)
{
	LOCKTAG tag = liveness_lock_tag(kind, id);

	if (!lock_held_by_me(&tag, RowExclusiveLock))
		LockAcquire(&tag, RowExclusiveLock, across_commits, false);
}

/* Takes a lock if no other process holds it. */
bool
liveness_lock_claim(LivenessLock kind, int64 id, bool across_commits)
{
	LOCKTAG tag = liveness_lock_tag(kind, id);

	return lock_held_by_me(&tag, ExclusiveLock) ||
	       LockAcquire(&tag, ExclusiveLock, across_commits, true) != LOCKACQUIRE_NOT_AVAIL;
}

/* Releases a lock, if it is still held. */
void
liveness_lock_release(LivenessLock kind, int64 id, bool across_commits)
{
	LOCKTAG tag = liveness_lock_tag(kind, id);

	if (lock_held_by_me(&tag, RowExclusiveLock))
		LockRelease(&tag, RowExclusiveLock, across_commits);
	if (lock_held_by_me(&tag, ExclusiveLock))
		LockRelease(&tag, ExclusiveLock, across_commits);
}

/*
 * Looks without taking the lock, which could make another's claim fail. LockWaiterCount counts the
 * holders too; GetLockConflicts would miss one that is between two transactions.
 */
bool
liveness_lock_is_held(LivenessLock kind, int64 id)
{
	LOCKTAG tag = liveness_lock_tag(kind, id);

	return LockWaiterCount(&tag) >
	       lock_held_by_me(&tag, RowExclusiveLock) + lock_held_by_me(&tag, ExclusiveLock);
}
