-- Interfaces: order, conditions, outputs, exits and resuming.
SELECT no_plan();

CREATE TABLE trail (n serial, step text);
CREATE FUNCTION trail() RETURNS text LANGUAGE sql AS $$
WITH gone AS (DELETE FROM trail RETURNING *) SELECT string_agg(step, ' ' ORDER BY n) FROM gone $$;
CREATE FUNCTION note(step text) RETURNS text RETURN format('INSERT INTO trail (step) VALUES (%L)', step);
CREATE TABLE divisor AS SELECT 0 AS d;

CALL t.feed('item', 'id integer PRIMARY KEY, name varchar(3)', $$(1, 'a'), (2, 'too long')$$);
SELECT winnow.add_interface('night', technical_role => 'ops');
SELECT winnow.add_event('night', 30, 'load', 'run', 'item');
SELECT winnow.add_event('night', 10, 'check', 'validate', 'item');
SELECT winnow.add_event('night', 20, 'if_errors', 'call', note('errors'),
                        condition => $$validation_results ->> 'overall_status' = 'errors'$$);
SELECT winnow.add_event('night', 21, 'if_clean', 'call', note('clean'),
                        condition => $$validation_results ->> 'overall_status' = 'passed'$$);
SELECT winnow.add_event('night', 40, 'count', 'call', 'SELECT count(*) AS items FROM item');
SELECT winnow.add_event('night', 50, 'tell', 'call', $$
    INSERT INTO trail (step) SELECT concat_ws('/', workflow_context #>> '{count,items}',
        workflow_context #>> '{check,overall_status}', workflow_context #>> '{if_clean,status}',
        validation_results #>> '{document_results,0,row_number}')$$);

SELECT is(t.run('night'), 'partial: read 2, rejected 1, loaded 1', 'an interface sums its loads, and not its validate events');
SELECT is(trail(), 'errors 1/errors/skipped/2', 'conditions and statements read the results and the earlier outputs');
SELECT is(t.events('night'), 'check partial, if_errors succeeded, if_clean skipped, load partial, count succeeded, tell succeeded',
          'events run in priority order');
SELECT is(t.rows($$SELECT scope, dry_run FROM winnow.runs WHERE parent_run_id = t.last_run('night')$$), '(item,f) (item,t)',
          'the runs of its scopes are its children');
SELECT is(t.rows($$SELECT name, last_status, rows FROM winnow.events WHERE name = 'load'$$), '(load,partial,1)',
          'winnow.events shows the last run');

CALL t.refill('item', $$(3, 'c')$$);
CALL winnow.run('night', dry_run => true);
SELECT is(t.rows('item') || coalesce(trail(), ''), '(1,a)', 'a dry run of an interface saves nothing');
SELECT is(t.run('night.load'), 'succeeded: read 1, loaded 1', 'one event runs alone');
SELECT winnow.set_status('night.tell', 'inactive');
SELECT t.run('night');
SELECT is(trail(), 'clean', 'an inactive event does not run');
SELECT winnow.set_status('night', 'inactive');
SELECT is(t.run('night'), 'skipped', 'nor does an inactive interface');

-- Failing and resuming.
SELECT winnow.add_interface('frail', technical_role => 'ops');
SELECT winnow.add_event('frail', 1, 'first', 'call', note('first'));
SELECT winnow.add_event('frail', 2, 'second', 'call',
                        $$INSERT INTO trail (step) SELECT 'second' UNION ALL SELECT (1 / d)::text FROM divisor$$);
SELECT winnow.add_event('frail', 3, 'third', 'call', note('third'));
SELECT is(t.failure('frail'), 'failed: event "second" of interface "frail" failed: division by zero', 'a failed event fails the run');
SELECT is(trail(), 'first', 'it saves nothing, and the events before it stay');
SELECT t.failure('frail'), trail();
SELECT is(t.rows('SELECT kind, role FROM winnow.notifications'), '(failure,ops)', 'the technical role is told once of one failure');
UPDATE divisor SET d = 1;
SELECT is((SELECT status || (run_id = t.last_run('frail')) FROM winnow.resume(t.last_run('frail'))), 'succeededtrue',
          'resume goes on with the same run');
SELECT is(trail(), 'second 1 third', 'and repeats no event that finished');
SELECT winnow.resume(t.last_run('frail'));
SELECT is(trail(), NULL, 'resuming a finished run does nothing');
SELECT alike(t.error($$SELECT winnow.resume(t.last_run('item'))$$), '%not an interface''s%', 'only an interface resumes');

-- Exits.
UPDATE divisor SET d = 0;
SELECT winnow.alter_event('frail', 'second', on_failure => 'mend');
SELECT alike(t.failure('frail'), 'failed: %"mend", which is not a later event', 'an exit that leads nowhere fails the run at once');
SELECT winnow.add_event('frail', 4, 'mend', 'call', $$INSERT INTO trail (step) VALUES (workflow_context #>> '{second,status}')$$,
                        condition => 'false');
SELECT winnow.add_event('frail', 5, 'last', 'call', note('last'));
SELECT is(t.run('frail') || ': ' || trail(), 'succeeded: first failed last', 'a failed event takes its exit, whatever the condition there');
UPDATE divisor SET d = 1;
SELECT is(t.run('frail') || ': ' || trail(), 'succeeded: first second 1 third last', 'a false condition keeps an event for exits alone');
SELECT winnow.set_status('frail.mend', 'inactive');
UPDATE divisor SET d = 0;
SELECT alike(t.failure('frail'), 'failed: %exit "mend" does not run', 'an inactive exit hides no failure');

-- An event is one unit, however many targets it loads.
CALL t.feed('one', 'id integer PRIMARY KEY', '(1)');
CALL t.feed('two', 'id integer PRIMARY KEY', '(0)');
SELECT winnow.alter_target(name, area => 'pair') FROM unnest('{one,two}'::text[]) AS name;
SELECT winnow.add_rule('two.src', 10, 'divide', assign => 'id = (1 / id::integer)::text');
SELECT winnow.add_interface('both'), winnow.add_event('both', 1, 'load', 'run', 'pair');
SELECT alike(t.failure('both'), 'failed: event "load" %rule "divide"%', 'the error names the event and the rule');
SELECT is(t.rows('one'), '', 'a failed event takes back the targets that had loaded');
SELECT winnow.alter_event('both', 'load', settings => '{"skip_rules": ["divide"]}');
SELECT is(t.outcome(winnow.resume(t.last_run('both'))), 'succeeded: read 2, loaded 2', 'skip_rules is a setting, and a resumed run counts once');

-- A validate event's settings.
CALL t.feed('plain', 'word text', $$('x')$$);
CALL t.refill('item', $$(9, 'too long')$$);
SELECT winnow.add_interface('look'), winnow.add_event('look', 1, 'nothing', 'validate', 'plain'),
       winnow.add_event('look', 2, 'anyway', 'validate', 'plain', settings => '{"skip_if_no_rules": false}'),
       winnow.add_event('look', 3, 'strict', 'validate', 'item', settings => '{"continue_on_error": false}');
SELECT alike(t.failure('look'), 'stopped: %continue_on_error is off', 'continue_on_error stops the run');
SELECT is(t.events('look'), 'nothing skipped, anyway succeeded, strict stopped', 'skip_if_no_rules skips');

SELECT winnow.add_interface('exact'), winnow.add_event('exact', 1, 'load', 'run', 'item');
SELECT (winnow.try_run('exact', continue_on_error => false)).run_id AS exact \gset
SELECT is((winnow.resume(:exact)).status, 'stopped', 'a run resumes with the options that it was started with');
SELECT is(t.rows($$SELECT target, name FROM winnow.explain('look')$$), '(item,push) (plain,push)', 'explain shows an interface''s targets');

-- A failure at commit is the event's.
CREATE TABLE late (id integer REFERENCES one DEFERRABLE INITIALLY DEFERRED);
SELECT winnow.add_interface('deferred'), winnow.add_event('deferred', 1, 'orphan', 'call', 'INSERT INTO late VALUES (7)');
SELECT alike(t.failure('deferred'), 'failed: event "orphan"%foreign key%', 'a deferred constraint fails its event');

-- Definitions.
SELECT alike(t.error(format('SELECT winnow.add_event(''look'', 9, ''bad'', %s)', arguments)), pattern, 'refused: ' || arguments)
FROM (VALUES ($$'dance'$$, 'unknown action%'), ($$'run'$$, '%needs an argument%'), ($$'run', 'nowhere'$$, '%"nowhere"%'),
             ($$'run', 'night'$$, '%cannot run the interface%'), ($$'call', 'SELECT 1; SELECT 2'$$, '%one statement%'),
             ($$'call', 'COMMIT'$$, '%one statement%'), ($$'call', 'TABLE missing'$$, '%"missing" does not exist%'),
             ($$'review', condition => '1 + 1'$$, '%boolean%'), ($$'review', condition => 'results IS NULL'$$, '%"results"%'),
             ($$'review', on_failure => 'nothing'$$, '%not a later event%'), ($$'external', 'gone'$$, '%"gone" does not exist%'),
             ($$'review', settings => '{"pause": "never"}'$$, '%"pause" must be%'),
             ($$'review', settings => '{"pause": ["always"]}'$$, '%"pause" must be%'),
             ($$'review', settings => '[]'$$, '%JSON object%'),
             ($$'validate', 'item', settings => '{"pause": "always"}'$$, '%no setting "pause"%'),
             ($$'validate', 'item', settings => '{"skip_rules": ["typo"]}'$$, '%"typo"%')) AS bad (arguments, pattern);
SELECT winnow.drop_event('look', 'strict'), winnow.drop_interface('both'), winnow.alter_interface('look', business_role => 'sales');
SELECT is(t.rows($$SELECT interface, name, business_role FROM (SELECT name AS interface, business_role FROM winnow.interfaces) AS i
                   JOIN winnow.events USING (interface) WHERE interface IN ('look', 'both')$$),
          '(look,anyway,sales) (look,nothing,sales)', 'events and interfaces can be changed and dropped');

-- Rights.
CREATE ROLE interfaces_ann;
CREATE ROLE interfaces_bob;
GRANT USAGE ON SCHEMA winnow TO PUBLIC;
GRANT ALL ON trail, trail_n_seq TO interfaces_ann;
SET ROLE interfaces_ann;
SELECT winnow.add_interface('anns'), winnow.add_event('anns', 1, 'who', 'call', 'INSERT INTO trail (step) VALUES (current_user)');
SELECT alike(t.error($$SELECT winnow.add_event('anns', 2, 'steal', 'run', 'item')$$), 'permission denied%', 'an event cannot run another''s target');
RESET ROLE;
SELECT trail();
CALL winnow.run('anns');
SELECT is(trail(), 'interfaces_ann', 'a statement runs as the interface''s owner');
SELECT t.last_run('anns') AS anns \gset
SET ROLE interfaces_bob;
SELECT is((SELECT count(*) FROM (SELECT FROM winnow.interfaces UNION ALL SELECT FROM winnow.events UNION ALL SELECT FROM winnow.event_runs
                                 UNION ALL SELECT FROM winnow.notifications) AS seen), 0::bigint, 'a stranger sees nothing');
SELECT alike(t.error(format('SELECT winnow.%s(%s)', verb, :anns)), 'you have no run%', 'a stranger cannot ' || verb)
FROM unnest('{resume,cancel,wait}'::text[]) AS verb;
RESET ROLE;

-- An interface that only validates, and then one that runs itself.
CALL t.feed('part', 'id integer PRIMARY KEY', $$('1'), ('x')$$);
SELECT winnow.add_interface('judge'), winnow.add_event('judge', 1, 'check', 'validate', 'part');
SELECT is(t.rows($$SELECT v #> '{stats,rows}' AS rows, v #> '{stats,rows_rejected}' AS rejected
                   FROM winnow.try_run('judge') AS r, winnow.validation_results(r.run_id) AS v$$), '(2,1)',
          'the results of an interface count the rows that it validated');
SELECT winnow.add_event('judge', 2, 'again', 'call', $$SELECT winnow.try_run('judge')$$);
SELECT alike(t.failure('judge'), '%"judge" cannot be run from inside its own run%', 'an interface cannot run itself');
SELECT winnow.drop_event('judge', 'again');
SELECT is((winnow.try_run('judge')).status, 'partial', 'and runs again after that');
CREATE FUNCTION routine_val() RETURNS integer RETURN 1;
SELECT alike(t.error($$SELECT winnow.add_validation('judge', 1, 'routine_val')$$), '%is a function or procedure, not a view%',
             'a function that is given as a view is not called missing');

-- Each row counts once in a reconciliation, however often it was read.
CREATE FUNCTION read_by(run bigint) RETURNS numeric RETURN (SELECT sum(rows) FROM winnow.reconciliation(run) WHERE step = 'read');
SELECT is((SELECT name FROM winnow.trace(t.last_run('judge'), 'part', 2) WHERE step = 'fate'), 'rejected',
          'a row can be traced in an interface that has only validated it');
SELECT winnow.add_event('judge', 2, 'load', 'run', 'part');
SELECT is(read_by((winnow.try_run('judge', dry_run => true)).run_id), 2::numeric, 'a dry run counts its loads alone');
CREATE SEQUENCE tries;
CREATE VIEW third_val AS SELECT WHERE nextval('tries') % 3 <> 0;
SELECT winnow.add_validation('judge.load', 1, 'third_val', disposition => 'retry', retry_interval => '10 ms');
SELECT is(read_by((winnow.try_run('judge')).run_id), 2::numeric, 'an event that is retried counts its last try');
CALL t.feed('head', 'id integer PRIMARY KEY', '(1)');
CALL t.feed('tail', 'id integer PRIMARY KEY REFERENCES head', '(1)');
SELECT winnow.alter_target(name, mode => 'replace', area => 'whole') FROM unnest('{head,tail}'::text[]) AS name;
SELECT winnow.add_validation('tail', 1, 'third_val', disposition => 'retry', retry_interval => '10 ms');
SELECT is(read_by((winnow.try_run('whole')).run_id), 2::numeric, 'so does an area that is replaced as one');
CALL t.feed('bulk', 'id integer PRIMARY KEY', $$('1'), ('x')$$);
SELECT winnow.alter_target('bulk', max_rejects => '0'), winnow.add_interface('mend');
SELECT winnow.add_event('mend', 1, 'load', 'run', 'bulk', on_failure => 'tell'), winnow.add_event('mend', 2, 'tell', 'call', 'SELECT');
SELECT alike(regexp_replace(winnow.report((winnow.try_run('mend')).run_id), '<[^>]*>', '', 'g'),
             '%All 2 rows are accounted for: 1 was rejected and 1 not saved.%',
             'the verdict tells of rows that a failure exit left unsaved');
SELECT winnow.add_event('mend', 3, 'allow', 'call', $$SELECT winnow.write_off('bulk', 'no id', 'true')$$),
       winnow.add_event('mend', 4, 'again', 'run', 'bulk');
SELECT is(t.run('mend'), 'succeeded: read 2, deleted 1, loaded 1', 'a load that a later event makes again counts once');
SELECT is(read_by(t.last_run('mend')), 2::numeric, 'in the reconciliation too');

-- An idle interface.
CREATE TABLE quiet (id integer);
SELECT winnow.add_target('quiet', 'quiet'), winnow.add_source('quiet', 'files', columns => '{id}');
SELECT winnow.add_interface('poll'), winnow.add_event('poll', 1, 'load', 'run', 'quiet');
SELECT count(winnow.try_run(scope)) FROM generate_series(1, 10000), unnest('{poll,quiet}'::text[]) AS scope;
SELECT cmp_ok((SELECT count(*) FROM winnow.runs WHERE scope IN ('poll', 'quiet')), '<=', 3::bigint, '10,000 idle polls write next to nothing');

SELECT * FROM finish();
