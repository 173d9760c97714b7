-- A broken rule fails the run, and its unit of work saves nothing.
SELECT no_plan();

CALL t.feed('good', 'id integer PRIMARY KEY', '(1)');
CALL t.feed('beer', 'id integer PRIMARY KEY, abv numeric', $$(1, '0.05'), ('x', '0.1'), (3, '0.09%'), (4, 'soft')$$);
CALL t.feed('later', 'id integer PRIMARY KEY', '(1)');
CREATE TABLE soft (id text);
CREATE VIEW beer_first AS SELECT 9 AS id;
SELECT winnow.add_target(name, name::regclass, area => 'pub', priority => n::integer)
FROM unnest('{good,beer,later}'::text[]) WITH ORDINALITY AS targets (name, n) \g /dev/null
SELECT winnow.add_source('beer', 'first', origin => 'beer_first', priority => 1),
       winnow.add_source('beer', 'src', origin => 'beer_in', priority => 2),
       winnow.add_rule('beer.src', 10, 'soft', type => 'move', move_to => 'soft', filter => $$abv = 'soft'$$),
       winnow.add_rule('beer.src', 20, 'abv_round', assign => 'abv = round(abv::numeric, 3)') \gset
SELECT matches(t.failure('beer'), '^failed: .*"abv_round".* row 3\M', 'the error names the rule and the row');
SELECT is(t.rows('beer') || t.rows('soft'), '', 'nothing is saved: no earlier source, and no earlier rule''s move');
SELECT is(t.rows($$SELECT rows_loaded, rows_moved FROM winnow.runs WHERE scope = 'beer'$$), '(0,0)', 'and the run claims no rows');
SELECT is_empty($$SELECT * FROM winnow.rejects WHERE state = 'open'$$, 'a failed run opens no reject');
SELECT matches((SELECT status || ': ' || error FROM winnow.steps WHERE name = 'abv_round'), '^failed: .*0\.09%', 'the step has the error');
SELECT isnt_empty($$SELECT * FROM winnow.log AS l WHERE l::text ~ 'abv_round' AND l::text ~ '0\.09%'$$, 'and so has the log');
SELECT matches(t.error($$CALL winnow.run('beer')$$), 'abv_round.*0\.09%', 'CALL raises it');

SELECT matches(t.failure('pub'), '^failed: .*abv_round', 'a failed target fails its area');
SELECT is(t.rows('good') || ' / ' || t.rows('later'), '(1) / ', 'units before it stay, and those after it do not run');
SELECT is(t.rows($$SELECT rows_loaded FROM winnow.runs WHERE scope = 'pub'$$), '(1)', 'the run says what stayed');

SELECT count(*) AS runs FROM winnow.runs \gset
BEGIN;
CALL winnow.run('later');
ROLLBACK;
SELECT is(t.rows('later') || (SELECT count(*) - :runs FROM winnow.runs), '0', 'in a caller''s transaction, the load and the log share its fate');

SELECT winnow.add_rule('later.src', 10, 'constant', assign => 'id = 1 / 0') \gset
SELECT matches(t.failure('later'), '^failed: .*"constant"', 'a rule that fails before it meets a row is named too');

-- A check that could not run has not passed.
CALL t.feed('judged', 'id integer PRIMARY KEY', '(1)');
CREATE FUNCTION judge(id anyelement) RETURNS boolean LANGUAGE plpgsql AS $$BEGIN RAISE 'out of order'; END$$;
SELECT winnow.add_check('judged', 'id', 'expression', 'judge(id)', name => 'verdict', severity => 'warning') \gset
SELECT matches(t.failure('judged'), '^failed: .*verdict', 'a check that raises fails the run, even a warning');

CALL t.feed('guarded', 'id integer PRIMARY KEY', '(1), (2)');
CALL t.trigger('BEFORE INSERT', 'guarded', $$IF NEW.id = 2 THEN PERFORM missing_function(); END IF; RETURN NEW;$$);
SELECT matches(t.failure('guarded'), '^failed: .*missing_function', 'a broken trigger fails the run; it does not reject a row');

CALL t.feed('deferred', 'id integer PRIMARY KEY', '(1)');
CREATE FUNCTION object() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'books do not balance'; END$$;
CREATE CONSTRAINT TRIGGER object AFTER INSERT ON deferred INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION object();
SELECT matches(t.failure('deferred'), '^failed: .*books do not balance', 'a deferred trigger that raises is logged as a failed run');
SELECT is(t.rows('deferred'), '', 'with nothing saved');

CALL t.feed('slow', 'id integer PRIMARY KEY', '(1)');
SELECT winnow.add_rule('slow.src', 10, 'nap', assign => 'id = id || pg_sleep(60)::text', time_limit => '20 ms') \gset
SELECT matches(t.failure('slow'), '^failed: .*"nap".*time.limit', 'a rule that passes its time limit fails the run');

-- Missing objects
CREATE FUNCTION without(damage text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE damage;
    result := t.error($q$CALL winnow.run('whole')$q$);
    RAISE SQLSTATE 'T0001';
EXCEPTION WHEN SQLSTATE 'T0001' THEN
    RETURN result;
END $$;
CALL t.feed('whole', 'id integer PRIMARY KEY, colour text', $$(1, 'red')$$);
CREATE TABLE palette (name text);
CREATE TABLE bin (id text);
INSERT INTO palette VALUES ('red');
CREATE FUNCTION tidy(text) RETURNS text RETURN btrim($1);
CREATE VIEW tv_whole_010_gate_val AS SELECT WHERE false;
SELECT winnow.add_rule('whole.src', 10, 'neat', assign => 'colour = tidy(colour)'),
       winnow.add_rule('whole.src', 20, 'junk', type => 'move', move_to => 'bin', filter => 'id IS NULL'),
       winnow.add_check('whole', 'colour', 'references', 'palette(name)'),
       winnow.add_validation('whole', 10, 'tv_whole_010_gate_val') \gset
SELECT is(without('SELECT'), 'no error', 'undamaged, it runs');
SELECT matches(without(damage), cause, format('after %s, the error names what is missing', damage)) FROM (VALUES
    ('DROP FUNCTION tidy CASCADE', 'sr_whole_src_010_neat_upd_sel'),
    ('DROP PROCEDURE sr_whole_src_010_neat_upd', 'sr_whole_src_010_neat_upd'),
    ('ALTER TABLE whole RENAME colour TO color', 'colour'),
    ('ALTER TABLE whole_in DROP colour', 'colour'),
    ('ALTER TABLE palette RENAME name TO title', 'name'),
    ('DROP TABLE palette', 'palette'),
    ('DROP TABLE bin', 'bin'),
    ('DROP TABLE whole_in', 'whole_in'),
    ('DROP TABLE whole', 'whole'),
    ('DROP TABLE st_whole_src CASCADE', 'st_whole_src'),
    ('DROP VIEW tv_whole_010_gate_val', 'tv_whole_010_gate_val')
) AS cases (damage, cause);

DROP TABLE whole_in;
CREATE TABLE whole_in AS SELECT 'red'::text AS colour, '2'::text AS id;
SELECT is(t.run('whole'), 'succeeded: read 1, loaded 1', 'an origin that was dropped and made again, in another order, is read by name');

SELECT * FROM finish();
