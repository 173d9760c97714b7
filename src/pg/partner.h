/*
 * A partner: a background worker that computes for one backend and sends it messages. It has its
 * own transaction, so it sees only what is committed, but it shares the backend's locks. Unlike a
 * parallel worker, it leaves the backend free to write and to start subtransactions.
 */
#ifndef WINNOW_PARTNER_H
#define WINNOW_PARTNER_H

#include "lib/stringinfo.h"

typedef struct Partner Partner;

/* Starts the library's function of that name; NULL if no worker is free. An abort stops it. */
extern Partner *partner_start(const char *function, const StringInfoData *orders);

/* The next message, aligned and valid until the next call; NULL if the partner has gone. */
extern const char *partner_receive(Partner *partner);
extern void partner_stop(Partner *partner);

/* In the worker: connects as a superuser, and calls serve in a read-only transaction. */
extern void partner_main(Datum arg, void (*serve)(const char *orders));

/* Ends the worker if the backend no longer listens. */
extern void partner_send(const StringInfoData *message);

/* How many messages the backend has yet to ask for; -1 while it waits for one. */
extern int64 partner_lead(void);

#endif
