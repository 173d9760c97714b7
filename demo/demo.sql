-- A lending library moves its members and loans out of an old system. All the data is made up.
-- In an empty database, from this folder: psql -X -f demo.sql
\set ON_ERROR_STOP on
\pset footer off
CREATE EXTENSION pg_winnow;

-- The new tables. Their types and constraints are the first list of checks.
CREATE TYPE plan AS ENUM ('adult', 'child', 'senior');
CREATE TABLE member (
    id     integer PRIMARY KEY,
    name   varchar(30) NOT NULL,
    email  text UNIQUE,
    plan   plan NOT NULL,
    joined date NOT NULL
);
CREATE TABLE loan (
    id        integer PRIMARY KEY,
    member_id integer NOT NULL REFERENCES member,
    title     text NOT NULL,
    lent      date NOT NULL,
    due       date NOT NULL,
    fine      numeric(5, 2) NOT NULL CHECK (fine >= 0),
    CONSTRAINT due_after_lent CHECK (due >= lent)
);

-- The old system's exports, all text.
CREATE TABLE old_member (card text, name text, email text, plan text, joined text);
CREATE TABLE old_loan (id text, card text, title text, lent text, due text, fine text, state text);
CREATE TABLE lost_book (LIKE old_loan);
\copy old_member FROM 'members.csv' CSV HEADER
\copy old_loan FROM 'loans.csv' CSV HEADER

\o /dev/null
SELECT winnow.add_target('member', 'member', area => 'library');
SELECT winnow.add_source('member', 'old', origin => 'old_member');
SELECT winnow.map('member.old', 'id', $$ltrim(card, 'M-')$$);
SELECT winnow.add_rule('member.old', 10, 'test_cards', type => 'delete', filter => $$name ILIKE 'test %'$$,
                       description => 'Cards that staff made to try the old system');
SELECT winnow.add_rule('member.old', 20, 'tidy_email', assign => $$email = nullif(lower(btrim(email)), 'none')$$,
                       description => 'Addresses in lower case; "none" means no address');
SELECT winnow.add_rule('member.old', 30, 'plan_names',
                       assign => $$plan = CASE upper(plan) WHEN 'A' THEN 'adult' WHEN 'C' THEN 'child'
                                                           WHEN 'S' THEN 'senior' ELSE plan END$$,
                       description => 'One-letter plan codes become words');
SELECT winnow.add_check('member', 'email', 'pattern', '^[^@ ]+@[^@ ]+\.[a-z]+$', severity => 'warning');

SELECT winnow.add_target('loan', 'loan', area => 'library');
SELECT winnow.add_source('loan', 'old', origin => 'old_loan');
SELECT winnow.map('loan.old', 'member_id', $$ltrim(card, 'M-')$$);
SELECT winnow.add_rule('loan.old', 10, 'lost_books', type => 'move', move_to => 'lost_book', filter => $$state = 'lost'$$,
                       description => 'Lost books go to the librarian, not into the new system');
SELECT winnow.add_rule('loan.old', 20, 'plain_fines', assign => $$fine = coalesce(ltrim(fine, '£'), '0')$$,
                       description => 'No pound sign; a blank means no fine');

-- A rule can also be a plain view. Its name gives its source, priority and type.
CREATE VIEW sr_loan_old_030_double_scans_del_sel AS
SELECT _row FROM (SELECT _row, row_number() OVER (PARTITION BY card, title, lent ORDER BY _row) AS n
                  FROM st_loan_old) AS scans
WHERE n > 1;
SELECT * FROM winnow.discover();
\o

CALL winnow.run('library');
SELECT run_id FROM winnow.runs WHERE scope = 'library' \gset

\pset title 'Reconciliation: every row has one fate'
SELECT target, step, recon, rows, balance FROM winnow.reconciliation(:run_id);

\pset title 'Rejects: each waits with its reasons'
SELECT target, row_number AS "row", message FROM winnow.findings WHERE severity = 'error' ORDER BY reject_id, path;

\pset title 'Warnings: these rows loaded'
SELECT target, row_number AS "row", message FROM winnow.findings WHERE severity = 'warning';
\pset title
