/* Joining candidates into clusters, by union-find over the pairs that match. */
#ifndef WINNOW_CLUSTERS_H
#define WINNOW_CLUSTERS_H

#include "pipeline/match/candidates.h"

/* After the live columns of a cluster's member. */
typedef enum MemberColumn
{
	MEMBER_ID,
	MEMBER_NAME,
	MEMBER_CLUSTER,
	MEMBER_MATCH, /* the one that joined it, by its place; -1 if it was merged by an earlier run */
	MEMBER_HOME,  /* of the table's row that the cluster is merged into, if there is one */
	MEMBER_RIVAL  /* that of a second such row, so that it cannot be merged */
} MemberColumn;

/* The delivered rows of each cluster together, in the order of prefer. It frees the candidates. */
extern Spool *clusters_find(const Matching *matching, Spool *candidates);

#endif
