-- Two feeds whose right result is known at any moment. Every 50th row is bad until it is fixed.
-- "line" takes files and has no key, so nothing hides a row that loads twice. "item" reads an origin.
CREATE EXTENSION pg_winnow;

CREATE TABLE line (id integer NOT NULL, cents integer NOT NULL);
CREATE TABLE sent (batch_id bigint, id integer);
CREATE TABLE item (id integer PRIMARY KEY, cents integer NOT NULL);
CREATE TABLE item_in (id text, cents text);
CREATE TABLE scrap (LIKE item_in);
CREATE SEQUENCE ids;

SELECT winnow.add_target('line', 'line', mode => 'append', area => 'shop');
SELECT winnow.add_source('line', 'file', columns => '{id,cents}');
SELECT winnow.add_rule('line.file', 10, 'tens', assign => $$cents = cents || '0'$$);
SELECT winnow.add_target('item', 'item', area => 'shop');
SELECT winnow.add_source('item', 'old', origin => 'item_in');
SELECT winnow.add_rule('item.old', 10, 'tens', assign => $$cents = cents || '0'$$);
SELECT winnow.add_rule('item.old', 20, 'scrap', type => 'move', move_to => 'scrap', filter => $$id LIKE '%77'$$);
SELECT winnow.add_rule('item', 10, 'fee', assign => 'cents = cents + 1');

CREATE FUNCTION new_rows(count integer) RETURNS TABLE (id bigint, cents text) LANGUAGE sql AS $$
SELECT id, CASE WHEN id % 50 = 0 THEN 'x' ELSE '7' END FROM (SELECT nextval('ids') FROM generate_series(1, count)) AS s (id) $$;

CREATE PROCEDURE deliver(count integer) LANGUAGE sql AS $$ INSERT INTO item_in SELECT * FROM new_rows(count) $$;

CREATE PROCEDURE send(count integer) LANGUAGE sql AS $$
WITH new AS (SELECT * FROM new_rows(count)),
     batch AS (SELECT winnow.add_batch('line.file', min(id) || '.csv',
                                       convert_to(E'id,cents\n' || string_agg(id || ',' || cents, E'\n'), 'UTF8')) FROM new)
INSERT INTO sent SELECT add_batch, id FROM batch, new $$;

CREATE PROCEDURE mend(scope text) LANGUAGE sql AS $$ SELECT winnow.fix(scope, '{"cents": "7"}', 'a typo', $c$state = 'open'$c$) $$;

-- Each place where a row has come to rest.
CREATE VIEW fates AS
SELECT 'line' AS target, id FROM line UNION ALL SELECT 'item', id FROM item UNION ALL SELECT 'item', id::integer FROM scrap
UNION ALL SELECT target, (original ->> 'id')::integer FROM winnow.rejects
WHERE target IN ('line', 'item') AND state IN ('open', 'fixed') AND NOT provisional;

-- What must be empty whenever no one is at work.
CREATE VIEW problems (problem) AS
SELECT format('%s rows have two fates', count(*) - count(DISTINCT id)) FROM fates HAVING count(*) > count(DISTINCT id)
UNION ALL
SELECT format('%s rows of %s batch %s have a fate', count(f.id), state, batch_id)
FROM sent JOIN winnow.batches USING (batch_id) LEFT JOIN fates AS f USING (id) GROUP BY batch_id, state
HAVING count(f.id) <> CASE state WHEN 'loaded' THEN count(*) ELSE 0 END
UNION ALL
SELECT 'a rule was not applied just once' WHERE EXISTS (SELECT FROM line WHERE cents <> 70 UNION ALL SELECT FROM item WHERE cents <> 71)
UNION ALL
SELECT format('run %s is %s', run_id, status) FROM winnow.runs WHERE status IN ('running', 'queued')
UNION ALL
SELECT format('run %s does not add up', run_id) FROM winnow.runs
WHERE unexplained <> 0
   OR rows_read + rows_added <> rows_deleted + rows_moved + rows_merged + rows_rejected + rows_unchanged + rows_loaded + rows_rolled_back;

-- What must be empty too once everything has been run, mended and reprocessed.
CREATE VIEW unfinished (problem) AS
SELECT format('%s rows are not in their table', count(*))
FROM (SELECT id FROM sent UNION ALL SELECT id::integer FROM item_in
      EXCEPT (SELECT id FROM line UNION ALL SELECT id FROM item UNION ALL SELECT id::integer FROM scrap)) AS missing
HAVING count(*) > 0;
