-- Two systems with :rows people between them. Every tenth row of the second is also in the first, and has the phone that it lacks there.
CREATE TABLE plain (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL, email text UNIQUE, phone text, since date NOT NULL);
CREATE TABLE matched (LIKE plain INCLUDING ALL);
CREATE TABLE crm AS
SELECT 'C' || n AS no, 'Party ' || n AS name, md5(n::text) || '@example.org' AS email, NULL::text AS phone,
       (date '2000-01-01' + n % 9000)::text AS since
FROM generate_series(1, :rows / 2) AS n;
CREATE TABLE shop AS
SELECT n::text AS no, 'User ' || n AS name, md5(CASE n % 10 WHEN 0 THEN n ELSE -n END::text) || '@EXAMPLE.org' AS email,
       '555-' || n AS phone, '2025-01-01' AS since
FROM generate_series(1, :rows / 2) AS n;
VACUUM ANALYZE crm, shop;

SELECT winnow.add_target(name, name, prefer => 'since'), winnow.add_source(name, 'crm', origin => 'crm', key => '{no}'),
       winnow.add_source(name, 'shop', origin => 'shop', key => '{no}')
FROM unnest('{plain,matched}'::text[]) AS name;
SELECT winnow.add_match('matched', 'same_mail', same => '{lower(email)}');
