-- A barrier's view names the same rows as it does in plain SQL, although its windows and NOT IN run in other forms.
SELECT no_plan();
SET client_min_messages = error;
SET work_mem = '64kB';

CALL t.feed('item', 'id integer PRIMARY KEY, code text, kind text', mode => 'replace');
INSERT INTO item_in
SELECT n, CASE WHEN n % 50 > 0 THEN (ARRAY['a', 'A', 'é', 'B'])[1 + n % 4] || n % 301 END, 'k' || n % 3 FROM generate_series(1, 1500) AS n;
CREATE VIEW numbered AS SELECT *, id::bigint AS _row FROM item_in;
CREATE TABLE listed (code varchar(8), n integer);
INSERT INTO listed VALUES ('a4', 1), ('A5', 1), ('a4', 2), (NULL, 2);

-- Loads with a rule that deletes what a query names, and compares what is gone with what the query gives by itself.
CREATE FUNCTION deletes(query text, expected bigint) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'CREATE OR REPLACE VIEW sr_item_src_010_drop_del_sel AS ' || replace(query, '@', 'st_item_src');
    PERFORM winnow.discover();
    RETURN NEXT alike(t.run('item'), 'succeeded%', query);
    RETURN NEXT is((SELECT runs_as FROM winnow.explain('item') WHERE name LIKE '%drop%'), 'barrier', 'is a barrier');
    RETURN NEXT set_eq('SELECT _row FROM numbered EXCEPT SELECT id FROM item', replace(query, '@', 'numbered'), 'names the same rows');
    RETURN NEXT is(1500 - count(*), expected, 'and so many') FROM item;
END $$;

SELECT deletes('SELECT _row FROM @ WHERE _row NOT IN (SELECT min(_row) FROM @ GROUP BY code)', 314);
SELECT deletes($$SELECT _row FROM @ WHERE kind = 'k1' AND code NOT IN (SELECT code FROM @ WHERE _row < 50)$$, 457);
SELECT deletes('SELECT _row FROM @ WHERE code NOT IN (SELECT code FROM @ WHERE _row <= 50)', 0);
SELECT deletes('SELECT _row FROM @ WHERE code NOT IN (SELECT code FROM @ WHERE _row < 0) AND _row <= 100', 100);
SELECT deletes('SELECT _row FROM @ WHERE _row > 1 AND _row NOT IN (SELECT id::integer + 1 FROM @ WHERE _row > 3 ORDER BY _row LIMIT 1400)', 99);
SELECT deletes('SELECT _row FROM @ WHERE _row = 1 OR _row NOT IN (SELECT min(_row) FROM @ GROUP BY code)', 315);
SELECT deletes('SELECT _row FROM @ WHERE (_row, kind) NOT IN (SELECT min(_row), kind FROM @ GROUP BY kind) AND _row < 9', 5);
SELECT deletes('SELECT _row FROM @ AS a WHERE _row < 9 AND _row NOT IN (SELECT min(_row) FROM @ AS b WHERE b.kind = a.kind)', 5);
SELECT deletes('WITH kept AS MATERIALIZED (SELECT max(_row) AS last FROM @ GROUP BY code) SELECT _row FROM @ WHERE _row NOT IN (TABLE kept)', 314);
SELECT deletes($$SELECT _row FROM @ AS a WHERE _row < 9 AND _row > (SELECT min(_row) FROM @) AND EXISTS (
                 SELECT FROM listed AS l WHERE a.code NOT IN (SELECT code FROM listed WHERE n = a._row % 2) AND l.n NOT IN (SELECT 1))$$, 6);

SELECT deletes('SELECT _row FROM (SELECT _row, row_number() OVER (PARTITION BY code ORDER BY _row) AS n FROM @) AS r WHERE n > 1', 314);
SELECT deletes($$SELECT _row FROM (SELECT *, count(*) OVER (PARTITION BY lower(code)) AS n, rank() OVER (PARTITION BY kind, lower(code) ORDER BY _row)
                 FROM @) AS r WHERE n > 3 AND rank > 1 AND kind = 'k1'$$, 9);
SELECT deletes($$SELECT _row FROM (SELECT _row, count(*) OVER (PARTITION BY code) AS n, dense_rank() OVER (ORDER BY code) FROM @) AS r
                 WHERE n > 1 AND dense_rank <= 1$$, 0);
SELECT deletes('SELECT _row FROM (SELECT min(_row) AS _row, count(*) OVER (PARTITION BY kind) AS n FROM @ GROUP BY kind) AS r WHERE n = 1', 3);
SELECT deletes('SELECT _row FROM (SELECT DISTINCT ON (kind) _row, count(*) OVER (PARTITION BY kind) FROM @ ORDER BY kind, _row) AS r', 3);

SELECT * FROM finish();
