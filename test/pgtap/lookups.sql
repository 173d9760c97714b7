-- Joins and subqueries run in the pass, and give what the same view gives as SQL.
SELECT no_plan();
SET client_min_messages = error;
SET jit = off;

SELECT EXISTS (SELECT FROM pg_collation WHERE collname = 'en-x-icu') AS has_icu \gset
\if :has_icu
CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
\else
CREATE COLLATION caseless FROM "C";
\endif
CREATE TABLE origin AS
SELECT n::text AS id, nullif('k' || n % 23, 'k0') AS code, nullif(n % 7, 3) AS size, CASE WHEN n % 5 = 0 THEN 'x' ELSE (n % 40)::text END AS ref,
       NULL::text AS note
FROM generate_series(1, 700) AS n;
CREATE TABLE word (code text PRIMARY KEY, name text, rank bigint);
INSERT INTO word SELECT 'k' || n, nullif('name ' || n, 'name 4'), n % 4 FROM generate_series(1, 15) AS n;
CREATE TABLE pair AS SELECT nullif('k' || n % 9, 'k8') AS code, nullif(n % 5, 4)::bigint AS size, n::text AS name FROM generate_series(1, 44) AS n;
CREATE TABLE shout AS SELECT upper(code) COLLATE caseless AS code, name FROM word;
CREATE TABLE nothing (code text);
CREATE TABLE dirty (code text, amount text);
INSERT INTO dirty VALUES ('k1', '1'), ('k2', '2'), ('unused', 'many');
CREATE VIEW typed AS SELECT code, amount::integer FROM dirty;
CREATE TABLE wide AS SELECT n, repeat(md5(n::text), 1 + n % 3) AS name FROM generate_series(1, 6000) AS n;
CREATE TABLE indexed AS SELECT n, 'row ' || n AS name FROM generate_series(1, 100000) AS n;
CREATE INDEX ON indexed (n);
ANALYZE origin, word, pair, wide, indexed;
CREATE FUNCTION doubled(a text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN a || a; END';
CREATE FUNCTION unlabelled(a text) RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN a; END';

CREATE TABLE item (id integer PRIMARY KEY, code text, note text);
SELECT winnow.add_target('item', 'item'), winnow.add_source('item', 's', origin => 'origin') \g /dev/null

-- How a rule with a view runs, and how the stage that it leaves differs from that of a plain statement. All is undone.
CREATE FUNCTION outcome(view text, type text = 'update') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    name text := format('sr_item_s_010_r_%s_sel', left(type, 3));
    expected text;
    result text;
    error text;
BEGIN
    EXECUTE format('CREATE VIEW %s AS %s', name, replace(view, 'STAGE', 'st_item_s'));
    PERFORM winnow.add_rule('item.s', 10, 'r', type => type, view => name);
    SELECT concat_ws(': ', runs_as, reason) INTO result FROM winnow.explain('item') AS e WHERE e.type <> 'push';
    CREATE TABLE plain AS SELECT *, id::bigint AS _row FROM origin;
    SELECT r.error INTO error FROM winnow.try_run('item') AS r;
    IF error IS NULL THEN
        EXECUTE format(CASE type WHEN 'update' THEN 'UPDATE plain AS p SET note = note_new FROM (%s) AS v WHERE v._row = p._row'
                                 ELSE 'DELETE FROM plain WHERE _row IN (%s)' END, replace(view, 'STAGE', 'plain'));
        error := CASE WHEN t.rows('SELECT id::integer, note FROM plain') <> t.rows('SELECT id, note FROM item') THEN 'differs' END;
    END IF;
    result := concat_ws(', ', result, error);
    RAISE SQLSTATE 'T0001';
EXCEPTION WHEN SQLSTATE 'T0001' THEN
    RETURN result;
END $$;

CREATE TABLE value (expression text);
COPY value FROM STDIN;
(SELECT name FROM word AS w WHERE w.code = s.code)
(SELECT name || s.id FROM word AS w WHERE s.code = w.code AND rank > size)
(SELECT name FROM pair AS p WHERE (p.code, p.size) = (s.code, s.size))
(SELECT name FROM shout AS w WHERE w.code = s.code)
(SELECT amount FROM typed AS d WHERE d.code = s.code)
(SELECT w FROM word AS w WHERE w.code = s.code)
(SELECT max(name) FROM pair AS p WHERE p.code = s.code)
(SELECT count(*) FROM pair AS p WHERE p.code IS NOT DISTINCT FROM s.code)
(SELECT name FROM pair AS p WHERE p.size >= s.size ORDER BY p.size, name LIMIT 1)
(SELECT min(name) FROM word)
(SELECT (SELECT min(name) FROM pair WHERE pair.size = w.rank AND pair.code <> s.code) FROM word AS w WHERE w.code = s.code)
(SELECT w.name FROM word AS w JOIN dirty USING (code) WHERE code = s.code)
(SELECT name FROM wide WHERE n = id::integer * 9)
(SELECT name FROM indexed WHERE n = size)
(SELECT name FROM indexed WHERE n = id::integer * 150)
CASE WHEN ref ~ '^[0-9]+$' THEN (SELECT name FROM indexed WHERE n = ref::integer) END
ARRAY(SELECT name FROM pair AS p WHERE p.code = s.code ORDER BY 1)
code IN (SELECT code FROM word)
code IN (SELECT code FROM pair)
code NOT IN (SELECT code FROM nothing)
size NOT IN (SELECT rank FROM word GROUP BY 1)
(code, size) IN (SELECT code, size FROM pair)
(code, size) NOT IN (SELECT code, rank FROM word)
size IN (SELECT size FROM pair AS p WHERE p.code = s.code)
(SELECT name FROM word AS w WHERE w.code = s.code) IN (SELECT name FROM shout WHERE code > 'k3')
size > ALL (SELECT rank FROM word)
EXISTS (SELECT FROM pair AS p WHERE p.code = s.code LIMIT 1)
EXISTS (SELECT FROM pair AS p WHERE p.code = s.code LIMIT 0)
NOT EXISTS (SELECT FROM pair AS p WHERE p.code = s.code AND p.size < s.size)
EXISTS (SELECT FROM wide WHERE n % 50 = id::integer)
doubled(code) = code || 'k1'
\.

CREATE TABLE joined (clauses text);
COPY joined FROM STDIN;
w.name AS note_new FROM STAGE AS s JOIN word AS w USING (code)
code AS note_new FROM word AS w JOIN STAGE AS s USING (code)
coalesce(w.name, 'none') AS note_new FROM STAGE AS s LEFT JOIN word AS w ON w.code = s.code AND rank > 0 AND s.size > 1
'none' AS note_new FROM word AS w RIGHT JOIN STAGE AS s USING (code) WHERE w.name IS NULL
p.name AS note_new FROM pair AS p, STAGE AS s WHERE p.code = s.code AND p.size = s.size
p.code AS note_new FROM STAGE AS s JOIN pair AS p USING (code)
concat(w.name, i.name) AS note_new FROM STAGE AS s LEFT JOIN word AS w USING (code) LEFT JOIN indexed AS i ON n = rank
g.most AS note_new FROM STAGE AS s JOIN (SELECT code, max(name) AS most FROM pair GROUP BY 1) AS g USING (code)
v.name AS note_new FROM STAGE AS s JOIN (VALUES ('k1', 'one'), ('k2', 'two')) AS v (code, name) USING (code)
w.name AS note_new FROM STAGE AS s JOIN word AS w USING (code) WHERE rank IN (SELECT size FROM pair WHERE name < '2')
w.name AS note_new FROM STAGE AS s JOIN wide AS w ON n = id::integer * 9
d.amount AS note_new FROM STAGE AS s JOIN typed AS d USING (code)
\.

CREATE FUNCTION agreement(memory text) RETURNS SETOF text LANGUAGE sql AS $$
SELECT set_config('work_mem', memory, true);
SELECT is(outcome(format('SELECT _row, (%s)::text AS note_new FROM STAGE AS s', expression)), 'pass', memory || ': ' || expression) FROM value
UNION ALL
SELECT is(outcome('SELECT _row FROM STAGE AS s WHERE ' || expression, 'delete'), 'pass', memory || ': WHERE ' || expression)
FROM value WHERE expression ~ ' IN |EXISTS'
UNION ALL
SELECT is(outcome('SELECT _row, ' || clauses), 'pass', memory || ': ' || clauses) FROM joined
$$;
SELECT agreement('4MB');
DELETE FROM value WHERE expression !~ 'wide|indexed';
DELETE FROM joined WHERE clauses !~ 'wide|indexed';
SELECT agreement('64kB');

SELECT is(outcome('SELECT _row FROM STAGE JOIN pair USING (code)', 'delete'), 'pass', 'a row that matches several is deleted once');
SELECT matches(outcome('SELECT _row, (SELECT code FROM pair AS p WHERE p.code = s.code) AS note_new FROM STAGE AS s'),
               '^pass, .*more than one row returned by a subquery', 'a scalar subquery with two rows fails, even if they are equal');
SELECT matches(outcome('SELECT _row, name AS note_new FROM STAGE JOIN pair USING (code)'),
               '^pass, .*gives the row with _row = 1 two different sets', 'so does a join with two different values');
UPDATE dirty SET code = 'k3' WHERE code = 'unused';
SELECT matches(outcome('SELECT _row, amount AS note_new FROM STAGE JOIN typed USING (code)'),
               '^pass, .*invalid input syntax for type integer: "many"', 'and a bad value that a row does look up');

SELECT is(outcome('SELECT _row, ' || clauses), 'barrier: ' || reason, reason)
FROM (VALUES ($$'x' AS note_new FROM STAGE WHERE ref IN (SELECT id FROM STAGE)$$, 'its view reads other rows of the stage table'),
             ($$'x' AS note_new FROM STAGE JOIN word ON rank > size$$, 'its view has a join that is not on equality'),
             ($$'x' AS note_new FROM word LEFT JOIN STAGE USING (code)$$, 'its view has an outer join other than a left join to one table'),
             ($$'x' AS note_new FROM STAGE WHERE code IN (SELECT code FROM item WHERE id < 0)$$, 'its view reads the target'),
             ($$(SELECT max(unlabelled(name)) FROM word) AS note_new FROM STAGE$$,
              'it calls unlabelled(), which is volatile; declare it IMMUTABLE if it depends on its arguments alone')) AS v (clauses, reason);

-- A few keys do not read a large table that has an index.
BEGIN;
SELECT pg_stat_get_xact_tuples_returned('indexed'::regclass) AS scanned \gset
SELECT is(outcome('SELECT _row, name AS note_new FROM STAGE JOIN indexed ON n = size'), 'pass', 'a join to a large table');
SELECT cmp_ok(pg_stat_get_xact_tuples_returned('indexed'::regclass) - :scanned, '<', 1000::bigint, 'reads only the rows that it needs');
COMMIT;

-- A look-up has the rights and the row security of the view's owner.
CREATE ROLE lookups_owner;
GRANT USAGE ON SCHEMA winnow, t TO lookups_owner;
GRANT CREATE ON SCHEMA public TO lookups_owner;
GRANT SELECT ON origin, word TO lookups_owner;
ALTER TABLE word ENABLE ROW LEVEL SECURITY;
CREATE POLICY low ON word USING (code IN ('k1', 'k2'));
SET ROLE lookups_owner;
CREATE TABLE own (id integer PRIMARY KEY, note text);
SELECT winnow.add_target('own', 'own'), winnow.add_source('own', 's', origin => 'origin'),
       winnow.add_rule('own.s', 10, 'r', assign => 'note = (SELECT name FROM word AS w WHERE w.code = st_own_s.code)') \g /dev/null
SELECT is((SELECT string_agg(runs_as, ' ') FROM winnow.explain('own')), 'pass pass', 'a table with a policy is looked up in the pass');
SELECT is(error, NULL, 'which succeeds') FROM winnow.try_run('own');
SELECT is((SELECT string_agg(DISTINCT note, ', ') FROM own), 'name 1, name 2', 'and sees only the rows that the policy allows');
RESET ROLE;
REVOKE SELECT ON word FROM lookups_owner;
SELECT matches(error, 'permission denied for table word', 'without the right to read the table, the run fails') FROM winnow.try_run('own');

SELECT * FROM finish();
