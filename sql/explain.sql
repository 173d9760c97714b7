-- Which rules share a pass, and why one is a barrier.
CREATE EXTENSION pg_winnow;
CREATE SCHEMA plan;
SET search_path = plan;
\pset format unaligned

CREATE TABLE item (id integer PRIMARY KEY, name text);
CREATE TABLE item_in (id text, name text);
CREATE FUNCTION lookup(text) RETURNS text STABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE PROCEDURE sr_item_old_060_by_hand_man() LANGUAGE sql AS 'SELECT';
DO $$
BEGIN
    PERFORM winnow.add_target('item', 'item');
    PERFORM winnow.add_source('item', 'old', origin => 'item_in');
    PERFORM winnow.add_rule('item.old', 10, 'trim', assign => 'name = btrim(name)');
    PERFORM winnow.add_rule('item.old', 20, 'blank', type => 'delete', filter => $f$name = ''$f$);
    PERFORM winnow.add_rule('item.old', 30, 'repeats', type => 'delete',
                            filter => '_row NOT IN (SELECT min(_row) FROM st_item_old GROUP BY id)');
    PERFORM winnow.add_rule('item.old', 40, 'upper', assign => 'name = upper(name)');
    PERFORM winnow.add_rule('item.old', 50, 'lookup', assign => 'name = lookup(name)');
    PERFORM winnow.add_rule('item.old', 60, 'by_hand', type => 'manual', procedure => 'sr_item_old_060_by_hand_man');
    PERFORM winnow.add_rule('item.old', 70, 'short', assign => 'name = left(name, 9)');
END $$;

SELECT * FROM winnow.explain('item');

SET winnow.fuse = off;
SELECT * FROM winnow.explain('item.old');

SET client_min_messages = warning;
DROP SCHEMA plan CASCADE;
DROP EXTENSION pg_winnow;
