-- One reprocessing loads all that can load, whichever batch a row's parent came in.
SELECT no_plan();

CREATE PROCEDURE family(name text, VARIADIC batches text[]) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %1$I (id integer PRIMARY KEY, up integer REFERENCES %1$I, v integer)', name);
    PERFORM winnow.add_target(name, name::regclass), winnow.add_source(name, 'src', columns => '{id,up,v}');
    PERFORM winnow.add_batch(name || '.src', n || '.csv', convert_to(E'id,up,v\n' || replace(rows, ' ', E'\n'), 'UTF8'))
    FROM unnest(batches) WITH ORDINALITY AS b (rows, n);
    PERFORM winnow.try_run(name);
    PERFORM winnow.fix(name, '{"v": "0"}', 'known now', $c$original ->> 'v' = 'x'$c$);
END $$;

CALL family('chain', '3,2,0 9,,x', '2,1,0', '1,,x');
SELECT is(t.rows($$SELECT rows_loaded FROM winnow.reprocess('chain', dry_run => true)$$), '(4)', 'a dry run sees a chain through the batches');
SELECT is(t.reprocess('chain'), 'succeeded: read 4, loaded 4', 'a child in an earlier batch loads after its fixed parent');
SELECT is(t.open_rejects('chain'), '', 'and no reject is left');

CALL family('orphans', '2,1,0 7,70,0', '1,,x 8,80,0');
SELECT is(t.reprocess('orphans'), 'partial: read 4, rejected 2, loaded 2', 'rows that have no parent at all are rejected once');
SELECT is(t.open_rejects('orphans'), '2 open, 2 open', 'and stay open');

CALL family('crossed', '1,,x 4,3,0', '2,1,0 3,2,x 5,4,0');
SELECT is((winnow.reprocess('crossed')).rows_loaded || t.open_rejects('crossed'), '5', 'batches that wait for each other load whole');

CALL t.feed('staff', 'id integer PRIMARY KEY, boss integer REFERENCES staff, v integer', '(2, 1, 0)');
CREATE TABLE bosses AS SELECT 1 AS id, 'x' AS v;
SELECT winnow.add_source('staff', 'top', origin => 'bosses') \gset
CALL winnow.run('staff');
SELECT winnow.fix('staff.top', '{"v": "0"}', 'known now', 'true') \gset
SELECT is((winnow.reprocess('staff')).rows_loaded || t.open_rejects('staff'), '2', 'so does a child whose parent a later source has');

SELECT * FROM finish();
