-- Text that SQL spelt is not read with the source's marks: it gives the right value, or is refused.
SELECT * FROM no_plan();
SET client_min_messages = error;

CREATE SEQUENCE case_number;
CREATE FUNCTION stripped(price text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN replace(price, ' EUR', ''); END $$;
CREATE FUNCTION eighth(price text) RETURNS text LANGUAGE plpgsql AS
$$ BEGIN RETURN round(winnow.try_cast(price, NULL::numeric) / 8, 3); END $$;

-- Makes a target with these rows and options, and returns its name.
CREATE FUNCTION make(input text, options jsonb = '{"group_mark": "."}', definition text = 'price numeric, note text')
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    name text := 'case' || nextval('case_number');
BEGIN
    CALL t.feed(name, definition, input, 'replace');
    PERFORM winnow.alter_target(name, max_rejects => '100%');
    PERFORM winnow.alter_source(name, 'src', options => options);
    RETURN name;
END $$;

-- The rows that load, or the error, which must be the same with winnow.fuse on and off.
CREATE FUNCTION result(target text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    fuse text;
    run record;
    results text[];
BEGIN
    FOREACH fuse IN ARRAY '{on,off}'::text[] LOOP
        PERFORM set_config('winnow.fuse', fuse, true);
        run := winnow.try_run(target);
        results := results || coalesce(substring(run.error, '\w+: the point in "[^"]*"'), run.error, t.rows(target));
    END LOOP;
    RETURN CASE WHEN results[1] = results[2] THEN results[1] ELSE results::text END;
END $$;

CREATE FUNCTION assigned(target text, assignment text) RETURNS text LANGUAGE sql AS $$
SELECT winnow.add_rule(target || '.src', 10, 'set', assign => assignment);
SELECT result(target)
$$;

CREATE FUNCTION mapped(target text, expression text, field text = 'price') RETURNS text LANGUAGE sql AS $$
SELECT winnow.map(target || '.src', field, expression);
SELECT result(target)
$$;

-- The same for a procedure, in whose statement %s is the stage table.
CREATE FUNCTION by_hand(target text, statement text, recon text = NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    name text := format('sr_%s_src_010_set_man', target);
BEGIN
    EXECUTE format('CREATE PROCEDURE %I() LANGUAGE sql AS %L', name, format(statement, format('st_%s_src', target)));
    PERFORM winnow.add_rule(target || '.src', 10, 'set', type => 'manual', procedure => name, recon => recon);
    RETURN result(target);
END $$;

\set eighth 'round(winnow.try_cast(price, NULL::numeric) / 8, 3)'
\set refused 'price: the point in "1.125"'

SELECT is(assigned(make($$('9', NULL), ('4', NULL), ('20.000', NULL), (NULL, NULL)$$), 'price = ' || :'eighth' || '::text'),
          '(0.500,) (1.125,) (2500.000,) (,)', 'a number that a rule casts to text keeps its value');
SELECT is(assigned(make($$('9', NULL)$$, '{"decimal_mark": ","}'), 'price = (' || :'eighth' || ')::float8::varchar'), '(1.125,)',
          'so does a float, under a decimal comma alone');
SELECT is(assigned(make($$('2.500', NULL)$$), 'price = round(winnow.try_cast(price, NULL::numeric) / 1000, 3)::text'), '(2.500,)',
          'even where its text is what the source had');
SELECT is(assigned(make($$('9', NULL)$$), 'note = 1.125::text'), '(9,1.125)', 'such text stays as it is for a text column');
SELECT is(assigned(make($$('9', NULL)$$, '{}'), $$price = concat($$ || :'eighth' || ')'), '(1.125,)', 'the default format has no doubts');

SELECT is(assigned(make($$('9', '{"p": 1125e-3}')$$), 'price = ' || expression), :'refused', 'a rule is refused for ' || expression)
FROM unnest(ARRAY['concat(' || :'eighth' || ')', $$'' || $$ || :'eighth', $$to_char(1.125, 'FM0.000')$$,
                  $$CASE WHEN note IS NULL THEN price ELSE $$ || :'eighth' || '::text END', $$note::jsonb ->> 'p'$$, $$note::jsonb -> 'p'$$,
                  $$(SELECT x::text FROM (VALUES (1.125)) AS v (x))$$, 'eighth(price)', $$replace('1,125', ',', '.')$$]) AS expression;
SELECT is(assigned(make($$('2.500 EUR', NULL), ('7,25 EUR', NULL)$$), 'price = ' || expression), '(7.25,) (2500,)',
          'the source''s own text keeps its marks through ' || expression)
FROM unnest(ARRAY[$$regexp_replace(price, '[^0-9.,]', '', 'g')$$, 'stripped(price)', $$replace(stripped(price), '.', '')$$,
                  $$CASE WHEN 1.5::text <> price THEN split_part(price, ' ', 1) END$$]) AS expression;

SELECT is(by_hand(make($$('9', NULL), ('1.125', NULL)$$), 'UPDATE %s SET price = ' || :'eighth' || ' WHERE _row = 1'), :'refused',
          'a procedure cannot put SQL''s number in a text column, though another row has that text');
SELECT is(by_hand(make($$('9', NULL)$$), 'INSERT INTO %s (price) VALUES (1.125)', 'adds'), :'refused', 'nor in a new row');
SELECT is(by_hand(make($$('2.500 EUR', NULL)$$), $$UPDATE %1$s SET price = stripped(price), note = 1.125;
                                                  INSERT INTO %1$s (price) SELECT price FROM %1$s$$, 'adds'),
          '(2500,1.125) (2500,)', 'it can keep and copy the source''s numbers');

SELECT is(mapped(make($$('9', NULL)$$), :'eighth' || '::text'), '(1.125,)', 'a number that a mapping casts to text keeps its value');
SELECT make($$('9', NULL), ('-', '7,5')$$) AS doubted \gset
SELECT is(mapped(:'doubted', 'coalesce(note, ' || :'eighth' || '::text)'), '(7.5,"7,5")', 'mixed text loads where it has one reading');
SELECT alike((SELECT message FROM winnow.findings WHERE run_id = t.last_run(:'doubted')), '%"1.125" has a point that its mapping may have written%',
             'and is rejected, with the cause, where it has two');
SELECT is(mapped(make($$('2.500', NULL)$$), '(SELECT 1.125::text)', 'note'), '(2500,1.125)', 'other fields are not in doubt for that');

SELECT alike(assigned(make($$('2.500', NULL)$$), 'price = ' || expression), '%casts text of source%ignores the source''s group_mark%',
             'SQL''s cast does not get the source''s number: ' || expression)
FROM unnest(ARRAY['price::numeric * 2', $$replace(price, ' EUR', '')::float8$$, 'CASE WHEN price::numeric > 9 THEN 1 ELSE 0 END']) AS expression;
SELECT alike(mapped(make($$('2.500', NULL)$$), 'price::numeric'), '%ignores the source''s group_mark%', 'nor does it in a mapping');
SELECT is(assigned(make($$('2.500,5', NULL)$$), $$price = replace(replace(price, '.', ''), ',', '.')::numeric * 2$$), '(5001.0,)',
          'but it gets text that the rule has respelt');
SELECT alike(assigned(make($$('03/04/2031')$$, '{"date_order": "dmy"}', 'day date'), 'day = day::date + 1'), '%ignores the source''s date_order%',
             'nor does it get a date whose day and month it would swap');
SELECT is(assigned(make($$('03/04/2031')$$, '{"date_order": "mdy"}', 'day date'), 'day = day::date + 1'), '(2031-03-05)', 'only one that it reads alike');
SELECT is(assigned(make($$('03/04/2031')$$, '{"date_order": "dmy"}', 'day date'), 'day = winnow.try_cast(day, NULL::date) + 1'), '(2031-04-04)',
          'try_cast is the cure');
SELECT alike(t.error($$SELECT assigned(make(NULL), 'price = price * 2')$$), '%text * integer%winnow.try_cast%', 'as it is for computing with text');

CREATE TABLE padded (price numeric);
CREATE TABLE padded_in AS SELECT '9'::char(8) AS price;
CALL t.register('padded', 'replace');
SELECT winnow.alter_source('padded', 'src', options => '{"group_mark": "."}') \gset
SELECT is(assigned('padded', 'price = 1.125'), '(1.125)', 'a number keeps its value in a stage column of type char');

SET DateStyle = 'SQL, MDY';
SELECT make($$('x')$$, '{"date_order": "dmy"}', 'day date') AS a, make($$('x')$$, '{"date_order": "dmy"}', 'day date') AS b,
       make($$('x')$$, '{"date_order": "dmy"}', 'day date') AS c \gset
SET DateStyle = 'German';
SELECT make($$('x')$$, '{"date_order": "mdy"}', 'day date') AS d \gset
SET DateStyle = 'ISO, MDY';
SELECT is(assigned(:'a', 'day = make_date(2031, 3, 4)::text'), '(2031-03-04)', 'a date that a rule casts to text keeps its month');
SELECT is(by_hand(:'b', 'UPDATE %s SET day = make_date(2031, 3, 4)'), '(2031-03-04)', 'so does one that a procedure assigns');
SELECT is(mapped(:'c', 'make_date(2031, 3, 4)::text', 'day'), '(2031-03-04)', 'and one that a mapping casts');
SELECT is(assigned(:'d', $$day = concat(make_date(2031, 3, 4))$$), '(2031-03-04)', 'and one in the German style');

SET min_parallel_table_scan_size = 0;
SELECT make(NULL) AS large \gset
SELECT format($$INSERT INTO %s_in SELECT '9' FROM generate_series(1, 60000)$$, :'large'), 'ANALYZE' \gexec
SELECT winnow.add_rule(:'large' || '.src', 10, 'set', assign => 'price = round(price::integer / 8.0, 3)::text') \gset
CALL winnow.run(:'large');
SELECT is(t.rows('SELECT price, count(*) FROM ' || :'large' || ' GROUP BY 1'), '(1.125,60000)', 'a large input gives the same');

SELECT * FROM finish();
