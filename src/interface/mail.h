/* Mailing notifications. */
#ifndef WINNOW_MAIL_H
#define WINNOW_MAIL_H

/* Refuses anything but one plain address, which can be neither an option nor a second header. */
extern void mail_validate_address(const char *address);

/* If any mail is due, starts a worker to send it once this transaction ends. False if it cannot. */
extern bool mail_start(void);

/* Sends the mail that is due, and commits after each message. */
extern void mail_send_due(void);

#endif
