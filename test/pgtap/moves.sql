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

-- A move_to table that changes
CALL t.feed('tool', 'id integer PRIMARY KEY, kind text, why text', $$(1, 'saw', 'old'), (2, 'saw', 'bent'), (3, 'axe', NULL)$$);
CREATE TABLE shed (kind varchar(5));
SELECT winnow.add_rule('tool.src', 10, 'out', type => 'move', move_to => 'shed', filter => 'why IS NOT NULL') \gset
CALL winnow.run('tool');
ALTER TABLE shed RENAME TO loft;
CREATE TABLE shed AS TABLE loft WITH NO DATA;
SELECT winnow.drop_rule('tool.src', 'out'),
       winnow.add_rule('tool.src', 10, 'out', type => 'move', move_to => 'loft', filter => 'why IS NOT NULL') \gset
SELECT is(t.run('tool') || t.rows('loft'), 'succeeded: read 3, moved 2, unchanged 1(saw) (saw)', 'a renamed table does not get its rows again');
ALTER TABLE loft ADD why text, ALTER kind TYPE char(4);
INSERT INTO tool_in VALUES (4, 'saw', 'blunt');
CALL winnow.run('tool');
SELECT is(t.rows('SELECT kind::text, why FROM loft'), '(saw,blunt) (saw,) (saw,)', 'nor does one with more columns, or other types');
CALL t.refill('tool', $$(5, 'saw', 'lost'), (1, 'saw', 'old')$$);
CALL winnow.run('tool');
SELECT is(t.rows('SELECT why FROM loft'), '(blunt) (lost) () ()', 'whose new columns then tell rows apart');
ALTER TABLE loft DROP kind;
SELECT winnow.alter_rule('tool.src', 'out') \gset
CALL winnow.run('tool');
CALL winnow.run('tool');
SELECT is(t.rows('loft'), '(blunt) (lost) () ()', 'nor one with fewer');
INSERT INTO shed VALUES ('rake');
SELECT winnow.alter_rule('tool.src', 'out', move_to => 'shed') \gset
CALL winnow.run('tool');
SELECT is(t.rows('shed'), '(rake) (saw) (saw)', 'another table gets them, though it has the old name');
ALTER TABLE shed ADD why text;
ALTER TABLE tool_in DROP kind;
SELECT winnow.add_source('tool', 'src', origin => 'tool_in'), winnow.alter_rule('tool.src', 'out') \gset
SELECT matches(t.failure('tool'), '^failed.*cannot be recognized without the column "kind"', 'rows that cannot be known again are not repeated');

CALL t.feed('lamp', 'id integer PRIMARY KEY', '(5), (9)');
CREATE TABLE attic (id integer GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY);
SELECT winnow.add_rule('lamp.src', 10, 'out', type => 'move', move_to => 'attic', filter => 'true') \gset
CALL winnow.run('lamp', dry_run => true);
SELECT is(nextval('attic_id_seq'), 1::bigint, 'a dry run leaves the sequence of move_to');
CALL winnow.run('lamp');
SELECT is(nextval('attic_id_seq'), 10::bigint, 'a run moves it past the moved values');

CREATE TABLE note (id serial PRIMARY KEY, a text, b text);
CREATE TABLE note_in AS SELECT 'x' AS a;
CREATE TABLE note_more AS SELECT 'x' AS a, 'y' AS b;
CREATE TABLE note_out (a text, b text);
CALL t.register('note', 'append');
SELECT winnow.add_source('note', 'more', origin => 'note_more'),
       winnow.add_rule('note', 10, 'all', type => 'move', move_to => 'note_out', filter => 'true') \gset
CALL winnow.run('note.src');
CALL winnow.run('note.more');
CALL winnow.run('note');
SELECT is(t.rows('note_out'), '(x,y) (x,)', 'sources that fill different columns move their rows once each');

-- Rows that are spelt otherwise when they come again
CALL t.feed('bolt', 'id integer PRIMARY KEY, price numeric, seen timestamptz', $$('07', '1.0', '2031-03-25 12:00Z')$$);
CREATE TABLE crate (LIKE bolt);
SELECT winnow.add_rule('bolt.src', 10, 'out', type => 'move', move_to => 'crate', filter => 'true') \gset
CALL winnow.run('bolt');
CALL t.refill('bolt', $$('7', ' 1.00', '25 Mar 2031 13:00+01')$$);
SELECT is(t.run('bolt') || t.rows('SELECT id, price FROM crate'), 'succeeded: read 1, moved 1(7,1.0)', 'a row is known by its values, not their spelling');
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'German';
CALL t.register('bolt');
RESET TimeZone;
RESET DateStyle;
SELECT is(t.run('bolt') || t.rows('SELECT id FROM crate'), 'succeeded: read 1, moved 1(7)', 'under whichever settings the source is registered');
ALTER TABLE crate ALTER id TYPE text;
CALL t.refill('bolt', $$('007', '1', '2031-03-25 12:00Z'), ('x', '1', NULL)$$);
SELECT is(t.run('bolt') || t.rows('SELECT id FROM crate'), 'succeeded: read 2, moved 2(7) (x)', 'and in the types that the table had then');
CALL t.refill('bolt', $$('007', '1', '2031-03-25 12:00Z'), ('0007', '1', '2031-03-25 12:00Z')$$);
SELECT is(t.run('bolt') || t.rows('SELECT id FROM crate'), 'succeeded: read 2, moved 2(0007) (7) (x)', 'in a text column, each spelling is a value');

SELECT * FROM finish();
