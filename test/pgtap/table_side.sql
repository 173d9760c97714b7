-- What a run did to the table, as the reconciliation and the page tell it.
SELECT no_plan();
SET client_min_messages = error;

CREATE FUNCTION lines(target text, cumulative boolean = false) RETURNS text
RETURN (SELECT string_agg(concat_ws(' ', step, rows, '=', balance), ', ') FROM winnow.reconciliation(t.last_run(target), cumulative));

CALL t.feed('mock', 'id integer PRIMARY KEY', '(1), (2)');
CALL winnow.run('mock');
TRUNCATE mock;
CALL t.refill('mock', $$('x')$$);
CALL winnow.run('mock');
CALL t.refill('mock', '(3), (4), (5)');
CALL winnow.run('mock');
SELECT is(lines('mock', true), 'read 4 = 4, rejected -1 = 3, loaded -3 = 0',
          'the cumulative count leaves out loads that were truncated away, but not rejects since then');

CALL t.feed('item', 'id integer PRIMARY KEY', '(1), (2), (3)', 'replace');
CALL winnow.run('item');
SELECT is(lines('item'), 'read 3 = 3, rejected 0 = 3, loaded -3 = 0', 'a run that only inserts its rows has no more lines');
CALL t.refill('item', '(1), (4)');
CALL winnow.run('item');
SELECT matches(lines('item'), 'loaded -2 = 0, changed in the table 5 = 5, inserted -2 = 3, removed -3 = 0$', 'removed rows are in the reconciliation');
SELECT matches(regexp_replace(winnow.report(t.last_run('item')), '<[^>]*>', '', 'g'), '3 existing rows were removed.*its rows were replaced',
               'and on the page');
SELECT t.last_run('item') AS replaced \gset
SELECT run_id AS undo FROM winnow.undo(:replaced) \gset
SELECT matches(winnow.report(:undo), 'took an earlier one back', 'the page of an undo says what it is');
SELECT matches(winnow.report(:replaced), 'Undone by run ' || :undo, 'and so does that of the undone run');
UPDATE winnow._input SET (rows_inserted, rows_updated, rows_removed) = (NULL, NULL, NULL) WHERE target = 'item';
SELECT ok(NOT EXISTS (SELECT FROM winnow.reconciliation(:replaced) WHERE recon = 'table') AND winnow.report(:replaced) !~ 'id="changes"',
          'nothing is claimed where nothing was measured');

CALL t.feed('person', 'id integer PRIMARY KEY, mail text', $$(1, 'a'), (2, 'A'), (3, 'b')$$);
SELECT winnow.alter_source('person', 'src', key => '{id}'), winnow.add_match('person', 'same_mail', '{lower(mail)}'), t.run('person') \gset
SELECT matches(lines('person'), 'merged -1 = 2, loaded -2 = 0$', 'merged rows have a line');
SELECT matches(regexp_replace(winnow.report(t.last_run('person')), '(<[^>]*>|\s)+', ' ', 'g'), 'Merged rows.* 2 from src 1 from src same_mail',
               'and the page has the pairs');

CALL t.feed('cleared', 'id integer PRIMARY KEY', '(1), (2)', 'append');
CREATE PROCEDURE sr_cleared_src_010_clear_man() LANGUAGE plpgsql AS 'BEGIN TRUNCATE cleared; END';
SELECT winnow.add_rule('cleared.src', 10, 'clear', type => 'manual', recon => 'deletes') \gset
BEGIN;
INSERT INTO cleared VALUES (7), (8), (9);
SELECT is(t.run('cleared'), 'succeeded: read 2, loaded 2', 'a procedure may truncate rows that its transaction wrote before the run');
COMMIT;

-- A feed over time
CALL t.inbox('feed', 'id integer PRIMARY KEY, qty integer');
SELECT winnow.alter_target('feed', mode => 'merge') \gset
CREATE FUNCTION send(first integer, last integer, qty text) RETURNS bigint
RETURN t.send('feed', (SELECT E'id,qty\n' || string_agg(n || ',' || qty, E'\n') FROM generate_series(first, last) AS n));
SELECT count(send(2 * day, 2 * day + 2, day::text)), t.run('feed') FROM generate_series(1, 1) AS day \gset
SELECT count(send(2 * day, 2 * day + 2, day::text)) FROM generate_series(2, 6) AS day \gset
CALL winnow.run('feed', dry_run => true);
CALL winnow.run('feed');
SELECT doesnt_match(winnow.report(t.last_run('feed')), 'far from the usual', 'deliveries that are alike draw no remark');
SELECT send(100, 139, 'x'), t.run('feed') \gset
SELECT results_eq($$SELECT rows_inserted::integer, rows_updated::integer, rows_rejected::integer, unusual FROM winnow.deliveries('feed', 2)$$,
                  $$VALUES (2, 1, 0, NULL), (0, 0, 40, '40 read, usually about 3; 40 rejected, usually about 0')$$,
                  'each saved file is a delivery, and one far from the usual says so');
SELECT is(count(*), 7::bigint, 'a rehearsal is none') FROM winnow.deliveries('feed');
SELECT matches(winnow.report(t.last_run('feed')), 'delivery is far from the usual.*the last 7 deliveries.*2 inserted, 1 updated, 0 removed, 0 rejected',
               'the page draws them, with a point to check');

SELECT * FROM finish();
