-- A row that an earlier run loaded is still known after a later run's rules or triggers changed it.
SELECT no_plan();

CALL t.feed('aged', 'code text UNIQUE, n integer', $$('a', 0), (NULL, 0), (NULL, 0), (NULL, 1)$$);
CREATE PROCEDURE tr_aged_010_age_man() LANGUAGE sql AS 'UPDATE aged SET n = n + 1';
SELECT winnow.add_rule('aged', 10, 'age', type => 'manual') \gset
CALL winnow.run('aged');
CALL winnow.run('aged');
SELECT is(t.run('aged') || t.rows('aged'), 'succeeded: read 4, unchanged 4(a,3) (,3) (,3) (,4)', 'rows with no key may be changed by each run');
CALL t.refill('aged', $$('b', 0), (NULL, 4)$$);
SELECT is(t.run('aged'), 'succeeded: read 2, loaded 2', 'a row that equals what the rule made of another is a new one');
CALL t.refill('aged', $$('a', 0), (NULL, 0), (NULL, 0), (NULL, 0), (NULL, 1), (NULL, 4)$$);
SELECT is(t.run('aged') || t.rows('SELECT n FROM aged'), 'succeeded: read 6, unchanged 5, loaded 1(1) (2) (5) (5) (5) (6) (6)',
          'rows are followed while they are not delivered, with a key or without');

CALL t.feed('some', 'code text UNIQUE, n integer, seen serial', NULL);
ALTER TABLE some_in DROP seen;
CALL t.register('some');
CALL t.refill('some', '(NULL, 1), (NULL, 1), (NULL, 1)');
CALL winnow.run('some');
CREATE PROCEDURE tr_some_010_pick_man() LANGUAGE sql AS
$$UPDATE "some" SET n = CASE seen WHEN 1 THEN 3 - n ELSE n END, code = CASE seen WHEN 2 THEN coalesce(code, '') || 'x' END$$;
SELECT winnow.add_rule('some', 10, 'pick', type => 'manual') \gset
CALL winnow.run('some');
SELECT is(t.run('some') || t.run('some') || t.rows('"some"'), repeat('succeeded: read 3, unchanged 3', 2) || '(xxx,1,2) (,1,3) (,2,1)',
          'equal rows may fare differently: one changes back and forth, and one gets a key');

CALL t.feed('coded', 'code text UNIQUE, n integer', $$('a', 1), ('b', 2)$$);
CALL winnow.run('coded');
CREATE PROCEDURE tr_coded_010_up_man() LANGUAGE sql AS $$UPDATE coded SET code = nullif(upper(code), 'B')$$;
SELECT winnow.add_rule('coded', 10, 'up', type => 'manual') \gset
CALL winnow.run('coded');
SELECT is(t.run('coded') || t.rows('coded'), 'succeeded: read 2, unchanged 2(A,1) (,2)', 'an older key may be rewritten, or made null');

CALL t.feed('merged', 'id integer PRIMARY KEY, n integer', '(1, 1), (2, 1)', 'merge');
CREATE PROCEDURE tr_merged_010_touch_man() LANGUAGE sql AS 'UPDATE merged SET n = n';
SELECT winnow.add_rule('merged', 10, 'touch', type => 'manual') \gset
CALL winnow.run('merged');
CALL t.refill('merged', '(1, 2)');
CALL winnow.run('merged');
CALL t.refill('merged', '(1, 1)');
SELECT is(t.run('merged') || t.rows('merged'), 'succeeded: read 1, loaded 1(1,1) (2,1)', 'a merge is not taken for a rule''s change');

CALL t.feed('latest', 'code text UNIQUE, note text', $$(NULL, 'new')$$);
CALL t.trigger('BEFORE INSERT', 'latest', $$UPDATE latest SET note = 'old'; RETURN NEW;$$);
CALL winnow.run('latest');
INSERT INTO latest_in VALUES ('a', 'new');
CALL winnow.run('latest');
SELECT is(t.run('latest') || t.rows('latest'), 'succeeded: read 2, unchanged 2(a,new) (,old)', 'a trigger may change older rows too');

CALL t.feed('pair', 'code text UNIQUE, n integer, more text', $$(NULL, 1, 'x')$$);
CREATE TABLE pair_other (code, n) AS VALUES ('k', 5);
CALL winnow.run('pair');
SELECT winnow.add_source('pair', 'other', origin => 'pair_other') \gset
CREATE PROCEDURE sr_pair_other_010_age_man() LANGUAGE sql AS 'UPDATE pair SET n = n + 1 WHERE code IS NULL';
SELECT winnow.add_rule('pair.other', 10, 'age', type => 'manual') \gset
CALL winnow.run('pair.other');
SELECT is(t.run('pair.src') || t.rows('pair'), 'succeeded: read 1, unchanged 1(k,5,) (,2,x)', 'as may the rule of another source, with other columns');

CALL t.feed('blanked', 'code text UNIQUE, n integer', $$('a', 1)$$);
CALL t.trigger('AFTER INSERT', 'blanked', 'UPDATE blanked SET code = NULL; RETURN NULL;');
CALL winnow.run('blanked');
SELECT is(t.run('blanked') || t.rows('blanked'), 'succeeded: read 1, unchanged 1(,1)', 'a key may be made null after the insert');

CALL t.feed('dated', 'code text UNIQUE, price numeric, at timestamptz', $$(NULL, '1.0', '2031-03-25 12:00Z'), ('a', '2', '2031-03-25 12:00Z')$$);
SELECT winnow.add_rule('dated', 10, 'later', assign => $$at = at + interval '1 hour'$$) \gset
CALL winnow.run('dated');
UPDATE dated_in SET price = '1.00' WHERE code IS NULL;
SET TimeZone = 'Asia/Tokyo';
CALL t.register('dated');
SELECT is(t.run('dated'), 'succeeded: read 2, unchanged 2', 'rows are known by value, whatever the time zone or a number''s scale');

CALL t.feed('stamped', 'page text, n integer, seen integer', $$('home', 1, 0)$$);
CREATE PROCEDURE tr_stamped_010_see_man() LANGUAGE sql AS 'UPDATE stamped SET seen = seen + 1';
SELECT winnow.add_target('stamped', 'stamped', mode => 'append', key => '{page}', totals => '{n}'),
       winnow.add_rule('stamped', 10, 'see', type => 'manual'), winnow.add_rule('stamped', 20, 'tens', assign => 'n = n * 10') \gset
CALL winnow.run('stamped');
SELECT is(t.run('stamped') || t.rows('stamped'), 'succeeded: read 1, loaded 1(home,10,1) (home,10,2)',
          'an older row that a procedure has touched is not one of this run''s');

SELECT * FROM finish();
