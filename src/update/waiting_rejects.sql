ALTER TABLE winnow._reject ADD closed_by bigint, ADD closed_from text, ADD waits_for bigint, ADD caused_by bigint;
DROP FUNCTION winnow.write_off(bigint, text), winnow.write_off(text, text, text);
