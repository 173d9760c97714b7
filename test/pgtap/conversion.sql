-- Text to typed values, as winnow.try_cast and every run convert them.
SELECT no_plan();
SET TimeZone = 'Europe/Berlin';

CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TYPE pair AS (day date, amount numeric(4, 1));
CREATE DOMAIN percent AS numeric(4, 1) CHECK (VALUE <= 100) CHECK (100 / VALUE > 0);

-- Each result is as the type writes it under DateStyle ISO; NULL means no value.
CREATE TABLE example (type text, input text, result text);
INSERT INTO example VALUES
    ('varchar(3)', 'abc', 'abc'), ('varchar(3)', 'äöü', 'äöü'), ('varchar(3)', 'abcdef', NULL), ('varchar(3)', 'abc ', NULL),
    ('char(3)', 'a', 'a'), ('char(3)', 'abc  ', 'abc'), ('char(3)', 'abcd', NULL),
    ('name', repeat('x', 64), NULL), ('"char"', 'ab', NULL), ('"char"', 'a', 'a'),
    ('text', '00420', '00420'), ('text', '1e3', '1e3'), ('text', ' +5 ', ' +5 '), ('text', '', ''),
    ('smallint', '12.0', '12'), ('smallint', ' +7 ', '7'), ('smallint', e'\u00a07\u00a0', '7'), ('smallint', '1e3', '1000'),
    ('smallint', '-32768', '-32768'), ('smallint', '32768', NULL), ('smallint', '1.5', NULL), ('smallint', ' ', NULL),
    ('integer', '0x1F', NULL), ('integer', '1_000', NULL), ('integer', '1,000', NULL), ('integer', '-', NULL),
    ('integer', '1e', NULL), ('integer', '1 2', NULL), ('integer', '-0', '0'), ('integer', '1e999999999999', NULL),
    ('bigint', '-9223372036854775808', '-9223372036854775808'), ('bigint', '9223372036854775808', NULL),
    ('bigint', '18446744073709551617', NULL), ('bigint', '9007199254740993', '9007199254740993'),
    ('numeric(5,2)', '1.005', NULL), ('numeric(5,2)', '1.500', '1.50'), ('numeric(5,2)', '999.99', '999.99'),
    ('numeric(5,2)', '1000', NULL), ('numeric(5,2)', '.5', '0.50'), ('numeric(2,-2)', '1200', '1200'),
    ('numeric(2,-2)', '1250', NULL), ('numeric(2,4)', '0.0012', '0.0012'), ('numeric(2,4)', '0.012', NULL),
    ('numeric', '−3.10', '-3.10'), ('numeric', '−', NULL), ('numeric', '−-3', NULL),
    ('numeric', '1.50', '1.50'), ('numeric', 'NaN', NULL), ('numeric', 'Infinity', NULL), ('numeric', '1e200000', NULL),
    ('real', '0.1', '0.1'), ('real', '1e39', NULL), ('real', '1e-60', NULL), ('float8', 'nan', NULL),
    ('float8', '-inf', NULL), ('float8', '0x10', NULL), ('float8', '-1.25E2', '-125'),
    ('interval minute to second', '1:30', '00:01:30'), ('interval hour to minute', '1:30', '01:30:00'),
    ('interval minute to second(0)', '1:30.5', NULL),
    ('jsonb[]', '["1", 1]', '{"\"1\"",1}'), ('jsonb[]', '[{"a": 1, "a": 2}]', NULL),
    ('date', '25. 3. 2031.', '2031-03-25'), ('timestamp', '2031-03-25 2:30 p.m.', '2031-03-25 14:30:00'),
    ('timestamp', '25-MAR-2031 02.30.00.5 PM', '2031-03-25 14:30:00.5'), ('timestamp', '25MAR2031:14:30:00', '2031-03-25 14:30:00'),
    ('timestamp', '2031-03-25-14.30.00.000000', '2031-03-25 14:30:00'), ('timestamp', '20310325143000', '2031-03-25 14:30:00'),
    ('timestamp', '2031-03-25-05:00', NULL), ('timestamp', '2031-03-25 14.50', NULL), ('timestamp', '1932215400000', NULL),
    ('timestamp', '2031-03-25.500000', NULL), ('time', '12.03.31', NULL),
    ('time', '9am', '09:00:00'), ('time', '12 AM', '00:00:00'), ('time', '13pm', NULL), ('time', '9', NULL),
    ('timestamp', '25 Mar 2031 2 PM', '2031-03-25 14:00:00'), ('timestamp', '10:00 2pm', NULL),
    ('timestamptz', 'Tue Mar 25 2031 14:30:00 GMT-0500', '2031-03-25 20:30:00+01'),
    ('timestamptz', '2031-03-25 14:30 UTC+03:00', '2031-03-25 12:30:00+01'),
    ('interval', '1,5 hours', NULL), ('interval', '1 000 days', NULL), ('interval', '1h30', NULL), ('interval', '2-3 days', NULL),
    ('interval', '1.02:03:04', NULL), ('interval', '1h30m', '01:30:00'), ('interval', '1 day, 2:03:04.5', '1 day 02:03:04.5'),
    ('interval', 'P1DT2H', '1 day 02:00:00'), ('interval', '1-2 3 4:05', '1 year 2 mons 3 days 04:05:00'),
    ('interval', '-1 days +02:00:00', '-1 days +02:00:00'), ('interval', '@ 2 hours ago', '-02:00:00'),
    ('bigint', '4.00638E+12', NULL), ('numeric(20)', '4.0064E+15', NULL), ('bigint', '4.006381333931E+12', '4006381333931'),
    ('bigint', '1e+15', '1000000000000000'), ('integer', '1.5E+06', '1500000'), ('numeric', '5.972E+12', '5972000000000'),
    ('boolean', 'WAHR', 'true'), ('boolean', 'Faux', 'false'), ('boolean', 'falso', 'false'), ('boolean', 'ja', 'true'),
    ('boolean', 'nein', 'false'), ('boolean', 'x', NULL), ('bytea', '0x1F', NULL), ('bytea', '\x1F', '\x1f'), ('bytea', '0x', NULL),
    ('money', '1.005', NULL), ('money', '7,25', NULL),
    ('boolean', ' Yes ', 'true'), ('boolean', '0', 'false'), ('boolean', 'o', NULL), ('boolean', '2', NULL),
    ('date', '2031-02-30', NULL), ('date', 'today', NULL), ('date', 'epoch', NULL), ('date', 'infinity', NULL),
    ('date', '03/04/2031', NULL), ('date', '03.04.2031', NULL), ('date', '25/03/31', NULL), ('date', '0000-01-01', NULL),
    ('date', '25/03/2031', '2031-03-25'), ('date', '3/25/2031', '2031-03-25'), ('date', '4.4.2031', '2031-04-04'),
    ('date', '4 Jul 1996', '1996-07-04'), ('date', '04-JUL-1996', '1996-07-04'), ('date', 'July 4th, 1996', '1996-07-04'),
    ('date', 'Thu, 04 Jul 1996', '1996-07-04'), ('date', 'Fri, 04 Jul 1996', NULL), ('date', '04JUL1996', '1996-07-04'),
    ('date', '19960704', '1996-07-04'), ('date', '1996/7/4', '1996-07-04'), ('date', 'Sept. 4 1996', '1996-09-04'),
    ('date', '1996-07-04 00:00:00.000', '1996-07-04'), ('date', '1996-07-04 00:00:01', NULL),
    ('date', '1996-07-04T00:00:00Z', NULL), ('date', '1996-07', NULL), ('date', '35250', NULL),
    ('date', '0044-03-15 BC', '0044-03-15 BC'), ('date', '2100-02-29', NULL), ('date', '2000-02-29', '2000-02-29'),
    ('timestamp', '2031-03-04 10:00:00+02', NULL), ('timestamp', '2031-03-04T10:00:00Z', NULL), ('timestamp', 'now', NULL),
    ('timestamp', '2031-03-04', '2031-03-04 00:00:00'), ('timestamp', '3/25/2031 1:05 PM', '2031-03-25 13:05:00'),
    ('timestamp', '3/25/2031 12:05 am', '2031-03-25 00:05:00'), ('timestamp', '20310325T130500', '2031-03-25 13:05:00'),
    ('timestamp', '2031-03-04 10:00:00.1234567', NULL), ('timestamp', '2031-03-04 23:59:60', NULL),
    ('timestamp', '2031-03-04 10:00:00.1234560', '2031-03-04 10:00:00.123456'), ('timestamp', '10:00', NULL),
    ('timestamp(0)', '2031-03-04 10:00:00.5', NULL), ('timestamp', '300000-01-01', NULL),
    ('timestamptz', '2031-03-04 10:00', '2031-03-04 10:00:00+01'), ('timestamptz', '2031-03-04T10:00:00-0530', '2031-03-04 16:30:00+01'),
    ('timestamptz', '2031-07-04 10:00 America/New_York', '2031-07-04 16:00:00+02'), ('timestamptz', '2031-03-04 10:00 IST', NULL),
    ('timestamptz', 'Thu Jul 4 10:00:00 UTC 1996', '1996-07-04 12:00:00+02'), ('timestamptz', '2031-03-04 10:00 UTC+2', NULL),
    ('timestamptz', '2031-03-30 02:30', NULL), ('timestamptz', '2031-10-26 02:30', NULL),
    ('timestamptz', '2031-03-30 03:00', '2031-03-30 03:00:00+02'), ('timestamptz', '2031-10-26 03:00', '2031-10-26 03:00:00+01'),
    ('time', '8:30', '08:30:00'), ('time', '24:00', '24:00:00'), ('time', '24:01', NULL), ('time', '08:30+01', NULL),
    ('time', '2031-03-04 08:30', NULL), ('time', 'allballs', NULL), ('timetz', '08:30+01', '08:30:00+01'), ('timetz', '08:30', NULL),
    ('interval', '1 day 2 hours', '1 day 02:00:00'), ('interval', 'infinity', NULL), ('interval', '0.0000001 s', NULL),
    ('interval', '0.1 years', NULL), ('interval', '1.5 years', '1 year 6 mons'),
    ('jsonb', '[{"a": 1, "a": 2}]', NULL), ('jsonb', '{"a:\":": {"a": ":"}}', '{"a:\":": {"a": ":"}}'),
    ('interval(0)', '1.5 s', NULL), ('interval day', '1 day 2 hours', NULL), ('interval day', '3', '3 days'),
    ('mood', ' ok', 'ok'), ('mood', 'OK', NULL), ('percent', '50', '50.0'), ('percent', '101', NULL), ('percent', '0', NULL),
    ('percent', '1.25', NULL), ('uuid', 'nonsense', NULL), ('jsonb', '{"a": 1', NULL), ('jsonb', '{"a":1}', '{"a": 1}'),
    ('uuid', ' A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11 ', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'),
    ('json', repeat('[', 1001) || repeat(']', 1001), NULL), ('timestamptz', '2031-03-04 10:00 Foo/Bar+2', NULL),
    ('jsonb', repeat('[', 1000) || repeat(']', 1000), repeat('[', 1000) || repeat(']', 1000)),
    ('jsonb', repeat('[', 1000000), NULL), ('bit(3)', '1010', NULL), ('inet', '10.0.0.1', '10.0.0.1/32'),
    ('integer[]', '{1,NULL,3.0}', '{1,NULL,3}'), ('integer[]', '[1, "2", null]', '{1,2,NULL}'), ('integer[]', '{1.5}', NULL),
    ('integer[]', '{{1},{2}}', '{{1},{2}}'), ('integer[]', '{}', '{}'), ('numeric(3,1)[]', '{1.25}', NULL),
    ('varchar(2)[]', '{abc}', NULL), ('date[]', '{today}', NULL), ('mood[]', '{ok,sad}', '{ok,sad}'),
    ('daterange', '[25/03/2031,)', '[2031-03-25,)'), ('daterange', '[03/04/2031,)', NULL), ('daterange', 'empty', 'empty'),
    ('daterange', '[2031-01-02,2031-01-01]', NULL), ('int4multirange', '{[1,2], [5,7.0)}', '{[1,3),[5,7)}'),
    ('pair', '(4 Jul 1996,1.5)', '(1996-07-04,1.5)'), ('pair', '(today,1)', NULL), ('pair', '(,1.25)', NULL), ('pair', '(,1', NULL);

CREATE FUNCTION converted(input text, type text, date_style text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    PERFORM set_config('DateStyle', date_style, true);
    EXECUTE format('CREATE TEMP TABLE converted AS SELECT winnow.try_cast(%L, NULL::%s) AS value', input, type);
    SET LOCAL DateStyle = ISO;
    EXECUTE 'SELECT value::text FROM converted' INTO result;
    DROP TABLE converted;
    RETURN result;
END $$;

SELECT is(converted(input, type, 'ISO, MDY'), result, format('%L into %s', left(input, 40), type)) FROM example;

SELECT is_empty($$SELECT input FROM example WHERE type ~ 'date|time' AND converted(input, type, 'German, DMY') IS DISTINCT FROM result$$,
                'DateStyle changes no verdict');
SELECT is(octet_length(winnow.try_cast('ä', NULL::char(3))), 4, 'char(n) is padded to its characters');
SELECT is(winnow.try_cast('12.5', NULL::money)::numeric, 12.50, 'a number converts to money');

CREATE FUNCTION noon_in(zone text) RETURNS timestamptz LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('TimeZone', zone, true);
    RETURN winnow.try_cast('2031-01-01 12:00', NULL::timestamptz);
END $$;
SELECT is(noon_in('UTC') - noon_in('Asia/Tokyo'), '9 hours', 'a call that PL/pgSQL keeps follows the time zone');

SELECT finish();
