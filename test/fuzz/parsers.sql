-- A function for each parser. Its comment names the tests whose string literals seed it.
CREATE EXTENSION pg_winnow;
CREATE SCHEMA parser;
CREATE FUNCTION fuzz(parser regproc, log text, arguments text[]) RETURNS integer LANGUAGE c AS 'pg_winnow', 'winnow_fuzz';

CREATE TYPE mood AS ENUM ('sad', 'so so');
CREATE TYPE pair AS (a smallint, b varchar(3));
CREATE TABLE item (id integer PRIMARY KEY, "a b" text, doc jsonb);
CREATE TABLE item_in (id text, "a b" text, doc jsonb);
SELECT winnow.add_target('item', 'item'), winnow.add_source('item', 'src', origin => 'item_in');

CREATE FUNCTION checks(path text, kind text, value text) RETURNS jsonb
RETURN jsonb_build_array(jsonb_build_object('path', path, 'kind', kind, 'value', value));

CREATE FUNCTION parser.numbers(variant integer, input text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    exact numeric := winnow.try_cast(input, NULL::numeric);
BEGIN
    ASSERT coalesce(winnow.try_cast(input, NULL::smallint) = exact, true), 'smallint changes a value';
    ASSERT coalesce(winnow.try_cast(input, NULL::bigint) = exact, true), 'bigint changes a value';
    ASSERT coalesce(winnow.try_cast(input, NULL::numeric(7, 2)) = exact, true), 'numeric(7, 2) changes a value';
    PERFORM winnow.try_cast(input, NULL::real), winnow.try_cast(input, NULL::float8), winnow.try_cast(input, NULL::money),
            winnow.check_document(to_jsonb(input), checks('$', 'minimum', '-1.5'));
    ASSERT exact IS NULL OR exact = input::numeric, 'the server reads another number';
    RETURN true;
END $$;
COMMENT ON FUNCTION parser.numbers IS 'conversion';

CREATE FUNCTION parser.dates(variant integer, input text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    day date := winnow.try_cast(input, NULL::date);
    moment timestamp := winnow.try_cast(input, NULL::timestamp);
BEGIN
    ASSERT coalesce(day = moment, true), 'a date differs from the timestamp';
    ASSERT day IS NULL OR day::text::date = day, 'a date is out of range';
    PERFORM winnow.try_cast(input, NULL::timestamptz(0))::text, winnow.try_cast(input, NULL::time)::text,
            winnow.try_cast(input, NULL::timetz)::text, winnow.try_cast(input, NULL::interval)::text,
            winnow.check_document(to_jsonb(input), checks('$', 'type', ('{date,time,date-time,local-date-time}'::text[])[variant % 4 + 1]));
    RETURN true;
END $$;
COMMENT ON FUNCTION parser.dates IS 'conversion check_document';

CREATE FUNCTION parser.compounds(variant integer, input text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM CASE variant % 10
        WHEN 0 THEN winnow.try_cast(input, NULL::numeric(4, 1)[])::text WHEN 1 THEN winnow.try_cast(input, NULL::pair)::text
        WHEN 2 THEN winnow.try_cast(input, NULL::daterange)::text WHEN 3 THEN winnow.try_cast(input, NULL::nummultirange)::text
        WHEN 4 THEN winnow.try_cast(input, NULL::pair[])::text WHEN 5 THEN winnow.try_cast(input, NULL::boolean)::text
        WHEN 6 THEN winnow.try_cast(input, NULL::uuid)::text WHEN 7 THEN winnow.try_cast(input, NULL::mood)::text
        WHEN 8 THEN winnow.try_cast(input, NULL::jsonb)::text ELSE winnow.try_cast(input, NULL::char(3))::text END;
    RETURN true;
END $$;
COMMENT ON FUNCTION parser.compounds IS 'conversion';

CREATE FUNCTION parser.paths(variant integer, input text) RETURNS boolean
RETURN winnow.check_document('{"a": {"b": [1, {"c": null}, []], "a b": "x"}, "q": [[-1]]}',
                             checks(input, 'minimum', '0'), variant % 2 = 0, variant % 4 < 2) IS NULL;
COMMENT ON FUNCTION parser.paths IS 'check_document';

-- A table this long is searched by the automaton, and a single document by PCRE2.
CREATE TABLE word AS SELECT word FROM unnest('{"",a,ab,abc,aab,"a b",A1,12-3,b@c.d,"a\n",ä,007}'::text[]) AS word;
CREATE TABLE words AS SELECT word FROM word, generate_series(1, 100);
CREATE FUNCTION parser.patterns(variant integer, input text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    ASSERT (SELECT failed FROM winnow.check_table('words', checks('word', 'pattern', input)))
         = (SELECT 100 * count(winnow.check_document(to_jsonb(word), checks('$', 'pattern', input)))
            FROM word), 'the automaton and PCRE2 differ';
    RETURN true;
END $$;
COMMENT ON FUNCTION parser.patterns IS 'pattern_property check_table';

CREATE FUNCTION parser.names(variant integer, input text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    CASE variant % 8
        WHEN 0 THEN PERFORM winnow.explain(input);
        WHEN 1 THEN PERFORM winnow.add_check('item', input, 'unique');
        WHEN 2 THEN PERFORM winnow.add_check('item', input, 'required');
        WHEN 3 THEN PERFORM winnow.add_check('item', 'id', 'references', input);
        WHEN 4 THEN PERFORM winnow.add_check('item', 'id', 'required', message => input);
        WHEN 5 THEN PERFORM winnow.alter_target('item', max_rejects => input);
        WHEN 6 THEN PERFORM winnow.add_rule('item.src', 10, 'rule', assign => input);
        ELSE EXECUTE format('CREATE VIEW %I AS SELECT _row FROM st_item_src', 'sr_item_src_' || input);
             PERFORM winnow.discover('public');
    END CASE;
    RETURN true;
END $$;
COMMENT ON FUNCTION parser.names IS 'added_checks discovery odd_names source_rules';

-- Each record is either read or has a problem.
CREATE FUNCTION reads(input bytea, options jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    ASSERT NOT EXISTS (SELECT FROM winnow.read_file(input, options, '{id,name}') WHERE (record IS NULL) = (problem IS NULL)
                       OR convert_from(textsend(concat(record, problem, raw)), 'UTF8') IS NULL), 'a record has no fate';
    RETURN true;
EXCEPTION WHEN character_not_in_repertoire OR untranslatable_character THEN
    ASSERT false, SQLERRM;
END $$;

CREATE FUNCTION parser.csv(variant integer, input bytea) RETURNS boolean
RETURN reads(input, '[{}, {"format": "csv"}, {"format": "tsv"}, {"delimiter": ";", "nulls": ["NA"]}, {"encoding": "latin1"},
                      {"encoding": "win1252"}, {"encoding": "sjis"}, {"header": false}]'::jsonb -> variant % 8);
COMMENT ON FUNCTION parser.csv IS '*csv* *file* *batch*';

CREATE FUNCTION parser.dialects(variant integer, input bytea) RETURNS boolean
RETURN reads(input, '[{"format": "text"}, {"format": "text", "quote": "\""}, {"delimiter": "~|~", "quote": "''"}, {"escape": "\\"},
                      {"quote": "", "short_rows": "pad"}, {"skip_footer": 2, "skip_after_header": 1}, {"encoding": "UTF-16"},
                      {"encoding": "ISO-2022-JP"}, {"extra_columns": "ignore"},
                      {"widths": [["id", 2], [null, 1], ["name", 3]]}]'::jsonb -> variant % 10);
COMMENT ON FUNCTION parser.dialects IS 'dialects exports';

CREATE FUNCTION parser.archives(variant integer, input bytea) RETURNS boolean RETURN reads(input, '{}');
COMMENT ON FUNCTION parser.archives IS 'archives';

-- The input is a sheet's rows, a cell's value, the shared strings or a number format. The other parts' checksums are known.
CREATE SCHEMA t;
\ir ../lib/31_archives.sql
ALTER FUNCTION t.crc32 RENAME TO slow_crc32;
CREATE TABLE known_crc (content bytea PRIMARY KEY, crc bigint);
CREATE FUNCTION t.crc32(part bytea) RETURNS bigint LANGUAGE sql AS
'INSERT INTO known_crc VALUES (part, t.slow_crc32(part)) ON CONFLICT (content) DO UPDATE SET crc = excluded.crc RETURNING crc';
CREATE FUNCTION parser.workbooks(variant integer, input text) RETURNS boolean
RETURN reads(t.workbook(
    ARRAY['S', t.sheet_row('id', 'name') || CASE variant % 4 WHEN 0 THEN input ELSE
               format('<row><c s="%s"><v>%s</v></c><c t="s"><v>0</v></c></row>', variant / 4 % 5, CASE variant % 4 WHEN 1 THEN input ELSE '420' END) END],
    CASE variant % 4 WHEN 2 THEN '<si/>' || input ELSE '<si/>' END,
    ARRAY[CASE variant % 4 WHEN 3 THEN input ELSE '22' END, '46', '00-000', '20']), '{}');
COMMENT ON FUNCTION parser.workbooks IS 'workbooks';
SELECT parser.workbooks(1, '1');
CREATE OR REPLACE FUNCTION t.crc32(part bytea) RETURNS bigint LANGUAGE sql AS
'SELECT coalesce((SELECT crc FROM known_crc WHERE content = part), t.slow_crc32(part))';

CREATE FUNCTION parser.json(variant integer, input bytea) RETURNS boolean
RETURN reads(input, '[{"format": "json"}, {"format": "jsonl"}, {"format": "json", "records": "$.a.b"},
                      {"format": "json", "document": "doc"}]'::jsonb -> variant % 4);
COMMENT ON FUNCTION parser.json IS '*json* check_document';

-- A whole load, which also reaches the options for numbers and dates. No file may fail the run.
CREATE TABLE typed (id smallint PRIMARY KEY, name varchar(3), price numeric(6, 2), at timestamptz);
SELECT winnow.add_target('typed', 'typed'), winnow.add_source('typed', 'file', columns => '{id,name,price,at}', on_cancel => 'continue');
CREATE FUNCTION parser.loads(variant integer, input bytea) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    run winnow.runs;
BEGIN
    PERFORM winnow.add_batch('typed', 'a.csv', E'id;name;price;at\n1;a;'::bytea || input || E';\n2;b;;' || input || E'\n' || input,
        options => '[{}, {"decimal_mark": ",", "group_mark": ".", "date_order": "dmy"}, {"encoding": "win1252", "group_mark": " "},
                     {"date_order": "mdy", "time_zone": "Asia/Kolkata", "encoding": "big5"}]'::jsonb -> variant % 4);
    run := winnow.try_run('typed');
    ASSERT run.status <> 'failed' AND run.rows_read = run.rows_rejected + run.rows_loaded + run.rows_unchanged, run::text;
    RETURN true;
END $$;
COMMENT ON FUNCTION parser.loads IS 'conversion';

-- The input is a date's pattern and a value for it, or an amount.
CREATE TABLE spelt (day timestamptz, amount numeric, bytes bytea);
SELECT winnow.add_target('spelt', 'spelt'), winnow.add_source('spelt', 'file', columns => '{day,amount,bytes}', on_cancel => 'continue');
CREATE FUNCTION parser.formats(variant integer, input text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM winnow.add_batch('spelt', 'a.json', textsend(jsonb_build_object('day', input, 'amount', input, 'bytes', input)::text),
        options => jsonb_build_object('currency', '$', 'first_year', 1950, 'binary', ('{hex,base64}'::text[])[variant % 2 + 1], 'formats',
            jsonb_build_object('day', (ARRAY['DD-MON-YY', 'YYYYMMDDHH24MISSFF', 'Day, Month DDth YYYY HH:MI A.M. OF', input])[variant / 2 % 4 + 1])));
    ASSERT (winnow.try_run('spelt')).status <> 'failed', 'a value fails the run';
    RETURN true;
END $$;
COMMENT ON FUNCTION parser.formats IS 'value_options dialects';
