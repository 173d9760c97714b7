-- The options that say how a source spells numbers, dates and bytes.
SELECT no_plan();
SET TimeZone = 'UTC';

-- Loads one text into a column of a type. Gives the value, or the reason why not.
CREATE FUNCTION read_as(type text, input text, options jsonb = NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    name text := 'to_' || left(md5(type), 8);
BEGIN
    IF to_regclass(name) IS NULL THEN
        CALL t.inbox(name, 'v ' || type, '{v}');
    END IF;
    RETURN regexp_replace(t.load(name, E'v\n"' || input || '"', options), '^\("?(.*?)"?\)$', '\1');
END $$;

SELECT is(read_as(type, input, options::jsonb), result, format('%s into %s, with %s', input, type, options)) FROM (VALUES
    ('numeric', '(1,234.50)', '{"group_mark": ","}', '-1234.50'), ('numeric', '1234.50-', '{}', '-1234.50'),
    ('numeric', '1.234,50 -', '{"group_mark": "."}', '-1234.50'),
    ('numeric', '$5', '{"currency": "$"}', '5'), ('numeric', '-$5.10', '{"currency": "$"}', '-5.10'),
    ('numeric', '$-5', '{"currency": "$"}', '-5'), ('numeric', '($5)', '{"currency": "$"}', '-5'),
    ('numeric', '$ (5)', '{"currency": "$"}', '-5'), ('numeric', '-7,25 EUR', '{"currency": "EUR", "decimal_mark": ","}', '-7.25'),
    ('integer', '25.000', '{"group_mark": "."}', '25000'), ('integer', '25.000', '{"decimal_mark": "."}', '25'),
    ('integer', '1234.000', '{}', '1234'), ('integer', '25.00', '{}', '25'), ('numeric', '25.000', '{}', '25.000'),
    ('date', '17-DEC-80', '{"first_year": 1950}', '1980-12-17'), ('date', '4/23/49', '{"first_year": 1950}', '2049-04-23'),
    ('date', '4/23/50', '{"first_year": 1950}', '1950-04-23'), ('date', '25.03.20', '{"first_year": 2000, "date_order": "dmy"}', '2020-03-25'),
    ('bytea', 'ABBAFF', '{"binary": "hex"}', '\\xabbaff'), ('bytea', '0x1F', '{"binary": "hex"}', '\\x1f'),
    ('bytea', 'ABBA', '{"binary": "base64"}', '\\x001040'), ('bytea', '\x1f', '{"binary": "base64"}', '\\x1f'),
    ('bytea', 'AB', '{"binary": "escape"}', '\\x4142')) AS examples (type, input, options, result);

SELECT alike(read_as(type, input, options::jsonb), reason, format('%s into %s is rejected, with %s', input, type, options)) FROM (VALUES
    ('integer', '25.000', '{}', '%set group_mark "."%'), ('numeric(9)', '1.000', '{}', '%set group_mark "."%'),
    ('numeric', '$5', '{}', '%set currency "$" on%'), ('numeric', '(1,234.50)', '{}', '%set group_mark "," on%'),
    ('numeric', '1.234,50 €', '{}', '%set decimal_mark "," and group_mark "." and currency "€" on%'),
    ('numeric', '€5', '{"currency": "$"}', '% is not a number'), ('numeric', '$5$', '{"currency": "$"}', '% is not a number'),
    ('numeric', '50.00 CR', '{}', '% is not a number'), ('numeric', 'x0045', '{}', '% is not a number'),
    ('numeric', '(-5)', '{}', '% is not a number'), ('numeric', '-5-', '{}', '% is not a number'), ('numeric', '--5', '{}', '% is not a number'),
    ('date', '17-DEC-80', '{}', '%set first_year%'), ('date', '25-03-20', '{"first_year": 1950}', '%year first or last%'),
    ('bytea', 'ABBAFF', '{}', '%set binary%'), ('bytea', 'SGVsbG8h', '{}', '%set binary%'),
    ('bytea', 'ABC', '{"binary": "hex"}', '%odd number of digits%')) AS examples (type, input, options, reason);

SELECT is(winnow.try_cast(word, NULL::boolean), NULL, word || ' is neither true nor false') FROM unnest('{TR,FA,YE,OF,o,tru}'::text[]) AS word;
SELECT is(read_as(type, input) ~ 'more digits', is_refused, format('%s into %s', input, type)) FROM (VALUES
    ('real', '16777217', true), ('real', '16777216', false), ('real', '123456792', false), ('real', '1' || repeat('0', 30), false),
    ('real', '1.23456789e20', false), ('real', '0.1', false), ('float8', '12345678901234567', true), ('float8', '16777217', false))
    AS examples (type, input, is_refused);
CREATE DOMAIN frame AS box;
SELECT is(winnow.try_cast('{(1,1),(0,0);(2,2),(0,0)}', NULL::frame[])::text, '{(1,1),(0,0);(2,2),(0,0)}', 'an array is parted as its type says');

SELECT alike(t.error(format('SELECT winnow.read_file(''a'', %L)', options)), error, 'options: ' || options) FROM (VALUES
    ('{"first_year": "1950"}', '%a year, like 1950'), ('{"currency": "-"}', '%a sign or code%'), ('{"binary": "octal"}', 'unknown binary%'),
    ('{"formats": "DD"}', '%a pattern for each column%'), ('{"formats": {"a": "DD-MM"}}', '%neither a year and a month%'),
    ('{"formats": {"a": "YYYY-MM-DD HH:MM"}}', '%one part twice%'), ('{"formats": {"a": "YYYY-Q"}}', '%not understood from "Q"%'))
    AS bad (options, error);
SELECT * FROM finish();
