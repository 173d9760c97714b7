-- Rules and checks read and write text as their source spells it.
SELECT * FROM no_plan();

CREATE PROCEDURE german(name text, definition text, input text) LANGUAGE plpgsql AS $$
BEGIN
    CALL t.feed(name, definition, input, 'replace');
    PERFORM winnow.alter_source(name, 'src', options => '{"group_mark": ".", "date_order": "dmy"}');
END $$;

CREATE FUNCTION loaded(target text, fuse text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('winnow.fuse', fuse, true);
    RETURN t.run(target) || ' ' || t.rows(target);
END $$;

CALL german('blanked', 'id integer, price numeric, day date', $$('1', '7,25', '03/04/2031'), ('2', '2.500', NULL), ('3', 'ask', NULL)$$);
SELECT winnow.add_rule('blanked.src', 10, 'bad', assign => 'price = NULL', filter => 'winnow.try_cast(price, NULL::numeric) IS NULL'),
       winnow.add_rule('blanked.src', 20, 'half', assign => 'price = round(winnow.try_cast(price, NULL::numeric) / 2, 3)'),
       winnow.map('blanked.src', 'day', 'winnow.try_cast(day, NULL::date) + 1') \gset
SELECT is(loaded('blanked', fuse), 'succeeded: read 3, loaded 3 (1,3.625,2031-04-04) (2,1250.000,) (3,,)',
          'try_cast reads, and a rule writes, in the format of the source; fuse ' || fuse) FROM unnest('{on,off}'::text[]) AS fuse;
SELECT is(winnow.try_cast('2.500', NULL::numeric), 2.5, 'after a run, try_cast has the default format');

SET DateStyle = 'SQL, MDY';
CALL german('dated', 'day date', $$('x')$$);
SELECT winnow.add_rule('dated.src', 10, 'march', assign => 'day = make_date(2031, 3, 4)') \gset
RESET DateStyle;
SELECT is(loaded('dated', fuse), 'succeeded: read 1, loaded 1 (2031-03-04)', 'a date that a rule assigns keeps its month; fuse ' || fuse)
FROM unnest('{on,off}'::text[]) AS fuse;

CALL german('triggered', 'written text, parsed numeric', $$('2.500', NULL)$$);
CREATE FUNCTION parse() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN NEW.parsed := winnow.try_cast(NEW.written, NULL::numeric); RETURN NEW; END $$;
CREATE TRIGGER parse BEFORE INSERT ON triggered FOR EACH ROW EXECUTE FUNCTION parse();
SELECT is(loaded('triggered', 'on'), 'succeeded: read 1, loaded 1 (2.500,2.500)', 'the target''s trigger has the default format');

CALL t.inbox('priced', 'price numeric', columns => '{price}');
CREATE FUNCTION doubled(price text) RETURNS numeric LANGUAGE plpgsql AS $$ BEGIN RETURN 2 * winnow.try_cast(price, NULL::numeric); END $$;
SELECT winnow.add_rule('priced.file', 10, 'double', assign => 'price = doubled(price)'),
       t.send('priced', E'price\n1.250', '{"group_mark": "."}'), t.send('priced', E'price\n1.250') \gset
SELECT is(loaded('priced', 'on'), 'succeeded: read 2, loaded 2 (2.500) (2500)', 'each batch has its own format');

SELECT t.send('priced', E'price\n1.000\nask', '{"group_mark": "."}'), winnow.drop_rule('priced.file', 'double'), t.run('priced') \gset
SELECT winnow.fix('priced', '{"price": 1.125}', 'asked', 'true') \gset
SELECT is(t.outcome(winnow.reprocess('priced')), 'succeeded: read 1, loaded 1', 'a fix can be a JSON number');
SELECT is(t.rows('priced'), '(1.125) (2.500) (1000) (2500)', 'which keeps its value in its batch''s format');

SET min_parallel_table_scan_size = 0;
SET client_min_messages = error;
CALL t.inbox('large', 'id integer, price numeric', columns => '{id,price}');
SELECT winnow.add_rule('large.file', 10, 'price', assign => 'price = 1.125') \gset
SELECT winnow.add_batch('large.file', 'data', convert_to('id;price' || string_agg(E'\n' || n || ';', ''), 'UTF8'), options => '{"group_mark": "."}')
FROM generate_series(1, 30000) AS n \gset
CALL winnow.run('large');
SELECT is(t.rows('SELECT price, count(*) FROM large GROUP BY 1'), '(1.125,30000)', 'a second process has the batch''s format too');

SELECT * FROM finish();
