-- One statement alters several definitions, and each keeps its own other arguments.
SELECT plan(2);

CALL t.feed('a', 'id integer PRIMARY KEY', mode => 'merge');
CALL t.feed('b', 'id integer PRIMARY KEY', mode => 'append');
SELECT winnow.add_rule('a.src', 10, 'one', assign => 'id = 1'), winnow.add_rule('a.src', 20, 'two', assign => 'id = 2') \gset

SELECT count(winnow.alter_target(name, area => 'both')) FROM unnest('{a,b}'::text[]) AS name \gset
SELECT is(t.rows('SELECT name, relation, mode, area FROM winnow.targets'), '(a,a,merge,both) (b,b,append,both)', 'targets');
SELECT count(winnow.alter_rule('a.src', name, comment => 'seen')) FROM unnest('{one,two}'::text[]) AS name \gset
SELECT is(t.rows($$SELECT priority, name, assign, comment FROM winnow.rules WHERE type = 'update'$$),
          '(10,one,"id = 1",seen) (20,two,"id = 2",seen)', 'rules');

SELECT * FROM finish();
