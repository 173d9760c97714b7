-- A source with a watermark reads each row of a growing origin once.
SELECT no_plan();

-- A run's status, and its rows read, rejected and loaded.
CREATE FUNCTION poll(scope text, dry_run boolean = false) RETURNS text LANGUAGE sql
RETURN (SELECT concat_ws(' ', status, rows_read, rows_rejected, rows_loaded) FROM winnow.try_run(scope, dry_run => dry_run));
CREATE FUNCTION mark(of_target text) RETURNS text LANGUAGE sql RETURN (SELECT value FROM winnow.watermarks WHERE target = of_target);

CREATE TABLE click (seq integer, page text NOT NULL);
CREATE TABLE click_log (seq integer, other integer, page text);
CREATE TABLE robot (page text);
SELECT FROM winnow.add_target('click', 'click');
SELECT FROM winnow.add_source('click', 'log', origin => 'click_log', watermark => 'seq');
SELECT FROM winnow.add_rule('click.log', 10, 'robots', type => 'move', move_to => 'robot', filter => $$page = 'robots.txt'$$);

INSERT INTO click_log VALUES (1, 1, 'a'), (2, 2, NULL), (3, 3, 'robots.txt');
SELECT is(poll('click', true), 'partial 3 1 1', 'a dry run reads all of the origin');
SELECT is(mark('click'), NULL, 'and leaves the watermark');
SELECT is(poll('click'), 'partial 3 1 1', 'so does the first run');


INSERT INTO click_log VALUES (9, 4, 'b'), (10, 5, 'robots.txt');
SELECT is(poll('click'), 'succeeded 2 0 1', 'the next reads only what is new, though the table has no key');
SELECT is(mark('click'), '10', 'numbers are compared as numbers');
SELECT is((SELECT count(*) FROM robot), 2::bigint, 'a new row that equals a moved one is moved too');
SELECT is((SELECT count(*) FROM winnow.rejects WHERE state = 'open'), 1::bigint, 'the old reject stays open');
SELECT isnt_empty(format($$SELECT FROM winnow.trace(%s, 'click.log', 1) WHERE new ->> 'page' = 'b'$$, t.last_run('click')),
                  'a trace reads the rows of that run again');

SELECT FROM poll('click');
SELECT count(*) AS runs FROM winnow.runs \gset
SELECT FROM poll('click');
SELECT FROM poll('click');
SELECT FROM poll('click');
SELECT cmp_ok((SELECT count(*) FROM winnow.runs), '<=', :runs + 1::bigint, 'polls that find nothing add one record in all');

SELECT FROM winnow.fix('click', '{"page": "home"}', 'the default page', 'true');
SELECT is((SELECT rows_loaded FROM winnow.reprocess('click')), 1::bigint, 'the old reject can be fixed');
SELECT is(mark('click'), '10', 'which does not move the watermark');

INSERT INTO click_log VALUES (11, 6, NULL);
SELECT FROM winnow.alter_target('click', max_rejects => '0');
SELECT alike(poll('click'), 'stopped%', 'a run that is stopped');
SELECT is(mark('click'), '10', 'does not move it either');
UPDATE click_log SET page = 'c' WHERE seq = 11;

INSERT INTO click_log VALUES (NULL, 7, 'd');
SELECT matches((SELECT error FROM winnow.try_run('click')), 'watermark "seq" of source "click.log" is NULL', 'a NULL in the column is an error');
UPDATE click_log SET seq = 12 WHERE seq IS NULL;
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT matches((SELECT error FROM winnow.try_run('click')), 'snapshot could miss rows', 'so is a snapshot that cannot be renewed');
COMMIT;
SELECT is(poll('click'), 'succeeded 2 0 2', 'the rows then load');

SELECT FROM winnow.alter_source('click', 'log', watermark => 'other');
SELECT matches((SELECT error FROM winnow.try_run('click')), 'its watermark is now "other"', 'another column does not inherit the value');
SELECT matches(t.error($$SELECT winnow.set_watermark('click.log', 'six')$$), 'invalid input', 'set_watermark takes a value of its type');
SELECT FROM winnow.set_watermark('click.log', '7');
INSERT INTO click_log VALUES (13, 8, 'e');
SELECT is(poll('click'), 'succeeded 1 0 1', 'and the next run goes on from there');
SELECT is((SELECT string_agg(page, ' ' ORDER BY seq) FROM click), 'a home b c d e', 'every row is there once');

SELECT FROM winnow.purge(interval '0');
SELECT is(mark('click'), '8', 'a purge keeps the watermark');

SET DateStyle = 'SQL, DMY';
CREATE TABLE item (id integer PRIMARY KEY, name text);
CREATE TABLE item_in (id integer, name text, changed timestamptz, note text);
SELECT FROM winnow.add_target('item', 'item', mode => 'merge');
SELECT FROM winnow.add_source('item', 'live', origin => 'item_in', watermark => 'changed', overlap => '10 minutes');
INSERT INTO item_in VALUES (1, 'old', '2020-01-02 09:00Z'), (2, 'new', '2020-01-02 10:00Z');
SELECT is(poll('item'), 'succeeded 2 0 2', 'a time is a watermark');
INSERT INTO item_in VALUES (3, 'late', '2020-01-02 09:55Z');
SELECT is(poll('item'), 'succeeded 2 0 1', 'a late row within the overlap loads, and one that is read again is unchanged');
INSERT INTO item_in VALUES (4, 'typo', '2920-01-01');
SELECT is(poll('item'), 'succeeded 3 0 1', 'a row from the future loads');
UPDATE item_in SET name = 'newer', changed = clock_timestamp() WHERE id = 1;
SELECT is(poll('item'), 'succeeded 2 0 1', 'and does not hide the next change');

SELECT is((SELECT count(*) FROM winnow.log WHERE message LIKE 'nothing uses%item.live": note'), 1::bigint,
          'notice of an unused column is given once, and the watermark is not one');
ALTER TABLE item_in ADD colour text;
SELECT FROM poll('item');
SELECT is((SELECT count(*) FROM winnow.log WHERE message LIKE 'nothing uses%item.live%colour'), 1::bigint, 'and again for a new one');

CREATE SEQUENCE ticket CACHE 20;
CREATE TABLE cached (seq bigint GENERATED ALWAYS AS IDENTITY (CACHE 20), drawn bigint DEFAULT nextval('ticket'), page text);
SELECT matches(t.error(format($$SELECT winnow.add_source('click', 'cached', origin => 'cached', watermark => %L)$$, name)),
               'sequence with a CACHE', 'numbers that sessions cache need an overlap: ' || name)
FROM unnest('{seq,drawn}'::text[]) AS name;

SELECT * FROM finish();
