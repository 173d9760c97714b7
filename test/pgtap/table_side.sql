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

SELECT * FROM finish();
