-- Source columns that are named like system columns, or that are new to the origin.
SELECT no_plan();

CREATE TABLE tile (id integer PRIMARY KEY, x_min numeric, east numeric);
SELECT winnow.add_target('tile', 'tile'), winnow.add_source('tile', 'file'),
       winnow.add_batch('tile', 'a.csv', E'id,xmin,xmax,ctid\n1,0.5,2,a\n2,x,3,b\n') \gset
SELECT is(t.run('tile') || t.rows('tile'), 'partial: read 2, rejected 1, loaded 1(1,0.5,)', 'a file with such a header loads');
SELECT is(columns, '{id,xmin_,xmax_,ctid_}', 'under other names') FROM winnow.sources WHERE target = 'tile';
SELECT matches(t.error($$SELECT winnow.map('tile.file', 'east', 'xmax::text')$$), 'is named "xmax_"', 'a field cannot read the system column by mistake');
SELECT matches(t.error($$SELECT winnow.add_rule('tile.file', 10, 'x', type => 'delete', filter => 'xmin = 0')$$), 'is named "xmin_"', 'nor can a rule');
SELECT winnow.map('tile.file', 'east', 'xmax_'), winnow.add_batch('tile', 'b.json', '[{"id": 3, "xmin": 1, "xmax": 4}]') \gset
SELECT is(t.run('tile') || t.rows('tile'), 'succeeded: read 1, loaded 1(1,0.5,) (3,1,4)', 'later files match them');

CREATE TABLE pair (a text, b text, c text);
SELECT winnow.add_target('pair', 'pair', 'append'), winnow.add_source('pair', 'file', columns => '{xmin,xmin_,x_min}'),
       winnow.map('pair.file', 'a', 'xmin__'), winnow.map('pair.file', 'b', 'xmin_'), winnow.map('pair.file', 'c', 'x_min'),
       winnow.add_batch('pair', 'a.csv', E'xmin_,x_min,xmin\nb,c,a\n') \gset
SELECT is(t.run('pair') || t.rows('pair'), 'succeeded: read 1, loaded 1(a,b,c)', 'the new name is one that is free');

CREATE TABLE area (id integer PRIMARY KEY, "XMin" integer);
CREATE VIEW area_in (id, xmin) AS VALUES (1, 7);
CALL t.register('area');
SELECT is(t.run('area') || t.rows('area'), 'succeeded: read 1, loaded 1(1,7)', 'a view with such a column loads too');

CALL t.feed('town', 'id integer PRIMARY KEY, name text', $$(1, NULL), (2, NULL)$$);
ALTER TABLE town_in ADD label text DEFAULT 'Oulu';
SELECT lives_ok($$SELECT winnow.map('town.src', 'name', 'label')$$, 'a field can name the origin''s new column at once');
ALTER TABLE town_in ADD closed integer DEFAULT 2;
SELECT lives_ok($$SELECT winnow.add_rule('town.src', 10, 'closed', type => 'delete', filter => 'id = closed::text')$$, 'so can a rule');
ALTER TABLE town_in ADD size integer DEFAULT 5;
SELECT lives_ok($$SELECT winnow.add_check('town', 'size', 'minimum', '1')$$, 'and a check');
SELECT is(t.run('town') || t.rows('town'), 'succeeded: read 2, deleted 1, loaded 1(1,Oulu)', 'and they work');

SELECT * FROM finish();
