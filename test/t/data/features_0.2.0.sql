-- Fills the tables that 0.2.0 added. It runs after features_0.1.0.sql.
CREATE TABLE reading (id integer PRIMARY KEY, site text, value integer);
CREATE TABLE reading_in (id, site, value) AS VALUES ('1', 'north', '5'), ('2', NULL, 'six');
SELECT winnow.add_target('reading', 'reading', exclusive => true, totals => '{value}'), winnow.add_source('reading', 'old', origin => 'reading_in', key => '{id}');
SELECT winnow.add_rule('reading.old', 10, 'site', assign => 'site = (SELECT max(site) FROM st_reading_old)');
CALL winnow.run('reading');
SELECT winnow.expect_total(max(run_id), 'reading', 'value', 5) FROM winnow.runs;

CREATE TABLE person (id integer PRIMARY KEY, email text);
SELECT winnow.add_target('person', 'person', prefer => 'id'), winnow.add_match('person', 'same_mail', same => '{lower(email)}');
CREATE TABLE old_person (id, email) AS VALUES (1, 'a@example.org'), (2, 'A@example.org'), (3, 'a@EXAMPLE.org');
SELECT winnow.add_source('person', 'old', origin => 'old_person');
SELECT winnow.keep_apart('person.old', '3', 'a twin');
CALL winnow.run('person');

CREATE TABLE click (seq integer);
CREATE TABLE click_log (seq) AS VALUES (1), (2);
SELECT winnow.add_target('click', 'click', mode => 'append'), winnow.add_source('click', 'log', origin => 'click_log', watermark => 'seq');
CALL winnow.run('click');

CREATE TABLE party (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text, changed timestamptz);
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.changed := clock_timestamp(); RETURN NEW; END$$;
CREATE TRIGGER stamp BEFORE UPDATE ON party FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE TABLE party_in (no, name) AS VALUES ('C1', 'Ann');
SELECT winnow.add_target('party', 'party', mode => 'merge'), winnow.add_source('party', 'crm', origin => 'party_in', key => '{no}');
CALL winnow.run('party');
UPDATE party_in SET name = 'Anne';
SELECT winnow.undo(run_id) FROM winnow.try_run('party');

-- A child of a source, with a reject.
CREATE TABLE basket (no integer PRIMARY KEY);
CREATE TABLE basket_item (no integer, qty integer);
CREATE TABLE old_basket (no, items) AS VALUES ('1', '[{"qty": 2}, {"qty": "some"}]');
SELECT winnow.add_target('basket', 'basket', area => 'baskets'), winnow.add_source('basket', 'old', origin => 'old_basket'),
       winnow.add_target('basket_item', 'basket_item', area => 'baskets'),
       winnow.add_source('basket_item', 'old', from_source => 'basket.old', columns => '{no,qty}', options => '{"records": "items"}');
CALL winnow.run('baskets');
