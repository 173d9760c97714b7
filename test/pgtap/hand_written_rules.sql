-- Rules whose view or procedure a user wrote or edited.
SELECT no_plan();

CALL t.feed('city', 'id integer PRIMARY KEY, country text', $$(1, 'Norway'), (2, 'Peru'), (3, 'Atlantis')$$, 'merge');
CREATE TABLE country (name text, code text);
INSERT INTO country VALUES ('Norway', 'NO'), ('Peru', 'PE');
CREATE VIEW sr_city_src_010_code_upd_sel AS
SELECT _row, code AS country_new FROM st_city_src JOIN country AS c ON c.name = st_city_src.country;
SELECT winnow.add_rule('city.src', 10, 'code', view => 'sr_city_src_010_code_upd_sel') \gset
SELECT is(t.run('city'), 'succeeded: read 3, loaded 3', 'a hand-written view gets a generated procedure');
SELECT is(t.rows('city'), '(1,NO) (2,PE) (3,Atlantis)', 'which applies the join');

INSERT INTO country VALUES ('Peru', 'PE');
SELECT is(t.run('city'), 'succeeded: read 3, unchanged 3', 'a join may give a row the same new value twice');
SELECT is(t.steps('city'), 'code 2', 'and the row counts once');
INSERT INTO country VALUES ('Peru', 'PER');
SELECT matches(t.failure('city'), '^failed: .*"code".* row 2\M', 'two different new values fail the run, naming the rule and row');
UPDATE country SET code = NULL WHERE code = 'PER';
SELECT matches(t.failure('city'), '^failed: .*"code".* row 2\M', 'so do a value and a NULL');
SELECT is(t.rows('city'), '(1,NO) (2,PE) (3,Atlantis)', 'the target is as it was');

CALL t.feed('twice', 'id integer PRIMARY KEY', '(1), (2), (3)');
CREATE TABLE aside (id text);
CREATE VIEW sr_twice_src_010_one_del_sel AS SELECT _row FROM st_twice_src, generate_series(1, 2) WHERE id = '1';
CREATE VIEW sr_twice_src_020_two_mov_sel AS SELECT _row FROM st_twice_src, generate_series(1, 2) WHERE id = '2';
SELECT winnow.add_rule('twice.src', 10, 'one', type => 'delete', view => 'sr_twice_src_010_one_del_sel'),
       winnow.add_rule('twice.src', 20, 'two', type => 'move', view => 'sr_twice_src_020_two_mov_sel', move_to => 'aside') \gset
SELECT is(t.run('twice'), 'succeeded: read 3, deleted 1, moved 1, loaded 1', 'a row that a view names twice leaves once');
SELECT is(t.rows('aside'), '(2)', 'and arrives once');

-- Views that look like a rule on one row, and are not.
CALL t.feed('score', 'id integer PRIMARY KEY, n integer', '(1, 10), (2, 20), (3, 30)');
CREATE FUNCTION top_score() RETURNS integer STABLE LANGUAGE sql AS 'SELECT max(n::integer) FROM st_score_src';
CREATE VIEW sr_score_src_030_first_upd_sel AS SELECT _row, '0'::text AS n_new FROM st_score_src ORDER BY _row LIMIT 1;
CREATE VIEW sr_score_src_040_sum_upd_sel AS SELECT _row, (sum(n::integer) OVER (ORDER BY _row))::text AS n_new FROM st_score_src;
SELECT winnow.add_rule('score.src', 10, 'double', assign => 'n = n::integer * 2'),
       winnow.add_rule('score.src', 20, 'gap', assign => 'n = top_score() + n::integer'),
       winnow.add_rule('score.src', 30, 'first', view => 'sr_score_src_030_first_upd_sel'),
       winnow.add_rule('score.src', 40, 'sum', view => 'sr_score_src_040_sum_upd_sel') \gset
CALL winnow.run('score');
SELECT is(t.rows('score'), '(1,0) (2,100) (3,220)', 'a function, a LIMIT and a window see the stage as earlier rules left it');

CALL t.feed('shift', 'id integer PRIMARY KEY, v text', $$(1, 'a'), (2, 'b'), (3, 'c')$$);
CREATE VIEW sr_shift_src_010_down_upd_sel AS SELECT _row + 1 AS _row, v AS v_new FROM st_shift_src WHERE _row < 3;
SELECT winnow.add_rule('shift.src', 10, 'down', view => 'sr_shift_src_010_down_upd_sel') \gset
CALL winnow.run('shift');
SELECT is(t.rows('shift'), '(1,a) (2,a) (3,b)', 'a view may name another row than the one that it reads');

-- Edits to generated objects
CALL t.feed('tag', 'id integer PRIMARY KEY, v text', $$(1, 'Ab')$$, 'merge');
SELECT winnow.add_rule('tag.src', 10, 'case', assign => 'v = upper(v)') \gset
CALL winnow.run('tag');
DROP VIEW sr_tag_src_010_case_upd_sel;
CREATE VIEW sr_tag_src_010_case_upd_sel AS SELECT _row, lower(v) AS v_new FROM st_tag_src;
CALL winnow.run('tag');
SELECT is(t.rows('tag'), '(1,ab)', 'an edited view is the one that runs');
CREATE OR REPLACE PROCEDURE sr_tag_src_010_case_upd() LANGUAGE sql AS $$UPDATE st_tag_src SET v = 'edited'$$;
CALL winnow.run('tag');
SELECT is(t.rows('tag'), '(1,edited)', 'an edited procedure is the one that runs');
SELECT is(t.steps('tag'), 'case 1', 'and its rows are measured');
SELECT winnow.add_rule('tag.src', 10, 'case', assign => 'v = upper(v)') \gset
CALL winnow.run('tag');
SELECT is(t.rows('tag'), '(1,edited)', 'running the set-up again does not overwrite it');

-- What cannot be a rule
CREATE VIEW my_view AS SELECT _row FROM st_tag_src;
CREATE VIEW sr_tag_src_020_rowless_del_sel AS SELECT id FROM st_tag_src;
CREATE VIEW sr_tag_src_030_stray_upd_sel AS SELECT _row, 'x'::text AS colour_new FROM st_tag_src;
CREATE PROCEDURE my_procedure() LANGUAGE sql AS 'SELECT 1';
SELECT matches(t.error(format('SELECT winnow.add_rule(%L, %s)', 'tag.src', arguments)), cause, claim) FROM (VALUES
    ($$20, 'x', type => 'delete', view => 'my_view'$$, 'my_view', 'a view outside the convention is refused'),
    ($$20, 'x', type => 'manual', procedure => 'my_procedure'$$, 'my_procedure', 'so is a procedure'),
    ($$20, 'rowless', type => 'delete', view => 'sr_tag_src_020_rowless_del_sel'$$, '_row', 'a view must return _row'),
    ($$30, 'stray', view => 'sr_tag_src_030_stray_upd_sel'$$, 'colour', 'and set only columns that exist'),
    ($$40, 'x', assign => 'colour = 1'$$, 'colour', 'an assignment to an unknown column is refused'),
    ($$40, 'x', assign => 'v = uper(v)'$$, 'uper', 'an unknown function is refused'),
    ($$40, 'x', assign => 'v = = 1'$$, 'syntax', 'bad syntax is refused'),
    ($$40, 'x', assign => '_row = 1'$$, '_row', 'a rule cannot renumber rows'),
    ($$40, 'x', assign => 'v = 1', filter => 'v'$$, 'boolean', 'a filter must be a condition'),
    ($$40, 'x', assign => 'v = 1', filter => 'true; SELECT 1'$$, 'syntax|filter', 'and one condition only'),
    ($$40, 'x'$$, 'assign', 'an update needs an assignment or a view'),
    ($$40, 'x', type => 'move', filter => 'true'$$, 'move_to', 'a move needs move_to'),
    ($$40, 'x', type => 'upsert'$$, 'upsert', 'an unknown type is refused'),
    ($$40, 'Bad Name', assign => 'v = 1'$$, 'Bad Name', 'a name with capitals or spaces is refused')
) AS cases (arguments, cause, claim);
SELECT is(t.rows($$SELECT name FROM winnow.rules WHERE target = 'tag' AND name <> 'push'$$), '(case)', 'none of them was registered');

SELECT * FROM finish();
