-- Fills the tables that 0.2.0 added. It runs after features_0.1.0.sql.
CREATE TABLE reading (id integer PRIMARY KEY, site text, value integer);
CREATE TABLE reading_in (id, site, value) AS VALUES ('1', 'north', '5'), ('2', NULL, 'six');
SELECT winnow.add_target('reading', 'reading', exclusive => true, totals => '{value}'), winnow.add_source('reading', 'old', origin => 'reading_in', key => '{id}');
SELECT winnow.add_rule('reading.old', 10, 'site', assign => 'site = (SELECT max(site) FROM st_reading_old)');
CALL winnow.run('reading');
SELECT winnow.expect_total(max(run_id), 'reading', 'value', 5) FROM winnow.runs;

CREATE TABLE person (id integer PRIMARY KEY, email text);
SELECT winnow.add_target('person', 'person', prefer => 'id'), winnow.add_match('person', 'same_mail', same => '{lower(email)}');

CREATE TABLE click (seq integer);
CREATE TABLE click_log (seq) AS VALUES (1), (2);
SELECT winnow.add_target('click', 'click', mode => 'append'), winnow.add_source('click', 'log', origin => 'click_log', watermark => 'seq');
CALL winnow.run('click');
