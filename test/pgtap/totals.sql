-- Control totals.
SELECT no_plan();
SET client_min_messages = warning;

CREATE FUNCTION totals(scope text) RETURNS text LANGUAGE sql AS $$
SELECT string_agg(key || ' ' || coalesce(value, '?'), ', ' ORDER BY n)
FROM winnow.control_totals(t.last_run(scope)) AS c, json_each_text(to_json(c)) WITH ORDINALITY AS e (key, value, n)
WHERE key NOT IN ('target', 'name') AND (value::numeric <> 0 OR value IS NULL AND key = 'read')
$$;

CALL t.feed('pay', 'id integer PRIMARY KEY, kind text NOT NULL, amount numeric(30, 2)',
            $$('1', 'a', '0.10'), ('2', 'a', '0.20'), ('3', 'test', '4'), ('4', 'old', '30'), ('5', NULL, '500'),
              ('6', 'a', 'tbd'), ('7', 'a', '$7000'), ('8', 'a', ' '), ('9', 'a', '60000')$$);
INSERT INTO pay VALUES (9, 'a', 60000);
CREATE TABLE archive (LIKE pay_in);
SELECT winnow.alter_target('pay', totals => '{amount}');
SELECT winnow.add_rule('pay.src', 10, 'sign', assign => $$amount = ltrim(amount, '$')$$);
SELECT winnow.add_rule('pay.src', 20, 'tests', type => 'delete', filter => $$kind = 'test'$$);
SELECT winnow.add_rule('pay.src', 30, 'old', type => 'move', move_to => 'archive', filter => $$kind = 'old'$$);
SELECT winnow.add_rule('pay.src', 40, 'fee', type => 'insert', assign => $$id = '10', kind = 'fee', amount = '-0.05'$$);

SELECT 'read 60534.30, added -0.05, adjusted 7000.00, deleted 4, moved 30, rejected 500, unchanged 60000, loaded 7000.25, '
       'unreadable_as_read 2, unreadable 1' AS expected \gset
SELECT FROM winnow.try_run('pay', dry_run => true);
SELECT is(totals('pay'), :'expected', 'amounts are summed by fate, and those that cannot be read are counted');
SET winnow.fuse = off;
SELECT FROM winnow.try_run('pay');
RESET winnow.fuse;
SELECT is(totals('pay'), :'expected', 'the same with barriers');
SELECT is((SELECT sum(amount) FROM pay), 60000 + 7000.25, 'they agree with the target');
SELECT winnow.write_off(reject_id, 'no kind') FROM winnow.rejects WHERE state = 'open' AND row_number = 5;
SELECT FROM winnow.try_run('pay');
SELECT is(t.rows($$SELECT deleted, rejected FROM winnow.control_totals(t.last_run('pay'))$$), '(504,0)', 'a standing write-off counts as deleted');

-- Exactness.
CALL t.feed('big', 'amount numeric', $$('123456789012345678901234567890.1'), ('0.0000000000000000000001'), ('1e3')$$, 'replace');
INSERT INTO big_in SELECT '999999999999999999' FROM generate_series(1, 600);
SELECT winnow.alter_target('big', totals => '{amount}');
SELECT FROM winnow.try_run('big');
SELECT is(t.rows($$SELECT read, loaded, in_target FROM winnow.control_totals(t.last_run('big'))$$),
          t.rows('SELECT s, s, s FROM (SELECT sum(amount::numeric) AS s FROM big_in) AS x'), 'no digit is lost, however large the sum');

-- A mapped amount, in the source's own spelling, that a target rule then changes.
CREATE TABLE sale (id integer PRIMARY KEY, net numeric, cents integer);
CREATE TABLE sale_in (id, netto, whole) AS VALUES ('1', '1.000,50', '3'), ('2', '2,25', 'x'), ('3', '4', '5');
SELECT winnow.add_target('sale', 'sale', totals => '{net,cents}');
SELECT winnow.add_source('sale', 'src', origin => 'sale_in', options => '{"decimal_mark": ",", "group_mark": "."}');
SELECT winnow.map('sale.src', 'net', 'netto'), winnow.map('sale.src', 'cents', 'whole::integer * 100');
SELECT winnow.add_rule('sale.src', 10, 'x', assign => $$whole = '1'$$, filter => $$whole = 'x'$$);
SELECT winnow.add_rule('sale', 10, 'small', type => 'delete', filter => 'id = 3');
SELECT is(t.run('sale'), 'succeeded: read 3, deleted 1, loaded 2', 'an expression that throws on a row as read does not fail the run');
SELECT is(t.rows($$SELECT name, read, adjusted, altered, loaded, in_target, unreadable_as_read FROM winnow.control_totals(t.last_run('sale'))$$),
          '(cents,800,100,-500,400,400,1) (net,1006.75,0.00,-4.00,1002.75,1002.75,0)', 'what a target rule does shows, and loaded is what the table has');

CALL t.feed('taxed', 'id integer PRIMARY KEY, amount numeric', $$('1', '10'), ('2', '20')$$);
INSERT INTO taxed VALUES (0, 1000);
CALL t.trigger('BEFORE INSERT', 'taxed', 'NEW.amount := NEW.amount + 1; RETURN NEW;');
SELECT winnow.alter_target('taxed', totals => '{amount}');
SELECT FROM winnow.try_run('taxed');
SELECT is(totals('taxed'), 'read 30, altered 2, loaded 32, in_target 32', 'so does a trigger''s work, among older rows');

SELECT winnow.alter_target('taxed', totals => '{amont}');
SELECT alike(t.failure('taxed'), 'failed: the total "amont" is neither%', 'a misspelt total is named');
SELECT is(totals('taxed'), NULL, 'a run that failed has no totals');

-- A reject that a rule added has no row as read.
CALL t.feed('extra', 'id integer PRIMARY KEY, amount numeric CONSTRAINT small CHECK (amount < 10)', '(1, 5)');
SELECT winnow.alter_target('extra', totals => '{amount}');
SELECT 'CREATE VIEW sr_extra_' || name || '_010_more_ins_sel AS SELECT 2 AS id, 70 AS amount'
FROM winnow.sources WHERE target = 'extra' \gexec
SELECT count(*) FROM winnow.discover();
SELECT t.run('extra');
ALTER TABLE extra DROP CONSTRAINT small;
SELECT is(t.rows($$SELECT c.read, adjusted, loaded, unreadable_as_read
                   FROM winnow.reprocess('extra') AS r, winnow.control_totals(r.run_id) AS c$$), '(70,0,70,0)',
          'reprocessing reads the amount of a reject that a rule added');

CALL t.feed('vast', 'price numeric(9, 2)', $$('9e131071'), ('9e131071'), ('2')$$);
SELECT winnow.alter_target('vast', totals => '{price}') \gset
SELECT is(t.run('vast'), 'partial: read 3, rejected 2, loaded 1', 'amounts too large to sum reject their rows, and fail no run');

SELECT * FROM finish();
