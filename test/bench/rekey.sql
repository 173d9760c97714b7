-- A migration to new keys: :rows parties, and three sales for each in no order.
CREATE TABLE party (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL, since date NOT NULL);
CREATE TABLE sale (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, party_id integer NOT NULL REFERENCES party,
                   total numeric(8, 2) NOT NULL);
CREATE TABLE old_party AS
SELECT 'C' || n AS no, 'Party ' || n AS name, (date '2000-01-01' + n % 9000)::text AS since FROM generate_series(1, :rows) AS n;
CREATE TABLE old_sale AS
SELECT 'K' || n AS no, 'C' || n * 7919 % :rows + 1 AS party, (n % 10000 / 100.0)::numeric(8, 2)::text AS total
FROM generate_series(1, 3::bigint * :rows) AS n;
CREATE TABLE party_xref (no text COLLATE "C" PRIMARY KEY, id integer NOT NULL);
VACUUM ANALYZE old_party, old_sale;

-- RETURNING cannot give the old key, so the new one is drawn first. The sales get no cross-reference.
CREATE PROCEDURE rekey_in_sql() LANGUAGE plpgsql AS $$
BEGIN
    WITH numbered AS MATERIALIZED (SELECT nextval('party_id_seq') AS id, * FROM old_party),
         loaded AS (INSERT INTO party OVERRIDING SYSTEM VALUE SELECT id, name, since::date FROM numbered)
    INSERT INTO party_xref SELECT no, id FROM numbered;
    ANALYZE party, party_xref;
    INSERT INTO sale (party_id, total) SELECT x.id, total::numeric FROM old_sale JOIN party_xref AS x ON x.no = party;
END $$;

SELECT winnow.add_target('party', 'party', area => 'move'), winnow.add_source('party', 'old', origin => 'old_party', key => '{no}'),
       winnow.add_target('sale', 'sale', area => 'move'), winnow.add_source('sale', 'old', origin => 'old_sale', key => '{no}'),
       winnow.map('sale.old', 'party_id', 'party', key_of => 'party.old');
