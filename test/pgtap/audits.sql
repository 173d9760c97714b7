-- Audits: counts, repeatable samples, rows before and after a rule, and marks.
SELECT no_plan();
SET client_min_messages = warning;

CREATE FUNCTION result(audit text, what text, OUT answer text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT %s FROM winnow.audit_results WHERE name = %L AND run_id = t.last_run(''part'')', what, audit) INTO answer;
END $$;

CALL t.feed('part', 'id integer PRIMARY KEY, name text, price integer', mode => 'replace');
INSERT INTO part_in SELECT n, CASE WHEN n % 4 = 0 THEN ' p' ELSE 'p' END || n, n FROM generate_series(1, 10000) AS n;
SELECT winnow.add_rule('part.src', 10, 'trim', assign => 'name = trim(name)');
SELECT winnow.add_rule('part.src', 20, 'last', type => 'delete', filter => 'id::integer > 9900');
SELECT winnow.add_rule('part', 10, 'double', assign => 'price = price * 2.0', filter => 'id <= 3');
CREATE VIEW sv_part_src_cheap_sel AS SELECT _row, name FROM st_part_src WHERE price::integer <= 400;
CREATE VIEW tv_part_dear_sel AS SELECT name, price FROM part WHERE price > 9000;
CREATE VIEW tv_part_none_sel AS SELECT name FROM part WHERE price < 0;
CREATE VIEW sv_nobody_x_y_sel AS SELECT 1;

SELECT is(t.rows('SELECT object, action FROM winnow.discover() WHERE object ~ ''^.v_'''),
          '(sv_nobody_x_y_sel,ignored) (sv_part_src_cheap_sel,registered) (tv_part_dear_sel,registered) (tv_part_none_sel,registered)',
          'discover finds audits by their names');
SELECT winnow.add_audit('part.src', 'trimmed', rule => 'trim');
SELECT winnow.add_audit('part.src', 'dropped', rule => 'last', sample => 'all');
SELECT winnow.add_audit('part.src', 'staged', sample => '7%');
SELECT winnow.add_audit('part', 'whole', sample => '25');
SELECT winnow.add_audit('part', 'doubled', rule => 'double', sample => 'all');
SELECT is((SELECT count(*) FROM winnow.explain('part') WHERE source IS NOT NULL AND pass IS NULL), 0::bigint,
          'an audit leaves its rule in the pass');

SELECT is(t.run('part'), 'succeeded: read 10000, deleted 100, loaded 9900', 'audits do not change the run');
SELECT is(t.rows('SELECT name, rows, count(sample_id) FROM winnow.audit_results GROUP BY 1, 2'),
          '(cheap,400,20) (dear,900,30) (doubled,3,3) (dropped,100,100) (none,0,0) (staged,9900,693) (trimmed,2500,50) (whole,9900,25)',
          'each audit has its count, and a sample of the size asked for');
SELECT is_empty('SELECT FROM winnow.audit_results WHERE duration IS NULL OR audited_at > now() OR audited_by <> current_user',
                'with its duration, time and user');
SELECT is(result('trimmed', $$bool_and(before ->> 'name' = ' p' || row_number AND after ->> 'name' = 'p' || row_number)$$), 'true',
          'an update rule''s audit has each row before and after');
SELECT is(result('dropped', $$bool_and(before ->> 'id' = row_number::text AND after IS NULL)$$), 'true', 'a deleted row has no after');
SELECT is(result('doubled', $$string_agg((before ->> 'price') || '>' || (after ->> 'price'), ' ' ORDER BY before ->> 'price')$$),
          '1>2.0 2>4.0 3>6.0', 'a target rule''s audit has the old and new values');
SELECT is(result('trimmed', 'min(row_number) < 2500 AND max(row_number) > 7500'), 'true', 'a sample is spread over the input');

SELECT result('trimmed', 'string_agg(row_number::text, '','' ORDER BY row_number)') AS trimmed,
       result('dear', $$string_agg("row" ->> 'name', ',' ORDER BY "row" ->> 'name')$$) AS dear \gset
SET winnow.fuse = off;
SELECT t.run('part') AS outcome \gset
RESET winnow.fuse;
SELECT is(result('trimmed', 'string_agg(row_number::text, '','' ORDER BY row_number)'), :'trimmed', 'a barrier gives the same sample');
CREATE OR REPLACE VIEW tv_part_dear_sel AS SELECT name, price FROM part WHERE price > 9000 ORDER BY price DESC;
SELECT winnow.alter_audit('part.src', 'trimmed', seed => 7);
SELECT FROM winnow.try_run('part', dry_run => true);
SELECT is(result('dear', $$string_agg("row" ->> 'name', ',' ORDER BY "row" ->> 'name')$$), :'dear',
          'a dry run keeps its sample, and the order of the rows does not change it');
SELECT isnt(result('trimmed', 'string_agg(row_number::text, '','' ORDER BY row_number)'), :'trimmed', 'another seed does');

-- A large input, whose rules a second process applies.
CALL t.feed('bulk', 'id integer, name text', mode => 'append');
INSERT INTO bulk_in SELECT n, CASE WHEN n % 3 = 0 THEN ' n' ELSE 'N' END FROM generate_series(1, 30000) AS n;
SELECT winnow.add_rule('bulk.src', 10, 'trim', assign => 'name = trim(name)'), winnow.alter_target('bulk', totals => '{id}');
SELECT winnow.add_rule('bulk.src', 20, 'tens', type => 'delete', filter => $$id LIKE '%0'$$);
SELECT winnow.add_rule('bulk.src', 30, 'caps', assign => 'name = upper(name)'), winnow.add_audit('bulk.src', 'caps', rule => 'caps');
CALL winnow.run('bulk');
SET min_parallel_table_scan_size = '8kB';
CALL winnow.run('bulk');
RESET min_parallel_table_scan_size;
SELECT is(t.rows($$SELECT rows, name, n, count(*) FROM (SELECT rows, (before ->> 'name') || (after ->> 'name') AS name, count(*) AS n
                   FROM winnow.audit_results WHERE target = 'bulk' GROUP BY 1, 2, row_number) AS s GROUP BY 1, 2, 3$$),
          '(9000,nN,2,95)', 'it gives the same count and the same sample');
SELECT is((SELECT deleted FROM winnow.control_totals(t.last_run('bulk'))), 10 * 3000 * 3001 / 2.0, 'and the totals see what it removed');

-- Views on a rule, and rows that are all alike.
CREATE VIEW sv_part_src_first_sel AS SELECT _row FROM st_part_src WHERE _row <= 3 OR name = ' p4';
CREATE VIEW sv_part_src_left_sel AS SELECT count(*) AS padded FROM st_part_src WHERE name LIKE ' %';
CREATE VIEW tv_part_alike_sel AS SELECT 'x' AS x FROM part;
SELECT winnow.add_audit('part.src', 'first', 'sv_part_src_first_sel', rule => 'trim', sample => 'all');
SELECT winnow.add_audit('part.src', 'left', rule => 'trim'), winnow.add_audit('part', 'alike');
SELECT t.run('part') AS outcome \gset
SELECT is(result('first', $$string_agg((before ->> 'name') || '>' || (after ->> 'name'), ',' ORDER BY row_number)$$),
          'p1>p1,p2>p2,p3>p3, p4>p4', 'a view with _row chooses the rows to show before and after its rule');
SELECT is(result('left', '"row"'), '{"padded": 0}', 'any other view is read after its rule');
SELECT is(result('trimmed', 'min(rows)'), '2500', 'and the rule''s own audit still counts only what it changed');
SELECT is(result('alike', 'count(*)'), '100', 'equal rows still fill the sample');

SELECT result('whole', 'min(sample_id)') AS id \gset
SELECT winnow.mark_sample(:id, 'wrong', 'The price is in pence');
SELECT is(t.rows('SELECT verdict, comment, marked_by = current_user FROM winnow.audit_results WHERE verdict IS NOT NULL'),
          '(wrong,"The price is in pence",t)', 'a reviewer marks a row');
SELECT alike(t.error(format($$SELECT winnow.mark_sample(%s, 'maybe')$$, :id)), '%right%wrong%', 'right or wrong');
CREATE ROLE audits_other;
GRANT USAGE ON SCHEMA winnow TO audits_other;
SET ROLE audits_other;
SELECT alike(t.error(format($$SELECT winnow.mark_sample(%s, 'right')$$, :id)), 'you have no sampled row%', 'another role cannot');
SELECT is_empty('TABLE winnow.audit_results', 'and sees no sample');
RESET ROLE;

SELECT alike(t.error(format($$SELECT winnow.add_audit('part', 'x', sample => %L)$$, bad)), 'invalid sample%', 'the sample ' || bad || ' is refused')
FROM unnest('{some,-1,1.5,101%,1e3,""}'::text[]) AS bad;
CREATE VIEW odd AS SELECT 1;
SELECT alike(t.error($$SELECT winnow.add_audit('part', 'x', 'odd')$$), '%Name it tv_part_x_sel.', 'a view''s name must conform');
SELECT alike(t.error($$SELECT winnow.add_audit('part.src', 'x', rule => 'trimm')$$), '%trimm%', 'a misspelt rule is named');
DROP VIEW tv_part_none_sel;
SELECT alike(t.failure('part'), 'failed: %tv_part_none_sel%', 'a missing view fails the run');
SELECT winnow.drop_audit('part', 'none'), winnow.drop_rule('part.src', 'last');
SELECT is((SELECT count(*) FROM winnow.audits WHERE name IN ('none', 'dropped')), 0::bigint, 'an audit goes with its rule');
SELECT FROM winnow.purge('0');
SELECT is((SELECT count(*) FROM winnow._sample) + (SELECT count(*) FROM winnow._definition), 0::bigint, 'purge takes the evidence');

-- Many rows, of which few differ
CREATE FUNCTION sampled(direction text, columns text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := '';
BEGIN
    DROP VIEW IF EXISTS tv_samey_few_sel;
    EXECUTE format('CREATE VIEW tv_samey_few_sel AS SELECT %s FROM generate_series(1, 3000) AS n ORDER BY n %% 3 %2$s, n %2$s', columns, direction);
    FOR seed IN 1..6 LOOP
        PERFORM winnow.add_audit('samey', 'few', seed => seed), t.run('samey');
        result := result || (SELECT count(*) || md5(string_agg("row"::text, '' ORDER BY sample_id)) FROM winnow.audit_results WHERE run_id = t.last_run('samey'));
    END LOOP;
    RETURN result;
END $$;
CALL t.feed('samey', 'id integer PRIMARY KEY', '(1)');
SELECT is(sampled('ASC', 'n % 3 AS kind'), sampled('DESC', 'n % 3 AS kind'), 'a sample of rows that repeat does not depend on their order');
SELECT is(sampled('ASC', 'n % 3 AS id, n'), sampled('DESC', 'n % 3 AS id, n'), 'nor does one of rows that share a key');
SELECT is(count(*), 55::bigint, 'and it has its full size') FROM winnow.audit_results WHERE run_id = t.last_run('samey');

SELECT * FROM finish();
