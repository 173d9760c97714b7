-- A row that a target's rules changed in passing is known again, like one that they updated.
SELECT no_plan();
SET client_min_messages = error;

CALL t.feed('swapped', 'id integer PRIMARY KEY, v text');
INSERT INTO swapped_in SELECT generate_series(1, 20), 'x';
SELECT winnow.add_rule('swapped', 10, 'out', 'delete', filter => 'id = 5'),
       winnow.add_rule('swapped', 20, 'in', 'insert', assign => $$id = 5, v = 'y'$$) \gset
CALL winnow.run('swapped');
SELECT is(t.run('swapped') || t.rows('SELECT v FROM swapped WHERE id = 5'), 'succeeded: read 20, unchanged 20(y)',
          'a row that one rule deleted and another put back');

CALL t.feed('marked', 'id integer PRIMARY KEY, v text');
INSERT INTO marked_in SELECT generate_series(1, 20), 'x';
CREATE TABLE marked_out (LIKE marked);
CALL t.trigger('AFTER INSERT', 'marked_out', $$UPDATE marked SET v = 'after a gap' WHERE id = NEW.id + 1; RETURN NULL;$$);
SELECT winnow.add_rule('marked', 10, 'out', 'move', filter => 'id = 5', move_to => 'marked_out') \gset
CALL winnow.run('marked');
SELECT is(t.run('marked'), 'succeeded: read 20, moved 1, unchanged 19', 'a row that another table''s trigger updated');

CALL t.feed('led', 'id integer PRIMARY KEY, code text UNIQUE, boss text REFERENCES led (code) ON UPDATE CASCADE');
INSERT INTO led_in SELECT n, 'c' || n, CASE n WHEN 2 THEN 'c1' END FROM generate_series(1, 20) AS n;
SELECT winnow.add_rule('led', 10, 'top', assign => $$code = 'top'$$, filter => 'id = 1') \gset
CALL winnow.run('led');
SELECT is(t.rows('SELECT boss FROM led WHERE id = 2') || t.run('led'), '(top)succeeded: read 20, unchanged 20', 'a row that a cascade updated');

SELECT * FROM finish();
