-- A reject that only waits for another names the one at the root.
SELECT no_plan();
SET client_min_messages = error;

-- The open rejects of some targets that have a cause, as 'name<root'.
CREATE FUNCTION causes(VARIADIC targets text[]) RETURNS text
RETURN (SELECT coalesce(string_agg(concat(j.original ->> 'name', '<', c.original ->> 'name', ' ' || nullif(c.state, j.state)), ', '
                                   ORDER BY j.original ->> 'name'), '')
        FROM winnow.rejects AS j JOIN winnow.rejects AS c ON c.reject_id = j.caused_by
        WHERE j.target = ANY (targets) AND j.state IN ('open', 'fixed', 'provisional'));
CREATE FUNCTION reject(name text) RETURNS bigint
RETURN (SELECT max(reject_id) FROM winnow.rejects WHERE original ->> 'name' = name);

CALL t.feed('firm', 'id integer PRIMARY KEY, name text, since date, code text UNIQUE',
            $$('007', 'acme', 'soon', 'A'), ('8', 'bolt', '2020-01-01', 'B'), ('9', 'cog', 'never', 'C')$$);
CALL t.feed('deal', 'id integer PRIMARY KEY, name text, firm integer REFERENCES firm, qty integer',
            $$(1, 'd1', 7, '1'), (2, 'd2', 7, 'x'), (3, 'd3', 8, '1'), (4, 'd4', 99, '1'), (5, 'd5', 9, '1')$$);
CALL t.feed('item', 'id integer PRIMARY KEY, name text, deal integer REFERENCES deal, code text',
            $$(1, 'i1', 1, NULL), (2, 'i2', 2, NULL), (3, 'i3', 3, 'C'), (4, 'i4', 3, 'c'), (5, 'i5', 5, NULL)$$);
SELECT winnow.add_check('item', 'code', 'references', 'firm(code)'), count(winnow.alter_target(name, area => 'shop'))
FROM unnest('{firm,deal,item}'::text[]) AS name \gset
\set all 'd1<acme, d5<cog, i1<acme, i2<d2, i3<cog, i5<cog'

CALL winnow.run('shop', dry_run => true);
SELECT is(causes('deal', 'item'), :'all', 'a rehearsal finds the causes, but none for a row with a fault of its own or no such parent');
CALL winnow.run('shop');
SELECT is(causes('deal', 'item'), :'all', 'so does a run');
SELECT is(waits_for, reject('d1'), 'waits_for is the next row up') FROM winnow.rejects WHERE reject_id = reject('i1');
SELECT matches(winnow.report(t.last_run('shop')), 'Root causes.*firm.src, row 3.*never.*in deal, item.*firm.src, row 1.*by reason',
               'the page leads with the cause that holds up most');

CALL winnow.run('firm');
SELECT is(causes('deal', 'item'), :'all', 'rows follow a cause that is rejected anew');
SELECT t.reprocess('firm') \gset
SELECT is(causes('deal', 'item'), :'all', 'or fails again in reprocessing');

SELECT is(winnow.write_off(reject('d5'), 'void', cascade => true), 2::bigint, 'a cascade takes the rows below a reject');
SELECT is(winnow.write_off('firm', 'gone', $$original ->> 'name' = 'cog'$$, cascade => true), 2::bigint, 'also by a condition');
SELECT is(causes('deal', 'item'), 'd1<acme, i1<acme, i2<d2', 'and no others');
SELECT winnow.fix(reject('acme'), '{"since": "2021-01-01"}', 'asked') \gset
SELECT is(t.reprocess('shop'), 'partial: read 7, rejected 4, loaded 3', 'a fix of the root frees its rows in one reprocessing');
SELECT is(t.run('shop'), 'partial: read 13, deleted 4, rejected 4, unchanged 5', 'the cascade''s write-offs stand');

CALL t.feed('staff', 'id integer PRIMARY KEY, name text, boss integer REFERENCES staff, pay integer',
            $$(3, 'c', 2, '1'), (2, 'b', 1, '1'), (1, 'a', NULL, 'x'), (4, 'd', 3, '1')$$);
CALL winnow.run('staff');
SELECT is(causes('staff'), 'b<a, c<a, d<a', 'a chain within one table has one root');

CALL t.feed('entry', 'name text, voucher text, amount integer', $$('e1', 'v', '1'), ('e2', 'v', 'x'), ('e3', 'V', '1'), ('e4', 'V', 'y')$$);
SELECT winnow.alter_target('entry', reject_together => '{voucher}'), t.run('entry') \gset
SELECT is(causes('entry'), 'e1<e2, e3<e4', 'a group waits for its bad row');

-- Old keys, of one field and of two.
CREATE TABLE party (id serial PRIMARY KEY, name text, since date);
CREATE TABLE party_in (shop, no, name, since) AS VALUES ('a b', '1', 'ann', 'soon'), ('c', '1', 'bo', 'late');
CREATE TABLE sale (id serial PRIMARY KEY, name text, party integer REFERENCES party, follows integer REFERENCES sale);
CREATE TABLE sale_in (no, name, shop, buyer, after) AS VALUES ('K1', 's1', 'a b', '1', NULL), ('K2', 's2', NULL, NULL, 'K1'), ('K3', 's3', 'c', '2', NULL);
SELECT winnow.add_target('party', 'party', area => 'move'), winnow.add_source('party', 'src', origin => 'party_in', key => '{shop,no}'),
       winnow.add_target('sale', 'sale', area => 'move'), winnow.add_source('sale', 'src', origin => 'sale_in', key => '{no}'),
       winnow.map('sale.src', 'party', 'CASE WHEN shop IS NOT NULL THEN ROW(shop, buyer)::text END', key_of => 'party.src'),
       winnow.map('sale.src', 'follows', 'after', key_of => 'sale.src'), t.run('move') \gset
SELECT is(causes('sale'), 's1<ann, s2<ann', 'key_of finds the rejected row that has the old key');

SELECT * FROM finish();
