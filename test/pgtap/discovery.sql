-- Registering rules and validations by their names.
SELECT no_plan();

CALL t.feed('order_line', 'id integer PRIMARY KEY, v text', $$(1, 'a'), (2, 'drop')$$, 'replace');
CALL t.feed('order', 'id integer PRIMARY KEY');
CREATE VIEW sr_order_line_src_010_to_upper_upd_sel AS SELECT _row, upper(v) AS v_new FROM st_order_line_src;
CREATE VIEW sr_order_line_src_020_2nd_del_sel AS SELECT _row FROM st_order_line_src WHERE v = 'DROP';
CREATE VIEW sr_order_line_src_030_extra_ins_sel AS SELECT '3'::text AS id, 'c'::text AS v;
CREATE PROCEDURE sr_order_line_src_040_mark_man() LANGUAGE sql AS $$UPDATE st_order_line_src SET v = v || '!'$$;
CREATE VIEW tr_order_line_010_double_upd_sel AS SELECT id, v || v AS v_new FROM order_line;
CREATE VIEW tv_order_line_010_no_nine_val AS SELECT FROM order_line WHERE id = 9;

CREATE VIEW sr_order_line_scr_050_typo_del_sel AS SELECT _row FROM st_order_line_src;
CREATE VIEW sr_order_line_src_060_kind_rem_sel AS SELECT _row FROM st_order_line_src;
CREATE VIEW sr_order_line_src_unnumbered_del_sel AS SELECT _row FROM st_order_line_src;
CREATE VIEW sr_order_line_src_070_rowless_del_sel AS SELECT id FROM st_order_line_src;
CREATE VIEW sr_order_line_src_080_nowhere_mov_sel AS SELECT _row FROM st_order_line_src;
CREATE VIEW sr_order_line_src_090_unfinished_del AS SELECT _row FROM st_order_line_src;
CREATE VIEW tv_nobody_010_gate_val AS SELECT;
CREATE VIEW unrelated AS SELECT;

SELECT isnt_empty($$SELECT * FROM winnow.candidates AS c WHERE c::text ~ 'sr_order_line_src_010_to_upper_upd_sel'$$, 'candidates lists what conforms');
SELECT is_empty($$SELECT * FROM winnow.candidates AS c WHERE c::text ~ 'unrelated|unnumbered'$$, 'and nothing else');

CREATE TABLE found AS SELECT regexp_replace(object::text, '^public\.|\(\)$', '', 'g') AS object, action::text, reason FROM winnow.discover();
SELECT set_eq($$SELECT object FROM found WHERE action = 'registered'$$,
              ARRAY['sr_order_line_src_010_to_upper_upd_sel', 'sr_order_line_src_020_2nd_del_sel', 'sr_order_line_src_030_extra_ins_sel',
                    'sr_order_line_src_040_mark_man', 'tr_order_line_010_double_upd_sel', 'tv_order_line_010_no_nine_val'],
              'discover registers rules and validations, also where one target''s name starts another''s');
SELECT matches((SELECT reason FROM found WHERE object ~ part AND action = 'ignored'), cause, format('it says why it ignored the "%s" view', part))
FROM (VALUES ('typo', 'source'), ('kind', 'upd'), ('unnumbered', 'priority'), ('rowless', '_row'), ('nowhere', 'move_to'),
             ('unfinished', '_sel'), ('nobody', 'target')) AS cases (part, cause);
SELECT is_empty($$SELECT * FROM found WHERE object = 'unrelated'$$, 'and is silent on a name that is not near');
SELECT is(t.rows($$SELECT priority, name, type::text FROM winnow.rules WHERE source = 'src' AND name <> 'push'$$),
          '(10,to_upper,update) (20,2nd,delete) (30,extra,insert) (40,mark,manual)', 'the name gives the priority, name and type');
SELECT is(t.run('order_line'), 'succeeded: read 2, added 1, deleted 1, loaded 2', 'discovered rules run');
SELECT is(t.rows('order_line'), '(1,A!A!) (3,c!c!)', 'in order');
INSERT INTO order_line_in VALUES (9, 'x');
SELECT matches(t.failure('order_line'), '^stopped: .*no_nine', 'a discovered validation is a post requirement that aborts');

SELECT winnow.set_status('order_line.src', 'inactive', rule => 'mark') \gset
SELECT is_empty($$SELECT * FROM winnow.discover() WHERE action = 'registered'$$, 'a second discover registers nothing');
SELECT is(t.rows($$SELECT status::text FROM winnow.rules WHERE name = 'mark'$$), '(inactive)', 'and keeps a rule''s settings');

CREATE SCHEMA elsewhere;
CREATE VIEW elsewhere.sr_order_src_010_none_del_sel AS SELECT _row FROM st_order_src WHERE false;
SELECT is(t.rows($$SELECT action::text FROM winnow.discover(schema => 'elsewhere')$$), '(registered)', 'discover takes a schema');
SELECT matches(t.error($$SELECT winnow.discover(schema => 'nowhere')$$), 'nowhere', 'which must exist');

SELECT * FROM finish();
