/* Locks that tell other processes what this one is doing. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "storage/lock.h"

#include "pg/beacon.h"
#include "pg/compat.h"

/* Our schema's OID keeps the tag ours. */
static LOCKTAG
beacon_tag(Beacon beacon, int64 id)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, get_namespace_oid("winnow", false), (uint32) id, beacon);
	return tag;
}

/* Lights a beacon, unless this process has already. */
void
beacon_light(Beacon beacon, int64 id, bool across_commits)
{
	LOCKTAG tag = beacon_tag(beacon, id);

	if (!lock_held_by_me(&tag, RowExclusiveLock))
		LockAcquire(&tag, RowExclusiveLock, across_commits, false);
}

/* Lights a beacon if no other process has. */
bool
beacon_claim(Beacon beacon, int64 id, bool across_commits)
{
	LOCKTAG tag = beacon_tag(beacon, id);

	return lock_held_by_me(&tag, ExclusiveLock) ||
	       LockAcquire(&tag, ExclusiveLock, across_commits, true) != LOCKACQUIRE_NOT_AVAIL;
}

/* Puts out a beacon, if it is still lit. */
void
beacon_put_out(Beacon beacon, int64 id, bool across_commits)
{
	LOCKTAG tag = beacon_tag(beacon, id);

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
beacon_is_lit(Beacon beacon, int64 id)
{
	LOCKTAG tag = beacon_tag(beacon, id);

	return LockWaiterCount(&tag) >
	       lock_held_by_me(&tag, RowExclusiveLock) + lock_held_by_me(&tag, ExclusiveLock);
}
