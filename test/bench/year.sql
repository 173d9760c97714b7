-- A year of three daily feeds of :size rows: a snapshot, the same with history, and a change file. Each day 1% of the snapshot's
-- rows change, 0.5% come and go, and 1% are bad. The record is purged to its last 30 days.
CREATE TABLE stock (id integer PRIMARY KEY, amount integer NOT NULL);
CREATE TABLE rate (LIKE stock, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from));
CREATE TABLE account (LIKE stock INCLUDING ALL);
SELECT winnow.add_target('stock', 'stock', 'sync'), winnow.add_source('stock', 'file', columns => '{id,amount}'),
       winnow.add_target('rate', 'rate', 'sync', key => '{id}', history => '{valid_from,valid_to}'),
       winnow.add_source('rate', 'file', columns => '{id,amount}'),
       winnow.add_target('account', 'account', 'merge'),
       winnow.add_source('account', 'file', columns => '{seq,op,id,amount}', latest_by => 'seq::integer', delete_when => $$op = 'D'$$);

CREATE FUNCTION snapshot(day integer) RETURNS TABLE (id integer, amount text) LANGUAGE sql BEGIN ATOMIC
    SELECT id, CASE (id + day) % 100 WHEN 50 THEN 'x' ELSE ((id + day) / 100)::text END
    FROM generate_series(day * :size / 200, day * :size / 200 + :size) AS id;
END;

CREATE FUNCTION file(target text, day integer) RETURNS text RETURN CASE target
    WHEN 'account' THEN (SELECT E'seq,op,id,amount\n' || string_agg(concat_ws(',', day, CASE WHEN n.id IS NULL THEN 'D' ELSE 'U' END, id, coalesce(n.amount, '')), E'\n')
                         FROM snapshot(day) AS n FULL JOIN (SELECT * FROM snapshot(day - 1) WHERE day > 1) AS o USING (id)
                         WHERE n.amount IS DISTINCT FROM o.amount)
    ELSE (SELECT E'id,amount\n' || string_agg(id || ',' || amount, E'\n') FROM snapshot(day)) END;

CREATE TABLE took (day integer, target text, started timestamptz, seconds numeric);

CREATE PROCEDURE days(first integer, last integer) LANGUAGE plpgsql AS $$
DECLARE
    name text;
    content bytea;
    start timestamptz;
BEGIN
    FOR today IN first..last LOOP
        FOREACH name IN ARRAY '{stock,rate,account}'::text[] LOOP
            content := convert_to(file(name, today), 'UTF8');
            start := clock_timestamp();
            PERFORM winnow.add_batch(name, today || '.csv', content);
            ASSERT (winnow.try_run(name)).status = 'partial';
            INSERT INTO took VALUES (today, name, start, extract(epoch FROM clock_timestamp() - start));
            COMMIT;
        END LOOP;
    END LOOP;
    PERFORM winnow.purge(clock_timestamp() - min(started)) FROM took WHERE day > last - 30;
END $$;

CREATE VIEW record_size AS
SELECT sum((xpath('//count/text()', query_to_xml(format('SELECT count(*) FROM %s', oid::regclass), false, true, '')))[1]::text::bigint) AS rows,
       round(sum(pg_total_relation_size(oid)) / 1024) AS kilobytes
FROM pg_class WHERE relnamespace = 'winnow'::regnamespace AND relkind = 'r';
