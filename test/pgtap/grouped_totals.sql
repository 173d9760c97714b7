-- Control totals by group, and against the old system's figures.
SELECT no_plan();
SET client_min_messages = error;

CREATE FUNCTION totals(of_target text, columns text) RETURNS text
RETURN t.rows(format('SELECT %s FROM winnow.control_totals(%s)', columns, t.last_run(of_target)));

CALL t.feed('bill', 'id integer PRIMARY KEY, region text, amount numeric',
            $$(1, 'n', '10'), (2, 'n', '5'), ('x', 'n', '2'), (4, 's', '7'), (5, 'S', '1'), (6, NULL, '3'), (7, 's', 'tbd')$$);
SELECT winnow.alter_target('bill', totals => '{amount, amount by region}'),
       winnow.add_rule('bill.src', 10, 'fives', type => 'delete', filter => $$amount = '5'$$),
       winnow.add_rule('bill.src', 20, 'lower', assign => 'region = lower(region)'), t.run('bill') \gset
SELECT results_eq($$SELECT name, read, adjusted, deleted, rejected, loaded, unreadable::integer FROM winnow.control_totals(1) ORDER BY name COLLATE "C"$$,
                  $$VALUES ('amount', 28.0, 0.0, 5.0, 2.0, 21.0, 1), ('amount by region: (blank)', 3, 0, 0, 0, 3, 0), ('amount by region: S', 1, -1, 0, 0, 0, 0),
                           ('amount by region: n', 17, 0, 5, 2, 10, 0), ('amount by region: s', 7, 1, 0, 0, 8, 1)$$,
                  'each group balances, and they add up to the whole');

SELECT winnow.expect_total(1, 'bill', 'amount', 28), winnow.expect_total(1, 'bill', 'amount by region: n', 20),
       winnow.expect_total(1, 'bill', 'amount by region: w', 4) \gset
SELECT is(t.rows($$SELECT right(name, 1), difference FROM winnow.control_totals(1) WHERE expected IS NOT NULL$$), '(n,-3) (t,0) (w,-4)',
          'what was read is held against a figure, even for a group that did not come');
SELECT matches(winnow.report(1), 'totals differ from the old system.*3 less than expected.*as expected', 'the page points that out');
SELECT winnow.expect_total(1, 'bill', 'amount by region: w', NULL) \gset
SELECT is(count(*), 2::bigint, 'a figure can be taken back') FROM winnow.expected_totals;
SELECT matches(t.error($$SELECT winnow.expect_total(1, 'bill', 'amuont', 1)$$), 'has no total "amuont"', 'a misspelt total is refused');

CALL t.inbox('pay', 'id integer PRIMARY KEY, amount numeric');
SELECT winnow.alter_target('pay', totals => '{amount}'),
       winnow.add_batch('pay', 'a', E'id,amount\n1,2.5', '{"totals": {"amount": 2.5, "other": "x"}}'),
       winnow.add_batch('pay', 'b', E'id,amount\n2,4', '{"totals": {"amount": 5}}'), t.run('pay') \gset
SELECT is(totals('pay', 'expected, difference'), '(7.5,-1.0)', 'files bring their own figures');
SELECT winnow.add_batch('pay', 'c', E'id,amount\n3,1', '{"totals": {"amount": 1}}'), winnow.add_batch('pay', 'd', E'id,amount\n4,1'), t.run('pay') \gset
SELECT is(totals('pay', 'read, expected'), '(2,)', 'which count only if each file has one');

CALL t.feed('change', 'id integer PRIMARY KEY, amount integer', '(1, 5), (1, 7), (2, 1)', 'merge');
SELECT winnow.alter_target('change', totals => '{amount}'), winnow.alter_source('change', 'src', latest_by => '_row'), t.run('change') \gset
SELECT is(totals('change', 'read, adjusted, merged, unchanged, loaded'), '(13,0,5,0,8)', 'the amounts of merged rows have a fate of their own');

CALL t.feed('many', 'id integer, amount integer');
INSERT INTO many_in SELECT n, 1 FROM generate_series(1, 1001) AS n;
SELECT winnow.alter_target('many', totals => '{amount by id}') \gset
SELECT matches(t.failure('many'), 'more than 1000 groups', 'too many groups are refused');

SELECT * FROM finish();
