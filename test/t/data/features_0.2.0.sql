-- Fills the tables that 0.2.0 added. It runs after features_0.1.0.sql.
CREATE TABLE reading (id integer PRIMARY KEY, site text, value integer);
CREATE TABLE reading_in (id, site, value) AS VALUES ('1', 'north', '5'), ('2', NULL, 'six');
SELECT winnow.add_target('reading', 'reading', exclusive => true), winnow.add_source('reading', 'old', origin => 'reading_in');
SELECT winnow.add_rule('reading.old', 10, 'site', assign => 'site = (SELECT max(site) FROM st_reading_old)');
CALL winnow.run('reading');

CREATE TABLE person (id integer PRIMARY KEY, email text);
SELECT winnow.add_target('person', 'person', prefer => 'id'), winnow.add_match('person', 'same_mail', same => '{lower(email)}');
