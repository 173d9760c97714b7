/* Dynamic background workers. */
#ifndef WINNOW_BACKGROUND_H
#define WINNOW_BACKGROUND_H

/*
 * Starts a worker for this database in the library's function of that name; false if the pool is
 * full. It is to connect as the login role or, given InvalidOid, as the first superuser.
 */
extern bool background_launch(const char *function, const char *title, Oid login);

/* The same for a worker that lives once, as the first superuser. It waits for that worker's end. */
extern bool background_call(const char *function, const char *title, Datum arg);

/* In a worker: connects, and calls serve as if between transactions_begin and transactions_end. */
extern void background_main(void (*serve)(void));

/* If the worker could not connect as its login, and is the first superuser instead: that login. */
extern Oid background_refused_login(void);

/* While this is on, the server starts the worker again if it dies. */
extern void background_outlive_death(bool on);

/* Ends the worker, and has the server start it again, in the same slot, as another role. */
extern void background_hand_over(Oid login);

#endif
