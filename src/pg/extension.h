/* Refusing a database whose extension is of another version than this library. */
#ifndef WINNOW_EXTENSION_H
#define WINNOW_EXTENSION_H

/* While this is true, the functions below have nothing to do. */
extern bool extension_known_current;

extern void extension_require_current(void);

/* The same, unless the C function of that name reads none of our tables. */
extern void extension_admit_call(const char *symbol);

#endif
