-- key_of turns an old reference into the new one, and never into NULL.
SELECT no_plan();
SET client_min_messages = error;

CREATE FUNCTION messages(of_target text) RETURNS text
RETURN (SELECT string_agg(f.message, E'\n' ORDER BY j.row_number, f.message)
        FROM winnow.rejects AS j JOIN winnow.findings AS f USING (reject_id) WHERE j.target = of_target AND j.state = 'open');

CREATE TABLE party (id integer GENERATED ALWAYS AS IDENTITY (START 100) PRIMARY KEY, name text, since date);
CREATE TABLE sale (id serial PRIMARY KEY, party_id integer NOT NULL REFERENCES party, agent integer);
CREATE TABLE old_party (no, name, since) AS VALUES
    ('A', 'Ann', '2020-01-01'), ('B', 'Bo', 'soon'), ('C', 'test', '2020-01-01'), ('D', 'Di', '2020-01-01'), ('E', 'Di', '2020-01-01');
CREATE TABLE old_sale (no, party, agent) AS VALUES
    (1, 'A', NULL), (2, 'B', 'A'), (3, 'C', 'A'), (4, 'Z', 'A'), (5, 'A', 'D'), (6, 'E', NULL), (7, 'A', 'Y');
SELECT winnow.add_target('sale', 'sale', area => 'move'), winnow.add_target('party', 'party', area => 'move'),
       winnow.add_source('party', 'old', origin => 'old_party', key => '{no}'),
       winnow.add_rule('party.old', 10, 'tests', 'delete', filter => $$name = 'test'$$),
       winnow.add_rule('party.old', 20, 'twice', 'delete', filter => '_row NOT IN (SELECT min(_row) FROM st_party_old GROUP BY name)'),
       winnow.add_source('sale', 'old', origin => 'old_sale', key => '{no}'),
       winnow.map('sale.old', 'party_id', 'party', key_of => 'party.old'), winnow.map('sale.old', 'agent', NULL, key_of => 'party.old');
SELECT is(t.outcome(winnow.try_run('move', dry_run => true)), 'partial: read 12, deleted 2, rejected 6, loaded 4', 'a dry run follows the keys');
SELECT is(t.run('move'), 'partial: read 12, deleted 2, rejected 6, loaded 4', 'as the real one does');
CREATE VIEW sold AS SELECT p.name, a.name AS agent FROM sale JOIN party AS p ON p.id = party_id LEFT JOIN party AS a ON a.id = agent;
SELECT is(t.rows('sold'), '(Ann,Di) (Ann,)', 'each reference leads to its row, and NULL stays NULL');
SELECT is(messages('sale'), 'party_id: "B" refers to a row of party.old that was rejected
party_id: "C" refers to a row of party.old that was left out
party_id: "Z" refers to a row of party.old that was never delivered
party_id: "E" refers to a row of party.old that was left out
agent: "Y" refers to a row of party.old that was never delivered', 'any other says why, once');
SELECT winnow.fix('party', '{"since": "2020-01-01"}', 'asked', 'true');
SELECT is(t.reprocess('move'), 'partial: read 6, rejected 4, loaded 2', 'fixing the parent frees its child');
DELETE FROM party WHERE name = 'Di';
INSERT INTO old_sale VALUES (8, 'A', 'D');
SELECT t.run('sale');
SELECT is((SELECT count(*) FROM sale), 3::bigint, 'a row that has gone is no parent, with or without a foreign key');

CREATE TABLE line (sale_id integer REFERENCES sale, sku text, qty integer, PRIMARY KEY (sale_id, sku));
CREATE TABLE old_line (sale, sku, qty) AS VALUES (1, 'a', '1'), (1, 'b', 'x');
SELECT winnow.add_target('line', 'line', mode => 'merge'), winnow.add_source('line', 'old', origin => 'old_line'),
       winnow.map('line.old', 'sale_id', 'sale', key_of => 'sale.old'), t.run('line');
UPDATE old_line SET qty = '2';
SELECT is(t.run('line'), 'succeeded: read 2, loaded 2', 'it may fill a part of the key');
SELECT is(messages('line'), NULL, 'by which a reject is superseded');

-- Within one table.
CREATE FUNCTION next_id() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.id := nextval('sale_id_seq'); RETURN NEW; END $$;
CREATE FUNCTION family(name text, id text, has_trigger boolean DEFAULT false) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    origin text := name || '_old';
    pairs text := format('SELECT c.name, p.name FROM %1$I AS c LEFT JOIN %1$I AS p ON p.id = c.boss ORDER BY 1', name);
BEGIN
    EXECUTE format('CREATE TABLE %1$I (id %2$s PRIMARY KEY, name text CHECK (name <> ''bad''), boss %3$s REFERENCES %1$I)',
                   name, id, split_part(id, ' ', 1));
    EXECUTE format($s$CREATE TABLE %I (no, name, boss) AS VALUES (3, 'c', 2), (2, 'b', 1), (1, 'a', NULL), (4, 'bad', 1), (5, 'e', 4),
                      (6, 'f', 5), (7, 'g', 99), (8, 'out', 1), (9, 'i', 8)$s$, origin);
    IF has_trigger THEN
        EXECUTE format('CREATE TRIGGER t BEFORE INSERT ON %I FOR EACH ROW EXECUTE FUNCTION next_id()', name);
    END IF;
    PERFORM winnow.add_target(name, name::regclass, mode => 'merge'), winnow.add_source(name, 'old', origin => origin::regclass, key => '{no}'),
            winnow.map(name || '.old', 'boss', 'boss', key_of => name || '.old'),
            winnow.add_rule(name || '.old', 10, 'out', 'delete', filter => $s$name = 'out'$s$);
    IF id = 'integer' AND NOT has_trigger THEN
        PERFORM winnow.map(name || '.old', 'id', 'no + 50');
    END IF;
    RETURN NEXT is(t.run(name), 'partial: read 9, deleted 1, rejected 5, loaded 3', name || ': rows load in any order');
    RETURN NEXT is(t.rows(pairs), '(a,) (b,a) (c,b)', name || ': each with its parent');
    RETURN NEXT is(replace(substring(messages(name) FROM 'boss.*'), name || '.old', 'it'), 'boss: "4" refers to a row of it that was rejected
boss: "5" refers to a row of it that was rejected
boss: "99" refers to a row of it that was never delivered
boss: "8" refers to a row of it that was left out', name || ': the others say why not');
    RETURN NEXT is(t.run(name), 'partial: read 9, deleted 1, rejected 5, unchanged 3', name || ': a second run adds nothing');
    PERFORM winnow.fix(name, '{"name": "d"}', 'asked', $s$original ->> 'no' = '4'$s$);
    RETURN NEXT is(t.reprocess(name), 'partial: read 5, rejected 2, loaded 3', name || ': a fix frees a chain');
    EXECUTE format($s$UPDATE %1$I SET boss = 10 WHERE no = 1; INSERT INTO %1$I VALUES (10, 'j', 3)$s$, origin);
    PERFORM t.run(name);
    RETURN NEXT is(t.rows(pairs), '(a,j) (b,a) (c,b) (d,a) (e,d) (f,e) (j,c)', name || ': an old row gets a new parent');
    EXECUTE format($s$TRUNCATE %1$I; INSERT INTO %1$I VALUES (11, 'k', 12), (12, 'l', 11), (13, 'm', 13)$s$, origin);
    RETURN NEXT is(t.run(name), CASE WHEN has_trigger THEN 'partial: read 3, rejected 3' ELSE 'succeeded: read 3, loaded 3' END,
                   name || ': a cycle loads, unless a trigger sets the keys');
END $$;
SELECT family('by_identity', 'integer GENERATED ALWAYS AS IDENTITY');
SELECT family('by_uuid', 'uuid DEFAULT gen_random_uuid()');
SELECT family('by_field', 'integer');
SELECT family('by_trigger', 'integer', true);

-- Enough keys to be hashed, in memory that holds only some of them.
SET maintenance_work_mem = '1MB';
CREATE TABLE many (id serial PRIMARY KEY, n integer);
CREATE TABLE more (many_id integer REFERENCES many, n integer);
CREATE TABLE old_many AS SELECT 'key of row ' || n AS no, n FROM generate_series(1, 40000) AS n ORDER BY md5(n::text);
CREATE TABLE old_more AS SELECT 'key of row ' || n AS parent, n FROM generate_series(0, 40001) AS n;
SELECT winnow.add_target('many', 'many', area => 'big'), winnow.add_source('many', 'old', origin => 'old_many', key => '{no}'),
       winnow.add_target('more', 'more', area => 'big', mode => 'append'), winnow.add_source('more', 'old', origin => 'old_more'),
       winnow.map('more.old', 'many_id', 'parent', key_of => 'many.old');
SELECT is(t.run('big'), 'partial: read 80002, rejected 2, loaded 80000', 'many keys');
SELECT is((SELECT count(*) FROM more JOIN many ON id = many_id AND many.n = more.n), 40000::bigint, 'all lead to their rows');
DELETE FROM more;
DELETE FROM many WHERE n = 39999;
SELECT is(t.run('more'), 'partial: read 40002, rejected 3, loaded 39999', 'one that has gone is missed when all parents are read at once');
RESET maintenance_work_mem;
SELECT is(t.run('many'), 'succeeded: read 40000, unchanged 39999, loaded 1', 'and find them again');

CREATE TABLE pair (a integer, b integer, code integer UNIQUE, PRIMARY KEY (a, b));
CREATE TABLE coded (id serial PRIMARY KEY, code integer UNIQUE);
CREATE TABLE child (code integer REFERENCES coded (code));
CREATE TABLE old_any (no, code) AS VALUES (1, 1);
SELECT winnow.add_target(n, n::regclass), winnow.add_source(n, 'old', origin => 'old_any', key => CASE WHEN n <> 'child' THEN '{no}'::text[] END)
FROM unnest('{pair,coded,child}'::text[]) AS n;
SELECT winnow.map('child.old', 'code', 'no', key_of => 'pair.old');
SELECT alike(t.failure('child'), '%which has several columns%', 'one field holds one column');
SELECT winnow.map('child.old', 'code', 'no', key_of => 'coded.old');
SELECT alike(t.failure('child'), '%refers to another column%', 'a primary key is not taken for another column');
CREATE TABLE rank (id serial PRIMARY KEY, title text, boss integer REFERENCES rank);
CREATE TABLE old_rank (no, title, reports_to) AS VALUES ('1', 'chief', '2'), ('2', 'clerk', NULL);
SELECT winnow.add_target('rank', 'rank'), winnow.add_source('rank', 'old', origin => 'old_rank', key => '{no}'),
       winnow.add_check('rank', 'title', 'expression', $$title <> 'chief' OR boss IS NULL$$, name => 'top'),
       winnow.map('rank.old', 'boss', 'reports_to', key_of => 'rank.old') \g /dev/null
SELECT alike(error, '%"boss", whose key_of is not known before the load%', 'a check that would see NULL for a new key is refused')
FROM winnow.try_run('rank');

-- A reference that nobody has mapped.
CREATE TABLE clerk (id serial PRIMARY KEY, name text, code text UNIQUE);
CREATE TABLE receipt (clerk_id integer REFERENCES clerk, code text REFERENCES clerk (code));
CREATE TABLE old_clerk (no, name, code) AS VALUES ('2', 'Bo', 'b'), ('1', 'Ann', 'a');
CREATE TABLE old_receipt ("clerkID", code) AS VALUES ('1', 'a');
CREATE VIEW served AS SELECT name FROM receipt JOIN clerk ON id = clerk_id;
SELECT winnow.add_target('clerk', 'clerk', area => 'till'), winnow.add_source('clerk', 'old', origin => 'old_clerk', key => '{no}'),
       winnow.add_target('receipt', 'receipt', area => 'till', mode => 'replace'), winnow.add_source('receipt', 'old', origin => 'old_receipt') \g /dev/null
SELECT alike(error, '%field "clerkID" of source "receipt.old" refers to public.clerk, whose rows get new keys%',
             'an old reference is not copied by its name') FROM winnow.try_run('till');
SELECT winnow.map('receipt.old', 'clerk_id', 'clerkID'), winnow.try_run('till') \g /dev/null
SELECT is(t.rows('served'), '(Bo)', 'a mapping says that it is a new key');
SELECT winnow.map('receipt.old', 'clerk_id', key_of => 'clerk.old'), winnow.try_run('till') \g /dev/null
SELECT is(t.rows('served'), '(Ann)', 'and key_of that it is an old one');

SELECT finish();
