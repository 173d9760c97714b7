-- A job of about :rows rows for each feature. The view FEATURE_result must come to hold what FEATURE_expected does.
CREATE EXTENSION pg_winnow;

\ir matching.sql
CREATE VIEW matching_result AS SELECT name, phone FROM matched;
CREATE VIEW matching_expected AS
SELECT coalesce(crm.name, shop.name) AS name, shop.phone FROM crm FULL JOIN shop ON crm.email = lower(shop.email);

-- Today's list lacks a twentieth of yesterday's items, has as many new ones, and changes a tenth of the prices.
CREATE TABLE yesterday AS
SELECT n AS id, 'Item ' || n AS name, (n % 10000 / 100.0)::numeric(8, 2) AS price, date '2000-01-01' + n % 9000 AS since
FROM generate_series(1, :rows) AS n;
CREATE TABLE today AS
SELECT CASE id % 20 WHEN 0 THEN -id ELSE id END AS id, name, (price + (id % 10 = 1)::integer)::numeric(8, 2) AS price, since
FROM yesterday;
CREATE TABLE list AS SELECT id::text, name, price::text, since::text FROM today;
CREATE TABLE item (LIKE yesterday, PRIMARY KEY (id));

CREATE TABLE sync_result (LIKE item INCLUDING ALL);
INSERT INTO sync_result TABLE yesterday;
SELECT winnow.add_target('sync', 'sync_result', 'sync'), winnow.add_source('sync', 'list', 'list');
CREATE VIEW sync_expected AS TABLE today;
CREATE VIEW undo_result AS TABLE sync_result;
CREATE VIEW undo_expected AS TABLE yesterday;

CREATE TABLE version (LIKE item, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from));
INSERT INTO version SELECT *, '2001-01-01' FROM yesterday;
SELECT winnow.add_target('history', 'version', 'sync', key => '{id}', history => '{valid_from,valid_to}'),
       winnow.add_source('history', 'list', 'list');
CREATE VIEW history_result AS SELECT id, name, price, since, valid_to IS NULL AS is_current FROM version;
CREATE VIEW history_expected AS SELECT *, true FROM today UNION ALL SELECT *, false FROM (TABLE yesterday EXCEPT TABLE today) AS old;

-- Half of the items are changed twice each, and a tenth of those end deleted.
CREATE TABLE change_file_result (LIKE item INCLUDING ALL);
INSERT INTO change_file_result TABLE yesterday;
CREATE TABLE change AS
SELECT (step * :rows + id)::text AS seq, CASE WHEN step = 2 AND id % 20 = 0 THEN 'D' ELSE 'U' END AS op,
       id::text, name, (price + step)::text AS price, since::text
FROM generate_series(1, 2) AS step, yesterday WHERE id % 2 = 0 ORDER BY step, yesterday.id;
SELECT winnow.add_target('change_file', 'change_file_result', 'merge'),
       winnow.add_source('change_file', 'log', 'change', latest_by => 'seq::bigint', delete_when => $$op = 'D'$$);
CREATE VIEW change_file_expected AS SELECT id, name, price + 2 * (1 - id % 2) AS price, since FROM yesterday WHERE id % 20 <> 0;

CREATE TABLE watermark_result (LIKE item);
SELECT winnow.add_target('watermark', 'watermark_result', 'append'), winnow.add_source('watermark', 'log', 'today', watermark => 'id'),
       winnow.set_watermark('watermark.log', '0');
CREATE INDEX ON today (id);
CREATE VIEW watermark_expected AS SELECT * FROM today WHERE id > 0;

SELECT format($$CREATE TABLE %1$s_result (LIKE item INCLUDING ALL);
                CREATE VIEW %1$s_expected AS TABLE today;
                SELECT winnow.add_target(%1$L, '%1$s_result'), winnow.add_source(%1$L, 'file')$$, format)
FROM unnest('{csv,gzip,json,workbook}'::text[]) AS format \gexec

SELECT :rows / 4 AS rows \gset
\ir rekey.sql
CREATE VIEW rekey_result AS SELECT name, total FROM sale JOIN party ON party.id = party_id;
CREATE VIEW rekey_expected AS SELECT name, total::numeric(8, 2) FROM old_sale JOIN old_party ON old_party.no = party;

VACUUM ANALYZE;
