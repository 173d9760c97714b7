-- Seeded random loads. One pass, with or without workers, must agree with rule by rule, and with plain SQL.
-- SEEDS=2000 runs more of them. A failure prints the script that shows it.
\set seeds 45
\getenv seeds SEEDS
SELECT no_plan();
SET client_min_messages = error;
SET jit = off;

CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text RETURN choices[1 + floor(random() * cardinality(choices))];
CREATE FUNCTION maybe(chance float8, fragment text) RETURNS text RETURN CASE WHEN random() < chance THEN fragment ELSE '' END;
CREATE FUNCTION up_to(n integer) RETURNS integer RETURN floor(random() * (n + 1));

CREATE TABLE kind (name text PRIMARY KEY);
INSERT INTO kind VALUES ('a'), ('b'), ('A'), ('ab');
CREATE TABLE alias (old text, new text);
INSERT INTO alias VALUES ('c', 'a'), ('zz', 'b'), ('zz', 'b'), ('b', NULL);
CREATE DOMAIN small AS smallint CHECK (VALUE < 50);
CREATE TABLE item_in (id text, name text, kind text, qty text, price text, day text, up text);
CREATE TABLE item_aside (LIKE item_in);
CREATE FUNCTION staged(stage regclass) RETURNS bigint STABLE LANGUAGE plpgsql AS $$
DECLARE
    result bigint;
BEGIN
    EXECUTE 'SELECT count(*) FROM ' || stage INTO result;
    RETURN result;
END $$;
SELECT winnow.add_value_map('kinds', '{"a": "b", "b": "a", "A": "A", "c": null}') \g /dev/null

CREATE FUNCTION random_rows(n integer) RETURNS text LANGUAGE sql AS $$
SELECT 'INSERT INTO item_in VALUES ' || string_agg(format('(%L, %L, %L, %L, %L, %L, %L)',
       pick(i::text, i::text, i::text, i::text, '0' || i, up_to(n)::text, pick('x', NULL, '', ' 3 ')),
       pick('n' || i, 'N' || i, ' n' || i, 'äö' || i % 3, pick('far too long', '', NULL, 'it''s')),
       pick('a', 'a', 'b', 'A', 'c', 'zz', NULL),
       pick('1', '2', '7', '12.0', ' 4', '0', pick('-1', '60', '1.5', '99999', 'few', '', NULL)),
       pick('1.5', '2.50', '10', '$3', '0.01', pick('1.005', '1000', 'NaN', '', NULL)),
       pick('2031-01-02', '2031-12-31', '1996-07-04', NULL, pick('2031-02-30', 'today', '03/04/2031', '')),
       pick(NULL, NULL, up_to(n)::text, up_to(n)::text)), ', ')
FROM generate_series(1, n) AS i
$$;

CREATE FUNCTION random_columns(refers boolean) RETURNS text
RETURN concat('id integer PRIMARY KEY, name varchar(6)', maybe(0.5, ' NOT NULL'), maybe(0.3, ' UNIQUE'),
              ', kind text', maybe(0.5 * refers::integer, ' REFERENCES kind'), ', qty ', pick('small', 'integer', 'smallint CHECK (qty >= 0)'),
              ', price numeric(5, 2), day date, up integer', maybe(0.3 * refers::integer, ' REFERENCES SELF'),
              maybe(0.3, ', CHECK (price / qty < 5)'), maybe(0.2, ', UNIQUE (kind, day, qty)'));

CREATE FUNCTION random_filter() RETURNS text
RETURN pick($$kind = 'a'$$, $$kind <> 'a'$$, 'day IS NULL', $$name LIKE 'N%'$$, $$qty ~ '^[0-9]$'$$, '_row % 5 = 0', 'length(price) > 3',
            $$kind = 'c' OR qty = '0'$$, 'false', 'kind NOT IN (SELECT name FROM kind)', 'up IN (SELECT id FROM STAGE)',
            'kind NOT IN (SELECT new FROM alias WHERE old <> up)', '(kind, lower(kind)) IN (SELECT old, new FROM alias) IS NULL',
            'EXISTS (SELECT FROM alias WHERE old = kind AND new < name)',
            $$CASE WHEN qty ~ '^[0-9]+$' THEN qty::integer > 5 END$$);

-- With throwing, an assignment may meet a value that makes it fail.
CREATE FUNCTION random_assign(throwing boolean) RETURNS text
RETURN pick('name = btrim(name)', 'name = upper(name)', 'name = left(name, 6)', 'kind = lower(kind)', 'kind = NULL',
            $$price = ltrim(price, '$')$$, $$qty = coalesce(qty, '1')$$, 'qty = length(name)', 'qty = up, up = qty',
            $$day = nullif(day, 'today'), name = name || kind$$, $$id = id || '0'$$, 'name = name', 'up = _row',
            'kind = (SELECT max(new) FROM alias WHERE old = kind)', 'kind = (SELECT k.name FROM kind AS k WHERE k.name = lower(kind))',
            CASE WHEN throwing THEN pick('qty = qty::integer + 1', 'kind = (SELECT new FROM alias WHERE old = kind)', $$qty = staged('st_item_src')$$) ELSE 'up = NULL' END);

-- A source rule, as it is registered and as the plain statement that it stands for.
CREATE FUNCTION random_rule(priority integer, throwing boolean, OUT setup text, OUT plain text) LANGUAGE plpgsql AS $$
DECLARE
    filter text := random_filter();
    assign text := random_assign(throwing);
    stem text := format('sr_item_src_%s_r%s_', to_char(priority, 'FM000'), priority);
    copies text := format($q$SELECT id || '9' AS id, name, kind, qty FROM STAGE WHERE %s ORDER BY _row$q$, filter);
    arguments text;
BEGIN
    CASE pick('update', 'update', 'update', 'update', 'all', 'join', 'delete', 'move', 'insert', 'manual')
    WHEN 'update' THEN
        arguments := format('assign => %L, filter => %L', assign, filter);
        plain := format('UPDATE STAGE SET %s WHERE %s', assign, filter);
    WHEN 'all' THEN
        arguments := format('assign => %L', assign);
        plain := 'UPDATE STAGE SET ' || assign;
    WHEN 'join' THEN
        setup := format('CREATE VIEW %supd_sel AS SELECT _row, new AS kind_new FROM STAGE JOIN alias ON old = kind', stem);
        arguments := format('view => %L', stem || 'upd_sel');
        plain := 'UPDATE STAGE SET kind = new FROM alias WHERE old = kind';
    WHEN 'delete' THEN
        arguments := format($q$type => 'delete', filter => %L$q$, filter);
        plain := 'DELETE FROM STAGE WHERE ' || filter;
    WHEN 'move' THEN
        arguments := format($q$type => 'move', move_to => 'item_aside', filter => %L$q$, filter);
        plain := 'DELETE FROM STAGE WHERE ' || filter;
    WHEN 'insert' THEN
        setup := format('CREATE VIEW %sins_sel AS %s', stem, copies);
        arguments := format($q$type => 'insert', view => %L$q$, stem || 'ins_sel');
        plain := format('INSERT INTO STAGE (id, name, kind, qty, _row) SELECT *, nextval(''plain_row'') FROM (%s) AS copies', copies);
    WHEN 'manual' THEN
        plain := format('UPDATE STAGE SET %s WHERE %s', assign, filter);
        setup := format('CREATE PROCEDURE %sman() LANGUAGE sql AS %L', stem, plain);
        arguments := format($q$type => 'manual', procedure => %L$q$, stem || 'man');
    END CASE;
    setup := replace(concat_ws(E';\n', setup, format($q$SELECT winnow.add_rule('item.src', %s, 'r%1$s', %s)$q$, priority, arguments)),
                     'STAGE', 'st_item_src');
    plain := replace(plain, 'STAGE', 'plain_stage');
END $$;

CREATE FUNCTION random_extras() RETURNS text RETURN concat(
    maybe(0.3, $$SELECT winnow.map('item.src', 'name', 'lower(name)');$$),
    maybe(0.3, format($$SELECT winnow.add_check('item', 'name', 'pattern', '^n', severity => %L);$$, pick('error', 'warning'))),
    maybe(0.2, format($$SELECT winnow.add_check('item', 'qty', 'unique', severity => %L, filter => %L);$$,
                      pick('error', 'warning'), $$kind = 'b'$$)),
    maybe(0.2, $$SELECT winnow.map('item.src', 'kind', value_map => 'kinds');$$),
    maybe(0.3, $$SELECT winnow.add_check('item', 'price', 'minimum', '1.5');$$),
    maybe(0.2, $$SELECT winnow.add_rule('item', 10, 'later', assign => 'day = day + 1', filter => 'qty > 1');$$),
    maybe(0.2, $$SELECT winnow.add_rule('item', 20, 'unpriced', type => 'delete', filter => 'price IS NULL');$$));

CREATE FUNCTION registration(columns text, mode text, takes_files boolean = false) RETURNS text
RETURN format(E'CREATE TABLE item (%s);\nSELECT winnow.add_target(''item'', ''item'', %L), winnow.add_source(''item'', ''src'', %s);\n',
              replace(columns, 'SELF', 'item'), mode,
              CASE WHEN takes_files THEN $$columns => '{id,name,kind,qty,price,day,up}'$$ ELSE $$origin => 'item_in'$$ END);

-- Evaluates a query after a script, then undoes both. TRUNCATE keeps the origin's rows in the order of their insertion.
CREATE FUNCTION after(script text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    TRUNCATE item_in;
    EXECUTE script;
    EXECUTE query INTO result;
    RAISE SQLSTATE 'T0001';
EXCEPTION WHEN SQLSTATE 'T0001' THEN
    RETURN result;
END $$;

CREATE FUNCTION random_evidence(nrules integer) RETURNS text RETURN concat(
    maybe(0.7, $$SELECT winnow.alter_target('item', totals => '{price,qty}');$$),
    maybe(0.3, $$SELECT winnow.map('item.src', 'price', 'ltrim(price, ''$'')');$$),
    maybe(0.5, $$SELECT winnow.add_audit('item', 'whole'), winnow.add_audit('item.src', 'staged');$$),
    maybe(0.4, $$CREATE VIEW tv_item_dear_sel AS SELECT id, price * 2 AS twice FROM item WHERE price > 2;
                 CREATE VIEW sv_item_src_named_sel AS SELECT _row, name FROM st_item_src WHERE name LIKE 'n%';
                 SELECT winnow.add_audit('item', 'dear'), winnow.add_audit('item.src', 'named');$$),
    (SELECT string_agg(maybe(0.4, format($$SELECT winnow.add_audit('item.src', 'of_r%s', rule => 'r%1$s');$$, n)), '')
     FROM generate_series(1, nrules) AS n));

-- Sends a source the rows of <name>_in as a file, with one record that cannot be read.
CREATE PROCEDURE send_file(name text, title text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($q$SELECT winnow.add_batch(%L, %L, convert_to(E'id,name,kind,qty,price,day,up\n' ||
                             string_agg(btrim(r::text, '()') || E'\n', '') || '1,2,3,4,5,6,7,8', 'UTF8')) FROM %I AS r$q$,
                   name || '.src', title, name || '_in');
END $$;

-- A job: what sets it up, and what changes before its second run.
CREATE FUNCTION random_job(seed integer, OUT script text, OUT change text) LANGUAGE plpgsql AS $$
DECLARE
    nrules integer;
BEGIN
    PERFORM setseed(seed / 1e6);
    nrules := up_to(up_to(9));
    -- Now and then the input is long enough to span the engine's chunks of rows.
    script := concat(random_rows(CASE WHEN seed % 15 = 0 THEN 1500 ELSE 1 + up_to(25) END), E';\n',
                     registration(random_columns(seed % 2 = 0), pick('insert', 'append', 'merge', 'replace'), seed % 4 = 3));
    change := concat($q$DELETE FROM item_in WHERE kind = 'b';$q$, random_rows(5), E';\n');
    IF seed % 6 = 1 THEN
        script := regexp_replace(script, ', UNIQUE \(kind, day, qty\)| UNIQUE', '', 'g');
        script := replace(script, E');\nSELECT winnow.add_target', $q$) PARTITION BY RANGE (id);
            CREATE TABLE item_low PARTITION OF item FOR VALUES FROM (2) TO (10);
            CREATE TABLE item_high PARTITION OF item FOR VALUES FROM (11) TO (MAXVALUE);
            SELECT winnow.add_target$q$);
    END IF;
    IF seed % 4 = 3 THEN
        script := script || $q$CALL send_file('item', 'first.csv');$q$;
        change := change || $q$CALL send_file('item', 'second.csv');$q$;
    END IF;
    script := concat(script, (SELECT string_agg((random_rule(n, true)).setup || E';\n', '') FROM generate_series(1, nrules) AS n),
                     random_extras(), random_evidence(nrules));
END $$;

-- All that a user can see of a target's last run, less its name.
CREATE FUNCTION visible_result(item text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    last bigint := t.last_run(item);
    of_run text := ' WHERE run_id = ' || last;
    outcome text := (SELECT t.outcome(r) FROM winnow.runs AS r WHERE run_id = last);
BEGIN
    RETURN replace(concat_ws(E'\n',
        CASE WHEN outcome LIKE 'failed%' THEN 'failed' ELSE concat_ws(E'\n', outcome, t.steps(item), t.rows('st_' || item || '_src'),
            t.rows('SELECT row_number, severity, path, kind, code, value, message FROM winnow.findings' || of_run),
            t.rows('SELECT severity, path, kind, findings, rejects, example_rows FROM winnow.reasons' || of_run),
            t.rows('SELECT name, fate, amount, unreadable FROM winnow.totals' || of_run),
            t.rows('SELECT name, rows, sample_size, row_number, "row", before, after FROM winnow.audit_results' || of_run),
            t.rows('SELECT e.checksum FROM winnow._evidence AS e JOIN winnow.inputs USING (input_id)' || of_run)) END,
        t.rows(item), t.rows(item || '_aside'),
        t.rows(format($q$SELECT run_id = %s, row_number, state::text, original, transformed,
                                ARRAY(SELECT string_to_table(reasons, '; ') ORDER BY 1)
                         FROM winnow.rejects WHERE target = %L$q$, last, item))), item, 'item');
END $$;

-- Each job has three targets. The reference streams no rows either, as each row is in a group, of one.
CREATE TABLE job AS SELECT seed, j.* FROM generate_series(1, :seeds) AS seed, random_job(seed) AS j;
CREATE TABLE way (way text, fuse boolean, workers integer, more text);
INSERT INTO way VALUES ('stepwise', false, 0, $$SELECT winnow.alter_target('item', reject_together => '{_row}');$$),
                       ('fused', true, 0, ''), ('helped', true, 2, '');
UPDATE way SET more = more || $$SELECT winnow.alter_target('item', max_rejects => '100%');$$;
CREATE TABLE result (seed integer, way text, round integer, seen text);

-- Workers serve only a top-level CALL, which raises if the run fails.
SET min_parallel_table_scan_size = 0;
\o /dev/null
\set ON_ERROR_STOP off
\set VERBOSITY sqlstate
SELECT format('SET winnow.fuse = %L; SET max_parallel_workers_per_gather = %s', fuse, workers),
       CASE round WHEN 1 THEN format('CREATE TABLE %1$s_in (LIKE item_in); CREATE TABLE %1$s_aside (LIKE item_in)', item) END,
       replace(CASE round WHEN 1 THEN script || more ELSE change END, 'item', item),
       format('CALL winnow.run(%L)', item),
       format('INSERT INTO result VALUES (%s, %L, %s, visible_result(%L))', seed, way, round, item)
FROM job, way, generate_series(1, 2) AS round, concat(way, seed) AS item ORDER BY seed, way, round \gexec
\set ON_ERROR_STOP on
\o
RESET winnow.fuse;

SELECT ok(agree, format('seed %s: a pass, with or without workers, gives what the rules give one by one', seed))
       || CASE WHEN agree THEN '' ELSE E'\n' || diag(script || E'\n-- then\n' || change) END
FROM job, LATERAL (SELECT count(*) = 6 AND count(DISTINCT (round, seen)) = 2 AS agree FROM result WHERE result.seed = job.seed) AS r;
SELECT cmp_ok(count(*) FILTER (WHERE seen ~ '^partial: [^\n]*loaded'), '>', count(*) / 2, 'most jobs both load and reject rows')
FROM result WHERE round = 1;
SELECT cmp_ok(count(*) FILTER (WHERE seen ~ 'superseded'), '>', count(*) / 2, 'and supersede rejects in their second run')
FROM result WHERE round = 2;

-- The rows that should load. Of rows with the same key, the first that passes its own checks owns it; among those checks is that
-- some row of the input has the id that it refers to. Rejections then spread to children, and free no key.
-- A plain cast loses digits and guesses dates, so the run's own findings say which values do not convert.
CREATE FUNCTION rows_of_model(run bigint, plain_insert text) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    refers constant boolean := EXISTS (SELECT FROM pg_constraint WHERE conname = 'twin_up_fkey');
    given record;
BEGIN
    ALTER TABLE twin DROP CONSTRAINT IF EXISTS twin_up_fkey, ADD _row bigint DEFAULT nullif(current_setting('model.row', true), '')::bigint;
    DELETE FROM twin;
    FOR given IN SELECT _row, up FROM st_item_src
                 WHERE _row NOT IN (SELECT row_number FROM winnow.findings
                                    WHERE run_id = run AND kind NOT IN ('required', 'expression', 'unique', 'references')) ORDER BY _row LOOP
        CONTINUE WHEN refers AND btrim(given.up) <> '' AND NOT EXISTS (
            SELECT FROM st_item_src WHERE CASE WHEN id ~ '^ *\d+ *$' THEN id::numeric = given.up::numeric END);
        PERFORM set_config('model.row', given._row::text, true);
        BEGIN
            EXECUTE plain_insert || '= ' || given._row;
        EXCEPTION WHEN integrity_constraint_violation OR division_by_zero THEN
            NULL;
        END;
    END LOOP;
    LOOP
        DELETE FROM twin WHERE refers AND up IS NOT NULL AND up NOT IN (SELECT id FROM twin);
        EXIT WHEN NOT FOUND;
    END LOOP;
    RETURN ARRAY(SELECT _row FROM twin ORDER BY 1);
END $$;

-- Runs the target, and names the first way in which it departs from plain SQL.
CREATE FUNCTION departure() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    run record := winnow.try_run('item');
    fields constant text := 'SELECT id, name, kind, qty, price, day, up FROM ';
    plain_insert constant text := $q$
        INSERT INTO twin SELECT nullif(btrim(id), '')::numeric, name, kind, nullif(btrim(qty), '')::numeric,
               nullif(btrim(price), '')::numeric, nullif(btrim(day), '')::date, nullif(btrim(up), '')::numeric
        FROM st_item_src WHERE _row $q$;
    problem text;
BEGIN
    IF run.error IS NOT NULL THEN
        RETURN 'a bad value failed the run: ' || run.error;
    ELSIF t.rows(fields || 'st_item_src') <> t.rows(fields || 'plain_stage') THEN
        RETURN 'the rules as plain statements leave other rows';
    END IF;
    problem := t.error(plain_insert || 'NOT IN (SELECT row_number FROM winnow.rejects WHERE target = ''item'')');
    IF problem <> 'no error' OR t.rows('twin') <> t.rows('item') THEN
        RETURN 'a plain INSERT of the passed rows differs: ' || problem;
    END IF;
    RETURN (SELECT format('the model loads the rows %s, and the run %s', model, loaded)
            FROM rows_of_model(run.run_id, plain_insert) AS model, LATERAL (SELECT ARRAY(
                SELECT _row FROM st_item_src EXCEPT SELECT row_number FROM winnow.rejects WHERE target = 'item' ORDER BY 1)) AS l (loaded)
            WHERE model <> loaded);
END $$;

CREATE FUNCTION plain_case(seed integer, OUT script text, OUT problem text) LANGUAGE plpgsql AS $$
DECLARE
    columns text;
    rule record;
BEGIN
    PERFORM setseed(-seed / 1e6);
    columns := random_columns(true);
    script := concat(random_rows(1 + up_to(40)), E';\n', registration(columns, 'insert'),
                     format(E'CREATE TABLE twin (%s);\n', replace(columns, 'SELF', 'twin')),
                     E'CREATE SEQUENCE plain_row;\nCREATE TABLE plain_stage AS SELECT *, nextval(''plain_row'') AS _row FROM item_in;\n');
    FOR priority IN 1..up_to(5) LOOP
        rule := random_rule(priority, false);
        script := concat(script, rule.setup, E';\n', rule.plain, E';\n');
    END LOOP;
    problem := after(script, 'SELECT departure()');
END $$;

SELECT is(problem, NULL, format('seed %s: rules and checks agree with plain statements and a plain INSERT', seed))
       || CASE WHEN problem IS NULL THEN '' ELSE E'\n' || diag(script) END
FROM generate_series(1, :seeds) AS seed, plain_case(seed);

SELECT * FROM finish();
