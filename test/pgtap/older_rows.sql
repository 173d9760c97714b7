-- What a procedure or a trigger does to loaded rows never makes one load twice, or a new one pass for an old one.
SELECT no_plan();

CALL t.feed('aged', 'code text UNIQUE, n integer', $$('a', 0), (NULL, 0), (NULL, 0)$$);
CREATE PROCEDURE tr_aged_010_age_man() LANGUAGE sql AS 'UPDATE aged SET n = n + 10';
SELECT winnow.add_rule('aged', 10, 'age', type => 'manual') \gset
CALL winnow.run('aged');
SELECT is(t.run('aged') || t.rows('aged'), 'partial: read 3, rejected 2, unchanged 1(a,20) (,20) (,20)',
          'a changed row is known by its key, and without one is rejected');
SELECT matches(min(reasons), 'was loaded before', 'as loaded before') FROM winnow.rejects WHERE target = 'aged';
CALL t.refill('aged', $$('b', 0), (NULL, 20)$$);
SELECT is(t.run('aged'), 'succeeded: read 2, loaded 2', 'a row that equals what the rule made of another is a new one');
CALL t.refill('aged', $$('a', 0)$$);
SELECT is(t.run('aged'), 'succeeded: read 1, unchanged 1', 'a row with a key is followed while it is not delivered');
TRUNCATE aged;
CALL t.refill('aged', '(NULL, 0)');
SELECT is(t.run('aged'), 'succeeded: read 1, loaded 1', 'an emptied table starts afresh');

CALL t.feed('coded', 'code text UNIQUE, n integer', $$('a', 1), ('b', 2)$$, 'merge');
CALL winnow.run('coded');
CREATE PROCEDURE tr_coded_010_up_man() LANGUAGE sql AS $$UPDATE coded SET code = nullif(upper(code), 'B')$$;
SELECT winnow.add_rule('coded', 10, 'up', type => 'manual') \gset
CALL t.refill('coded', $$('C', 3)$$);
CALL winnow.run('coded');
SELECT winnow.purge('0') \gset
CALL t.refill('coded', $$('a', 1), ('b', 2), ('A', 4)$$);
SELECT is(t.run('coded') || t.rows('coded'), 'partial: read 3, rejected 3(A,1) (C,3) (,2)',
          'an older key may be rewritten, or made null; a row that brings the new one overwrites nothing');

CALL t.feed('thinned', 'id integer PRIMARY KEY, n integer', '(1, 1), (2, 1)');
CREATE PROCEDURE tr_thinned_010_thin_man() LANGUAGE sql AS 'DELETE FROM thinned WHERE id = 2; UPDATE thinned SET n = 2';
SELECT winnow.add_rule('thinned', 10, 'thin', type => 'manual', recon => 'deletes') \gset
CALL winnow.run('thinned');
SELECT is(t.run('thinned'), 'succeeded: read 2, deleted 1, unchanged 1', 'a row that a procedure deleted is not taken for a lost one');

CREATE TABLE booked (id integer, month integer, PRIMARY KEY (id, month)) PARTITION BY LIST (month);
CREATE TABLE booked_1 PARTITION OF booked FOR VALUES IN (1);
CREATE TABLE booked_2 PARTITION OF booked FOR VALUES IN (2);
CREATE TABLE booked_in (id, month) AS VALUES (1, 1);
CALL t.register('booked');
CALL winnow.run('booked');
CREATE PROCEDURE tr_booked_010_rebook_man() LANGUAGE sql AS 'UPDATE booked SET month = 2';
SELECT winnow.add_rule('booked', 10, 'rebook', type => 'manual') \gset
CALL winnow.run('booked');
SELECT is(t.run('booked') || t.rows('booked'), 'partial: read 1, rejected 1(1,2)', 'a row may move to another partition');

SELECT winnow.drop_rule('booked', 'rebook') \gset
CALL t.refill('booked', '(2, 1)');
CALL t.trigger('AFTER INSERT', 'booked', 'UPDATE booked SET month = 2 WHERE month = 1; RETURN NULL;');
SELECT is(t.run('booked') || ', ' || t.run('booked'), 'succeeded: read 1, loaded 1, partial: read 1, rejected 1', 'also as it is inserted');

CREATE TABLE renumbered (id serial PRIMARY KEY, n integer);
CREATE TABLE renumbered_in (no, n) AS VALUES ('A', 1);
SELECT winnow.add_target('renumbered', 'renumbered'), winnow.add_source('renumbered', 'src', origin => 'renumbered_in', key => '{no}') \gset
CALL t.trigger('AFTER INSERT', 'renumbered', 'UPDATE renumbered SET id = -id WHERE id = NEW.id; RETURN NULL;');
CALL winnow.run('renumbered');
SELECT winnow.purge('0') \gset
SELECT is(t.run('renumbered') || t.rows('renumbered'), 'partial: read 1, rejected 1(-1,1)', 'or leave the key that its entry has');

CALL t.feed('rolling', 'id integer PRIMARY KEY, v text', $$(1, 'a'), (2, 'b'), (3, 'c')$$);
SELECT winnow.add_source('rolling', 'src', origin => 'rolling_in', key => '{id}'), winnow.add_rule('rolling', 10, 'up', assign => 'v = upper(v)') \gset
CALL winnow.run('rolling');
DELETE FROM rolling WHERE id < 3;
SELECT winnow.purge('0') \gset
SELECT is(t.rows($$SELECT kind FROM winnow._key JOIN winnow._key_map USING (map_id) WHERE target = 'rolling'$$), '(altered) (source)',
          'purge removes the entries of rows that have gone');
SELECT is(t.run('rolling'), 'succeeded: read 3, unchanged 1, loaded 2', 'and no others');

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
SELECT is(t.run('latest') || t.rows('latest'), 'partial: read 2, rejected 1, unchanged 1(a,new) (,old)', 'a trigger may change older rows too');

CALL t.feed('pair', 'code text UNIQUE, n integer, more text', $$(NULL, 1, 'x')$$);
CREATE TABLE pair_other (code, n) AS VALUES ('k', 5);
CALL winnow.run('pair');
SELECT winnow.add_source('pair', 'other', origin => 'pair_other') \gset
CREATE PROCEDURE sr_pair_other_010_age_man() LANGUAGE sql AS 'UPDATE pair SET n = n + 1 WHERE code IS NULL';
SELECT winnow.add_rule('pair.other', 10, 'age', type => 'manual') \gset
CALL winnow.run('pair.other');
SELECT is(t.run('pair.src') || t.rows('pair'), 'partial: read 1, rejected 1(k,5,) (,2,x)', 'as may the rule of another source, with other columns');

CALL t.feed('blanked', 'code text UNIQUE, n integer', $$('a', 1)$$);
CALL t.trigger('AFTER INSERT', 'blanked', 'UPDATE blanked SET code = NULL; RETURN NULL;');
CALL winnow.run('blanked');
SELECT is(t.run('blanked') || t.rows('blanked'), 'partial: read 1, rejected 1(,1)', 'a key may be made null after the insert');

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
SELECT matches(t.error($$CALL winnow.run('stamped')$$), 'cannot be told from older ones',
               'a rule is refused once a procedure has touched an older row with a loaded key');
SELECT is(t.rows('stamped'), '(home,10,1)', 'and nothing is saved');
CALL t.refill('stamped', $$('shop', 2, 0)$$);
SELECT is(t.run('stamped') || t.rows('stamped'), 'succeeded: read 1, loaded 1(home,10,2) (shop,20,1)', 'older rows with other keys do no harm');
SELECT winnow.drop_rule('stamped', 'tens'), winnow.add_rule('stamped', 5, 'first', assign => 'n = n * 10') \gset
SELECT is(t.run('stamped') || t.rows('stamped'), 'succeeded: read 1, loaded 1(home,10,3) (shop,20,1) (shop,20,2)',
          'nor does a procedure that comes last');

SELECT * FROM finish();
