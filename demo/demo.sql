-- A lending library moves its members and loans out of an old system and its website, into tables with new keys.
-- All the data is made up.
-- In an empty database, from this folder: psql -X -f demo.sql
\set ON_ERROR_STOP on
\pset footer off
CREATE EXTENSION pg_winnow;

-- The new tables. Their types and constraints are the first list of checks.
CREATE TYPE plan AS ENUM ('adult', 'child', 'senior');
CREATE TABLE member (
    id     integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name   varchar(30) NOT NULL,
    email  text UNIQUE,
    phone  text,
    plan   plan NOT NULL,
    joined date NOT NULL
);
CREATE TABLE loan (
    id        integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    member_id integer NOT NULL REFERENCES member,
    title     text NOT NULL,
    lent      date NOT NULL,
    due       date NOT NULL,
    fine      numeric(5, 2) NOT NULL CHECK (fine >= 0),
    CONSTRAINT due_after_lent CHECK (due >= lent)
);

-- The two systems' exports, all text.
CREATE TABLE old_member (card text, name text, email text, plan text, joined text);
CREATE TABLE web_member (login text, full_name text, mail text, phone text, signed_up text);
CREATE TABLE old_loan (number text, card text, title text, lent text, due text, fine text, state text);
CREATE TABLE lost_book (LIKE old_loan);
\copy old_member FROM 'members.csv' CSV HEADER
\copy web_member FROM 'web_members.csv' CSV HEADER
\copy old_loan FROM 'loans.csv' CSV HEADER

\o /dev/null
SELECT winnow.add_target('member', 'member', area => 'library', prefer => 'joined');
SELECT winnow.add_source('member', 'old', origin => 'old_member', key => '{card}');
SELECT winnow.add_rule('member.old', 10, 'test_cards', type => 'delete', filter => $$name ILIKE 'test %'$$,
                       description => 'Cards that staff made to try the old system');
SELECT winnow.add_rule('member.old', 20, 'tidy_email', assign => $$email = nullif(lower(btrim(email)), 'none')$$,
                       description => 'Addresses in lower case; "none" means no address');
SELECT winnow.add_value_map('plan', '{"A": "adult", "C": "child"}');
SELECT winnow.map('member.old', 'plan', 'upper(plan)', value_map => 'plan');
SELECT winnow.add_audit('member.old', 'emails', rule => 'tidy_email', description => 'Each should still be the same address');
SELECT winnow.add_check('member', 'email', 'pattern', '^[^@ ]+@[^@ ]+\.[a-z]+$', severity => 'warning');

-- One person may be in both systems, or twice in one. The oldest membership survives, and takes what it lacks from the others.
SELECT winnow.add_source('member', 'web', origin => 'web_member', key => '{login}');
SELECT winnow.map_fields('member.web', $${"name": "full_name", "email": "lower(mail)", "joined": "signed_up", "plan": "'adult'"}$$);
SELECT winnow.add_match('member', 'same_email', same => '{email}');

-- A loan names a card. key_of finds the id that its member has now.
SELECT winnow.add_target('loan', 'loan', area => 'library', totals => '{fine}');
SELECT winnow.add_source('loan', 'old', origin => 'old_loan', key => '{number}');
SELECT winnow.map('loan.old', 'member_id', 'card', key_of => 'member.old');
SELECT winnow.add_rule('loan.old', 10, 'lost_books', type => 'move', move_to => 'lost_book', filter => $$state = 'lost'$$,
                       description => 'Lost books go to the librarian, not into the new system');
SELECT winnow.map('loan.old', 'fine', $$coalesce(ltrim(fine, '£'), '0')$$, comment => 'A blank means no fine');

-- A rule can also be a plain view. Its name gives its source, priority and type.
CREATE VIEW sr_loan_old_020_double_scans_del_sel AS
SELECT _row FROM (SELECT _row, row_number() OVER (PARTITION BY card, title, lent ORDER BY _row) AS n
                  FROM st_loan_old) AS scans
WHERE n > 1;
SELECT * FROM winnow.discover();
SELECT winnow.alter_rule('loan.old', 'double_scans', description => 'A book that was scanned twice is one loan');

-- The first load shows a plan that the map lacks, and rows that someone must decide on. It is taken back; the decisions stay.
SELECT run_id AS first FROM winnow.try_run('library') \gset
INSERT INTO vm_plan VALUES ('S', 'senior');
SELECT winnow.fix(reject_id, '{"fine": "0"}', 'Waived by the branch manager')
FROM winnow.rejects WHERE original ->> 'fine' = 'waived';
SELECT winnow.write_off(reject_id, 'No such card was ever issued') FROM winnow.rejects WHERE original ->> 'card' = 'M-2999';
SELECT winnow.undo(:first);
\o

CALL winnow.run('library');
SELECT max(run_id) AS run_id FROM winnow.runs WHERE scope = 'library' \gset

\pset title 'Reconciliation: every row has one fate'
SELECT target, step, reason, rows, balance FROM winnow.reconciliation(:run_id);

\pset title 'Matches: each old key leads to the one member'
SELECT m.id, m.name, m.phone, string_agg(k.source || ' ' || k.source_key, ', ' ORDER BY k.source, k.source_key) AS old_keys
FROM winnow.key_map AS k JOIN member AS m ON k.target = 'member' AND m.id::text = k.target_key
GROUP BY m.id HAVING count(*) > 1 ORDER BY m.id;

\pset title 'Rejects: each waits with its reasons, or for another'
SELECT reject_id, target, row_number AS "row", reasons, caused_by FROM winnow.rejects WHERE state = 'open' ORDER BY reject_id;

\pset title 'Warnings: these rows loaded'
SELECT target, row_number AS "row", message FROM winnow.findings WHERE severity = 'warning' AND run_id > :run_id;
\pset title
