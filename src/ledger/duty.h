/* What a role may do with an owner's registrations and history. */
#ifndef WINNOW_DUTY_H
#define WINNOW_DUTY_H

/* Flags. Whoever has the owner's rights has every duty. */
typedef enum Duty
{
	DUTY_OWNER = 0,
	DUTY_OPERATOR = 1 << 0,
	DUTY_REVIEWER = 1 << 1,
	DUTY_ANY = DUTY_OPERATOR | DUTY_REVIEWER
} Duty;

/* Both ask about the current user. The action reads on from "permission denied to". */
extern bool duty_held(Oid owner, Duty duty);
extern void duty_require(Oid owner, Duty duty, const char *action);

#endif
