-- Uses each feature of 0.1.0 once, so that every table of that version has rows. Later versions must go on
-- accepting this file as it is. :folder is a folder on the server that holds a.csv.
SELECT winnow.add_plugin('ready', '{/bin/true}'), winnow.grant_plugin('ready', current_user::regrole),
       winnow.set_mail_command('{/bin/true}');

CREATE TABLE item (id integer PRIMARY KEY, kind text NOT NULL, cents integer);
CREATE TABLE item_in (id, kind, cents) AS
VALUES ('1', 'n ', '5'), ('2', 'b', 'six'), ('3', 'scrap', '7'), ('4', 'b', '0'), ('5', '?', '1'), ('x', 'n', '1');
CREATE TABLE scrap (LIKE item_in);
CREATE VIEW tv_item_010_priced_val AS SELECT FROM item WHERE cents < 0;
CREATE VIEW tv_item_dear_sel AS SELECT * FROM item WHERE cents > 100;

SELECT winnow.add_target('item', 'item', mode => 'merge', area => 'shop', totals => '{cents}');
SELECT winnow.add_source('item', 'old', origin => 'item_in');
SELECT winnow.add_value_map('kinds', '{"n": "nut", "b": "bolt"}');
SELECT winnow.map('item.old', 'kind', 'kind', value_map => 'kinds');
SELECT winnow.add_rule('item.old', 10, 'trim', assign => 'kind = btrim(kind)');
SELECT winnow.add_rule('item.old', 20, 'scrap', type => 'move', move_to => 'scrap', filter => $$kind = 'scrap'$$);
SELECT winnow.add_rule('item', 10, 'cents', assign => 'cents = cents * 100');
SELECT winnow.add_error_code('free', 'No price');
SELECT winnow.add_check('item', 'cents', 'minimum', '1', severity => 'warning', code => 'free');
SELECT winnow.add_audit('item.old', 'trimmed', rule => 'trim');
SELECT winnow.discover();
CALL winnow.run('shop');
SELECT winnow.fix('item', '{"cents": "6"}', 'spelt out', $$original ->> 'id' = '2'$$);
SELECT winnow.write_off('item', 'a test record', $$original ->> 'id' = 'x'$$);
SELECT winnow.reprocess('item');

CREATE TABLE sale (id integer PRIMARY KEY, item integer REFERENCES item);
SELECT winnow.add_target('sale', 'sale');
SELECT winnow.add_error_profile('kept');
SELECT winnow.add_source('sale', 'till', on_cancel => 'abort_after', max_cancels => 5, error_profile => 'kept');
SELECT winnow.add_batch('sale.till', 'monday.csv', E'id,item\n1,1\n2,9\n3\n', '{"shop": 7}');
SELECT winnow.collect('sale.till', :'folder', '*.csv', settle => '1 second');
SELECT winnow.add_batch('sale.till', 'wrong.csv', E'colour,size\nred,1\n');
CALL winnow.run('sale');
SELECT winnow.add_batch('sale.till', 'tuesday.csv', E'id,item\n20,1\n');

SELECT winnow.add_interface('night', business_role => 'sales'), winnow.add_contact('sales', 'sales@example.com');
SELECT winnow.add_event('night', 10, 'check', 'validate', 'item');
SELECT winnow.add_event('night', 20, 'look', 'review', settings => '{"pause": "always"}');
SELECT winnow.add_event('night', 30, 'load', 'run', 'sale');
CALL winnow.run('night');
SELECT winnow.add_interface('ping'), winnow.add_event('ping', 10, 'one', 'call', 'SELECT 1');
CALL winnow.run('ping', continue_on_error => false);
CALL winnow.run('ping', continue_on_error => false);
SELECT winnow.grant_duty('reviewer', 'pg_monitor');

CREATE TABLE tag (code text UNIQUE, n integer);
CREATE TABLE tag_in (code, n) AS VALUES (NULL, '1');
SELECT winnow.add_target('tag', 'tag'), winnow.add_source('tag', 'old', origin => 'tag_in'),
       winnow.add_rule('tag', 10, 'tens', assign => 'n = n * 10');
CALL winnow.run('tag');

INSERT INTO tag_in VALUES ('a', 'two');
CALL winnow.run('tag', dry_run => true);
UPDATE tag_in SET n = '2' WHERE code = 'a';
CALL winnow.run('tag');

SELECT winnow.add_rule('tag', 5, 'none', type => 'insert', assign => 'code = NULL, n = 7');
CALL winnow.run('tag');
