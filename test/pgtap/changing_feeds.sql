-- A feed whose columns change is logged once and told to the technical role; a snapshot may go back to older bytes.
SELECT no_plan();

CREATE VIEW changes AS
SELECT string_agg(substring(message FROM ' has .*'), '; ' ORDER BY log_id) AS told FROM winnow.log WHERE message LIKE 'the layout of%';
CREATE FUNCTION deliver(target text, content text, scope text = NULL) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM winnow.add_batch(target, 'feed.csv', convert_to(replace(content, ' ', E'\n'), 'UTF8'));
    RETURN (winnow.try_run(coalesce(scope, target))).status;
END $$;

CREATE TABLE shop (id integer PRIMARY KEY, name text);
SELECT FROM winnow.add_target('shop', 'shop', mode => 'merge');
SELECT FROM winnow.add_source('shop', 'vendor', columns => '{id,name,fax}', options => '{"extra_columns": "ignore"}');
SELECT FROM winnow.add_interface('night', business_role => 'sales', technical_role => 'ops');
SELECT FROM winnow.add_event('night', 10, 'load', 'run', 'shop');

SELECT is(deliver('shop', 'id,name,fax 1,a,x', 'night') || deliver('shop', 'FAX,Name,id x,b,2', 'night'), 'succeededsucceeded', 'two files have the same columns');
SELECT is((TABLE changes), NULL, 'their order and case are no change');
SELECT is(deliver('shop', 'id,name,city 3,c,Oslo', 'night') || deliver('shop', 'id,name,city 4,d,Oslo', 'night'), 'succeededsucceeded', 'two more have others');
SELECT is((TABLE changes), ' has gained "city", and has lost "FAX"', 'the change is logged once');
SELECT is((SELECT string_agg(concat_ws(' ', kind, role, body ~ 'has gained "city"'), ', ') FROM winnow.notifications), 'layout ops t',
          'and the technical role is told once');

CREATE TABLE item (id integer PRIMARY KEY, name text);
CREATE TABLE item_in (id, name, fax, telex) AS VALUES ('1', 'a', 'x', 'y');
SELECT FROM winnow.add_target('item', 'item', mode => 'merge');
SELECT FROM winnow.add_source('item', 'old', origin => 'item_in');
SELECT FROM winnow.map('item.old', 'telex');
SELECT FROM winnow.try_run('item');
ALTER TABLE item_in DROP fax, DROP telex;
SELECT is((SELECT status FROM winnow.try_run('item')), 'succeeded', 'an origin may lose columns that nothing uses');
SELECT FROM winnow.try_run('item');
SELECT alike((TABLE changes), '%"FAX";  has lost "fax", "telex"', 'which is logged once too');
SELECT lives_ok(replace(replace(regexp_replace(winnow.export('item'), '^.set .*$', '', 'n'), 'BEGIN;', ''), 'COMMIT;', ''), 'and its export still runs');
ALTER TABLE item_in DROP name;
SELECT matches((SELECT error FROM winnow.try_run('item')), 'has no column "name"', 'but not one that it loads');

CREATE TABLE price (id integer PRIMARY KEY, amount integer);
SELECT FROM winnow.add_target('price', 'price', mode => 'replace');
SELECT FROM winnow.add_source('price', 'vendor', columns => '{id,amount}');
SELECT FROM deliver('price', 'id,amount 1,10');
SELECT matches(t.error($$SELECT deliver('price', 'id,amount 1,10')$$), 'has been sent', 'the last snapshot again is a duplicate');
SELECT FROM deliver('price', 'id,amount 1,11');
SELECT is(deliver('price', 'id,amount 1,10'), 'succeeded', 'an older one again is an ordinary delivery');
SELECT is(t.rows('price'), '(1,10)', 'so a price can go back');
SELECT matches(t.error($$SELECT deliver('price', 'id,amount 1,10')$$), 'has been sent', 'and is then the last');

SELECT FROM winnow.add_batch('price', 'north.csv', E'id,amount\n1,12\n');
SELECT FROM winnow.add_batch('price', 'south.csv', E'id,amount\n2,20\n');
SELECT matches(t.error($$SELECT winnow.add_batch('price', 'north.csv', E'id,amount\n1,12\n')$$), 'has been sent', 'a part that is still pending is a duplicate');
SELECT FROM winnow.try_run('price');
SELECT FROM winnow.add_batch('price', 'south.csv', E'id,amount\n2,20\n', duplicates => 'skip');
SELECT FROM deliver('price', 'id,amount 1,13');
SELECT is(t.rows('price'), '(1,13) (2,20)', 'a part that has not changed since the last snapshot is part of the next');

SELECT matches(t.error($$SELECT deliver('shop', 'id,name,fax 1,a,x')$$), 'has been sent', 'in the mode merge, older bytes stay a duplicate');

SELECT * FROM finish();
