/* Functions and procedures by name. */
#ifndef WINNOW_ROUTINE_H
#define WINNOW_ROUTINE_H

/* The one with this name that needs no argument, or InvalidOid. A trailing () is allowed. */
extern Oid routine_find(const char *name);
extern char *routine_qualified(Oid routine);
extern Oid routine_owner(Oid routine);

#endif
