-- Keys that have nulls, that repeat, or that a trigger rewrites.
SELECT no_plan();

-- Target rules
CALL t.feed('tag', 'code text UNIQUE, n integer', $$('a', 1), (NULL, 2), (NULL, 3), (NULL, 4), (NULL, 5)$$);
INSERT INTO tag VALUES (NULL, 9);
CREATE TABLE tag_away (code text, n integer);
SELECT winnow.add_rule('tag', 10, 'drop', type => 'delete', filter => 'n IN (4, 9)'),
       winnow.add_rule('tag', 20, 'away', type => 'move', move_to => 'tag_away', filter => 'n >= 5'),
       winnow.add_rule('tag', 30, 'tens', assign => 'n = n * 10'),
       winnow.add_rule('tag', 40, 'more', assign => 'n = n + 1', filter => 'n > 20') \gset
SELECT is(t.run('tag'), 'succeeded: read 5, deleted 1, moved 1, loaded 3', 'generated target rules reach rows whose key is null');
SELECT is(t.rows('tag') || ' | ' || t.rows('tag_away'), '(a,10) (,9) (,20) (,31) | (,5)', 'each by itself, and no older one');
SELECT is(t.run('tag') || t.rows('tag'), 'succeeded: read 5, deleted 1, moved 1, unchanged 3(a,10) (,9) (,20) (,31)',
          'and the next run knows them as they were pushed');
SELECT is(t.rows($$SELECT name FROM winnow.trace(t.last_run('tag') - 1, 'tag.src', 3) WHERE step = 'rule'$$), '(more) (tens)',
          'a trace replays such rules');

CALL t.feed('cell', 'a integer, b integer, v integer, UNIQUE (a, b)', '(1, NULL, 1), (2, NULL, 2)', 'append');
CREATE VIEW tr_cell_010_tens_upd_sel AS SELECT a, b, v * 10 AS v_new FROM cell;
SELECT winnow.add_rule('cell', 10, 'tens') \gset
SELECT is(t.run('cell') || t.rows('cell'), 'succeeded: read 2, loaded 2(1,,10) (2,,20)', 'a view may name a row by a key with a null');
SELECT matches(t.error($$CALL winnow.run('cell')$$), 'several rows.*_row', 'unless several rows have that key');
CREATE OR REPLACE VIEW tr_cell_010_tens_upd_sel AS SELECT a, b, v * 10 AS v_new, concat(tableoid, ctid) AS _row FROM cell;
SELECT is(t.run('cell') || t.rows('cell'), 'succeeded: read 2, loaded 2(1,,10) (1,,10) (2,,20) (2,,20)', 'the cure works');

CALL t.feed('visit', 'page text, n integer', $$('home', 1), ('home', 2)$$);
SELECT winnow.add_target('visit', 'visit', mode => 'append', key => '{page}'),
       winnow.add_rule('visit', 10, 'tens', assign => 'n = n * 10') \gset
CALL winnow.run('visit');
CALL winnow.run('visit');
SELECT is(t.rows('SELECT n FROM visit'), '(10) (10) (20) (20)', 'a rule leaves older rows with an appended key alone');

CALL t.feed('memo', 'code text UNIQUE, n integer', '(NULL, 1), (NULL, 2), (NULL, 3)');
CREATE PROCEDURE tr_memo_010_prune_man() LANGUAGE sql AS 'DELETE FROM memo WHERE n = 2';
SELECT winnow.add_rule('memo', 10, 'prune', type => 'manual', recon => 'deletes') \gset
SELECT is(t.run('memo'), 'succeeded: read 3, deleted 1, loaded 2', 'a manual rule''s deletes of such rows are counted');

CALL t.feed('total', 'code text UNIQUE, n integer', $$('a', 1)$$);
SELECT winnow.add_rule('total', 10, 'sum', type => 'insert', assign => 'code = NULL, n = 0') \gset
CALL winnow.run('total');
SELECT is(t.run('total') || t.rows('total'), 'succeeded: read 1, unchanged 1(a,1) (,0)', 'an insert rule adds a row with a null key once');

-- NULLS NOT DISTINCT
CALL t.feed('price', 'sku text NOT NULL, shop integer, v integer, UNIQUE NULLS NOT DISTINCT (sku, shop)',
            $$('a', NULL, 1), ('a', 1, 2), ('b', NULL, 3), ('b', NULL, 4)$$, 'merge');
SELECT is(t.run('price') || ', ' || t.findings('price'), 'partial: read 4, rejected 1, loaded 3, 4 unique', 'nulls that are not distinct repeat a key');
CALL t.refill('price', $$('a', NULL, 5), ('a', NULL, 6), ('a', 1, 2), ('b', NULL, 3), ('c', NULL, 7)$$);
SELECT is(t.run('price'), 'partial: read 5, rejected 1, unchanged 2, loaded 2', 'merge changes the row that has them');
SELECT is(t.rows('price'), '(a,1,2) (a,,5) (b,,3) (c,,7)', 'by the first of equal keys');
SELECT is(t.reprocess('price') || t.rows('SELECT sum(v) FROM price'), 'partial: read 2, rejected 2(17)', 'which a reprocessed repeat does not overwrite');
SELECT winnow.write_off('price', 'repeats', 'true') \gset
CALL t.refill('price', $$('a', NULL, 'x')$$);
CALL winnow.run('price');
CALL t.refill('price', $$('a', NULL, 8)$$);
SELECT is(t.run('price') || t.open_rejects('price'), 'succeeded: read 1, loaded 1', 'such a key supersedes its reject');
SELECT winnow.alter_target('price', mode => 'insert') \gset
CALL t.refill('price', $$('a', NULL, 9), ('b', NULL, 3)$$);
SELECT is(t.run('price'), 'partial: read 2, rejected 1, unchanged 1', 'insert rejects the change');
SELECT matches(reasons, 'use the mode merge', 'and says why') FROM winnow.rejects WHERE target = 'price' AND state = 'open';

-- Triggers that rewrite the key
CALL t.feed('code', 'code text PRIMARY KEY, v text', $$('a', 'x'), ('B', 'y'), ('c', 'z')$$);
CALL t.trigger('BEFORE INSERT', 'code', 'NEW.code := upper(NEW.code); NEW.v := NEW.v || ''!''; RETURN NEW;');
CALL winnow.run('code');
SELECT is(t.run('code'), 'succeeded: read 3, unchanged 3', 'a row whose key a trigger rewrote is unchanged next time');
DELETE FROM code WHERE code = 'C';
CALL t.refill('code', $$('a', 'new'), ('c', 'z')$$);
SELECT is(t.run('code') || ', ' || t.findings('code'), 'partial: read 2, rejected 1, loaded 1, 1 unique',
          'rejected if it has changed, and loaded again if it has been deleted');
SELECT winnow.alter_target('code', mode => 'merge') \gset
CALL t.refill('code', $$('a', 'new'), ('a', 'newer'), ('c', 'z')$$);
SELECT is(t.run('code') || t.rows('code'), 'partial: read 3, rejected 1, unchanged 1, loaded 1(A,new) (B,y!) (C,z!)', 'merge changes it, once');

CALL t.feed('ticket', 'id integer PRIMARY KEY, v integer CHECK (v > 0)', '(1, 1), (2, -2), (3, 3), (NULL, 4), (NULL, 4)');
CREATE SEQUENCE tickets START 101;
CALL t.trigger('BEFORE INSERT', 'ticket', $$NEW.id := nextval('tickets'); RETURN NEW;$$);
CALL winnow.run('ticket');
INSERT INTO ticket_in VALUES (NULL, 4), (NULL, 5);
SELECT is(t.run('ticket'), 'partial: read 7, rejected 1, unchanged 4, loaded 2', 'rows that a trigger numbers are not loaded twice');
SELECT is(t.run('ticket') || t.rows('SELECT v FROM ticket'), 'partial: read 7, rejected 1, unchanged 6(1) (3) (4) (4) (4) (5)',
          'and equal ones without a key are counted');

CREATE TABLE shelf (code text PRIMARY KEY, v text) PARTITION BY HASH (code);
CREATE TABLE shelf_0 (v text, code text NOT NULL);
ALTER TABLE shelf ATTACH PARTITION shelf_0 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE shelf_in (code, v) AS VALUES ('a', 'x');
CALL t.register('shelf');
CALL t.trigger('AFTER INSERT', 'shelf', 'UPDATE shelf SET code = upper(code) WHERE code = NEW.code; RETURN NULL;');
CALL winnow.run('shelf');
SELECT is(t.run('shelf') || t.rows('shelf'), 'partial: read 1, rejected 1(A,x)', 'one that is rewritten afterwards is not loaded twice');

CALL t.feed('badge', 'code text UNIQUE, v text', $$('-', 'x'), ('b', 'y')$$);
CALL t.trigger('BEFORE INSERT', 'badge', $$NEW.code := nullif(NEW.code, '-'); RETURN NEW;$$);
CALL winnow.run('badge');
SELECT is(t.run('badge') || t.rows('badge'), 'succeeded: read 2, unchanged 2(b,y) (,x)', 'or be made null');
TRUNCATE badge;
SELECT is(t.run('badge'), 'succeeded: read 2, loaded 2', 'an emptied table is filled again');

-- An identity that cannot change
CALL t.feed('member', 'id integer GENERATED ALWAYS AS IDENTITY, email text PRIMARY KEY, v text', $$(1, 'a', 'x'), (2, 'b', 'x')$$, 'merge');
CALL winnow.run('member');
CALL t.refill('member', $$(7, 'a', 'y'), (2, 'b', 'y')$$);
SELECT is(t.run('member') || t.rows('member'), 'partial: read 2, rejected 1, loaded 1(1,a,x) (2,b,y)', 'merge rejects another identity for a row');

CREATE TABLE brand (id serial PRIMARY KEY, code text NOT NULL UNIQUE);
CREATE TABLE brand_in AS SELECT 'x' AS code;
CALL t.register('brand');
SELECT winnow.add_rule('brand', 10, 'up', assign => 'code = upper(code)') \gset
CALL winnow.run('brand');
SELECT is(t.run('brand') || t.rows('brand'), 'succeeded: read 1, unchanged 1(1,X)', 'a target rule may change the key by which rows are matched');
CREATE VIEW tr_brand_020_down_upd_sel AS SELECT code, lower(code) AS code_new FROM brand;
SELECT matches(t.error($$SELECT winnow.add_rule('brand', 20, 'down')$$), 'cannot set "code"', 'but not the one by which it names them');

-- A new key that equals one which a trigger or a rule made
CALL t.feed('bill', 'id integer PRIMARY KEY, v text', $$(1, 'one')$$, 'merge');
CREATE SEQUENCE bills START 101;
CALL t.trigger('BEFORE INSERT', 'bill', $$NEW.id := nextval('bills'); RETURN NEW;$$);
CALL winnow.run('bill');
CALL t.refill('bill', $$(101, 'other'), (1, 'one')$$);
SELECT is(t.run('bill') || t.rows('bill'), 'succeeded: read 2, unchanged 1, loaded 1(101,one) (102,other)',
          'a key that a trigger gave another row is a new one');
CALL t.refill('bill', $$(101, 'changed'), (102, 'other')$$);
SELECT is(t.run('bill') || t.rows('bill'), 'succeeded: read 2, loaded 2(101,one) (102,changed) (103,other)', 'and finds its own row from then on');

CALL t.feed('slip', 'id integer PRIMARY KEY, v text', $$(NULL, 'one')$$, 'merge');
CALL t.trigger('BEFORE INSERT', 'slip', $$NEW.id := coalesce(NEW.id, 7); RETURN NEW;$$);
CALL winnow.run('slip');
CALL t.refill('slip', $$(7, 'other'), (NULL, 'one')$$);
SELECT is(t.run('slip') || t.rows('slip') || t.findings('slip'), 'partial: read 2, rejected 1, unchanged 1(7,one)1 unique',
          'if the trigger leaves it, the row is rejected');
INSERT INTO slip VALUES (8, 'stays');
DELETE FROM slip WHERE id = 7;
CALL t.refill('slip', $$(7, 'other')$$);
CALL winnow.run('slip');
SELECT is(t.run('slip') || t.rows('slip'), 'succeeded: read 1, unchanged 1(7,other) (8,stays)', 'until the other row is deleted');

CALL t.refill('brand', $$('X')$$);
SELECT is(t.run('brand'), 'partial: read 1, rejected 1', 'a key that a rule made is not taken for a new row''s');
SELECT matches(reasons, 'a rule gave another row', 'and the reject says so') FROM winnow.rejects WHERE target = 'brand';

SELECT * FROM finish();
