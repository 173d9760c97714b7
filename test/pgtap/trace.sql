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
SELECT alike(t.error($$SELECT winnow.trace(0, 'pet', 1)$$), 'you have no run 0', 'so is a run');

-- A barrier, an added row, and a fix.
CREATE VIEW sr_pet_src_040_twins_del_sel AS
SELECT _row FROM (SELECT _row, row_number() OVER (PARTITION BY name ORDER BY _row) AS n FROM st_pet_src) AS s WHERE n > 1;
SELECT FROM winnow.discover();
SELECT alike(story(:first, 'pet', 1), '%cannot be rebuilt: rule "twins" has changed since the run; name.pattern; unknown',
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

CREATE ROLE trace_other;
GRANT USAGE ON SCHEMA winnow TO trace_other;
SET ROLE trace_other;
SELECT alike(t.error(format($$SELECT winnow.trace(%s, 'fee', 1)$$, :fourth)), 'you have no run%', 'another role cannot trace');
RESET ROLE;

SELECT * FROM finish();
