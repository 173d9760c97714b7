CREATE FUNCTION winnow.add_interface(
    name text, business_role text = NULL, technical_role text = NULL, description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_interface';
COMMENT ON FUNCTION winnow.add_interface IS 'Registers a list of events, and the roles to tell when it stops.';

CREATE FUNCTION winnow.alter_interface(
    name text, business_role text = NULL, technical_role text = NULL, description text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_interface';
COMMENT ON FUNCTION winnow.alter_interface IS 'Changes the given arguments of an interface, and resets those named in reset.';

CREATE FUNCTION winnow.drop_interface(name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_interface';
COMMENT ON FUNCTION winnow.drop_interface IS 'Removes an interface, its events and its validations. Its history stays.';

CREATE FUNCTION winnow.add_event(
    interface text, priority integer, name text, action text, argument text = NULL, condition text = NULL,
    on_failure text = NULL, settings jsonb = NULL, status text = 'active', description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_event';
COMMENT ON FUNCTION winnow.add_event IS 'Registers an event of an interface: run, validate, call, external or review.';

CREATE FUNCTION winnow.alter_event(
    interface text, name text, priority integer = NULL, action text = NULL, argument text = NULL, condition text = NULL,
    on_failure text = NULL, settings jsonb = NULL, status text = NULL, description text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_event';
COMMENT ON FUNCTION winnow.alter_event IS 'Changes the given arguments of an event, and resets those named in reset.';

CREATE FUNCTION winnow.drop_event(interface text, name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_event';
COMMENT ON FUNCTION winnow.drop_event IS 'Removes an event and its validations.';

CREATE FUNCTION winnow.add_contact(role text, email text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_contact';
COMMENT ON FUNCTION winnow.add_contact IS 'Adds an address to an interface''s business or technical role.';

CREATE FUNCTION winnow.alter_contact(role text, email text, new_email text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_contact';
COMMENT ON FUNCTION winnow.alter_contact IS 'Replaces one of a role''s addresses.';

CREATE FUNCTION winnow.drop_contact(role text, email text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_contact';
COMMENT ON FUNCTION winnow.drop_contact IS 'Removes one of a role''s addresses.';

CREATE FUNCTION winnow.set_mail_command(command text[], sender text = NULL, time_limit interval = '30 seconds')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_set_mail_command';
COMMENT ON FUNCTION winnow.set_mail_command IS 'Sets the sendmail-compatible command that sends notifications; NULL for none. For superusers.';

CREATE FUNCTION winnow.send_notifications()
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_send_notifications';
COMMENT ON FUNCTION winnow.send_notifications IS 'Tries now to mail your notifications that are pending or have failed, and returns how many it sent.';
