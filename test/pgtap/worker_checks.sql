-- Workers also push and check the rows, where any session would check them alike.
SELECT plan(14);
SET client_min_messages = error;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off; -- or the leader would be done before a worker starts
SELECT setseed(0.25) \g /dev/null

CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE DOMAIN even AS integer CHECK (VALUE % 2 = 0);
CREATE FUNCTION either(odds float8, rare text, usual text) RETURNS text RETURN CASE WHEN random() < odds THEN rare ELSE usual END;
CREATE TABLE landed AS
SELECT either(0.01, '7', n::text) AS id, either(0.1, NULL, either(0.02, repeat('é', 31), md5(n::text))::varchar(31)::text) AS name,
       either(0.02, '3', (2 * n)::text) AS pairs, either(0.02, '1.005', (n / 100.0)::numeric(9, 2)::text) AS price,
       either(0.02, '2021-02-30', (date '2020-01-01' + n % 900)::text) AS day, either(0.02, 'glad', 'calm') AS mood,
       either(0.02, 'zz', 'c' || n % 5) AS code, ARRAY[n] AS list,
       either(0.003, (SELECT string_agg(md5((n + i)::text), '') FROM generate_series(1, 400) AS i), 'short') AS note
FROM generate_series(1, 6000) AS n;
UPDATE landed SET name = left(name, 20) WHERE name !~ 'é';
ANALYZE landed;
SELECT winnow.add_value_map('codes', '{"c0": "nil", "c1": "one", "c2": "two", "c3": "three", "c4": null}') \g /dev/null

-- Loads landed by two targets that differ only in name; the first runs without workers.
CREATE PROCEDURE set_up(name text, columns text, more text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %I (gone integer, %s)', name, columns);
    EXECUTE format('ALTER TABLE %I DROP gone', name);
    PERFORM winnow.add_target(name, name::regclass);
    PERFORM winnow.add_source(name, 'src', origin => 'landed');
    PERFORM winnow.add_rule(name || '.src', 10, 'loud', assign => 'name = upper(name)', filter => $q$id LIKE '%1'$q$);
    PERFORM winnow.add_rule(name || '.src', 20, 'junk', type => 'delete', filter => 'list[1] BETWEEN 700 AND 1300');
    EXECUTE replace(more, '@', name);
END $$;
CREATE FUNCTION both_ways(name text, columns text, more text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT unnest(ARRAY[format('CALL set_up(%L, %L, %L)', name || way, columns, more),
                        format('SET max_parallel_workers_per_gather = %s', workers), format('CALL winnow.run(%L)', name || way)])
    FROM (VALUES ('_alone', 0), ('_helped', 2)) AS ways (way, workers) $$;

-- All that a run leaves, with its target's name taken out.
CREATE FUNCTION result(name text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format($q$SELECT (to_jsonb(r) - 'seen')::text FROM %I AS r UNION ALL SELECT s::text FROM %I AS s$q$,
                                name, 'st_' || name || '_src');
    RETURN QUERY SELECT replace((row_number, original, transformed, reasons)::text, name, '') FROM winnow.rejects WHERE target = name;
    RETURN QUERY SELECT replace((row_number, severity, kind, value, message)::text, name, '') FROM winnow.findings WHERE target = name;
    RETURN QUERY SELECT t.outcome(r) FROM winnow.runs AS r WHERE scope = name;
    RETURN QUERY SELECT e.checksum FROM winnow._evidence AS e JOIN winnow.inputs USING (input_id) WHERE target = name;
END $$;
CREATE FUNCTION agree(name text, claim text) RETURNS text LANGUAGE sql
AS $$ SELECT bag_eq(format('SELECT result(%L)', name || '_helped'), format('SELECT result(%L)', name || '_alone'), claim) $$;

SELECT both_ways('typed', 'id integer PRIMARY KEY, name varchar(30) NOT NULL, pairs even, price numeric(9, 2) CHECK (price < 55),
                           day date, mood mood, code text, list bigint[], note text',
                 $$SELECT winnow.add_check('@', 'name', 'pattern', '^[0-9A-Ea-e]', severity => 'warning'),
                          winnow.add_check('@', 'day', 'expression', 'day > date ''2020-01-09''', name => 'late')$$) \gexec
SELECT agree('typed', 'types, domains, constraints and checks give the same');
SELECT ok(strategy LIKE 'workers (3)%' AND workers > 0, 'in workers') FROM winnow.inputs WHERE target = 'typed_helped';
SELECT cmp_ok((SELECT count(DISTINCT kind) FROM winnow.findings WHERE target = 'typed_helped'), '>=', 8::bigint, 'of many kinds');
SELECT is((SELECT count(*) FROM st_typed_helped_src AS s JOIN landed AS l USING (list) WHERE s.note = l.note), 5399::bigint,
          'the stage table has every row that was not deleted, long values too');
SELECT is((SELECT count(*) FROM (SELECT _row, lag(_row) OVER (ORDER BY ctid) FROM st_typed_helped_src) AS o WHERE lag > _row),
          0::bigint, 'in their order');
SELECT lives_ok($$UPDATE st_typed_helped_src SET note = '' WHERE _row % 2 = 0$$, 'and can be changed');

SELECT both_ways('mapped', 'code text NOT NULL, id integer, list integer[], spare text, twice integer GENERATED ALWAYS AS (id * 2) STORED',
                 $$SELECT winnow.map('@.src', 'code', value_map => 'codes'), winnow.map('@.src', 'list', 'array_append(list, 0)')$$) \gexec
SELECT agree('mapped', 'value maps, computed fields and generated columns give the same');
SELECT is((SELECT count(*) FROM winnow.findings WHERE target = 'mapped_helped' AND kind = 'unmapped'),
          (SELECT count(*) FROM landed WHERE code = 'zz' AND list[1] NOT BETWEEN 700 AND 1300), 'each unmapped value is found');

SELECT both_ways('skipped', 'id integer, name text', $$SELECT winnow.add_check('@', 'name', 'required', name => 'named')$$) \gexec
TRUNCATE skipped_helped;
CALL winnow.run('skipped_helped', skip_rules => '{named}');
SELECT is((SELECT count(*) FROM skipped_helped), 5399::bigint, 'a check that the run skips is skipped there too');

-- What depends on the session is judged as in this one.
SET app.floor = 3000;
SELECT both_ways('floored', $$id integer CHECK (id > current_setting('app.floor')::integer)$$, 'SELECT') \gexec
SELECT agree('floored', 'a constraint sees the session''s settings');
SELECT both_ways('filtered', 'id integer', $$SELECT winnow.add_check('@', 'id', 'expression', 'id::text < current_setting(''app.floor'')', name => 'low')$$) \gexec
SELECT agree('filtered', 'so does a check');
SELECT both_ways('defaulted', $$id integer, floor integer DEFAULT current_setting('app.floor')::integer CHECK (floor < id),
                                seen timestamptz NOT NULL DEFAULT now()$$, 'SELECT') \gexec
SELECT agree('defaulted', 'and a default');
SELECT is((SELECT min(id) || ' ' || count(DISTINCT seen) FROM defaulted_helped),
          (SELECT min(id::integer) || ' 1' FROM landed WHERE id::integer > 3000), 'which has one value');

CALL set_up('broken', 'id integer', $$SELECT winnow.add_check('@', 'id', 'expression', '1 / (id - 9) < 5', name => 'ratio')$$);
\set ON_ERROR_STOP off
\set VERBOSITY sqlstate
CALL winnow.run('broken');
\set ON_ERROR_STOP on
SELECT is((SELECT error FROM winnow.runs WHERE scope = 'broken'),
          'check "ratio" of source "broken.src" failed at row ' ||
          (SELECT number FROM (SELECT id, row_number() OVER () AS number FROM landed) AS l WHERE id = '9') || ': division by zero',
          'the error of a check there names it and its row');

SELECT * FROM finish();
