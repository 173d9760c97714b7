ALTER TABLE winnow._reject ADD closed_by bigint, ADD closed_from text, ADD waits_for bigint, ADD caused_by bigint;
CREATE INDEX _reject_waiting ON winnow._reject (waits_for) WHERE waits_for IS NOT NULL AND state IN ('open', 'provisional', 'fixed');
DROP FUNCTION winnow.write_off(bigint, text), winnow.write_off(text, text, text);
CREATE INDEX _reject_closed ON winnow._reject (closed_by) WHERE closed_by IS NOT NULL;
