-- Validations of each type and disposition, on targets, events and interfaces; and plugins.
SELECT no_plan();

CREATE TABLE hits (n integer);
CREATE VIEW view_val AS TABLE hits;
CREATE FUNCTION set_val() RETURNS SETOF hits LANGUAGE sql AS 'TABLE hits';
CREATE FUNCTION scalar_val() RETURNS integer LANGUAGE sql AS 'SELECT min(n) FROM hits';
CREATE FUNCTION "recordVal"(OUT a integer, OUT b text) LANGUAGE sql AS 'SELECT n, NULL FROM hits';
CREATE PROCEDURE output_val(OUT n integer) LANGUAGE sql AS 'SELECT min(n) FROM hits';

-- Whether one validation, alone on an interface, lets it run.
CREATE FUNCTION verdict(object text, type text, purpose text = 'requirement') RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM winnow.drop_interface('probe', if_exists => true), winnow.add_interface('probe'),
            winnow.add_event('probe', 1, 'go', 'call', 'SELECT'), winnow.add_validation('probe', 1, object, type, purpose, 'pre');
    RETURN (winnow.try_run('probe')).status;
END $$;
CREATE TABLE kinds (object, type) AS
VALUES ('view_val', 'view'), ('set_val', 'procedure'), ('scalar_val()', 'procedure'), ('"recordVal"', 'procedure'), ('output_val', 'procedure');

SELECT is(verdict(object, type) || ' ' || verdict(object, type, 'validation'), 'succeeded stopped', object || ' with no record') FROM kinds;
INSERT INTO hits VALUES (7);
SELECT is(verdict(object, type) || ' ' || verdict(object, type, 'validation'), 'stopped succeeded', object || ' with a record') FROM kinds;
SELECT is((SELECT sample FROM winnow.gates WHERE run_id = t.last_run('probe') AND duration > '0'), '[{"n": 7}]', 'a result has its duration and a sample');

CREATE FUNCTION approval() RETURNS integer RETURN 1;
CREATE FUNCTION needy_val(integer) RETURNS integer RETURN 1;
CREATE PROCEDURE mute_val() LANGUAGE sql AS 'SELECT';
CREATE FUNCTION broken_val() RETURNS integer LANGUAGE plpgsql AS $$ BEGIN RAISE 'boom'; END $$;
SELECT alike(t.error($$SELECT verdict('approval', 'procedure')$$), '%naming convention%', 'a name must pass the filter');
SELECT alike(t.error(format($$SELECT verdict(%L, 'procedure')$$, name)), '%cannot be a validation%', name || ' is refused')
FROM unnest('{needy_val,mute_val}'::text[]) AS name;
SELECT is(verdict('broken_val', 'procedure'), 'failed', 'a validation that cannot run has not passed');
SELECT is((SELECT status FROM winnow.interfaces WHERE name = 'probe'), 'active', 'and that is no abort');

-- Plugins.
SELECT winnow.add_plugin('silent', '{true}'), winnow.add_plugin('talker', ARRAY['echo', '$HOME; `id` *']),
       winnow.add_plugin('quitter', ARRAY['sh', '-c', 'echo oops >&2; exit 3']), winnow.add_plugin('crasher', ARRAY['sh', '-c', 'kill -KILL $$']),
       winnow.add_plugin('sleeper', '{sleep,60}', time_limit => '50 ms'), winnow.add_plugin('absent', '{/no/such/program}'),
       winnow.add_plugin('flood', '{yes}'), winnow.add_plugin('mirror', '{cat}'), winnow.add_plugin('garbled', ARRAY['printf', 'a\377\000b']);
SELECT is(verdict('silent', 'external', purpose) || ' ' || verdict('talker', 'external', purpose), 'succeeded stopped',
          'an external ' || purpose || ' fails when it returns a value') FROM unnest('{requirement,validation}'::text[]) AS purpose;
SELECT is((SELECT sample #>> '{0,value}' FROM winnow.gates WHERE run_id = t.last_run('probe')), '$HOME; `id` *', 'no shell reads the arguments');
SELECT verdict('garbled', 'external');
SELECT is((SELECT sample #>> '{0,value}' FROM winnow.gates WHERE run_id = t.last_run('probe')), 'a??b', 'output that is not text is still a value');
CREATE FUNCTION plugin_failure(plugin text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM verdict(plugin, 'external');
    RETURN (SELECT status || ': ' || error FROM winnow.runs WHERE run_id = t.last_run('probe'));
END $$;
SELECT alike(plugin_failure(plugin), 'failed: %' || why, plugin || ' has failed to run')
FROM (VALUES ('quitter', 'status 3: oops'), ('crasher', 'signal 9'), ('absent', 'No such file%'), ('flood', 'more than % bytes'),
             ('sleeper', 'time limit of 0.05 s')) AS failing (plugin, why);
SELECT is((SELECT count(*) FROM winnow.log WHERE run_id = t.last_run('probe') AND message LIKE 'try _ of 3%'), 2::bigint, 'a hang is retried');

SELECT winnow.add_interface('echo'), winnow.add_event('echo', 1, 'big', 'call', $$SELECT repeat('é', 200000) AS text$$),
       winnow.add_event('echo', 2, 'reflect', 'external', 'mirror', settings => '{"to": "them"}'),
       winnow.add_event('echo', 3, 'deaf', 'external', 'silent');
SELECT is(t.run('echo'), 'succeeded', 'a plugin may read a large context, or leave it');
SELECT is((SELECT concat_ws(' ', c ->> 'scope', c ->> 'run_id' = run_id::text, c #>> '{settings,to}', length(c #>> '{workflow_context,big,text}'))
           FROM winnow.event_runs, LATERAL (SELECT (output ->> 'value')::jsonb) AS j (c) WHERE event = 'reflect'),
          'echo.reflect t them 200000', 'its input is its context, and its output is its value');

CREATE ROLE validations_ann;
GRANT USAGE ON SCHEMA winnow TO PUBLIC;
SET ROLE validations_ann;
SELECT winnow.add_interface('anns');
SELECT alike(t.error(statement), 'permission denied%', 'a plain role cannot ' || statement)
FROM unnest(ARRAY[$$SELECT winnow.add_plugin('mine', '{true}')$$, $$SELECT winnow.alter_plugin('silent', '{false}')$$,
                  $$SELECT winnow.grant_plugin('silent', 'validations_ann')$$, $$SELECT winnow.set_mail_command('{true}')$$,
                  $$SELECT winnow.add_event('anns', 1, 'x', 'external', 'silent')$$,
                  $$SELECT winnow.add_validation('anns', 1, 'silent', 'external')$$]) AS statement;
SELECT alike(t.error(format('SELECT winnow.add_contact(''ops'', %L)', address)), 'invalid mail address%', 'not an address: ' || to_json(address))
FROM unnest(ARRAY['-v@example.com', E'a@example.com\nBcc: b@example.com', 'a@example.com, b@example.com', '|cat@example.com', '/tmp/a@example.com', 'a', '']) AS address;
RESET ROLE;
SELECT winnow.grant_plugin('silent', 'validations_ann');
SET ROLE validations_ann;
SELECT winnow.add_event('anns', 1, 'x', 'external', 'silent');
SELECT is(t.run('anns') || t.rows('SELECT name, command FROM winnow.plugins'), 'succeeded(silent,)', 'a granted plugin runs, and its command stays hidden');
RESET ROLE;
SELECT winnow.revoke_plugin('silent', 'validations_ann');
SELECT alike(t.failure('anns'), 'failed: %permission denied for plugin%', 'the grant is checked at each run, whoever starts it');

-- abort
CALL t.feed('sale', 'id integer', '(1), (2)', 'append');
SELECT winnow.add_interface('night', 'sales', 'ops'), winnow.add_event('night', 1, 'load', 'run', 'sale', on_failure => 'after'),
       winnow.add_event('night', 2, 'after', 'call', 'SELECT'), winnow.add_contact('ops', 'ops@example.com');
CREATE PROCEDURE gate(scope text, object text, timing text, disposition text, retries integer = NULL) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM winnow.drop_validation(v.scope, v.object) FROM winnow.validations AS v WHERE v.scope ~ '^(night|sale)';
    PERFORM winnow.add_validation(scope, 1, object, 'view', 'requirement', timing, disposition, '1 ms', retries),
            winnow.set_status('night', 'active'), setval('tries', 1, false);
    TRUNCATE sale;
END $$;
CREATE SEQUENCE tries;
CREATE VIEW third_time_val AS SELECT WHERE nextval('tries') < 3;
CREATE FUNCTION state() RETURNS text RETURN (SELECT status FROM winnow.interfaces WHERE name = 'night') || ' ' || (SELECT count(*) FROM sale);

CALL gate('night.load', 'view_val', 'post', 'abort');
SELECT is(t.failure('night'), 'stopped: validation public.view_val of event "load" of interface "night" failed: it returned 1 row', 'an abort takes no exit');
SELECT is(state(), 'inactive 0', 'it saves nothing of the event, and turns the interface off');
SELECT is(t.rows($$SELECT kind, role, recipients FROM winnow.notifications WHERE interface = 'night'$$),
          '(abort,ops,{ops@example.com}) (abort,sales,{})', 'both roles are told');
SELECT t.last_run('night') AS aborted \gset
SELECT alike(t.error('SELECT winnow.resume(' || :aborted || ')'), '%is off%', 'it cannot be resumed while it is off');
SELECT winnow.add_interface('night', 'sales', 'ops');
SELECT is(t.run('night'), 'skipped', 'nor run, even after its set-up script has run again');
SELECT winnow.set_status('night', 'active');
DELETE FROM hits;
SELECT is(t.outcome(winnow.resume(:aborted)), 'succeeded: read 2, loaded 2', 'turned on, it goes on');
INSERT INTO hits VALUES (7);
CALL gate('sale', 'view_val', 'post', 'abort');
SELECT t.run('night');
SELECT is(state(), 'inactive 0', 'a target''s validation aborts the interface that runs it');
CALL gate('night', 'view_val', 'post', 'abort');
SELECT winnow.try_run('night', dry_run => true);
SELECT is(state(), 'active 0', 'a dry run turns nothing off');
SELECT t.run('night');
SELECT is(state(), 'inactive 2', 'the events before an interface''s post validation stay');

-- consider_complete
CALL gate('night.load', 'view_val', 'pre', 'consider_complete');
SELECT t.run('night');
SELECT is(t.events('night') || ', ' || state(), 'load skipped, after succeeded, active 0', 'before an event, it skips the event');
CALL gate('night.load', 'view_val', 'post', 'consider_complete');
SELECT t.run('night');
SELECT is(t.events('night') || ', ' || state(), 'load succeeded, after succeeded, active 2', 'after it, the event counts as complete');
SELECT winnow.add_validation('night.load', 2, 'set_val', 'procedure');
SELECT alike(t.failure('night'), 'stopped: %set_val%', 'but gets past no later validation');
CALL gate('night', 'view_val', 'pre', 'consider_complete');
SELECT is(t.run('night'), 'skipped', 'before an interface, it skips the run');
CALL gate('sale', 'view_val', 'pre', 'consider_complete');
SELECT winnow.add_source('sale', 'files', columns => '{id}'), winnow.add_batch('sale.files', 'a.csv', convert_to(E'id\n5\n', 'UTF8')) AS batch \gset
SELECT is(t.run('sale') || t.rows('SELECT state FROM winnow.batches'), 'skipped(pending)', 'before a target, it leaves the batches waiting');
CALL gate('sale', 'view_val', 'post', 'abort');
SELECT t.run('night'), t.run('sale');
SELECT is(t.rows('SELECT state FROM winnow.batches'), '(pending)', 'and so does an abort');

-- retry
CALL gate('night.load', 'third_time_val', 'post', 'retry');
CALL winnow.run('night');
SELECT is(t.outcome(r) || ', ' || state(), 'succeeded: read 3, loaded 3, active 3', 'a retried event loads its origin and its batch once')
FROM winnow.runs AS r WHERE run_id = t.last_run('night');
SELECT is((SELECT string_agg(passed::text, ' ' ORDER BY gate_id) FROM winnow.gates WHERE run_id = t.last_run('night')), 'false false true', 'each try is recorded');
SELECT is(winnow.validation_results(t.last_run('night')) ->> 'overall_status', 'passed', 'and the last one counts');
CALL gate('sale', 'third_time_val', 'post', 'retry');
CALL winnow.run('sale');
SELECT is(state(), 'active 2', 'a retried target loads once');
CALL gate('sale', 'third_time_val', 'pre', 'retry', -1);
SELECT is(t.run('night'), 'succeeded: read 2, loaded 2', 'a target''s retry is its event''s, and can be unlimited');
CALL gate('night', 'third_time_val', 'post', 'retry');
SELECT is(t.run('night') || ', ' || state(), 'succeeded: read 2, loaded 2, active 2', 'an interface''s retry repeats no event');
CALL gate('night.load', 'third_time_val', 'pre', 'retry', 1);
SELECT alike(t.failure('night') || ', ' || state(), 'stopped: %retries (1) have run out, inactive 0', 'running out aborts');
SELECT winnow.alter_validation('night.load', 'third_time_val', reset => '{max_retries,retry_interval}');
SELECT is(t.rows($$SELECT retry_interval, max_retries FROM winnow.validations WHERE scope = 'night.load'$$), '(00:01:00,10)', 'the defaults are finite');

SELECT * FROM finish();
