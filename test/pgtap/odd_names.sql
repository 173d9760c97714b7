-- Names that need quoting, and names that are too long.
SELECT no_plan();

CREATE SCHEMA "St.g A";
CREATE TABLE "St.g A"."Pa'rent" ("I d" integer PRIMARY KEY);
INSERT INTO "St.g A"."Pa'rent" VALUES (1);
CREATE TABLE "St.g A"."Or""der %s" ("select" integer PRIMARY KEY, "Qty" integer REFERENCES "St.g A"."Pa'rent", qty integer, "a.b" text UNIQUE);
CREATE TABLE "St.g A"."In""put %I" ("select" text, qty text, "Qty" text, "a.b" text);
CREATE TABLE "St.g A"."Mo""ved $$" (LIKE "St.g A"."In""put %I");
INSERT INTO "St.g A"."In""put %I" VALUES (1, 10, 1, 'x'), (2, 20, 2, 'y'), (3, 30, 1, 'move'), (4, 40, 1, NULL);

SET search_path = "St.g A", public;
SELECT winnow.add_target('odd', '"Or""der %s"', mode => 'merge', key => '{select}'),
       winnow.add_source('odd', 'src', origin => '"In""put %I"'),
       winnow.add_rule('odd.src', 10, 'select', assign => $q$"a.b" = "a.b" || '$$%s', qty = qty || "Qty"$q$, filter => $$"select" <> '3'$$),
       winnow.add_rule('odd.src', 20, 'away', type => 'move', move_to => '"Mo""ved $$"', filter => $$"a.b" = 'move'$$),
       winnow.add_rule('odd', 10, 'negate', assign => 'qty = -qty'),
       winnow.add_check('odd', 'a.b', 'required'),
       winnow.add_check('odd', 'Qty', 'references', $$"Pa'rent"("I d")$$, severity => 'warning') \gset
RESET search_path;
SELECT has_table('St.g A', 'st_odd_src', 'generated objects go in the schema that was current');
SELECT is(t.run('odd'), 'partial: read 4, moved 1, rejected 2, loaded 1', 'odd names work');
SELECT is(t.rows('"St.g A"."Or""der %s"'), '(1,1,-101,x$$%s)', 'columns that differ only in case stay apart');
SELECT is(t.findings('odd'), '2 references, 2 references, 4 required', 'checks find their columns');
SELECT is(t.rows($$SELECT original ->> 'Qty', original ->> 'qty' FROM winnow.rejects$$), '(1,40) (2,20)', 'rejects are keyed by the exact names');
UPDATE "St.g A"."In""put %I" SET qty = 11 WHERE "select" = '1';
SET winnow.fuse = off;
SELECT is(t.run('odd'), 'partial: read 4, moved 1, rejected 2, loaded 1', 'so do a merge and the generated procedures');
SELECT is(t.rows('"St.g A"."Mo""ved $$"'), '(3,30,1,move)', 'the moved row is there once');
RESET winnow.fuse;

-- Columns named as the engine's own might be.
CALL t.feed('clash', 'id integer PRIMARY KEY, v text, v_new text, n text, s text, t text, row text, "ctid_" text',
            $$(1, 'a', 'b', 'n', 's', 't', 'r', 'c')$$);
SELECT winnow.add_rule('clash.src', 10, 'both', assign => 'v = v_new, v_new = v', filter => 'id IN (SELECT id FROM clash_in)') \gset
CALL winnow.run('clash');
SELECT is(t.rows('clash'), '(1,b,a,n,s,t,r,c)', 'a column whose name ends in _new is an ordinary one');
CREATE TABLE numbered_in (_row text);
SELECT winnow.add_source('clash', 'numbered', origin => 'numbered_in') \gset
SELECT col_type_is('st_clash_numbered', '_row_', 'text', 'an origin column named _row gets another name');

CALL t.feed('a_b', 'id integer');
CREATE TABLE a (id integer);
SELECT winnow.add_target('a', 'a') \gset
SELECT matches(t.error($$SELECT winnow.add_source('a', 'b_src', origin => 'a_b_in')$$), 'st_a_b_src', 'two sources cannot share a stage table');
CREATE TABLE st_a_mine AS SELECT 1 AS id;
SELECT matches(t.error($$SELECT winnow.add_source('a', 'mine', origin => 'a_b_in')$$), 'st_a_mine', 'a user''s table is not taken for a stage table');

SELECT matches(t.error(statement), '63', claim) FROM (VALUES
    (format($$SELECT winnow.add_rule('clash.src', 20, %L, assign => 'v = 1')$$, repeat('r', 39)), 'a rule whose view would have 64 bytes is refused'),
    (format($$SELECT winnow.add_source('clash', %L, origin => 'clash_in')$$, repeat('s', 60)), 'so is a long source name'),
    (format($$SELECT winnow.add_target(%L, 'clash')$$, repeat('t', 64)), 'and a long target name')
) AS cases (statement, claim);
SELECT is(t.error(format($$SELECT winnow.add_rule('clash.src', 20, %L, assign => 'v = 1')$$, repeat('r', 38))), 'no error', '63 bytes fit');

SELECT repeat('c', 62) AS stem \gset
CALL t.feed('wide', format('%1$s1 text, %1$s2 text', :'stem'), $$('a', 'b')$$);
SELECT matches(t.error(format($$SELECT winnow.add_rule('wide.src', 10, 'x', assign => '%s2 = 1')$$, :'stem')), '63',
               'a column too long to take _new is refused, not cut');
SELECT is(t.run('wide'), 'succeeded: read 1, loaded 1', 'though such columns load');

SELECT * FROM finish();
