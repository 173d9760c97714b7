-- Seeded random loads. One pass and rule by rule must agree with each other, and with plain SQL.
-- SEEDS=2000 runs more of them. A failure prints the script that shows it.
\set seeds 60
\getenv seeds SEEDS
SELECT no_plan();

CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text RETURN choices[1 + floor(random() * cardinality(choices))];
CREATE FUNCTION maybe(chance float8, fragment text) RETURNS text RETURN CASE WHEN random() < chance THEN fragment ELSE '' END;
CREATE FUNCTION up_to(n integer) RETURNS integer RETURN floor(random() * (n + 1));

CREATE TABLE kind (name text PRIMARY KEY);
INSERT INTO kind VALUES ('a'), ('b'), ('A'), ('ab');
CREATE TABLE alias (old text, new text);
INSERT INTO alias VALUES ('c', 'a'), ('zz', 'b'), ('zz', 'b'), ('b', NULL);
CREATE DOMAIN small AS smallint CHECK (VALUE < 50);
CREATE TABLE item_in (id text, name text, kind text, qty text, price text, day text, up text);
CREATE TABLE aside (LIKE item_in);
CREATE FUNCTION staged() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM st_item_src); END';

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

CREATE FUNCTION random_columns() RETURNS text
RETURN concat('id integer PRIMARY KEY, name varchar(6)', maybe(0.5, ' NOT NULL'), maybe(0.3, ' UNIQUE'),
              ', kind text', maybe(0.5, ' REFERENCES kind'), ', qty ', pick('small', 'integer', 'smallint CHECK (qty >= 0)'),
              ', price numeric(5, 2), day date, up integer', maybe(0.3, ' REFERENCES SELF'),
              maybe(0.3, ', CHECK (price / qty < 5)'), maybe(0.2, ', UNIQUE (kind, day, qty)'));

CREATE FUNCTION random_filter() RETURNS text
RETURN pick($$kind = 'a'$$, $$kind <> 'a'$$, 'day IS NULL', $$name LIKE 'N%'$$, $$qty ~ '^[0-9]$'$$, '_row % 5 = 0', 'length(price) > 3',
            $$kind = 'c' OR qty = '0'$$, 'false', 'kind NOT IN (SELECT name FROM kind)', 'up IN (SELECT id FROM STAGE)',
            $$CASE WHEN qty ~ '^[0-9]+$' THEN qty::integer > 5 END$$);

-- With throwing, an assignment may meet a value that makes it fail.
CREATE FUNCTION random_assign(throwing boolean) RETURNS text
RETURN pick('name = btrim(name)', 'name = upper(name)', 'name = left(name, 6)', 'kind = lower(kind)', 'kind = NULL',
            $$price = ltrim(price, '$')$$, $$qty = coalesce(qty, '1')$$, 'qty = length(name)', 'qty = up, up = qty',
            $$day = nullif(day, 'today'), name = name || kind$$, $$id = id || '0'$$, 'name = name', 'up = _row',
            'kind = (SELECT max(new) FROM alias WHERE old = kind)',
            CASE WHEN throwing THEN pick('qty = qty::integer + 1', 'qty = staged()') ELSE 'up = NULL' END);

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
        arguments := format($q$type => 'move', move_to => 'aside', filter => %L$q$, filter);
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
    maybe(0.3, format($$SELECT winnow.add_check('item', 'qty', 'unique', severity => %L, filter => %L);$$,
                      pick('error', 'warning'), $$kind = 'b'$$)),
    maybe(0.3, $$SELECT winnow.add_check('item', 'price', 'minimum', '1.5');$$),
    maybe(0.2, $$SELECT winnow.add_rule('item', 10, 'later', assign => 'day = day + 1', filter => 'qty > 1');$$),
    maybe(0.2, $$SELECT winnow.add_rule('item', 20, 'unpriced', type => 'delete', filter => 'price IS NULL');$$));

CREATE FUNCTION registration(columns text, mode text) RETURNS text
RETURN format(E'CREATE TABLE item (%s);\nCALL t.register(''item'', %L);\n', replace(columns, 'SELF', 'item'), mode);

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

-- Runs the target, and gives all that a user can see of the result.
CREATE FUNCTION visible_result() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    run record := winnow.try_run('item');
BEGIN
    RETURN concat_ws(E'\n', CASE WHEN run.status::text = 'failed' THEN 'failed' ELSE concat_ws(E'\n', t.outcome(run), t.steps('item'),
                            t.findings('item'), t.rows('st_item_src')) END, t.rows('item'), t.rows('aside'),
                     t.rows($q$SELECT row_number, state::text, original, transformed, reasons FROM winnow.rejects$q$));
END $$;

CREATE FUNCTION second_result(change text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    first text := visible_result();
BEGIN
    EXECUTE change;
    RETURN first || E'\nthen\n' || visible_result();
END $$;

CREATE FUNCTION fuse_case(seed integer, OUT script text, OUT fused text, OUT stepwise text) LANGUAGE plpgsql AS $$
DECLARE
    query text;
BEGIN
    PERFORM setseed(seed / 1e6);
    -- Now and then the input is long enough to span the engine's batches of rows.
    script := concat(random_rows(CASE WHEN seed % 30 = 0 THEN 2500 ELSE 1 + up_to(25) END), E';\n',
                     registration(random_columns(), pick('insert', 'append', 'merge', 'replace')),
                     (SELECT string_agg((random_rule(n, true)).setup || E';\n', '') FROM generate_series(1, up_to(7)) AS n),
                     random_extras());
    query := format('SELECT second_result(%L)', 'DELETE FROM item_in WHERE kind = ''b''; ' || random_rows(5));
    fused := after('SET LOCAL winnow.fuse = on;' || script, query);
    stepwise := after('SET LOCAL winnow.fuse = off;' || script, query);
    script := script || E'\n' || query;
END $$;

CREATE TABLE fuse_result AS SELECT seed, c.* FROM generate_series(1, :seeds) AS seed, fuse_case(seed) AS c;
SELECT ok(fused = stepwise, format('seed %s: winnow.fuse on and off give the same result', seed))
       || CASE WHEN fused = stepwise THEN '' ELSE E'\n' || diag(script) END
FROM fuse_result;
SELECT cmp_ok(count(*) FILTER (WHERE fused ~ '^partial: .*loaded'), '>', count(*) / 2, 'most cases both load and reject rows') FROM fuse_result;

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
    problem := t.error(plain_insert || 'NOT IN (SELECT row_number FROM winnow.rejects)');
    IF problem <> 'no error' OR t.rows('twin') <> t.rows('item') THEN
        RETURN 'a plain INSERT of the passed rows differs: ' || problem;
    END IF;
    -- A plain cast loses digits and guesses dates, so only the constraints can be held to it both ways.
    RETURN (SELECT 'a plain INSERT accepts the rejected row ' || min(row_number)
            FROM (SELECT row_number FROM winnow.findings GROUP BY 1
                  HAVING bool_and(kind IN ('required', 'expression', 'unique', 'references'))) AS rejected
            WHERE t.error(plain_insert || '= ' || row_number) = 'no error');
END $$;

CREATE FUNCTION plain_case(seed integer, OUT script text, OUT problem text) LANGUAGE plpgsql AS $$
DECLARE
    columns text;
    rule record;
BEGIN
    PERFORM setseed(-seed / 1e6);
    columns := random_columns();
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
