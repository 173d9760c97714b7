-- winnow.trace.
SELECT no_plan();
SET client_min_messages = warning;

CREATE FUNCTION story(run bigint, scope text, number bigint) RETURNS text LANGUAGE sql AS $$
SELECT string_agg(CASE step WHEN 'rule' THEN concat_ws(' ', name, old, new) WHEN 'note' THEN detail
                            WHEN 'read' THEN step WHEN 'push' THEN step ELSE name END, '; ')
FROM winnow.trace(run, scope, number)
$$;

CALL t.feed('pet', 'id integer PRIMARY KEY, name varchar(5)', $$('1', ' rex'), ('2', ' barnaby'), ('3', 'x'), ('4', 'Tom'), ('5', 'REX')$$);
INSERT INTO pet VALUES (4, 'Tom');
SELECT winnow.add_rule('pet.src', 10, 'trim', assign => 'name = trim(name)');
SELECT winnow.add_rule('pet.src', 20, 'caps', assign => 'name = initcap(name)', filter => $$name <> 'x'$$);
SELECT winnow.add_rule('pet.src', 30, 'junk', type => 'delete', filter => $$name = 'x'$$);
SELECT winnow.add_check('pet', 'name', 'pattern', '^T', severity => 'warning', filter => 'id = 1');
SELECT run_id AS first FROM winnow.try_run('pet') \gset

SELECT is(story(:first, 'pet.src', 1),
          'read; trim {"name": " rex"} {"name": "rex"}; caps {"name": "rex"} {"name": "Rex"}; push; name.pattern; loaded',
          'a trace has each rule that changed the row, its findings and its fate');
SELECT is(story(:first, 'pet', 2),
          'read; trim {"name": " barnaby"} {"name": "barnaby"}; caps {"name": "barnaby"} {"name": "Barnaby"}; push; name.max_length; rejected',
          'for a reject too');
SELECT is(story(:first, 'pet', 3), 'read; junk {"id": "3", "name": "x"}; deleted', 'a deleted row names its rule');
SELECT is(story(:first, 'pet', 4), 'read; push; unchanged', 'an unchanged row is told from a loaded one');
SELECT is(t.rows('SELECT count(*), (SELECT count(*) FROM st_pet_src), (SELECT count(*) FROM pet) FROM winnow.runs'), '(1,4,3)',
          'tracing changes nothing');
SELECT alike(t.error(format($$SELECT winnow.trace(%s, 'pet', 6)$$, :first)), '%had no row 6%', 'a row that never was is refused');
SELECT alike(t.error($$SELECT winnow.trace(0, 'pet', 1)$$), 'you have no run 0 %', 'so is a run');

-- A barrier, an added row, and a fix.
CREATE VIEW sr_pet_src_040_twins_del_sel AS
SELECT _row FROM (SELECT _row, row_number() OVER (PARTITION BY name ORDER BY _row) AS n FROM st_pet_src) AS s WHERE n > 1;
SELECT FROM winnow.discover();
SELECT is(story(:first, 'pet', 5), 'read; caps {"name": "REX"} {"name": "Rex"}; push; loaded', 'a rule that came after the run is left out');
SELECT winnow.alter_rule('pet.src', 'trim', assign => 'name = btrim(name)');
SELECT alike(story(:first, 'pet', 1), '%cannot be rebuilt: rule "trim" has changed since the run; name.pattern; unknown',
             'under other rules it says so');
SELECT winnow.add_rule('pet.src', 50, 'stray', type => 'insert', assign => $$id = '9', name = 'Ace'$$);
SELECT winnow.fix(reject_id, '{"name": "bob"}', 'nickname') FROM winnow.rejects;
SELECT run_id AS second FROM winnow.try_run('pet') \gset
SELECT is(story(:second, 'pet', 5), 'read; caps {"name": "REX"} {"name": "Rex"}; twins {"id": "5", "name": "Rex"}; deleted',
          'a rule that compares rows is replayed on all of them');
SELECT is(story(:second, 'pet', 6), 'stray {"id": "9", "name": "Ace"}; push; loaded', 'an added row starts at its rule');
SELECT is(story(:second, 'pet', 2), 'read; fixes {"name": " barnaby"} {"name": "bob"}; caps {"name": "bob"} {"name": "Bob"}; push; loaded',
          'a standing fix is a step');
UPDATE pet_in SET name = ' max' WHERE id = '1';
SELECT alike(story(:second, 'pet', 1), '%cannot be rebuilt: the input has changed since the run%', 'a changed origin is noticed');

-- A reject needs no origin.
CALL t.feed('toy', 'id integer, name text', $$('x', ' a'), ('2', 'b')$$, 'append');
SELECT winnow.add_rule('toy.src', 10, 'trim', assign => 'name = trim(name)');
SELECT run_id AS third FROM winnow.try_run('toy') \gset
TRUNCATE toy_in;
SELECT winnow.fix(reject_id, '{"id": "1", "name": "c"}', 'typo') FROM winnow.rejects WHERE target = 'toy';
SELECT is(story(:third, 'toy', 1), 'read; trim {"name": " a"} {"name": "a"}; push; id.type; rejected',
          'a reject is rebuilt from its own row, as it was before any later fix');

-- A rule that reads other data.
CALL t.feed('fee', 'id integer, rate text', $$('1', NULL)$$, 'append');
CREATE TABLE rate (rate) AS VALUES ('low');
SELECT winnow.add_rule('fee.src', 10, 'rate', assign => 'rate = (TABLE rate)');
SELECT run_id AS fourth FROM winnow.try_run('fee') \gset
SELECT is(story(:fourth, 'fee', 1), 'read; rate {"rate": null} {"rate": "low"}; push; loaded', 'the stage table confirms the last run');
UPDATE rate SET rate = 'high';
SELECT alike(story(:fourth, 'fee', 1), '%cannot be rebuilt: the rules give another result now%; loaded', 'or shows that it is no longer true');
SELECT FROM winnow.try_run('fee');
SELECT alike(story(:fourth, 'fee', 1), '%rule "rate" depends on the time or on other data%', 'with nothing to confirm it, the doubt is told');

-- The target's own rules.
CREATE TABLE zone (code text, area text);
INSERT INTO zone VALUES ('a', 'north');
CREATE TABLE shop (old integer, id integer PRIMARY KEY, code text, size integer DEFAULT 1, area text, at timestamptz DEFAULT now());
ALTER TABLE shop DROP old;
CREATE TABLE shop_in (id, code) AS VALUES ('1', 'a'), ('2', 'b'), ('3', 'shut'), ('4', 'b');
CALL t.register('shop');
SELECT winnow.add_rule('shop', 10, 'grow', assign => 'size = size + id', filter => 'id < 3'),
       winnow.add_rule('shop', 20, 'shut', 'delete', filter => $$code = 'shut'$$);
SELECT run_id AS dry FROM winnow.try_run('shop', dry_run => true) \gset
SELECT is(story(:dry, 'shop', 2), 'read; push; grow {"size": 1} {"size": 3}; loaded', 'a target rule is replayed, from the column''s default');
SELECT is(story(:dry, 'shop', 3), 'read; push; shut {"id": 3, "area": null, "code": "shut", "size": 1}; deleted', 'it may remove the row');
SELECT is(story(:dry, 'shop', 4), 'read; push; loaded', 'or leave it alone');

CREATE VIEW tr_shop_030_area_upd_sel AS SELECT id, z.area AS area_new FROM shop JOIN zone AS z USING (code);
SELECT FROM winnow.discover();
SELECT is(story(:dry, 'shop', 1), 'read; push; grow {"size": 1} {"size": 2}; loaded', 'a rule that came later is no part of it');
SELECT run_id AS dry FROM winnow.try_run('shop', dry_run => true) \gset
SELECT alike(story(:dry, 'shop', 1), '%; area {"area": null} {"area": "north"}; rule "area" depends on the time or on other data%; loaded',
             'a rule that joins another table is doubted');
BEGIN;
SELECT run_id AS saved FROM winnow.try_run('shop') \gset
SELECT story(:saved, 'shop', 1) AS confirmed \gset
UPDATE shop SET size = 9;
SELECT old || (new - 'at') AS merged, old FROM winnow.trace(:saved, 'shop', 4) WHERE step = 'now' \gset
SELECT winnow.alter_rule('shop', 'grow', assign => 'size = 0');
SELECT story(:saved, 'shop', 3) AS redefined \gset
ROLLBACK;
SELECT is(:'confirmed'::text, 'read; push; grow {"size": 1} {"size": 2}; area {"area": null} {"area": "north"}; loaded', 'until the table confirms it');
SELECT is(:'old' || ' ' || (:'merged'::jsonb ->> 'size'), '{"size": 1} 9', 'a row that has changed since is shown as it is now');
SELECT alike(:'redefined'::text, '%cannot be rebuilt: rule "grow" has changed since the run; unknown', 'a changed rule is not replayed');

SELECT winnow.add_rule('shop', 40, 'young', assign => 'size = 7', filter => $$at > '2000-01-01' AND id = 1$$);
SELECT run_id AS dry FROM winnow.try_run('shop', dry_run => true) \gset
SELECT alike(story(:dry, 'shop', 2), '%grow%cannot be rebuilt: "young" needs "at", whose value%; loaded', 'nor one that reads a default of its day');
SELECT winnow.drop_rule('shop', 'young');
CREATE VIEW firsts AS SELECT min(id) AS id FROM shop GROUP BY code;
CREATE VIEW tr_shop_050_twins_del_sel AS SELECT id FROM shop WHERE id NOT IN (TABLE firsts);
SELECT FROM winnow.discover();
SELECT run_id AS saved FROM winnow.try_run('shop') \gset
SELECT alike(story(:saved, 'shop', 2), '%grow%rule "twins" did to this row cannot be rebuilt: "twins" reads other rows%; shop; loaded',
             'nor one that compares rows; the table shows that this one stayed');
SELECT alike(story(:saved, 'shop', 4), '%reads other rows%; unknown', 'and a row that it lacks is not called loaded');

CREATE TABLE tag (id serial PRIMARY KEY, name text);
CREATE TABLE tag_in (name) AS VALUES ('a');
CALL t.register('tag', 'append');
CREATE PROCEDURE tr_tag_020_shout_man() LANGUAGE sql AS $$UPDATE tag SET name = name || '!'$$;
SELECT winnow.add_rule('tag', 10, 'caps', assign => 'name = upper(name)'), winnow.discover();
SELECT is(story(run_id, 'tag', 1), 'read; push; caps {"name": "a"} {"name": "A"}; what the target''s rule "shout" did to this row '
          'cannot be rebuilt: "shout" has a procedure of its own, which may do anything; loaded', 'a generated key is no obstacle; a procedure is')
FROM winnow.try_run('tag');

CREATE ROLE trace_other;
GRANT USAGE ON SCHEMA winnow TO trace_other;
SET ROLE trace_other;
SELECT alike(t.error(format($$SELECT winnow.trace(%s, 'fee', 1)$$, :fourth)), 'you have no run%', 'another role cannot trace');
RESET ROLE;

SELECT * FROM finish();
