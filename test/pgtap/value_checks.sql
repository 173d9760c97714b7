-- Values and the checks on one row, in a run.
SELECT no_plan();

CREATE FUNCTION messages(of_target text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    run bigint := (winnow.try_run(of_target)).run_id;
BEGIN
    RETURN ARRAY(SELECT message FROM winnow.findings WHERE run_id = run ORDER BY row_number, message COLLATE "C");
END $$;

CALL t.feed('cut', 'name varchar(3), price numeric(5, 2), n smallint, day date, at timestamp',
            $$('abcdef', NULL, NULL, NULL, NULL), (NULL, '1.005', NULL, NULL, NULL), (NULL, NULL, '1.5', NULL, NULL),
              (NULL, NULL, '99999', NULL, NULL), (NULL, '7,25', NULL, NULL, NULL), (NULL, NULL, NULL, '03/04/2031', NULL),
              (NULL, NULL, NULL, 'today', NULL), (NULL, NULL, NULL, '2031-02-30', NULL), (NULL, NULL, NULL, NULL, '2031-03-04 10:00+02'),
              ('', ' 1.50 ', '12.0', '25/03/2031', ' ')$$);
SELECT is(messages('cut'), ARRAY[
    'name: 6 characters, but cut.name holds at most 3',
    'price: "1.005" has 3 decimal places, but cut.price holds at most 2; round it in a rule',
    'n: "1.5" has 1 decimal place, but cut.n holds whole numbers; round it in a rule',
    'n: "99999" is out of range for cut.n, which is of type smallint',
    'price: "7,25" is not a number as this source writes them; set decimal_mark "," on the source',
    'day: "03/04/2031" could be 3 April or 4 March; set date_order on the source',
    'day: "today" is not a date; write it like 2031-03-25',
    'day: "2031-02-30" is not a day of the calendar',
    'at: "2031-03-04 10:00+02" has a time zone, which cut.at cannot hold; use a column with a time zone, or AT TIME ZONE in a rule'],
    'a value that would change is rejected with its reason and cure');
SELECT is(t.findings('cut'), '1 max_length, 2 precision, 3 precision, 4 type, 5 type, 6 type, 7 type, 8 type, 9 type', 'and its kind');
SELECT is(t.rows('cut'), '("",1.50,12,2031-03-25,)', 'what loses nothing loads');

CALL t.feed('sheet', 'n numeric, day date', $$('€5', NULL), ('１２', NULL), (NULL, '47932')$$);
SELECT matches(array_to_string(messages('sheet'), ' | '), 'currency.* \| .*NFKC.* \| .*day number',
               'what spreadsheets write for numbers and dates is told with its cause');

CALL t.feed('code', 'v text', $$('00420'), ('1e3'), ('+5')$$);
SELECT winnow.add_check('code', 'v', 'type', 'number') \gset
CALL winnow.run('code');
SELECT is((SELECT array_agg(v ORDER BY v COLLATE "C") FROM code), '{+5,00420,1e3}', 'text that looks numeric stays as it is');

CALL t.feed('euro', 'n numeric', $$('7,25'), ('2.500'), ('2.500,75'), ('25.00')$$, 'replace');
SELECT winnow.alter_target('euro', max_rejects => '100%') \gset
SELECT winnow.alter_source('euro', 'src', options => '{"decimal_mark": ","}') \gset
CALL winnow.run('euro');
SELECT is(t.rows('euro'), '(7.25)', 'with a decimal comma, a point is no mark');
SELECT winnow.alter_source('euro', 'src', options => '{"decimal_mark": ",", "group_mark": "."}'), winnow.add_check('euro', 'n', 'maximum', '2500.75') \gset
CALL winnow.run('euro');
SELECT is(t.rows('euro'), '(7.25) (2500) (2500.75)', 'until it groups threes; a bound keeps its point');

CALL t.feed('abroad', 'day date, at timestamptz', $$('03/04/2031', '03/04/2031 12:00'), ('04/25/2031', NULL)$$);
SELECT winnow.alter_source('abroad', 'src', options => '{"date_order": "dmy", "time_zone": "Asia/Tokyo"}') \gset
SELECT is(messages('abroad'), ARRAY['day: "04/25/2031" has no month where the source''s date_order, dmy, puts it'], 'date_order is never overruled');
SELECT is((SELECT count(*) FROM abroad WHERE day = '2031-04-03' AND at = '2031-04-03 03:00Z'), 1::bigint, 'date_order and time_zone are used');
SELECT throws_ok(format($$SELECT winnow.alter_source('abroad', 'src', options => %L)$$, options), '22023', NULL, 'refused: ' || options)
FROM unnest(ARRAY['{"date_order": "ymd"}', '{"time_zone": "Mars/Base"}', '{"time_zone": "+02"}', '{"decimal_mark": ";"}',
                  '{"decimal_mark": ",", "group_mark": ","}', '{"group_mark": 1}']) AS options;

CREATE TABLE typed (f float8, n numeric(3, 1), day date, words text[], label varchar(4));
CREATE TABLE typed_in (f float8, n float8, day timestamp, words integer[], label boolean);
INSERT INTO typed_in VALUES ('NaN', NULL, NULL, NULL, NULL), (NULL, 0.25, NULL, NULL, NULL), (NULL, NULL, '2031-03-04 10:00', NULL, NULL),
                            (NULL, NULL, NULL, NULL, false), (0.1, 0.1, 'infinity', '{1,2}', true);
CALL t.register('typed');
CALL winnow.run('typed');
SELECT is(t.findings('typed') || ' ' || t.rows('typed'), '1 type, 2 precision, 3 precision, 4 max_length (0.1,0.1,infinity,"{1,2}",true)',
          'typed values are held to the same');

CALL t.feed('ranked', 'v text, w text', $$('9', 'ab'), ('10', 'ab'), ('abc', 'abcd'), ('NaN', 'äöü')$$);
SELECT winnow.add_check('ranked', 'v', 'minimum', '10'), winnow.add_check('ranked', 'w', 'max_length', '3') \gset
CALL winnow.run('ranked');
SELECT is(t.findings('ranked'), '1 minimum, 3 max_length, 3 minimum, 4 minimum', 'text is compared as a number, and other checks still report');

CALL t.feed('once', 'n integer NOT NULL CHECK (n > 0), s varchar(2)');
ALTER TABLE once ADD share integer GENERATED ALWAYS AS (100 / (n - 7)) STORED;
CALL t.refill('once', $$('x', NULL), (' ', NULL), ('1', 'abc'), ('7', NULL)$$);
SELECT winnow.add_check('once', 'n', kind, value, code => 'N')
FROM (VALUES ('required', NULL), ('type', 'integer'), ('minimum', '0'), ('enum', '[1, 7]')) AS c (kind, value) \g /dev/null
SELECT winnow.add_check('once', 's', 'max_length', '2', severity => 'warning'), winnow.add_check('once', 's', 'pattern', '^z'),
       winnow.add_check('once', NULL, 'expression', 'n IS NOT NULL OR _row = 2', name => 'any') \gset
CALL winnow.run('once');
SELECT is(t.rows($$SELECT row_number, kind, severity::text, code FROM winnow.findings WHERE target = 'once'$$),
          '(1,type,error,N) (2,required,error,N) (3,max_length,error,) (3,pattern,error,) (4,expression,error,)',
          'each fault has one finding, with the code of a check that repeats the target''s');

CREATE DOMAIN odd AS integer CHECK (VALUE % 2 = 1) CHECK (VALUE > 0);
CALL t.feed('odds', 'n odd', '(-2), (1)');
CALL winnow.run('odds');
SELECT is(t.findings('odds'), '1 expression, 1 expression', 'every constraint of a domain that a value fails is told');

CALL t.feed('doc', 'id integer, body jsonb, raw text', $$(1, '{"q": [1, -1, -2]}', '{"a": 1}'), (2, '{"q": [0]}', '{}'), (3, '{', '{'), (4, NULL, '{"a": 1}')$$);
SELECT winnow.add_check('doc', 'body$.q[*]', 'minimum', '0', label => 'Quantity'), winnow.add_check('doc', 'raw$.a', 'required') \gset
SELECT is(messages('doc'), ARRAY[
    'Quantity (body$.q[1]): -1 is below the minimum, 0', 'Quantity (body$.q[2]): -2 is below the minimum, 0',
    'raw: Path not found: $.a, Source path: $.a, Constraint: Required=true',
    'body: "{" is not a valid jsonb (The input string ended unexpectedly.)', 'raw: "{" is not a valid jsonb (The input string ended unexpectedly.)'],
    'each element of a document is checked, in a jsonb or a text column');
SELECT is(t.rows('SELECT id FROM doc'), '(4)', 'and valid documents load');

CALL t.feed('span', 'lo integer, hi integer, zip integer', $$('9', '10', '01234'), ('10', '9', '01234'), ('1', '2', '1234'), (NULL, '1', '01234')$$,
            'replace');
SELECT winnow.add_check('span', NULL, 'expression', $$lo <= hi AND zip ~ '^0'$$, name => 'ordered', message => '{lo} to {hi} in {zip}') \gset
SELECT is(messages('span'), '{10 to 9 in 01234, 1 to 2 in 1234}', 'an expression sees typed values where it can, and its message quotes the row');

SELECT winnow.add_check('span', NULL, 'expression', $$to_jsonb(span) -> 'lo' <> '9'$$, name => 'whole') \gset
SELECT is((messages('span'))[1], $$whole: to_jsonb(span) -> 'lo' <> '9' is false for lo = "9", hi = "10", zip = "01234", _row = "1"$$,
          'the target''s name stands for the whole row');

CREATE TABLE limits AS SELECT n AS id, n % 10 AS most FROM generate_series(1, 1000) AS n;
CREATE FUNCTION most_of(wanted integer) RETURNS integer LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT most FROM limits WHERE id = wanted); END';
CALL t.feed('spent', 'id integer, amount integer', mode => 'replace');
INSERT INTO spent_in SELECT n, 5 FROM generate_series(1, 1010) AS n;
SELECT winnow.add_check('spent', 'id', 'expression', 'id IN (SELECT id FROM limits)', name => 'known'),
       winnow.add_check('spent', 'amount', 'expression', 'amount <= most_of(id)', name => 'within',
                        filter => 'EXISTS (SELECT FROM limits WHERE limits.id = spent.id AND id <= 600)') \gset
SELECT is(t.run('spent'), 'partial: read 1010, rejected 310, loaded 700', 'checks and filters look other tables up');
SELECT is(t.rows($$SELECT name, rows FROM winnow.checks WHERE target = 'spent'$$), '(known,10) (within,300)', 'winnow.checks has the last run''s findings');

CREATE TABLE notes (n integer);
CREATE TEMP TABLE jottings (n integer);
CREATE FUNCTION writes(relation text) RETURNS boolean LANGUAGE plpgsql AS $$BEGIN EXECUTE 'INSERT INTO ' || relation || ' VALUES (1)'; RETURN true; END$$;
CALL t.feed('broken', 'n integer, s text', $$(1, 'a'), (0, repeat('a', 40) || '!')$$);
CREATE FUNCTION failure(kind text, value text, time_limit interval DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
    SELECT winnow.add_check('broken', 's', kind, value, name => 'bad', time_limit => time_limit);
    SELECT t.failure('broken');
$$;
SET client_min_messages = warning;
SELECT matches(failure('expression', '1 / n > 0'), '^failed: .*"bad".* row 2.*division by zero', 'a check that throws fails the run, at its row');
SELECT matches(failure('pattern', '^(a+)+$'), '^failed: .*"bad".* row 2.*too much work', 'so does a runaway pattern');
SELECT matches(failure('expression', $$writes('notes')$$), '^failed: .*"bad".*read-only', 'and one that writes');
SELECT matches(failure('expression', $$writes('jottings')$$), '^failed: .*"bad".*writes', 'be it to a temporary table');
SELECT matches(failure('expression', $$pg_sleep(60)::text = ''$$, '50 ms'), '^failed: .*"bad".*time limit', 'and one that passes its time limit');
SELECT failure('expression', 'n = 0 AND 1 / n IN (TABLE notes)') \gset
DROP TABLE notes;
SELECT matches(t.failure('broken'), '^failed: .*"bad".*notes', 'and one whose table is gone');
SELECT is(t.rows('broken') || t.rows('jottings'), '', 'none of them saved anything');

SELECT winnow.alter_check('broken', 'bad', kind => 'max_length', value => '5', code => 'LONG') \gset
SELECT is(t.run('broken'), 'partial: read 2, rejected 1, loaded 1', 'alter_check changes the next run');
SELECT winnow.alter_check('broken', 'bad', reset => '{code}') \gset
SELECT is(t.rows($$SELECT path, kind, value, code FROM winnow.checks WHERE target = 'broken'$$), '(s,max_length,5,)', 'and keeps what it is not given');
SELECT winnow.drop_check('broken', 'bad') \gset
SELECT throws_like($$SELECT winnow.drop_check('broken', 'bad')$$, '%does not exist', 'drop_check removes it');

SELECT throws_like(format($$SELECT winnow.add_check('broken', %s)$$, arguments), problem, 'refused at registration: ' || problem)
FROM (VALUES ($$'s', 'regex', 'a'$$, '%unknown kind "regex"'), ($$'s', 'pattern', '('$$, '%bad pattern at position 1%'),
             ($$'s$.a[x]', 'required'$$, '%bad path at position 6%'), ($$'n', 'minimum', 'ten'$$, '%bad bound%'),
             ($$'n', 'expression', 'n > 0'$$, '%has no name'), ($$'n', 'expression', 'n + 1', name => 'x'$$, '%must be type boolean%'),
             ($$'n', 'expression', 'sum(n) > 0', name => 'x'$$, '%cannot be an aggregate%'),
             ($$'n', 'required', message => '{nope}'$$, '%quotes "nope"%')) AS bad (arguments, problem);

CALL t.feed('renamed', 'a integer, b integer', '(9, 10)');
SELECT winnow.add_check('renamed', NULL, 'expression', 'a < b', name => 'ordered') \gset
ALTER TABLE renamed RENAME b TO c;
SELECT matches(t.failure('renamed'), '^failed: .*"ordered".*"b"', 'a checked column that is renamed is an error, though a field still has its name');

CREATE TABLE patched (id integer PRIMARY KEY, email text);
CREATE TABLE patched_in AS SELECT '1' AS id, 'nonsense' AS mail;
CALL t.register('patched', 'merge');
SELECT winnow.add_check('patched', 'email', 'unique'), winnow.add_check('patched', 'email', 'pattern', '@') \gset
SELECT is(t.run('patched'), 'succeeded: read 1, loaded 1', 'checks pass a column that the source leaves empty');
SELECT winnow.map('patched.src', 'email', 'mail') \gset
SELECT is(t.run('patched'), 'partial: read 1, rejected 1', 'and judge it once a field fills it');

CREATE TABLE early (n integer);
CREATE TABLE early_in (n, extra) AS VALUES ('1', 'x'), ('2', NULL);
SET client_min_messages = error;
SELECT winnow.add_target('early', 'early'), winnow.add_check('early', 'extra', 'required'), winnow.add_source('early', 'src', origin => 'early_in') \gset
SELECT is(t.run('early'), 'partial: read 2, rejected 1, loaded 1', 'a check may come before its source, and judge a field that fills no column');

SELECT finish();
