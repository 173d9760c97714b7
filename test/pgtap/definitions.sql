-- Running a set-up script twice, and altering and dropping what it made.
SELECT no_plan();

CREATE TABLE item (id integer PRIMARY KEY, name text);
CREATE TABLE item_in (id, title) AS VALUES ('1', ' a'), ('2', 'b'), ('x', 'c');
CREATE VIEW item_val AS SELECT WHERE false;
CREATE PROCEDURE set_up() LANGUAGE sql AS $$
    SELECT winnow.add_target('item', 'item', mode => 'replace', area => 'shop', max_rejects => '5');
    SELECT winnow.add_source('item', 'src', origin => 'item_in');
    SELECT winnow.map('item.src', 'name', 'title');
    SELECT winnow.add_rule('item.src', 10, 'trim', assign => 'title = btrim(title)', filter => 'id < ''2''',
                           description => 'No spaces', comment => 'Asked for by sales');
    SELECT winnow.add_rule('item', 10, 'mark', assign => 'name = name || ''!''');
    SELECT winnow.add_check('item', 'name', 'min_length', '1');
    SELECT winnow.add_validation('item', 10, 'item_val');
$$;
CREATE FUNCTION definitions() RETURNS text
RETURN concat_ws(' ', t.rows('winnow.targets'), t.rows('winnow.sources'), t.rows('winnow.rules'), t.rows('winnow.checks'),
                 t.rows('winnow.mappings'), t.rows('winnow.validations'));
CREATE FUNCTION generated() RETURNS text
RETURN t.rows($$SELECT name FROM (SELECT relname FROM pg_class UNION SELECT proname FROM pg_proc) AS objects (name) WHERE name ~ '^(st|sr|tr)_item'$$);

CALL set_up();
CALL winnow.run('shop');
SELECT is(t.rows($$SELECT priority, type::text, status::text, description, comment, rows FROM winnow.rules WHERE name = 'trim'$$),
          '(10,update,active,"No spaces","Asked for by sales",1)', 'winnow.rules shows a rule''s arguments and its last rows');

CREATE VIEW on_stage AS SELECT title FROM st_item_src;
CREATE VIEW on_rule AS SELECT * FROM sr_item_src_010_trim_upd_sel;
SELECT definitions() AS before \gset
CALL set_up();
SELECT is(definitions(), :'before', 'a second set-up changes no definition, and keeps the history');
SELECT is(t.rows('on_stage'), '(a) (b) (c)', 'a user''s view of the stage table survives, as do its rows');
SELECT has_view('on_rule', 'so does a view of a rule''s view');
DROP VIEW on_rule;

ALTER TABLE item_in ADD colour text DEFAULT 'red';
ALTER TABLE item ADD colour text;
CALL set_up();
CALL winnow.run('shop');
SELECT is(t.rows('item'), '(1,a!,red) (2,b!,red)', 'after the origin gains a column, a second set-up takes it in');
SELECT has_view('on_stage', 'and the user''s view still survives');
BEGIN;
SELECT t.error($$SELECT winnow.drop_source('item', 'src')$$) \gset
SELECT to_regclass('on_stage') IS NOT NULL AS survived \gset
ROLLBACK;
SELECT ok(:'survived', 'as it does when the source is dropped');
DROP VIEW on_stage;

SELECT winnow.add_rule('item.src', 20, 'trim', assign => 'title = upper(title)') \gset
CALL winnow.run('shop');
SELECT is(t.rows('SELECT name FROM item'), '(" A!") (B!)', 'add_rule under the same name replaces the whole rule');
SELECT doesnt_match(generated(), '010_trim', 'and its old objects');
CALL set_up();

-- alter_*
SELECT winnow.alter_rule('item.src', 'trim', priority => 15, assign => $$title = 'z'$$) \gset
CALL winnow.run('shop');
SELECT is(t.rows('SELECT name FROM item'), '(b!) (z!)', 'alter_rule changes what it is given, and keeps the filter');
SELECT winnow.alter_rule('item.src', 'trim', reset => '{filter}') \gset
CALL winnow.run('shop');
SELECT is(t.rows('SELECT name FROM item'), '(z!) (z!)', 'reset clears an argument');
SELECT winnow.alter_target('item', max_rejects => '0') \gset
SELECT is(t.rows('SELECT mode::text, area, max_rejects FROM winnow.targets'), '(replace,shop,0)', 'alter_target keeps the other arguments');
SELECT matches(t.failure('shop'), '^stopped', 'and holds for the next run');
CREATE TABLE item_new (id, title, colour) AS VALUES ('7', 'q', 'blue');
SELECT winnow.alter_source('item', 'src', origin => 'item_new') \gset
SELECT is(t.run('shop'), 'succeeded: read 1, loaded 1', 'alter_source points the same rules at another origin');
SELECT winnow.alter_check('item', 'name.min_length', value => '3') \gset
SELECT winnow.try_run('item') \gset
SELECT is(t.findings('item'), '1 min_length', 'alter_check changes a bound');
SELECT winnow.drop_check('item', 'name.min_length'), winnow.alter_validation('item', 'item_val', purpose => 'validation') \gset
SELECT matches(t.failure('item'), '^stopped: .*item_val', 'alter_validation changes a purpose');

SELECT matches(t.error('SELECT winnow.' || call), 'absent', call || ' is an error that names it') FROM unnest(ARRAY[
    $$alter_target('absent')$$, $$alter_source('item', 'absent')$$, $$alter_rule('item.src', 'absent')$$, $$alter_check('item', 'absent')$$,
    $$alter_validation('item', 'absent_val')$$, $$alter_rule('item.src', 'trim', reset => '{absent}')$$,
    $$drop_area('absent')$$, $$drop_target('absent')$$, $$drop_source('item', 'absent')$$, $$drop_rule('item.src', 'absent')$$,
    $$drop_check('item', 'absent')$$, $$drop_map('item.src', 'absent')$$, $$drop_validation('item', 'absent_val')$$,
    $$set_status('item.src', 'active', rule => 'absent')$$, $$set_status('item', 'absent')$$,
    $$add_target('item', 'item', key => '{absent}')$$, $$map('item.src', 'name', 'absent')$$]) AS call;
SELECT is(t.error($$SELECT winnow.drop_rule('item.src', 'absent', if_exists => true)$$), 'no error', 'unless if_exists is given');

-- drop_*
SELECT winnow.drop_validation('item', 'item_val'), winnow.drop_rule('item', 'mark'), winnow.drop_map('item.src', 'name') \gset
SELECT is(t.run('item') || t.rows('item'), 'succeeded: read 1, loaded 1(7,,blue)', 'a dropped check, validation, rule and mapping no longer apply');
SELECT doesnt_match(generated(), 'tr_item', 'a dropped rule takes its generated objects with it');
CREATE VIEW sr_item_src_050_mine_del_sel AS SELECT 0::bigint AS _row;
SELECT winnow.discover() \g /dev/null
SELECT winnow.drop_rule('item.src', 'mine') \gset
SELECT has_view('sr_item_src_050_mine_del_sel', 'but not a view that a user wrote');
DROP VIEW sr_item_src_050_mine_del_sel;

SELECT count(*) AS runs FROM winnow.runs \gset
SELECT winnow.drop_area('shop') \gset
SELECT is(t.rows('SELECT name, area FROM winnow.targets'), '(item,)', 'a dropped area leaves its targets');
SELECT winnow.drop_target('item') \gset
SELECT is(btrim(definitions()) || generated(), '', 'a dropped target takes its definitions and generated objects');
SELECT is(t.rows('item') || count(*), '(7,,blue)' || :runs, 'and leaves its table and its history') FROM winnow.runs;
CALL set_up();
SELECT is(t.run('shop'), 'partial: read 3, rejected 1, loaded 2', 'the name can be used again');

CREATE SCHEMA scratch;
SET search_path = scratch, public;
CALL t.feed('moved', 'id integer PRIMARY KEY', '(1)');
RESET search_path;
DROP SCHEMA scratch CASCADE;
CALL t.feed('moved', 'id integer PRIMARY KEY', '(1)');
SELECT is(t.run('moved'), 'succeeded: read 1, loaded 1', 'a target whose schema was dropped can be set up again in another');

SELECT * FROM finish();
