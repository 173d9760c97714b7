-- Audits and totals that are taken as the rows go by give what a scan of the table gives.
SELECT plan(9);
SET client_min_messages = error;

CREATE TABLE landed AS
SELECT n::text AS id, 'c' || n AS code, CASE WHEN n % 50 = 0 THEN 'x' ELSE (n / 4.0)::numeric(9, 2)::text END AS price
FROM generate_series(1, 2000) AS n;

-- Rows are never streamed into a target with a trigger, nor written in a pass with fuse off.
CREATE FUNCTION audited(name text, scans boolean) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE replace($q$
        CREATE TABLE @ (id integer PRIMARY KEY, code text UNIQUE, price numeric(9, 2), serial_no serial);
        SELECT winnow.add_target('@', '@', totals => '{price}'), winnow.add_source('@', 'src', origin => 'landed');
        SELECT winnow.add_rule('@.src', 10, 'loud', assign => 'code = upper(code)');
        CREATE VIEW tv_@_dear_sel AS SELECT id, price * 2 AS twice FROM @ WHERE price > 400;
        CREATE VIEW tv_@_late_sel AS SELECT id, serial_no FROM @ WHERE serial_no > 1900;
        CREATE VIEW sv_@_src_odd_sel AS SELECT _row, code FROM st_@_src WHERE price = 'x';
        CREATE VIEW sv_@_src_bare_sel AS SELECT code FROM st_@_src WHERE code LIKE 'C1_';
        SELECT winnow.add_audit('@', n) FROM unnest('{dear,late,whole}'::text[]) AS n;
        SELECT winnow.add_audit('@.src', n) FROM unnest('{odd,bare,staged}'::text[]) AS n$q$, '@', name);
    IF scans THEN
        PERFORM t.defer(name::regclass);
    END IF;
    PERFORM set_config('winnow.fuse', (NOT scans)::text, true), t.run(name);
    RETURN QUERY SELECT (rank() OVER (ORDER BY audit_id), a.name, rows, row_number, "row")::text
                 FROM winnow.audit_results AS a WHERE target = audited.name;
    RETURN QUERY SELECT (in_target, altered, loaded)::text FROM winnow.control_totals(t.last_run(name));
END $$;
CREATE FUNCTION counts(name text) RETURNS text
RETURN (SELECT string_agg(a.name || ' ' || rows, ', ' ORDER BY a.name) FROM winnow.audits AS a WHERE target = counts.name);

SELECT bag_eq($$SELECT audited('tapped', false)$$, $$SELECT audited('scanned', true)$$, 'the samples and totals are the same');
SELECT is(counts('tapped'), 'bare 10, dear 392, late 60, odd 40, staged 2000, whole 1960', 'with the right counts');
SELECT is((SELECT in_target FROM winnow.control_totals(t.last_run('tapped'))), (SELECT sum(price) FROM tapped),
          'and the sum that the table has');

-- The second row waits for its id, so the third waits for its code, and then loads.
INSERT INTO landed VALUES ('1', 'again', '900'), ('2001', 'again', '900');
SELECT bag_eq($$SELECT audited('tapped_late', false)$$, $$SELECT audited('scanned_late', true)$$,
              'also where a row loads after the stream');
SELECT alike(counts('tapped_late'), '%dear 393,%whole 1961', 'which is counted');
SELECT is((SELECT in_target FROM winnow.control_totals(t.last_run('tapped_late'))), (SELECT sum(price) FROM tapped_late),
          'and summed');

CREATE TABLE grown (id integer, price numeric);
INSERT INTO grown VALUES (0, 1);
SELECT winnow.add_target('grown', 'grown', mode => 'append'), winnow.add_source('grown', 'src', origin => 'landed'),
       winnow.add_audit('grown', 'whole') \g /dev/null
SELECT t.run('grown') \g /dev/null
SELECT is(counts('grown'), 'whole 1963', 'rows that the table had before are audited too');

TRUNCATE grown;
CREATE VIEW tv_grown_ratio_sel AS SELECT 1 / (id - 7) AS ratio FROM grown;
SELECT winnow.add_audit('grown', 'ratio') \g /dev/null
SELECT alike(t.failure('grown'), 'failed: audit "ratio"%division by zero', 'an error in the view names the audit');
SELECT is_empty('TABLE grown', 'and nothing is saved');

SELECT * FROM finish();
