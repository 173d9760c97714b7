/* Mailing notifications. */
#ifndef WINNOW_MAIL_H
#define WINNOW_MAIL_H

/* Refuses anything but one plain address, which can be neither an option nor a second header. */
extern void mail_validate_address(const char *address);

/* If any mail is due, starts a worker, which sends it once this transaction has ended. */
extern void mail_start(void);

#endif
