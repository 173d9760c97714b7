/* A write to our tables that stays if this transaction fails, and goes if it commits. */
#ifndef WINNOW_AUTONOMOUS_H
#define WINNOW_AUTONOMOUS_H

/*
 * Has a background worker commit one statement, and then runs another here, which sees the first
 * one's rows at any isolation level. False if no worker was free, or if that failed.
 */
extern bool autonomous_unless_committed(const char *write, const char *take_back);

#endif
