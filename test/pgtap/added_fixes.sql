-- A rejected row that a rule added is fixed as it was pushed.
SELECT no_plan();

CALL t.feed('fee', 'id integer PRIMARY KEY, qty integer CHECK (qty > 0), unit text NOT NULL', $$(1, 1, 'kg'), (2, 2, 'kg')$$);
SELECT winnow.alter_target('fee', totals => '{qty}'),
       winnow.add_rule('fee.src', 10, 'copy', type => 'insert', assign => $$id = id || '0', qty = '-' || qty, unit = NULL$$, filter => 'true') \gset
SELECT is(t.run('fee'), 'partial: read 2, added 2, rejected 2, loaded 2', 'two added rows are rejected');
SELECT matches(t.error($$SELECT winnow.fix(t.reject('fee', 3), '{"size": 1}', 'x')$$), 'no column "size"', 'a fix must name a field');
SELECT is(winnow.fix(t.reject('fee', 3), '{"qty": 5}', 'counted'), 1::bigint, 'one can be fixed');
SELECT is(t.rows($$SELECT column_name, old_value, new_value, state FROM winnow.corrections$$), '(qty,-1,5,standing)', 'which is recorded');
SELECT is(t.reprocess('fee'), 'partial: read 2, rejected 2', 'it may fail again');
SELECT is(t.run('fee'), 'partial: read 2, added 2, rejected 2, unchanged 2', 'also when the rule adds it again');
SELECT is(t.rows($$SELECT transformed ->> 'qty', first_reject_id FROM winnow.rejects WHERE target = 'fee' AND state IN ('open', 'fixed')$$),
          '(-2,6) (5,1)', 'as one reject, with its fix and its history');
SELECT winnow.fix(t.reject('fee', 3), '{"unit": "kg"}', 'as the others') \gset
SELECT is(t.reprocess('fee') || t.rows('fee'), 'partial: read 2, rejected 1, loaded 1(1,1,kg) (2,2,kg) (10,5,kg)', 'fixed whole, it loads');
SELECT is(t.run('fee'), 'partial: read 2, added 2, rejected 1, unchanged 3', 'and the fixes stand');
SELECT is(t.rows($$SELECT fixed, adjusted FROM winnow.control_totals(t.last_run('fee'))$$), '(6,0)', 'the totals count them as fixes');
SELECT is((SELECT string_agg(concat_ws(' ', name, old), '; ') FROM winnow.trace(t.last_run('fee'), 'fee', 3)),
          'copy; fixes {"qty": "-1", "unit": null}; push; unchanged', 'and the trace shows them');
SELECT winnow.write_off(t.reject('fee', 4), 'a trial') \gset
SELECT run_id AS without FROM winnow.try_run('fee', dry_run => true) \gset
SELECT is((SELECT name FROM winnow.trace(:without, 'fee', 4) WHERE step = 'fate'), 'deleted', 'an added row that is written off is not called loaded');
SELECT is(t.rows(format('SELECT added, adjusted, deleted FROM winnow.control_totals(%s)', :without)), '(-3,0,-2)', 'and its amount is deleted');
SELECT winnow.withdraw(max(correction_id), 'only a trial') FROM winnow.corrections \gset

SELECT winnow.fix(t.reject('fee', 4), '{"qty": 6}', 'a guess'), winnow.fix(t.reject('fee', 4), '{"qty": 7}', 'another') \gset
SELECT winnow.withdraw(max(correction_id), 'wrong') FROM winnow.corrections \gset
SELECT is(t.rows($$SELECT state::text, transformed ->> 'qty' FROM winnow.rejects WHERE reject_id = t.reject('fee', 4)$$), '(open,-2)',
          'withdrawing a fix restores the value that the rule gave');
SELECT winnow.fix(t.reject('fee', 4), '{"id": 21, "qty": 8, "unit": "g"}', 'renumbered') \gset
SELECT is(t.run('fee') || t.open_rejects('fee'), 'succeeded: read 2, added 2, unchanged 3, loaded 1', 'a run applies a fix, and closes its reject');

CALL t.feed('note', 'v integer', '(1)', 'append');
SELECT winnow.add_rule('note.src', 10, 'twice', type => 'insert', assign => $$v = 'x'$$),
       winnow.add_rule('note.src', 20, 'again', type => 'insert', assign => $$v = 'x'$$),
       winnow.add_rule('note.src', 30, 'thrice', type => 'insert', assign => $$v = 'x'$$) \gset
CALL winnow.run('note', dry_run => true);
SELECT winnow.fix(t.reject('note', 2), '{"v": 2}', 'two'), winnow.fix(t.reject('note', 3), '{"v": 3}', 'three'),
       winnow.write_off(t.reject('note', 3), 'no') \gset
SELECT is(t.run('note') || t.rows('note'), 'partial: read 1, added 3, deleted 1, rejected 1, loaded 2(1) (2)', 'each of equal rows has its own correction');

SELECT * FROM finish();
