-- What a run tells its caller.
CREATE EXTENSION pg_winnow;
CREATE SCHEMA talk;
SET search_path = talk;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on

CREATE TABLE beer (id integer PRIMARY KEY, name varchar(5) NOT NULL, abv numeric(4, 3));
CREATE TABLE beer_in (id, name, abv, colour) AS VALUES ('1', 'Ale', '0.05', 'red'), ('2', 'Porter', '0.09%', 'black');
SELECT winnow.add_target('beer', 'beer'), winnow.add_source('beer', 'old', origin => 'beer_in');

-- A stage column that nothing uses, and a reject.
CALL winnow.run('beer');
SELECT message FROM winnow.findings ORDER BY path;

-- A broken rule.
SELECT winnow.add_rule('beer.old', 10, 'round', assign => 'abv = round(abv::numeric, 3)');
CALL winnow.run('beer');

-- A definition that is the same, and one that differs.
SELECT winnow.add_rule('beer.old', 10, 'round', assign => 'abv = round(abv::numeric, 3)');
SELECT winnow.add_rule('beer.old', 10, 'round', assign => $$abv = rtrim(abv, '%')$$);

-- A limit.
SELECT winnow.alter_target('beer', max_rejects => '10%');
CALL winnow.run('beer');

-- Slips of the hand.
CALL winnow.run('bear');
CALL winnow.run('beer', skip_rules => '{rond}');
SELECT winnow.add_rule('beer.old', 20, 'upper', assign => 'nam = upper(name)');

SET client_min_messages = warning;
DROP SCHEMA talk CASCADE;
DROP EXTENSION pg_winnow;
