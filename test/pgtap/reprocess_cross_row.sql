-- A rule that looks across rows never sees a stage of rejects alone.
SELECT plan(32);
SET client_min_messages = error;

CREATE FUNCTION warnings(scope text) RETURNS text
RETURN (SELECT string_agg(step, ' ') FROM winnow.log WHERE run_id = t.last_run(scope) AND level = 'warning');
CREATE FUNCTION mend(scope text, changes jsonb, condition text DEFAULT 'true') RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM winnow.fix(scope, changes, 'phoned', condition);
    RETURN (SELECT t.outcome(r) FROM winnow.reprocess(scope) AS r);
END $$;

-- The commonest town of each postcode repairs the others. A later rule must not apply twice.
CREATE PROCEDURE voting(name text) LANGUAGE plpgsql AS $$
BEGIN
    CALL t.feed(name, 'id integer PRIMARY KEY, zip text, town text, score integer',
                $q$('1', 'a', 'leeds', '1'), ('2', 'a', 'leeds', '2'), ('3', 'a', 'leads', 'x'), ('4', 'b', 'york', '4'), ('5', 'b', 'york', '5')$q$);
    EXECUTE format('CREATE VIEW sr_%1$s_src_010_vote_upd_sel AS SELECT _row, town_new FROM st_%1$s_src
                    JOIN (SELECT zip, mode() WITHIN GROUP (ORDER BY town) AS town_new FROM st_%1$s_src GROUP BY 1) AS m USING (zip)', name);
    PERFORM winnow.add_rule(name || '.src', 10, 'vote');
    PERFORM winnow.add_rule(name || '.src', 20, 'mark', assign => $q$town = town || '!'$q$);
    PERFORM t.run(name);
END $$;

CALL voting('same');
SELECT is(mend('same', '{"score": "3"}'), 'succeeded: read 1, loaded 1', 'only the reject is counted');
SELECT is(t.rows('SELECT town FROM same WHERE id = 3'), '(leeds!)', 'it has the value that its whole delivery gives');
SELECT is(warnings('same'), NULL, 'with no warning');

CALL voting('rezoned');
SELECT mend('rezoned', '{"score": "3", "zip": "b"}') \g /dev/null
SELECT is(t.rows('SELECT town FROM rezoned WHERE id = 3'), '(york!)', 'the rule sees the fix');

CALL voting('gone');
TRUNCATE gone_in;
SELECT is(mend('gone', '{"score": "3"}'), 'succeeded: read 1, loaded 1', 'a reject loads though its origin has changed');
SELECT is(t.rows('SELECT town FROM gone WHERE id = 3'), '(leeds!)', 'and keeps the value that the rule gave it');
SELECT is(warnings('gone'), 'vote', 'with a warning');

CALL voting('twice');
TRUNCATE twice_in;
SELECT mend('twice', '{"score": "y"}'), mend('twice', '{"score": "3"}') \g /dev/null
SELECT is(t.rows('SELECT town FROM twice WHERE id = 3'), '(leeds!)', 'even after it has failed again');

CALL voting('overruled');
TRUNCATE overruled_in;
SELECT is(mend('overruled', '{"score": "3", "town": "hull"}'), 'partial: read 1, rejected 1', 'a fix of the column that the rule sets does not get past it');
SELECT matches((SELECT reasons::text FROM winnow.rejects WHERE target = 'overruled' AND state = 'open'),
               'vote.* needs this row''s whole delivery.* the fix of town', 'and the reject says why');
SELECT is(t.outcome(r), 'partial: read 1, rejected 1', 'nor does it the second time') FROM winnow.reprocess('overruled') AS r;
SELECT winnow.set_status('overruled.src', 'inactive', 'vote') \g /dev/null
SELECT winnow.reprocess('overruled') \g /dev/null
SELECT is(t.rows('SELECT town FROM overruled WHERE id = 3'), '(hull!)', 'with the rule turned off, it loads as typed');

-- A fix makes a row the duplicate of one that has loaded.
CALL t.feed('once', 'id integer PRIMARY KEY, mail text NOT NULL', $$('1', 'a'), ('2', NULL), ('3', 'junk')$$);
CREATE TABLE aside (id text, mail text);
CREATE VIEW sr_once_src_010_repeats_del_sel AS
SELECT _row FROM st_once_src AS s WHERE EXISTS (SELECT FROM st_once_src WHERE mail = s.mail AND _row < s._row);
SELECT winnow.add_rule('once.src', 10, 'repeats', type => 'delete'),
       winnow.add_rule('once.src', 5, 'junk', type => 'move', move_to => 'aside', filter => $$mail = 'junk'$$), t.run('once') \g /dev/null
SELECT is(mend('once', '{"mail": "a"}'), 'succeeded: read 1, deleted 1', 'a rule removes the fixed row as a full run would');
SELECT is(t.rows('aside'), '(3,junk)', 'and no row is moved again');

-- A procedure fills gaps from the row above, in files.
CREATE TABLE filled (id integer PRIMARY KEY, grp text NOT NULL, n integer);
SELECT winnow.add_target('filled', 'filled'), winnow.add_source('filled', 'f', columns => '{id,grp,n}') \g /dev/null
CREATE PROCEDURE sr_filled_f_010_down_man() LANGUAGE sql AS $$
    UPDATE st_filled_f AS s SET grp = (SELECT grp FROM st_filled_f WHERE _row < s._row AND grp IS NOT NULL ORDER BY _row DESC LIMIT 1)
    WHERE grp IS NULL $$;
SELECT FROM winnow.discover() \g /dev/null
SELECT winnow.add_batch('filled', 'mon.csv', E'id,grp,n\n1,a,1\n2,,$2\n'),
       winnow.add_batch('filled', 'tue.csv', E'id,grp,n\n3,b,3\n4,,$4\n') \g /dev/null
SELECT t.run('filled') \g /dev/null
SELECT winnow.add_rule('filled.f', 20, 'dollar', assign => $$n = ltrim(n, '$')$$) \g /dev/null
SELECT is(t.outcome(r), 'succeeded: read 2, loaded 2', 'a new rule cures the rejects of two files') FROM winnow.reprocess('filled') AS r;
SELECT is(t.rows('filled'), '(1,a,1) (2,a,2) (3,b,3) (4,b,4)', 'each with the value that the procedure gives it');
SELECT is(t.rows($$SELECT batch_id FROM winnow.log WHERE run_id = t.last_run('filled') AND level = 'warning'$$), '(1)',
          'only for the older file is its other work not kept');

-- A procedure masks a value. The fix of an older file's reject must not get past it.
CREATE TABLE masked (id integer PRIMARY KEY, card text NOT NULL);
CREATE TABLE seen (rows bigint);
SELECT winnow.add_target('masked', 'masked'), winnow.add_source('masked', 'f', columns => '{id,card}') \g /dev/null
CREATE PROCEDURE sr_masked_f_010_mask_man() LANGUAGE sql
AS $$ UPDATE st_masked_f SET card = '**' || right(card, 2) WHERE card IS NOT NULL; INSERT INTO seen SELECT count(*) FROM st_masked_f $$;
SELECT FROM winnow.discover() \g /dev/null
SELECT winnow.add_batch('masked', 'mon.csv', E'id,card\n1,\n2,2222\n'), winnow.add_batch('masked', 'tue.csv', E'id,card\n3,3333\n') \g /dev/null
SELECT t.run('masked'), mend('masked', '{"card": "1111"}') \g /dev/null
SELECT is(t.rows('masked'), '(1,**11) (2,**22) (3,**33)', 'a procedure gives its value to the fixed reject of an older file');
SELECT is(t.rows('seen'), '(1) (2)', 'and what else it writes for that file is not kept');

SELECT winnow.add_batch('masked', 'wed.csv', E'id,card\n4,\nx,5555\n') \g /dev/null
SELECT t.run('masked'), winnow.purge('0') \g /dev/null
SELECT is(mend('masked', '{"card": "4444"}', 'row_number = 1'), 'partial: read 2, rejected 2', 'once the file is purged, a typed value waits');
SELECT is(mend('masked', '{"id": "5"}', 'row_number = 2'), 'partial: read 2, rejected 1, loaded 1', 'while a fix of another column loads');
SELECT is(t.rows('SELECT * FROM masked WHERE id > 3'), '(5,**55)', 'with the value that the procedure gave it');

-- A target's procedure deletes what the stage lacks.
CREATE PROCEDURE mirroring(name text) LANGUAGE plpgsql AS $$
BEGIN
    CALL t.feed(name, 'id integer PRIMARY KEY, n integer', $q$('1', '1'), ('2', 'x'), ('3', '3')$q$);
    EXECUTE format($q$CREATE PROCEDURE tr_%1$s_010_gone_man() LANGUAGE plpgsql
                      AS 'BEGIN EXECUTE ''DELETE FROM %1$s WHERE id::text NOT IN (SELECT id FROM st_'' || ''%1$s_src)''; END'$q$, name);
    EXECUTE format($q$CREATE PROCEDURE tr_%1$s_020_sign_man() LANGUAGE sql AS 'UPDATE %1$s SET n = -abs(n)'$q$, name);
    PERFORM winnow.add_rule(name, 10, 'gone', type => 'manual', recon => 'deletes'), winnow.add_rule(name, 20, 'sign', type => 'manual');
    PERFORM t.run(name);
END $$;

CALL mirroring('whole');
SELECT is(mend('whole', '{"n": "2"}'), 'succeeded: read 1, loaded 1', 'a fixed row loads beside such a procedure');
SELECT is(t.rows('whole'), '(1,-1) (2,-2) (3,-3)', 'which removes nothing');
SELECT is(warnings('whole'), NULL, 'as it sees the whole delivery');

CALL mirroring('partial');
TRUNCATE partial_in;
SELECT mend('partial', '{"n": "2"}') \g /dev/null
SELECT is(t.rows('partial'), '(1,-1) (2,-2) (3,-3)', 'without the delivery it removes nothing either, and other procedures run');
SELECT is(warnings('partial'), 'gone', 'it is skipped, with a warning');
SELECT is((SELECT status FROM winnow.steps WHERE run_id = t.last_run('partial') AND name = 'gone'), 'skipped', 'as its step says');

CALL mirroring('shared');
INSERT INTO shared VALUES (9, 9);
SELECT mend('shared', '{"n": "2"}') \g /dev/null
SELECT is(t.rows('SELECT id FROM shared'), '(1) (2) (3) (9)', 'reprocessing removes no row that the rejects do not name');
SELECT is(warnings('shared'), 'gone', 'and says so');

-- A function that only seems able to read tables is no reason to skip a rule.
CALL t.feed('volatile', 'id integer', $$('$1')$$);
SELECT t.run('volatile') \g /dev/null
TRUNCATE volatile_in;
CREATE FUNCTION bare(t text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN ltrim(t, '$'); END $$;
SELECT winnow.add_rule('volatile.src', 10, 'bare', assign => 'id = bare(id)') \g /dev/null
SELECT is(t.outcome(r), 'succeeded: read 1, loaded 1', 'a barrier that sees one row at a time runs') FROM winnow.reprocess('volatile') AS r;
SELECT is(warnings('volatile'), NULL, 'with no warning');

SELECT * FROM finish();
