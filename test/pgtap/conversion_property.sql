-- Random values, converted by us and by the server's own casts.
SELECT no_plan();
SELECT setseed(0.31) \g /dev/null

CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text
RETURN choices[1 + floor(random() * cardinality(choices))];

CREATE FUNCTION digits(most integer) RETURNS text
RETURN (SELECT coalesce(string_agg(pick('0', '0', '0', '1', '5', '7', '9', '9'), ''), '')
        FROM generate_series(1, floor(random() * (most + 1))::integer));

CREATE FUNCTION server_cast(input text, like_this anyelement, type text) RETURNS anyelement LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT %L::%s', input, type) INTO like_this;
    RETURN like_this;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $$;

CREATE TABLE number AS
SELECT input, server_cast(input, NULL::numeric, 'numeric') AS exact
FROM (SELECT pick('', '', '-', '+', ' ') || digits(pick('2', '5', '20', '300')::integer) || pick('', '.', '.', '.')
             || digits(pick('0', '3', '3', '80')::integer) || pick('', '', '', '', ' ', 'e2', 'E-3', 'e+40', 'e-310', 'e', 'x') AS input
      FROM generate_series(1, 4000)) AS drawn;

SELECT cmp_ok(count(exact), '>', 2000::bigint, 'most of the texts are numbers') FROM number;
SELECT is_empty($$SELECT input FROM number WHERE numeric_send(winnow.try_cast(input, NULL::numeric)) IS DISTINCT FROM numeric_send(exact)$$,
                'numeric has the digits, weight and scale that the server gives it');
SELECT is_empty($$SELECT input FROM number WHERE NOT ROW(winnow.try_cast(input, NULL::numeric))::record *= ROW(exact)::record$$,
                'and the same bytes');
SELECT is_empty(format($$SELECT input FROM number WHERE winnow.try_cast(input, NULL::%1$s)::text IS DISTINCT FROM
                         (SELECT kept::text FROM server_cast(trim_scale(exact)::text, NULL::%1$s, %1$L) AS kept
                          WHERE kept = exact AND (%1$L ~ '^numeric' OR input !~ '^\s*[+-]?[1-9]\d{0,2}\.000\s*$'))$$, type),
                type || ' takes just the numbers that the server''s cast keeps unchanged')
FROM unnest('{smallint, integer, bigint, "numeric(5,2)", "numeric(3,-1)", "numeric(2,4)", "numeric(30,10)"}'::text[]) AS type;
SELECT is_empty(format($$SELECT input FROM number WHERE winnow.try_cast(input, NULL::%1$s)
                                                        IS DISTINCT FROM server_cast(input, NULL::%1$s, %1$L)
                         AND NOT (exact = trunc(exact) AND input !~* 'e' AND winnow.try_cast(input, NULL::%1$s) IS NULL
                                  AND server_cast(input, NULL::%1$s, %1$L)::text::numeric <> exact)$$, type),
                type || ' rounds as the server does, but no whole number')
FROM unnest('{real, float8}'::text[]) AS type;

SELECT is((SELECT failed FROM winnow.check_table('number', jsonb_build_array(jsonb_build_object('path', path, 'kind', 'minimum', 'value', bound)))),
          (SELECT count(*) FROM number WHERE exact < bound OR (exact IS NULL AND path = 'input')),
          format('%s is compared exactly with %s', path, left(bound::text, 20)))
FROM unnest('{input, exact}'::text[]) AS path,
     (SELECT exact FROM number WHERE exact IS NOT NULL ORDER BY md5(input) LIMIT 8) AS bounds (bound);

SET TimeZone = 'America/Sao_Paulo';
CREATE TABLE moment AS
SELECT timestamptz '1890-01-01 00:00Z' + random() * interval '200 years' AS instant FROM generate_series(1, 3000);

SELECT is_empty($$SELECT instant FROM moment WHERE winnow.try_cast(instant::text, instant) IS DISTINCT FROM instant
                                                OR winnow.try_cast(to_json(instant) #>> '{}', instant) IS DISTINCT FROM instant$$,
                'what the server writes for a timestamptz reads back');
SELECT is_empty($$SELECT instant FROM moment, CAST(instant AS timestamp) AS local
                  WHERE winnow.try_cast(local::text, instant) IS DISTINCT FROM
                        CASE WHEN local NOT IN ((instant + interval '1 hour')::timestamp, (instant - interval '1 hour')::timestamp)
                             THEN instant END$$,
                'a local time gets its zone''s offset, unless it came twice');
SELECT is_empty(format($$SELECT instant FROM moment WHERE winnow.try_cast(to_char(instant, %L), NULL::date) IS DISTINCT FROM instant::date$$, spelling),
                'dates spelt ' || spelling)
FROM unnest('{YYYY-MM-DD, YYYYMMDD, YYYY/FMMM/FMDD, DD Mon YYYY, "FMMonth FMDDth, YYYY", DD-MON-YYYY, "Dy, DD Mon YYYY"}'::text[]) AS spelling;
SELECT is_empty(format($$SELECT day FROM moment, CAST(instant AS date) AS day
                         WHERE winnow.try_cast(to_char(day, %L), day) IS DISTINCT FROM
                               CASE WHEN extract(day FROM day) > 12 OR extract(day FROM day) = extract(month FROM day) THEN day END$$, spelling),
                'dates spelt ' || spelling || ' are read just where day and month cannot be swapped')
FROM unnest('{DD/MM/YYYY, MM/DD/YYYY, FMDD.FMMM.YYYY}'::text[]) AS spelling;

CREATE TABLE scrap AS
SELECT pick('2031', '2000', '1900', '0001', '12345') || '-' || pick('01', '02', '2', '12', '13', '00') || '-'
       || pick('01', '28', '29', '30', '31', '32', '00') || pick('', '', ' ', 'T', ' 0', ' 1', 'T2') || pick('', '0:00', '3:59:59', '4:00:00', '9:60')
       || pick('', '', '.5', '.000001', ' PM', '+01', '-03:30', 'Z', '+16') AS input
FROM generate_series(1, 4000);
SELECT is_empty($$SELECT input FROM scrap WHERE winnow.try_cast(input, NULL::timestamptz) IS NOT NULL
                  AND winnow.try_cast(input, NULL::timestamptz) IS DISTINCT FROM
                      server_cast(replace(input, ' 1 PM', ' 1:00 PM'), NULL::timestamptz, 'timestamptz')$$,
                'whatever we take of scraps of ISO timestamps, the server reads the same');
SELECT cmp_ok(count(winnow.try_cast(input, NULL::timestamptz)), '>', 100::bigint, 'and we take some') FROM scrap;

SELECT finish();
