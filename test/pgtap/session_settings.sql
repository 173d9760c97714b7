-- A run's result does not depend on the session that starts it.
SELECT no_plan();

CREATE SCHEMA tools;
CREATE SCHEMA shadow;
CREATE FUNCTION tools.tidy(v text) RETURNS text RETURN upper(v);
CREATE FUNCTION shadow.tidy(v text) RETURNS text RETURN 'wrong';
CREATE FUNCTION shadow.length(v text) RETURNS integer RETURN 0;
CREATE FUNCTION tools.late(v text) RETURNS text LANGUAGE plpgsql AS $$BEGIN RETURN tidy(v) || length(v); END$$;

SET search_path = public, tools;
SET DateStyle = 'ISO, DMY';
SET TimeZone = 'Asia/Tokyo';
CALL t.feed('entry', 'id integer PRIMARY KEY, a text, b text, day date, at timestamptz',
            $$(1, 'ab', 'cd', '03/04/2031', '2031-01-01 09:00'), (2, 'toolong', 'x', NULL, NULL)$$, 'replace');
SELECT winnow.add_rule('entry.src', 10, 'early', assign => 'a = tidy(a) || length(a)'),
       winnow.add_rule('entry.src', 20, 'late', assign => 'b = late(b)'),
       winnow.add_rule('entry.src', 30, 'day', assign => 'day = day::date'),
       winnow.add_check('entry', 'a', 'expression', 'length(a) < 5', name => 'short') \gset
CREATE FUNCTION entries() RETURNS text SET DateStyle = ISO SET TimeZone = UTC RETURN t.rows('public.entry');
CREATE TABLE shadow.entry (LIKE entry);
CREATE TABLE shadow.entry_in (LIKE entry_in);
CREATE TEMP TABLE st_entry_src (LIKE public.st_entry_src);

SET search_path = shadow, pg_catalog, public;
SET DateStyle = 'SQL, MDY';
SET TimeZone = 'America/Lima';
SELECT is(t.run('entry'), 'partial: read 2, rejected 1, loaded 1', 'a check does not call a function that shadows length');
SELECT is(entries(), '(1,AB2,CD2,2031-04-03,"2031-01-01 00:00:00+00")', 'the search path, DateStyle and TimeZone of registration hold');
SET winnow.fuse = off;
CALL winnow.run('entry');
SELECT is(entries(), '(1,AB2,CD2,2031-04-03,"2031-01-01 00:00:00+00")', 'with each rule run as SQL too');
SELECT is(concat_ws(' ', current_setting('search_path'), current_setting('DateStyle'), current_setting('TimeZone')),
          'shadow, pg_catalog, public SQL, MDY America/Lima', 'the caller gets its own settings back');
RESET ALL;
SET client_min_messages = error;

CREATE TABLE printed (f text, span text, bytes text);
CREATE TABLE printed_in AS SELECT 0.1::float8 + 0.2::float8 AS f, interval '1 day 2 hours' AS span, '\x41'::bytea AS bytes;
CALL t.register('printed');
SET extra_float_digits = -10;
SET IntervalStyle = iso_8601;
SET bytea_output = escape;
CALL winnow.run('printed');
SELECT is(t.rows('printed'), '(0.30000000000000004,"1 day 02:00:00","\\x41")', 'output settings of the caller change no value');

SELECT * FROM finish();
