-- The main job on public data: 2,410 dirty beers into two typed tables.
\if :has_shared
SELECT plan(3);
DROP EXTENSION pg_winnow;
\cd ../shared/examples
\o /dev/null
\i beers.sql
\o

SELECT is(t.outcome(r), 'partial: read 4820, deleted 1885, moved 42, rejected 91, loaded 2802', 'the area sums its two targets')
FROM winnow.runs AS r WHERE scope = 'catalog';
SET winnow.fuse = off;
SELECT is(t.run('catalog'), 'partial: read 4820, deleted 1885, moved 42, rejected 91, unchanged 2802',
          'a second run, rule by rule, finds each row unchanged');
SELECT is(t.rows($$SELECT (SELECT count(*) FROM not_beer), count(*) FROM winnow.rejects WHERE state = 'open'$$), '(42,91)',
          'and repeats no moved row and no open reject');
\else
SELECT plan(1);
SELECT skip('the public data is absent');
\endif
SELECT * FROM finish();
