SELECT no_plan();

-- How many of some values of a type fail one check.
CREATE FUNCTION failed(type text, inputs text[], kind text, value text DEFAULT NULL, path text DEFAULT 'v')
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    result bigint;
BEGIN
    EXECUTE format('CREATE TABLE sample AS SELECT v::%s FROM unnest($1) AS v', type) USING inputs;
    SELECT c.failed INTO STRICT result
    FROM winnow.check_table('sample'::text::regclass, jsonb_build_array(jsonb_build_object('path', path, 'kind', kind, 'value', value))) AS c;
    DROP TABLE sample;
    RETURN result;
END $$;

SELECT is(failed(type, passing::text[], kind, value) || ' ' || failed(type, failing::text[], kind, value),
          '0 ' || cardinality(failing::text[]), format('%s %s on %s', kind, value, type))
FROM (VALUES
    ('text', '{0,1e3,NULL}', '{NaN,Infinity,-1,abc,""}', 'minimum', '0'),
    ('float8', '{0,-0}', '{NaN,Infinity,-1e-300}', 'minimum', '0'),
    ('numeric', '{0}', '{NaN,Infinity}', 'minimum', '0'),
    ('text', '{10,10.0,100}', '{9,abc}', 'minimum', '10'),
    ('text', '{9007199254740992}', '{9007199254740993,9007199254740992.000000000000000001}', 'maximum', '9007199254740992'),
    ('bigint', '{9007199254740992}', '{9007199254740993}', 'maximum', '9007199254740992'),
    ('real', '{0.1}', '{0.11}', 'maximum', '0.1'),
    ('date', '{2031-01-01,infinity}', '{2030-12-31,-infinity}', 'minimum', '2031-01-01'),
    ('text', '{25/03/2031,2031-01-01 00:00}', '{31/12/2030,today,03/04/2031,10:00}', 'minimum', '2031-01-01'),
    ('timestamptz', '{2031-01-01 12:00+02}', '{2031-01-01 10:01Z}', 'maximum', '2031-01-01 10:00Z'),
    ('time', '{17:00}', '{17:00:01}', 'maximum', '17:00'),
    ('text', '{o''12,NULL}', '{o12,o''১}', 'pattern', '^o''\d+$'),
    ('text', '{abcd}', '{xabc}', 'pattern', '^abc'),
    ('text', '{a}', e'{"a\n"}', 'pattern', '^a$'),
    ('text', '{ä}', '{ab}', 'pattern', '^.$'),
    ('char(5)', '{ab}', '{abc}', 'pattern', '^..$'),
    ('integer', '{12345}', '{420}', 'pattern', '^\d{5}$'),
    ('text', '{äöü,日本語,NULL}', '{abcd}', 'max_length', '3'),
    ('text', '{ab,日本語}', '{𝄞,""}', 'min_length', '2'),
    ('text', '{""}', '{NULL}', 'required', NULL),
    ('text', '{A,I,NULL}', '{a,"A ",""}', 'enum', '["A", "I"]'),
    ('numeric', '{1.00,2}', '{3}', 'enum', '[1, "2.0"]'),
    ('boolean', '{yes}', '{no}', 'enum', '[true]'),
    ('date', '{2031-03-25}', '{2031-03-26}', 'enum', '["25 March 2031"]'),
    ('text', '{12," 12.0 ",-1e3}', '{1.5,abc,NaN,""}', 'type', 'integer'),
    ('text', '{4 Jul 1996,25/03/2031}', '{2031-02-30,today,03/04/2031,2031-03-25 10:00}', 'type', 'date'),
    ('text', '{2031-03-25 10:00}', '{2031-03-25 10:00+02}', 'type', 'local-date-time'),
    ('text', '{"{}"}', '{[],"{",7}', 'type', NULL),
    ('text', '{t,no}', '{maybe}', 'type', 'boolean')
) AS cases (type, passing, failing, kind, value);

SELECT is(failed(type, ARRAY['{"q": [1, -1, -2]}', '{"q": [0]}', '{}', '{"q": -1}', NULL], 'minimum', '0', 'v$.q[*]'), 2::bigint,
          'a ' || type || ' document counts once, however many elements fail')
FROM unnest('{jsonb, json, text}'::text[]) AS type;
SELECT is(failed('text', ARRAY['{"a": ', '{"a": "\u0000"}', repeat('{"a":', 100000), '{"a": 1}'], 'required', NULL, 'v$.a'), 3::bigint,
          'text that is no document fails the checks within it');
SELECT is(failed('jsonb', ARRAY['[]', '"[]"', '{}'], 'type', 'array'), 2::bigint, 'a JSON column is judged as a document');

CREATE TABLE parent (id integer PRIMARY KEY, code text);
INSERT INTO parent VALUES (7, NULL), (8, 'x');
CREATE TABLE "Od""d" (a text, b text, "Qty$" numeric, parent text);
INSERT INTO "Od""d" VALUES ('p-', 'q', 1.0, '07'), ('p', '-q', 1.00, '9'), ('x', NULL, 5, NULL), ('x', NULL, 6, 'abc');

CREATE FUNCTION counts(relation regclass, checks jsonb) RETURNS text
RETURN (SELECT string_agg(concat_ws(' ', path, kind, failed), '; ') FROM winnow.check_table(relation, checks));

SELECT is(counts('"Od""d"', '[{"path": "a, b", "kind": "unique"}, {"path": "Qty$", "kind": "unique"}, {"path": "a", "kind": "unique", "filter": "b IS NOT NULL"}]'),
          'a, b unique 0; Qty$ unique 1; a unique 0', 'keys are compared by value, within their filter, and a null is no repeat');
SELECT is(counts('"Od""d"', '[{"path": "parent", "kind": "references", "value": "parent"}, {"path": "a", "kind": "references", "value": "parent(code)"}]'),
          'parent references 2; a references 2', 'orphans are counted, also beside a null in the parent');
SELECT is(counts('"Od""d"', '[{"name": "short", "kind": "expression", "value": "length(b) < 2"}, {"path": "Qty$", "kind": "maximum", "value": 1, "filter": "\"Qty$\" < 6"}]'),
          'short expression 1; Qty$ maximum 1', 'an expression fails only when false, and a filter narrows a check');
SELECT is(counts('parent', '[{"path": "id", "kind": "minimum", "value": 8}, {"path": "id", "kind": "minimum", "value": 9}]'),
          'id minimum 1', 'of two checks of one kind on a path, the first counts');
SELECT is(counts('parent', '[]'), NULL, 'an empty list gives no row');

CREATE TABLE empty (v text, n integer);
SELECT is(counts('empty', '[{"path": "v", "kind": "required"}]'), 'v required 0', 'an empty table gives zeros');
SELECT alike(t.error(format($$SELECT winnow.check_table('empty', %L)$$, '[{"path": "n", "kind": "required"}, ' || item || ']')),
             'check 2 of the list has ' || problem || '%', 'refused: ' || problem)
FROM (VALUES ('{"path": "v", "kind": "regex"}', 'the unknown kind "regex"'), ('{"path": "v"}', 'no kind'), ('7', 'no path'),
             ('{"path": "w", "kind": "required"}', 'the column "w"'), ('{"path": "v", "kind": "type", "vaule": 1}', 'the unknown member "vaule"'),
             ('{"path": "v", "kind": "pattern", "value": "ab)"}', 'a bad pattern at position'),
             ('{"path": "v$.a..b", "kind": "required"}', 'a bad path at position 6'), ('{"path": "$.a", "kind": "required"}', 'a bad path'),
             ('{"path": "n$.a", "kind": "required"}', 'a path into a column of type integer'),
             ('{"path": "v", "kind": "minimum", "value": null}', 'no value'), ('{"path": "v", "kind": "minimum", "value": "NaN"}', 'a bad bound'),
             ('{"path": "n", "kind": "minimum", "value": "2031-01-01"}', 'a bad bound'),
             ('{"path": "v", "kind": "max_length", "value": -1}', 'a bad length'), ('{"path": "v", "kind": "type", "value": "int"}', 'a bad type'),
             ('{"path": "v", "kind": "enum", "value": "A"}', 'a bad list'), ('{"path": "n", "kind": "enum", "value": [1, "x"]}', 'a value at position 2')
) AS bad (item, problem);

SELECT throws_like(format($$SELECT failed('text', ARRAY[%s], 'pattern', %L)$$, input, pattern), '%takes too much work%', 'a runaway search ends: ' || pattern)
FROM (VALUES ($$repeat('a', 40) || '!'$$, '^(a+)+$'), ($$repeat('ab', 200000)$$, '(a|b)*\d')) AS runaway (input, pattern);
SELECT is(failed('text', ARRAY[repeat('ab', 200000)], 'pattern', '^(a|b)*$'), 0::bigint, 'a long value is searched');

CREATE SEQUENCE counter;
SELECT throws_ok($$SELECT counts('parent', '[{"kind": "expression", "value": "nextval(''counter'') > 0"}]')$$, '25006', NULL, 'a check cannot write');
SELECT lives_ok($$SELECT nextval('counter')$$, 'and the transaction can again afterwards');
SELECT throws_ok($$SELECT counts('parent', '[{"kind": "expression", "value": "true) FROM parent; SELECT (1"}]')$$, '42601', NULL,
                 'an expression is one expression');

SELECT format('CREATE TABLE wide AS SELECT %s FROM generate_series(1, 300) AS r', string_agg(format('r + %1$s AS c%1$s', n), ', '))
FROM generate_series(1, 250) AS n \gexec
SELECT is((SELECT array_agg(failed) FROM winnow.check_table('wide', jsonb_agg)), (SELECT array_agg(n) FROM generate_series(1::bigint, 250) AS n),
          'each of 250 columns has its own count')
FROM (SELECT jsonb_agg(jsonb_build_object('path', 'c' || n, 'kind', 'maximum', 'value', 300)) FROM generate_series(1, 250) AS n) AS list;

CREATE TABLE big AS SELECT n, n::text AS v FROM generate_series(1, 50000) AS n;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT is(counts('big', '[{"path": "v", "kind": "pattern", "value": "[^0]$"}, {"path": "v", "kind": "maximum", "value": 49000}]'),
          'v pattern 5000; v maximum 1000', 'workers'' counts add up');

CREATE VIEW big_view AS SELECT * FROM big WHERE n > 10;
SELECT is(counts('big_view', '[{"path": "v", "kind": "pattern", "value": "[^0]$"}, {"path": "v", "kind": "maximum", "value": 49000}]'),
          'v pattern 4999; v maximum 1000', 'on a view too');

CREATE TABLE stored (a smallint, gone text, b text, c float8, d text, e bigint);
INSERT INTO stored SELECT n, 'x', CASE WHEN n % 2 = 0 THEN repeat('b', 300) END, n,
                          (SELECT string_agg(md5(i::text), '') FROM generate_series(1, n % 4 * 100) AS i), n FROM generate_series(1, 20) AS n;
ALTER TABLE stored DROP gone, ADD f integer DEFAULT 9;
DELETE FROM stored WHERE a > 16;
CREATE TABLE stored_child () INHERITS (stored);
CREATE FUNCTION stored_counts() RETURNS text
RETURN counts('stored', '[{"path": "b", "kind": "required"}, {"path": "c", "kind": "maximum", "value": 10}, {"path": "d", "kind": "max_length", "value": 6400},
                          {"path": "e", "kind": "minimum", "value": 3}, {"path": "f", "kind": "maximum", "value": 8}]');
INSERT INTO stored_child (a) VALUES (0);
SELECT is(stored_counts(), 'b required 9; c maximum 6; d max_length 4; e minimum 2; f maximum 17', 'a child table''s rows count');
DROP TABLE stored_child;
SELECT is(stored_counts(), 'b required 8; c maximum 6; d max_length 4; e minimum 2; f maximum 16',
          'dropped and added columns, padding, long values and dead rows are read as the server reads them');

CREATE ROLE check_table_reader;
GRANT USAGE ON SCHEMA winnow TO check_table_reader;
GRANT SELECT (v) ON big TO check_table_reader;
SET ROLE check_table_reader;
SELECT throws_ok($$SELECT counts('big', '[{"path": "n", "kind": "required"}]')$$, '42501', NULL, 'column privileges hold');
RESET ROLE;
ALTER TABLE big ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON big USING (n <= 20);
SET ROLE check_table_reader;
SELECT is(counts('big', '[{"path": "v", "kind": "pattern", "value": "[^0]$"}]'), 'v pattern 2', 'row security holds');
RESET ROLE;

CREATE TABLE branch AS SELECT '120'::char(5) AS code;
CREATE TABLE till AS SELECT unnest(ARRAY[120, 121]) AS branch;
SELECT is(counts('till', '[{"path": "branch", "kind": "references", "value": "branch(code)"}]'), 'branch references 1',
          'a number finds its parent in a char(n) column');

CREATE TABLE huge AS SELECT unnest(ARRAY['{"a": 1e999999}', '{"a": 1e3}']) AS doc;
SELECT is(counts('huge', '[{"path": "doc$.a", "kind": "required"}]'), 'doc$.a required 1', 'a number that jsonb cannot hold fails its row alone');

CREATE TABLE split (n integer, v text) PARTITION BY RANGE (n);
CREATE TABLE split_low PARTITION OF split FOR VALUES FROM (0) TO (10000);
CREATE TABLE split_high (gone bigint, v text, n integer);
ALTER TABLE split_high DROP gone;
ALTER TABLE split ATTACH PARTITION split_high DEFAULT;
INSERT INTO split SELECT n, nullif(n % 10, 0) FROM generate_series(1, 30000) AS n;
CREATE TEMP TABLE elder AS SELECT 20001 AS n, '9' AS v;
CREATE TEMP TABLE heir (more text) INHERITS (elder);
INSERT INTO heir VALUES (20002, NULL, 'x');
\set list '[{"path": "v", "kind": "required"}, {"path": "n", "kind": "maximum", "value": 20000}]'
SELECT is(counts('split', :'list'), 'v required 3000; n maximum 10000', 'each partition is read by its own columns');
SELECT is(counts('elder', :'list'), 'v required 1; n maximum 2', 'so is a table that inherits, be it temporary');

SELECT finish();
