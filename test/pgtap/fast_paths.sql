-- The engine's short cuts give what plain SQL gives, and skip no check.
SELECT plan(24);
SELECT setseed(0.31);

-- Text functions inside a pass, on random strings, under each collation that the server has.
CREATE TABLE words AS
SELECT n, (SELECT coalesce(string_agg(substr($$  aAbBiIzZ09_%'.-()\@[`{éİß日$$, 1 + (random() * 27)::int, 1), ''), '')
           FROM generate_series(1, n % 13)) AS word
FROM generate_series(1, 2000) AS n;
CREATE TABLE formula AS
SELECT $f$concat_ws('|', lower(word), upper(word), initcap(word), btrim(word), ltrim(word), rtrim(word),
    btrim(word, 'aA '), ltrim(word, 'é '), rtrim(word, '9_'), translate(word, 'ab(a', 'Z9'), translate(word, 'é', 'e'),
    length(word), word = 'a', word <> ' ', word LIKE 'a%', word LIKE '%A', word LIKE '%', word LIKE '\%',
    word LIKE '%\%', word LIKE '_a%', word LIKE '%日', word LIKE '%a%', word LIKE '',
    regexp_replace(word, '[^0-9]', '', 'g'), regexp_replace(word, '\s+', '_', 'g'), regexp_replace(word, '\W', '\&', 'g'),
    regexp_replace(word, '[a-z.-]+', 'é', 'g'), regexp_replace(word, '[a-z]', '*', 'gi'), regexp_replace(word, '[a]|[9]', '', 'g'),
    regexp_replace(word, '[' || n % 10 || ']', '', 'g'), regexp_replace(word, '[\d%]+', '+', 'g'))$f$ AS sql;

CREATE FUNCTION differences(name text, collation_name text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    count bigint;
BEGIN
    EXECUTE format('CREATE TABLE %I (n integer, word text)', name);
    EXECUTE format('CREATE TABLE %I AS SELECT n, word COLLATE %I FROM words', name || '_in', collation_name);
    CALL t.register(name);
    PERFORM winnow.add_rule(name || '.src', 10, 'all', assign => 'word = ' || sql) FROM formula;
    PERFORM winnow.try_run(name);
    EXECUTE format('SELECT count(*) FROM (SELECT n, %s FROM %I EXCEPT TABLE %I) AS missing',
                   (SELECT sql FROM formula), name || '_in', name) INTO count;
    RETURN count;
END $$;

SELECT is(differences('by_default', 'default'), 0::bigint, 'text functions agree with SQL under the default collation');
SELECT is(differences('by_c', 'C'), 0::bigint, 'and under C');
SELECT CASE WHEN EXISTS (SELECT FROM pg_collation WHERE collname = icu.name)
            THEN is(differences(icu.target, icu.name), 0::bigint, 'and under ' || icu.name) ELSE skip('no ICU') END
FROM (VALUES ('by_english', 'en-x-icu'), ('by_turkish', 'tr-x-icu')) AS icu (target, name);
SELECT is((SELECT string_agg(DISTINCT runs_as, ',') FROM winnow.explain('by_default')), 'pass', 'they did run in a pass');

-- Rows that stream into an empty table.
CALL t.feed('twins', 'id serial PRIMARY KEY, code text UNIQUE, qty integer',
            $$('1', 'a', 'x'), ('1', 'b', '1'), ('01', 'c', '1'), ('2', 'b', '1'), ('2', 'c', '1'), ('2', 'd', 'x')$$);
SELECT is(t.run('twins'), 'partial: read 6, rejected 4, loaded 2', 'twins are found while streaming');
SELECT is(t.rows('twins'), '(1,b,1) (2,c,1)', 'of equal keys the first valid row loads');
SELECT is(t.findings('twins'), '1 type, 3 unique, 4 unique, 6 type, 6 unique', 'with all their findings');
SELECT is((SELECT reasons FROM winnow.rejects WHERE target = 'twins' AND row_number = 3), 'id: "1" is also in row 2',
          'a twin names the row that loaded');
SELECT is((SELECT original ->> 'id' FROM winnow.rejects WHERE target = 'twins' AND row_number = 3), '01',
          'and is kept as it was read');

CALL t.feed('many', 'id integer PRIMARY KEY');
INSERT INTO many_in SELECT n % 70000 FROM generate_series(1, 71000) AS n;
SET maintenance_work_mem = '1MB';
SELECT is(t.run('many'), 'partial: read 71000, rejected 1000, loaded 70000', 'twins are found past the memory for keys');
SELECT is((SELECT count(*) FROM winnow.rejects WHERE target = 'many'
           AND reasons = format('id: "%s" is also in row %s', row_number - 70000, row_number - 70000)), 1000::bigint,
          'and each names its first row');

-- So many keys that the sieve takes thousands of new ones for old ones.
CALL t.feed('crowded', 'id integer PRIMARY KEY, code integer UNIQUE');
INSERT INTO crowded_in SELECT n, CASE WHEN n % 1000 = 0 THEN n - 999 ELSE n END FROM generate_series(1, 250000) AS n;
SELECT is(t.run('crowded'), 'partial: read 250000, rejected 250, loaded 249750', 'a new key that seems old still loads');
SELECT is((SELECT count(*) FROM crowded WHERE id = code), 249750::bigint, 'and the first of twins is the one');

CREATE TABLE numbered (arrival serial, id integer PRIMARY KEY);
CREATE VIEW numbered_in AS SELECT id FROM crowded_in;
SELECT winnow.add_target('numbered', 'numbered'), winnow.add_source('numbered', 'src', origin => 'numbered_in') \g /dev/null
SELECT t.run('numbered') \g /dev/null
SELECT is((SELECT count(*) FROM numbered WHERE arrival = id), 250000::bigint, 'serial numbers follow the rows past the memory for keys');
RESET maintenance_work_mem;

CALL t.feed('surprise', 'id integer, code text, UNIQUE NULLS NOT DISTINCT (id, code)', $$('1', NULL), ('1', NULL), ('2', 'a')$$);
SELECT is(t.run('surprise'), 'partial: read 3, rejected 1, loaded 2', 'a streamed row that the table refuses is a reject');

CALL t.feed('vetted', 'id integer PRIMARY KEY, qty integer CHECK (qty > 0)', $$('1', '-1'), ('1', '2'), ('1', '3')$$);
CALL t.trigger('BEFORE INSERT', 'vetted', 'RETURN NEW;');
SELECT is(t.run('vetted') || ' ' || t.rows('vetted'), 'partial: read 3, rejected 2, loaded 1 (1,2)',
          'where the table refuses the first of some twins, the next one loads');
SELECT is(t.findings('vetted'), '1 expression, 3 unique', 'and the last is a repeat');

-- Foreign keys, of which each distinct value is checked once. The owner cannot look ahead here.
CREATE ROLE fast_paths_loader;
GRANT USAGE ON SCHEMA winnow TO fast_paths_loader;
GRANT CREATE ON SCHEMA public TO fast_paths_loader;
CREATE TABLE parent (a integer, b text, PRIMARY KEY (a, b));
INSERT INTO parent VALUES (1, 'x'), (2, 'y');
GRANT REFERENCES ON parent TO fast_paths_loader;
SET ROLE fast_paths_loader;
CALL t.feed('child', 'a integer, b text, FOREIGN KEY (a, b) REFERENCES parent',
            $$('1', 'x'), ('1', 'x'), ('1', 'y'), ('1', 'y'), ('2', 'y'), (NULL, 'z'), ('2', 'x')$$);
SELECT is(t.run('child'), 'partial: read 7, rejected 3, loaded 4', 'repeated values do not hide an orphan');
SELECT is(t.findings('child'), '3 references, 4 references, 7 references', 'each orphan is rejected');
RESET ROLE;
SELECT throws_ok('DELETE FROM parent WHERE a = 1', '23503', NULL, 'and the key still holds afterwards');

-- Emptying a table that refers to itself, without looking for the children of each row.
CALL t.feed('tree', 'id integer PRIMARY KEY, up integer REFERENCES tree', $$('1', NULL), ('2', '1')$$, mode => 'replace');
SELECT is(t.run('tree'), 'succeeded: read 2, loaded 2', 'a tree loads');
CALL t.refill('tree', $$('3', NULL), ('4', '3'), ('5', '1')$$);
SELECT is(t.run('tree'), 'partial: read 3, rejected 1, loaded 2', 'replacing it leaves no parent for a late child');
SELECT throws_ok('INSERT INTO tree VALUES (6, 1)', '23503', NULL, 'and its key is in force again');

SELECT * FROM finish();
