-- What the sign-off page says of each kind of run. test/t/page.pl looks at it in a browser.
SELECT no_plan();
SET client_min_messages = error;

CREATE FUNCTION words(run bigint) RETURNS text LANGUAGE sql
RETURN regexp_replace(regexp_replace(winnow.report(run), '<style>.*</style>|</?data[^>]*>', '', 'g'), '(\s|<[^>]*>)+', ' ', 'g');

CALL t.feed('cup', 'id integer PRIMARY KEY, name text', $$('1', 'Größe'), ('x', 'b')$$);
SELECT winnow.alter_target('cup', area => 'shelf'), winnow.add_audit('cup', 'all');
SELECT winnow.add_rule('cup.src', 10, 'trim', assign => 'name = trim(name)', status => 'development');
SELECT alike(words(run_id), '%a rehearsal: nothing was saved%1 would be loaded and 1 rejected.%', 'a dry run is called a rehearsal')
FROM winnow.try_run('cup', dry_run => true);
SELECT alike(words(t.last_run('cup')), '%1 rejected row is still open 1 rule is still in development 1 rule changed no rows%',
             'open rejects and doubtful rules are pointed out');

SELECT winnow.add_interface('gate'), winnow.add_event('gate', 10, 'try', 'validate', 'cup'), winnow.add_event('gate', 20, 'look', 'review'),
       winnow.add_event('gate', 30, 'load', 'run', 'cup');
SELECT run_id AS gate FROM winnow.try_run('gate') \gset
SELECT alike(words(:gate), '%Waiting for a review%1 would be loaded%No acceptance is on record%', 'a run that waits shows its rehearsal');
SELECT winnow.write_off(reject_id, 'Not a cup') FROM winnow.rejects WHERE state = 'provisional';
SELECT FROM winnow.accept(:gate, 'Seen and agreed');
SELECT alike(words(:gate), '%All 2 rows are accounted for: 1 was loaded and 1 left out on purpose.%Written off, row 2 Not a cup%'
             'Accepted by ' || current_user || ', %: Seen and agreed%', 'once accepted, it shows the load, the write-off and who accepted');

SELECT alike(words(:gate), '%Earlier runs%Rehearsal 1 %(this one)%', 'an interface''s first run has the rehearsals of its scope');

SET client_encoding = 'LATIN1';
SELECT ok(page ~ 'Gr&#246;&#223;e' AND page !~ '[^\x01-\x7e]', 'for a client that is not UTF-8, the page is ASCII') FROM winnow.report(:gate) AS page;
RESET client_encoding;

CREATE TABLE jug (id integer PRIMARY KEY);
SELECT winnow.add_target('jug', 'jug', area => 'shelf'), winnow.add_source('jug', 'file', columns => '{id}', on_cancel => 'continue');
SELECT alike(words(run_id), '%This run had nothing to do.%', 'an idle run has a page too') FROM winnow.try_run('jug');
SELECT winnow.add_batch('jug', 'good.csv', E'id\n1\n'), winnow.add_batch('jug', 'bad.csv', E'di\n1\n');
SELECT alike(words(run_id), '%The one row is accounted for, but 1 file did not load%bad.csv bad_header%good.csv%SHA-256 '
             || encode(sha256(E'id\n1\n'), 'hex') || '%', 'a cancelled file is in the verdict, and a loaded one has its checksum')
FROM winnow.try_run('jug');

CALL t.feed('pot', 'id integer PRIMARY KEY', $$('1')$$);
INSERT INTO cup_in VALUES ('3', 'c');
CREATE VIEW tv_pot_010_none_val AS TABLE pot;
SELECT winnow.alter_target('pot', area => 'shelf');
SELECT FROM winnow.discover();
SELECT alike(words(run_id), '%This run was stopped partway: 1 row was loaded before that and stays%1 validation failed%Not saved%',
             'a run that stops says what stays') FROM winnow.try_run('shelf');

CALL t.feed('pan', 'id integer PRIMARY KEY, name text, price numeric', $$('1', ' a', '2'), ('2', ' b', '1.25')$$);
SELECT winnow.add_rule('pan.src', 10, 'trim', assign => 'name = trim(name)'), winnow.add_audit('pan.src', 'names', rule => 'trim', sample => 'all'),
       winnow.alter_target('pan', area => 'stove', totals => '{price}', description => 'Frying pans'),
       winnow.alter_target('cup', area => 'stove');
SELECT FROM winnow.try_run('pan', dry_run => true);
SELECT winnow.mark_sample(sample_id, 'wrong', 'Not ' || row_number) FROM winnow.audit_results WHERE target = 'pan';
UPDATE pan_in SET name = ' c' WHERE id = '2';
SELECT words(run_id) AS page FROM winnow.try_run('stove') \gset
SELECT ok(:'page' ~ '1 sampled row is marked wrong.*in run \d+: Not 1' AND :'page' !~ 'Not 2', 'a rehearsal''s mark holds for the same values only');
SELECT alike(:'page'::text, '%pan Frying pans Read%', 'an area''s page describes its targets');
CREATE VIEW done_val AS SELECT;
SELECT winnow.add_validation('pan', 10, 'done_val', disposition => 'consider_complete', comment => 'Nothing more to do');
SELECT matches(words(run_id), '^(?!.*failed).*done_val found the work complete Nothing more to do', 'a validation that ends the work has not failed')
FROM winnow.try_run('pan');
SELECT winnow.add_rule('pan.src', 20, 'broken', assign => 'name = name::integer');
SELECT alike(words(run_id), '%1 input broke off%', 'counts that are not whole are pointed out') FROM winnow.try_run('pan');

CREATE ROLE report_other;
GRANT USAGE ON SCHEMA winnow TO report_other;
GRANT CREATE ON SCHEMA public TO report_other;
SET ROLE report_other;
SELECT alike(t.error(format('SELECT winnow.report(%s)', :gate)), 'you have no run%', 'another role gets no page');
SELECT alike(t.error($$SELECT winnow.export('cup')$$), '%cup%', 'and no export');
CALL t.feed('mug', 'id integer PRIMARY KEY, size integer', $$('1', 'S')$$);
SELECT winnow.add_value_map('size', '{"S": 1}'), winnow.map('mug.src', 'size', value_map => 'size'), winnow.add_audit('mug', 'all'),
       winnow.alter_target('mug', totals => '{size}');
SELECT ok(words(run_id) LIKE '%1 was loaded%' AND winnow.export('mug') LIKE '%add_value_map%'
          AND (SELECT count(*) FROM winnow.trace(run_id, 'mug', 1)) = 3 AND (SELECT in_target FROM winnow.control_totals(run_id)) = 1
          AND (SELECT count(*) FROM winnow.reconciliation(run_id, true)) = 3 AND EXISTS (SELECT FROM winnow.compare(run_id, run_id)),
          'but a plain role has all of it for its own runs') FROM winnow.try_run('mug');
RESET ROLE;

CALL t.feed('line_a', 'id integer PRIMARY KEY', '(1)');
CALL t.feed('line_b', 'id integer PRIMARY KEY', '(1)');
CALL t.feed('line_c', 'id integer PRIMARY KEY', '(1)');
SELECT count(winnow.alter_target('line_' || name, area => 'lines')::text) FROM unnest('{a,b,c}'::text[]) AS name \gset
SELECT winnow.add_rule('line_b.src', 10, 'broken', assign => 'id = id::integer / 0') \gset
SELECT is(ARRAY(SELECT (regexp_matches(substring(winnow.report(run_id) FROM 'id="unreached".*?</section>'), 'line_.', 'g'))[1]), '{line_c}',
          'a failed area''s page lists the targets that it never reached')
FROM (SELECT run_id FROM winnow.try_run('lines') UNION ALL SELECT run_id FROM winnow.try_run('lines', dry_run => true)) AS runs;

SELECT * FROM finish();
