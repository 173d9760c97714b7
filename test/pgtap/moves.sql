-- A moved row reaches move_to once, however often it is read and whichever rule takes it.
SELECT no_plan();

CALL t.feed('part', 'id integer PRIMARY KEY, kind text, why text', $$(1, 'nut', 'old'), (2, 'nut', 'bent'), (3, 'pin', NULL)$$);
CREATE TABLE bin (kind text);
SELECT winnow.add_rule('part.src', 10, 'old', type => 'move', move_to => 'bin', filter => $$why = 'old'$$) \gset
CALL winnow.run('part');
SELECT winnow.drop_rule('part.src', 'old'),
       winnow.add_rule('part.src', 10, 'aged', type => 'move', move_to => 'bin', filter => $$why = 'old'$$) \gset
SELECT is(t.run('part') || t.rows('bin'), 'succeeded: read 3, moved 1, unchanged 2(nut)', 'a renamed rule does not repeat its rows');
SELECT winnow.add_rule('part.src', 20, 'bent', type => 'move', move_to => 'bin', filter => $$why = 'bent'$$) \gset
SELECT is(t.run('part') || t.rows('bin'), 'succeeded: read 3, moved 2, unchanged 1(nut) (nut)', 'equal rows that two rules move count apart');
SELECT is(t.run('part') || t.rows('bin'), 'succeeded: read 3, moved 2, unchanged 1(nut) (nut)', 'and are not repeated');
SELECT winnow.add_rule('part.src', 5, 'any', type => 'move', move_to => 'bin', filter => 'why IS NOT NULL') \gset
SELECT is(t.run('part') || t.rows('bin'), 'succeeded: read 3, moved 2, unchanged 1(nut) (nut)', 'nor by a rule that takes them over');

INSERT INTO part_in VALUES ('x', 'nut', NULL);
CALL winnow.run('part');
SELECT winnow.fix(t.reject('part', 4), '{"why": "old"}', 'seen') \gset
SELECT is(t.reprocess('part') || t.rows('bin'), 'succeeded: read 1, moved 1(nut) (nut) (nut)',
          'a reprocessed row is moved, though an equal one has been');
SELECT is(t.run('part') || t.rows('bin'), 'succeeded: read 4, moved 3, unchanged 1(nut) (nut) (nut)', 'and not again by the next run');

CALL t.feed('guest', 'id integer PRIMARY KEY, full_name text', $$(1, 'Ann')$$);
CREATE TABLE gone ("FullName" text);
SELECT winnow.add_rule('guest', 10, 'all', type => 'move', move_to => 'gone', filter => 'true') \gset
CALL winnow.run('guest');
CALL t.refill('guest', $$(2, 'Bo')$$);
CALL winnow.run('guest');
CALL winnow.run('guest');
SELECT is(t.rows('gone'), '(Ann) (Bo)', 'a target rule tells rows apart by columns that move_to spells otherwise');

CREATE TABLE stub (id serial PRIMARY KEY, v text);
CREATE TABLE stub_in AS SELECT 'a' AS v;
CREATE TABLE stub_id (id integer);
CALL t.register('stub', 'append');
SELECT winnow.add_rule('stub', 10, 'all', type => 'move', move_to => 'stub_id', filter => 'true') \gset
CALL winnow.run('stub');
CALL t.refill('stub', $$('b')$$);
CALL winnow.run('stub');
SELECT is(t.rows('stub_id'), '(1) (2)', 'and by what the target made up, if move_to has nothing else');

CREATE TABLE part_child () INHERITS (part);
SELECT matches(t.error($$SELECT winnow.alter_rule('part.src', 'any', move_to => 'part_child')$$), 'its own', 'rows cannot be moved to a child of the target');
SELECT matches(t.error($$SELECT winnow.alter_rule('part.src', 'any', reset => '{filter}')$$), 'needs an assign, a filter or a view',
               'a filter that is reset does not live on in the view');

SELECT * FROM finish();
