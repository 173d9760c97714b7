-- Matches merge rows across sources and into the table, and they stay merged.
SELECT no_plan();
SET client_min_messages = error;

CREATE FUNCTION messages(of_target text) RETURNS text
RETURN (SELECT string_agg(f.message, E'\n' ORDER BY j.source, j.row_number, f.message)
        FROM winnow.rejects AS j JOIN winnow.findings AS f USING (reject_id) WHERE j.target = of_target AND j.state = 'open');
CREATE FUNCTION outcome(r winnow.runs) RETURNS text
RETURN concat(regexp_replace(t.outcome(r), '(read \d+)(, merged \d+)?', '\1' || coalesce(', merged ' || nullif(r.rows_merged, 0), '')), ' ' || r.error);
CREATE FUNCTION run(scope text) RETURNS text RETURN outcome(winnow.try_run(scope));
CREATE FUNCTION last_run() RETURNS bigint RETURN (SELECT max(run_id) FROM winnow.runs);
CREATE FUNCTION pairs() RETURNS text
RETURN (SELECT string_agg(format('%s: %s.%s > %s.%s', name, source, source_key, survivor_source, survivor_key), ', ' ORDER BY source, source_key)
        FROM winnow.matches WHERE run_id = last_run());

CREATE TABLE party (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, gone integer, name text NOT NULL, email text UNIQUE,
                    phone text, city text, since date);
ALTER TABLE party DROP gone;
CREATE VIEW people AS SELECT name, email, phone, city FROM party;
CREATE TABLE crm (no, name, email, phone, since) AS VALUES
    ('A', 'Ann', 'ann@x', NULL, '2019-01-01'), ('B', 'Bo', 'bo@x', '2', '2023-01-01'), ('C', 'Cy', 'cy@x', '3', 'unknown'),
    ('D', 'Di', NULL, NULL, '2020-01-01'), ('E', 'Ed', NULL, NULL, '2020-01-01');
CREATE TABLE shop (no, name, email, phone, city, since) AS VALUES
    ('1', 'A. late', 'ann@x', '11', 'Rome', '2022-01-01'), ('2', 'A. early', 'ANN@x', '1', NULL, '2021-01-01'),
    ('3', 'B.', 'BO@x', NULL, NULL, '2018-01-01'), ('4', 'C.', 'cy@x', NULL, NULL, '2024-01-01');
SELECT winnow.add_target('party', 'party', prefer => 'since'), winnow.add_match('party', 'mail', '{lower(email)}'),
       winnow.add_source('party', 'crm', origin => 'crm', key => '{no}'), winnow.add_source('party', 'shop', origin => 'shop', key => '{no}');
SELECT is(outcome(winnow.try_run('party', dry_run => true)), 'partial: read 9, merged 3, rejected 1, loaded 5', 'a dry run matches');
SELECT is(pairs(), 'mail: crm.B > shop.3, mail: shop.1 > crm.A, mail: shop.2 > crm.A', 'and lists its pairs');
SELECT is(run('party'), 'partial: read 9, merged 3, rejected 1, loaded 5', 'NULLs and rejected rows match nothing');
SELECT last_run() AS first \gset
SELECT is(t.rows('people'), '(Ann,ann@x,1,Rome) (B.,BO@x,2,) (C.,cy@x,,) (Di,,,) (Ed,,,)', 'the preferred row survives, and is filled in that order');
SELECT is((SELECT string_agg(source_key || ' ' || name, ', ' ORDER BY source_key) FROM winnow.key_map JOIN party ON id::text = target_key),
          '1 Ann, 2 Ann, 3 B., 4 C., A Ann, B B., D Di, E Ed', 'every old key leads to its survivor');
SELECT is(run('party'), 'partial: read 9, merged 3, rejected 1, unchanged 5', 'a filled value is no conflict');

SELECT winnow.fix('party', '{"since": "2000-01-01"}', 'asked', 'true');
SELECT is(outcome(winnow.reprocess('party')), 'succeeded: read 1, merged 1', 'a fixed row is merged into the table''s');
SELECT last_run() AS fixed \gset
SELECT is(pairs(), 'mail: crm.C > shop.4', 'whose source is named');
SELECT is((SELECT (name, phone)::text FROM party WHERE email = 'cy@x'), '(C.,3)', 'it only fills, though it would have been preferred');
SELECT is((SELECT rows_updated FROM winnow.undo(:fixed)), 1::bigint, 'undo takes the filling back');
SELECT is((SELECT phone FROM party WHERE email = 'cy@x'), NULL, 'in the table');
SELECT is_empty($$SELECT FROM winnow.key_map WHERE source_key = 'C'$$, 'and in the key map');
SELECT is((SELECT rows_removed FROM winnow.undo(:first)), 5::bigint, 'as it does the load');
SELECT is_empty('SELECT FROM winnow.key_map', 'with all its keys');
SELECT is(run('party'), 'succeeded: read 9, merged 4, loaded 5', 'the next rehearsal starts afresh');

SELECT winnow.alter_target('party', mode => 'merge');
UPDATE shop SET email = 'other@x', phone = '99', name = 'renamed' WHERE no = '2';
UPDATE shop SET city = 'Oslo' WHERE no = '4';
UPDATE crm SET name = 'Ann Reed' WHERE no = 'A';
UPDATE crm SET phone = NULL, since = '2000-01-01' WHERE no = 'C';
SELECT is(run('party'), 'succeeded: read 9, merged 4, unchanged 3, loaded 2', 'a merged row stays merged when it no longer matches');
SELECT is((SELECT (name, phone, city)::text FROM party WHERE email = 'ann@x'), '("Ann Reed",1,Rome)', 'a merged row overwrites nothing, and a survivor erases nothing filled');
SELECT is((SELECT (phone, city)::text FROM party WHERE email = 'cy@x'), '(,Oslo)', 'but it erases its own value, and a merged row fills later too');

SELECT winnow.drop_match('party', 'mail');
SELECT is(run('party'), 'succeeded: read 9, merged 4, unchanged 5', 'rows stay merged without the match');
SELECT winnow.purge('0');
SELECT is_empty('SELECT FROM winnow.matches', 'the pairs go with their runs');
SELECT is(run('party'), 'succeeded: read 9, merged 4, unchanged 5', 'and the rows stay merged without those');
SELECT winnow.add_match('party', 'mail', '{lower(email)}'), winnow.add_match('party', 'phone', '{phone}');

SELECT winnow.add_source('party', 'file', columns => '{no,name,email,phone,city}', key => '{no}');
SELECT t.send('party', E'no,name,email,phone,city\nw,both,bo@x,1,\nx,Bob,Bo@x,,Bern\ny,Fay,fay@x,7,\ny,Fay,FAY@x,,\nz,F.,,7,Kyiv\n');
SELECT is(run('party.file'), 'partial: read 5, merged 1, rejected 3, loaded 1', 'a later batch is matched too');
SELECT alike(messages('party'), 'mail: this row matches two rows of party, with the keys % and %, and those are never merged%
mail: this row matches two rows%
no: "y" is also in row 3', 'but never joins two stored rows, nor a repeated key');

SELECT winnow.keep_apart('party.shop', '2', 'her sister');
SELECT winnow.keep_apart('party.shop', '2', 'said twice');
UPDATE shop SET email = 'Ann@x' WHERE no = '2';
SELECT is(run('party.shop'), 'succeeded: read 4, merged 2, unchanged 1, loaded 1', 'a row that is kept apart loads by itself');
SELECT is((SELECT (action, old_value, why, state)::text FROM winnow.corrections WHERE source = 'shop'),
          '(keep_apart,2,"her sister",standing)', 'it is a correction');
SELECT alike(winnow.export('party'), $$%SELECT winnow.keep_apart('party.shop', '2', 'her sister');%$$, 'and exported');
SELECT unalike(winnow.export('party', redact => true), '%her sister%', 'unless that is redacted');
SELECT t.send('party', E'no,name,email,phone,city\nv,Val,,99,\n');
SELECT is(run('party.file'), 'succeeded: read 1, loaded 1', 'nothing is merged into it');
SELECT winnow.withdraw(correction_id, 'wrong') FROM winnow.corrections WHERE action = 'keep_apart';
SELECT unalike(winnow.export('party'), '%keep_apart%', 'until it is withdrawn');
SELECT throws_like($$SELECT winnow.keep_apart('party.shop', '2', ' ')$$, '%must not be blank%', 'it needs a reason');

-- A condition, on a source with no key but the table's.
CREATE TABLE site (id integer PRIMARY KEY, zip text, at integer, note text UNIQUE, area text GENERATED ALWAYS AS (left(zip, 2)) STORED);
CREATE TABLE old_site (id, zip, at, note) AS VALUES (1, '101', 1, NULL), (2, '102', 3, 'b'), (3, '103', 2, 'c'), (4, '101', 9, NULL), (5, '201', 1, NULL);
SELECT winnow.add_target('site', 'site'), winnow.add_source('site', 'old', origin => 'old_site'),
       winnow.add_match('site', 'near', '{area}', 'a.at - b.at = 1');
SELECT is(run('site'), 'succeeded: read 5, merged 2, loaded 3', 'matches are transitive, either way round');
SELECT is(t.rows('site'), '(1,101,1,b,10) (4,101,9,,10) (5,201,1,,20)', 'and the first row survives');
SELECT is(run('site'), 'succeeded: read 5, merged 2, unchanged 3', 'which lasts');
INSERT INTO old_site VALUES (6, '201', 2, 'b'), (7, '101', 10, 'free');
SELECT is(run('site'), 'partial: read 7, merged 3, rejected 1, unchanged 3', 'a row is rejected if the table refuses what it fills');
INSERT INTO old_site VALUES (8, '301', 1, 'b'), (9, '301', 2, NULL);
SELECT is(run('site'), 'partial: read 9, merged 3, rejected 3, unchanged 3', 'or refuses its survivor');
SELECT alike(messages('site'), '%near: this row is to be merged into row 8 of source "site.old", which was rejected', 'and says so');
SELECT winnow.alter_target('site', mode => 'sync');
DELETE FROM old_site WHERE id IN (1, 5, 6, 8, 9);
SELECT is(run('site'), 'succeeded: read 4, merged 3, unchanged 1', 'a snapshot');
SELECT is((SELECT array_agg(id ORDER BY id) FROM site), '{1,4}', 'keeps the rows that its own are merged into');
SELECT winnow.alter_target('site', mode => 'replace');
SELECT is(run('site'), 'succeeded: read 4, merged 2, loaded 2', 'a replacement matches anew');
INSERT INTO old_site SELECT n, '999', n * 5 FROM generate_series(100, 1100) AS n;
SELECT alike(t.failure('site'), '%match "near" has 1001 candidates with the value "99"%', 'too many candidates are an error');

-- Rows with the very same key.
CREATE TABLE member (id serial PRIMARY KEY, email text NOT NULL UNIQUE, name text);
CREATE TABLE old_member (email, name) AS VALUES ('a@x', NULL), ('a@x', 'Ann'), ('A@x', 'Anne');
SELECT winnow.add_target('member', 'member'), winnow.add_source('member', 'old', origin => 'old_member'), winnow.add_match('member', 'mail', '{lower(email)}');
SELECT is(run('member'), 'succeeded: read 3, merged 2, loaded 1', 'unique checks come after matching');
SELECT is(run('member'), 'succeeded: read 3, merged 2, unchanged 1', 'in a second run too');
SELECT is(t.rows('member'), '(1,a@x,Ann)', 'with one row left');
SELECT winnow.keep_apart('member.old', 'a@x', 'shared');
TRUNCATE old_member;
INSERT INTO old_member VALUES ('a@X', 'Al');
SELECT is(run('member'), 'succeeded: read 1, loaded 1', 'a row is kept apart by the key that it is matched on');

-- References to merged rows, within the table.
CREATE TABLE staff (id serial PRIMARY KEY, name text, email text, rank integer, boss integer REFERENCES staff);
CREATE VIEW bosses AS SELECT s.name, b.name AS boss FROM staff AS s LEFT JOIN staff AS b ON b.id = s.boss;
CREATE TABLE hr (no, name, email, rank, boss) AS VALUES
    ('1', 'Al', 'al', 1, '3'), ('2', 'Bea', 'bea', 1, NULL), ('3', 'Bea 2', 'bea', 2, '2'), ('4', 'Col', 'col', 1, '5'), ('5', 'Dee 2', 'dee', 2, '1');
CREATE TABLE payroll (no, name, email, rank) AS VALUES ('p', 'Dee', 'dee', 1);
SELECT winnow.add_target('staff', 'staff', prefer => 'rank'), winnow.add_match('staff', 'mail', '{email}'),
       winnow.add_source('staff', 'hr', origin => 'hr', key => '{no}'), winnow.map('staff.hr', 'boss', NULL, key_of => 'staff.hr'),
       winnow.add_source('staff', 'payroll', origin => 'payroll', key => '{no}');
SELECT is(run('staff'), 'succeeded: read 6, merged 2, loaded 4', 'rows refer to merged ones');
SELECT is(t.rows('bosses'), '(Al,Bea) (Bea,) (Col,Dee) (Dee,Al)', 'and find their survivors, in any source');
SELECT is(run('staff'), 'succeeded: read 6, merged 2, unchanged 4', 'a second run agrees');

-- Keys that the sources supply.
CREATE TABLE unit (id integer PRIMARY KEY, code text, parent integer REFERENCES unit);
CREATE TABLE units_a (id, code, parent) AS VALUES (1, 'x', NULL::integer), (2, 'x', NULL), (3, 'y', 2);
CREATE TABLE units_b (id, code, parent) AS VALUES (4, 'z', 3), (5, 'w', 77), (6, 'v', 5);
SELECT winnow.add_target('unit', 'unit'), winnow.add_match('unit', 'code', '{code}'),
       winnow.add_source('unit', 'a', origin => 'units_a', key => '{id}'), winnow.map('unit.a', 'parent', NULL, key_of => 'unit.a'),
       winnow.add_source('unit', 'b', origin => 'units_b');
SELECT is(run('unit'), 'partial: read 6, merged 1, rejected 2, loaded 3', 'a foreign key may refer to an earlier source''s row');
SELECT is(t.rows('unit'), '(1,x,) (3,y,1) (4,z,3)', 'and key_of to the survivor''s own key');
SELECT is(run('unit'), 'partial: read 6, merged 1, rejected 2, unchanged 3', 'again');

-- A partitioned table with a key of two columns, a domain, a trigger, a total and a rule.
CREATE DOMAIN label AS text NOT NULL;
CREATE TABLE stock (shop integer, id uuid DEFAULT gen_random_uuid(), name label, tags text[], amount numeric, hash text, country text DEFAULT 'se',
                    PRIMARY KEY (shop, id)) PARTITION BY HASH (shop);
CREATE TABLE stock_0 PARTITION OF stock FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE stock_1 PARTITION OF stock FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.name := upper(NEW.name); RETURN NEW; END';
CREATE TRIGGER shout BEFORE INSERT ON stock FOR EACH ROW EXECUTE FUNCTION shout();
CREATE VIEW stocked AS SELECT shop, name, amount, hash FROM stock;
CREATE TABLE old_stock (no, shop, name, tags, amount, hash) AS VALUES (1, 1, 'nut', '{a}'::text[], 5, NULL), (2, 2, 'nuts', '{a}', 7, 'h'), (3, 2, 'bolt', '{b}', 1, NULL);
SELECT winnow.add_target('stock', 'stock', totals => '{amount}'), winnow.add_match('stock', 'tags', '{tags,country}'),
       winnow.add_source('stock', 'old', origin => 'old_stock', key => '{no}');
SELECT is(run('stock'), 'succeeded: read 3, merged 1, loaded 2', 'defaults take part');
INSERT INTO old_stock VALUES (4, 1, 'bolts', '{b}', 9, 'g');
SELECT is(run('stock'), 'succeeded: read 4, merged 2, unchanged 2', 'rows that a trigger changed are known again');
SELECT is(t.rows('stocked'), '(1,NUT,5,h) (2,BOLT,1,g)', 'and filled');
SELECT is(run('stock'), 'succeeded: read 4, merged 2, unchanged 2', 'and known again after that');
SELECT is(run('stock'), 'succeeded: read 4, merged 2, unchanged 2', 'for good');
INSERT INTO old_stock VALUES (5, 1, NULL, '{c}', 9, NULL), (6, 1, 'more', '{b}', 9, NULL);
SELECT winnow.alter_target('stock', max_rejects => '0');
SELECT alike(run('stock'), 'stopped: %', 'a run that stops');
SELECT is(pairs(), NULL, 'has no pairs');

-- Two valid rows that are not valid together.
CREATE TABLE life (id serial PRIMARY KEY, email text, born date, died date);
CREATE VIEW lives AS SELECT email, died - born AS days FROM life;
CREATE TABLE old_life (no, email, born, died) AS VALUES
    (1, 'a', '1990-01-01', NULL), (2, 'a', NULL, '1970-01-01'), (3, 'b', '1990-01-01', NULL), (4, 'b', NULL, '1990-01-03');
SELECT winnow.add_target('life', 'life'), winnow.add_source('life', 'old', origin => 'old_life', key => '{no}'), winnow.add_match('life', 'mail', '{email}'),
       winnow.add_check('life', 'died', 'expression', 'died > born', name => 'order'), winnow.add_check('life', 'no', 'expression', 'no::integer > 0', name => 'numbered');
SELECT is(run('life'), 'partial: read 4, merged 1, rejected 1, loaded 2', 'a row is rejected if it would make its survivor fail a check');
SELECT is(t.rows('lives'), '(a,) (b,2)', 'and fills nothing');
SELECT alike(messages('life'), '%died > born is false for %, once this row is merged into the one that it matches', 'it says why');
SELECT is(run('life'), 'partial: read 4, merged 1, rejected 1, unchanged 2', 'against the table''s row too');
SELECT winnow.add_check('life', 'died', 'unique');
INSERT INTO old_life VALUES (5, 'a', NULL, '1990-01-03');
SELECT is(run('life'), 'partial: read 5, merged 1, rejected 2, unchanged 2', 'nor may it fill in a value that must be unique, and is taken');
INSERT INTO old_life VALUES (6, 'a', NULL, '1990-01-09');
SELECT run('life');
SELECT is(t.rows('lives'), '(a,8) (b,2)', 'the next row fills what those could not');

CREATE TABLE defaulted (id serial PRIMARY KEY, name text, amount numeric DEFAULT 0, who text DEFAULT current_user, day date DEFAULT now(),
                        code char(3) DEFAULT 'abc', size numeric GENERATED ALWAYS AS (length(name)) STORED);
CREATE TABLE old_defaulted (name) AS VALUES ('a'), ('B'), ('cc');
SELECT winnow.add_target('defaulted', 'defaulted'), winnow.add_source('defaulted', 'old', origin => 'old_defaulted', key => '{name}'),
       winnow.add_match('defaulted', 'all', '{amount,who,day,code,size}');
SELECT is(run('defaulted'), 'succeeded: read 3, merged 1, loaded 2', 'defaults and generated values have their columns'' types');
INSERT INTO old_defaulted VALUES ('dd');
SELECT is(run('defaulted'), 'succeeded: read 4, merged 2, unchanged 2', 'and equal the stored ones');

-- Values that pass apart, but not together.
CREATE TABLE town (land text, zip text, PRIMARY KEY (land, zip));
INSERT INTO town VALUES ('NO', '1'), ('SE', '2');
CREATE TABLE old_home (email, land, zip) AS VALUES ('a', 'NO', NULL), ('a', NULL, '2'), ('b', 'SE', NULL), ('b', NULL, '2');
CREATE TABLE home (id serial PRIMARY KEY, email text, land text, zip text, FOREIGN KEY (land, zip) REFERENCES town);
CREATE TABLE flat (id serial PRIMARY KEY, email text, land text, zip text);
CREATE TABLE hut (LIKE flat INCLUDING ALL, CHECK (land || zip <> 'NO2'));
CREATE TABLE tent (LIKE flat INCLUDING ALL);
SELECT winnow.add_target(t, t), winnow.add_source(t, 'old', origin => 'old_home'), winnow.add_match(t, 'mail', '{email}')
FROM unnest('{home,flat,hut,tent}'::text[]) AS t;
SELECT winnow.add_check('flat', 'land, zip', 'references', 'town (land, zip)'), winnow.add_check('tent', 'zip', 'unique', filter => 'land IS NOT NULL');
SELECT is(run(t) || t.rows('SELECT email, land, zip FROM ' || t), 'partial: read 4, merged 1, rejected 1, loaded 2(a,NO,) (b,SE,2)', 'a filled row obeys ' || what)
FROM (VALUES ('home', 'a foreign key of two columns'), ('flat', 'a references check of two columns')) AS v (t, what);
SELECT is(run('tent') || t.rows('SELECT email, land, zip FROM tent'), 'partial: read 4, merged 1, rejected 1, loaded 2(a,NO,2) (b,SE,)',
          'and a unique check with a filter');
SELECT is(run('hut') || t.rows('SELECT email, land, zip FROM hut'), 'partial: read 4, merged 1, rejected 1, loaded 2(a,NO,) (b,SE,2)', 'and a check constraint of two columns');

CREATE FUNCTION undo_last() RETURNS text RETURN (winnow.undo(last_run())).status;
CREATE FUNCTION deliver(scope text, csv text, as_of text DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
    SELECT winnow.add_batch(scope, md5(csv), convert_to(csv, 'UTF8'), metadata => jsonb_strip_nulls(jsonb_build_object('as_of', as_of)));
    SELECT run(split_part(scope, '.', 1)) $$;

-- A table with no key
CREATE TABLE loose (email text, phone text, city text, extra json);
INSERT INTO loose VALUES ('a@x', NULL, NULL, '{}'), ('a@x', NULL, NULL, '{}'), ('two@x', '1', NULL, NULL), ('two@x', '2', NULL, NULL);
SELECT winnow.add_target('loose', 'loose'), winnow.add_source('loose', 'f', columns => '{email,phone,city}'),
       winnow.add_match('loose', 'mail', '{lower(email)}');
CREATE VIEW loose_rows AS SELECT email, phone, city FROM loose WHERE email <> 'two@x';
SELECT is(deliver('loose.f', E'email,phone,city\nA@x,1,\nA@X,2,Rome\nb@x,,Oslo\nB@x,3,Bern\ntwo@x,,'),
          'partial: read 5, merged 3, rejected 1, loaded 1', 'a table with no key has matches too');
SELECT is(t.rows('loose_rows'), '(a@x,1,Rome) (a@x,1,Rome) (b@x,3,Oslo)', 'its rows are filled, and equal ones count as one');
SELECT alike(pairs(), 'mail: f.row 1 > .(a@x,,,{}), %', 'a stored survivor is shown by its values');
SELECT alike(messages('loose'), '%two rows of loose, with the values (two@x,1,,) and (two@x,2,,)%', 'as are two that a row matches');
SELECT is(undo_last() || t.rows('loose_rows'), 'succeeded(a@x,,) (a@x,,)', 'an undo takes that back');
CREATE TABLE bare (email text, phone text, city text);
CREATE TABLE bare_mail AS SELECT 'a@x' AS email;
CREATE TABLE bare_rest (email, phone, city) AS VALUES ('a@x', '1', NULL), ('a@x', '2', 'Rome');
SELECT winnow.add_target('bare', 'bare', mode => 'replace'), winnow.add_source('bare', 'a', origin => 'bare_mail'),
       winnow.add_source('bare', 'b', origin => 'bare_rest'), winnow.add_match('bare', 'mail', '{email}'), run('bare');
SELECT is(run('bare') || t.rows('bare'), 'succeeded: read 3, merged 2, loaded 1(a@x,1,Rome)', 'a new survivor takes columns that its source lacks');
CALL t.trigger('AFTER INSERT', 'bare', $$UPDATE bare SET email = upper(email); RETURN NULL;$$);
SELECT alike(run('bare'), 'failed%changed before its match could fill it%', 'unless a trigger changes it first');

-- A history
CREATE TABLE patron (id serial, email text, phone text, city text, valid_from date NOT NULL, valid_to date, PRIMARY KEY (id, valid_from));
SELECT winnow.add_target('patron', 'patron', mode => 'merge', key => '{id}', history => '{valid_from,valid_to}'),
       winnow.add_source('patron', 'crm', columns => '{no,email,phone,city}', key => '{no}'),
       winnow.add_source('patron', 'shop', columns => '{no,email,phone}', key => '{no}'), winnow.add_match('patron', 'mail', '{lower(email)}');
SELECT is(deliver('patron.crm', E'no,email,phone,city\nA,a@x,,\nA2,A@x,,Rome', '2031-01-01'), 'succeeded: read 2, merged 1, loaded 1',
          'a target with a history has matches too');
SELECT is(deliver('patron.shop', E'no,email,phone\n7,A@X,555', '2031-02-01'), 'succeeded: read 1, merged 1', 'a later row meets the current version');
SELECT is(t.rows('patron'), '(1,a@x,555,Rome,2031-02-01,) (1,a@x,,Rome,2031-01-01,2031-02-01)', 'and its values make a new one');
SELECT is(undo_last() || t.rows('patron'), 'succeeded(1,a@x,,Rome,2031-01-01,)', 'which an undo takes back');
SELECT deliver('patron.shop', E'no,email,phone\n7,A@X,555', '2031-02-01');
SELECT is(deliver('patron.crm', E'no,email,phone,city\nA,a@x,,', '2031-03-01'), 'succeeded: read 1, unchanged 1', 'the survivor''s NULLs make none');
SELECT deliver('patron.crm', E'no,email,phone,city\nA,new@x,,', '2031-04-01'), deliver('patron.shop', E'no,email,phone\n8,a@x,8\n7,a@y,9', '2031-05-01');
SELECT is(t.rows($$SELECT email, phone, city, id = 1 FROM patron WHERE valid_to IS NULL$$), '(a@x,8,,f) (new@x,555,Rome,t)',
          'a closed version matches nothing, and a merged row stays merged');

CREATE TABLE client (code text, email text, phone text, valid_from timestamptz, valid_to timestamptz);
CREATE TABLE client_a (code, email) AS VALUES ('A', 'a@x'), ('C', 'c@x');
CREATE TABLE client_b (code, email, phone) AS VALUES ('B', 'a@x', '5');
SELECT winnow.add_target('client', 'client', mode => 'sync', key => '{code}', history => '{valid_from,valid_to}'),
       winnow.add_source('client', 'a', origin => 'client_a'), winnow.add_source('client', 'b', origin => 'client_b'),
       winnow.add_match('client', 'mail', '{email}'), run('client');
CREATE VIEW clients AS SELECT code, phone, valid_to IS NULL FROM client;
SELECT is(run('client') || t.rows('clients'), 'succeeded: read 3, merged 1, unchanged 2(A,5,t) (C,,t)', 'a survivor filled as it loads has one version');
DELETE FROM client_a;
SELECT is(run('client') || t.rows('clients'), 'succeeded: read 1, merged 1(A,5,t) (C,,f)', 'and a snapshot keeps it open for a merged row');
SELECT finish();
