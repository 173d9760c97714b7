-- In merge mode a check sees a column that no field fills as the merge will leave it.
SELECT * FROM no_plan();
SET client_min_messages = error;

CREATE TABLE shop (code text PRIMARY KEY);
INSERT INTO shop VALUES ('main'), ('side');
CREATE TABLE item (id integer PRIMARY KEY, price numeric, sku text, cap numeric DEFAULT 10, shop text DEFAULT 'main', owner text,
                   spare numeric GENERATED ALWAYS AS (cap - price) STORED, token uuid DEFAULT gen_random_uuid());
INSERT INTO item VALUES (1, 1, 'a', 100, 'side', 'Ann'), (2, 1, 'b', 5, 'gone', NULL), (9, 1, 'z', 10, 'side', 'x');
CREATE TABLE item_in (id text, price text, sku text);
CALL t.refill('item', $$('1', '50', 'z'), ('2', '7', 'b'), ('3', '7', 'z'), ('4', '11', 'c')$$);
CALL t.register('item', 'merge');

-- The findings of a dry run with this check alone.
CREATE FUNCTION found_by(path text, kind text, value text = NULL, filter text = NULL) RETURNS text LANGUAGE sql AS $$
SELECT winnow.add_check('item', path, kind, value, filter => filter, name => 'it');
SELECT winnow.try_run('item', dry_run => true);
SELECT t.findings('item')
$$;

SELECT is(found_by('price', 'expression', 'price <= cap'), '2 expression, 4 expression', 'an old row has its own value, and a new one the default');
SELECT is(found_by('cap', 'minimum', '10'), '2 minimum', 'a bound judges those');
SELECT is(found_by('owner', 'required'), '2 required, 3 required, 4 required', 'a required value may be one that the table has');
SELECT is(found_by('owner', 'pattern', '^x'), '', 'a pattern passes over a column to which nothing is brought');
SELECT is(found_by('spare', 'minimum', '0'), '2 minimum, 4 minimum', 'a generated column is made of the new values and the old');
SELECT is(found_by('shop, sku', 'unique'), '1 unique', 'a unique key can have such a column');
SELECT is(found_by('shop', 'references', 'shop'), '2 references', 'so can a reference');
SELECT is(found_by('price', 'maximum', '8', filter => $$shop = 'main'$$), '4 maximum', 'and a filter');
SELECT matches(t.error($$SELECT found_by('price', 'expression', 'token IS NOT NULL')$$), 'column "token".*its default varies',
               'a volatile default cannot be known, and the refusal says so');

INSERT INTO item (id, price, cap) SELECT n, 0, n FROM generate_series(10, 1009) AS n;
TRUNCATE item_in;
INSERT INTO item_in SELECT n, 500 FROM generate_series(10, 1009) AS n;
SELECT winnow.add_check('item', 'price', 'expression', 'price <= cap', name => 'it') \gset
SELECT is(t.run('item'), 'partial: read 1000, rejected 490, loaded 510', 'each of many rows meets its own value');
SELECT is(t.rows('SELECT min(cap), max(cap) FROM item WHERE price = 500'), '(500,1009)', 'which the merge leaves as it was');

CREATE TABLE rate (region text UNIQUE NULLS NOT DISTINCT, price numeric, cap numeric DEFAULT 10);
INSERT INTO rate VALUES (NULL, 1, 100);
CREATE TABLE rate_in AS SELECT NULL AS region, '50' AS price;
CALL t.register('rate', 'merge');
SELECT winnow.add_check('rate', 'price', 'expression', 'price <= cap', name => 'it') \gset
SELECT is(t.run('rate') || ' ' || t.rows('rate'), 'succeeded: read 1, loaded 1 (,50,100)', 'a null finds its row where the key takes nulls for equal');

SELECT * FROM finish();
