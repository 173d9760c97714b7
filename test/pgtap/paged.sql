-- Clusters, chains of rows and an undo's links that outgrow their memory.
SELECT no_plan();
SET client_min_messages = error;
SET maintenance_work_mem = '1MB';

CREATE FUNCTION undo_last() RETURNS winnow.runs RETURN winnow.undo((SELECT max(run_id) FROM winnow.runs WHERE kind <> 'undo' AND undone_by IS NULL));

-- Rows 3n and 3n + 1 share an address, and 3n + 1 and 3n + 2 a phone. The last has the city.
CREATE TABLE person (id serial PRIMARY KEY, n integer, email text, phone text, city text);
CREATE VIEW old_person AS
SELECT n, CASE WHEN n % 3 < 2 THEN n / 3 END AS email, CASE WHEN n % 3 > 0 THEN n / 3 END AS phone, CASE WHEN n % 3 = 2 THEN n / 3 END AS city
FROM generate_series(0, 23999) AS n;
SELECT winnow.add_target('person', 'person', prefer => 'n % 3, md5(n::text)'), winnow.add_source('person', 'old', origin => 'old_person', key => '{n}'),
       winnow.add_match('person', 'mail', '{email}'), winnow.add_match('person', 'phone', '{phone}'), winnow.try_run('person') \g /dev/null
SELECT is(t.rows($$SELECT count(*), count(*) FILTER (WHERE n % 3 = 0 AND (email, phone, city) = ((n / 3)::text, (n / 3)::text, (n / 3)::text)) FROM person$$),
          '(8000,8000)', 'each cluster is one row, with its own values');

-- Two chains, of odd and of even rows. The odd one is broken at 20001.
CREATE TABLE link (id serial PRIMARY KEY, n integer NOT NULL, previous integer REFERENCES link);
CREATE VIEW old_link AS SELECT md5(n::text) AS no, nullif(n, 20001) AS n, CASE WHEN n > 2 THEN md5((n - 2)::text) END AS previous FROM generate_series(1, 24000) AS n;
SELECT winnow.add_target('link', 'link'), winnow.add_source('link', 'old', origin => 'old_link', key => '{no}'),
       winnow.map('link.old', 'previous', key_of => 'link.old') \g /dev/null
SELECT is(rows_rejected || t.rows('SELECT max(n) FROM link GROUP BY n % 2'), '2000(19999) (24000)', 'a chain falls from where it is broken')
FROM winnow.try_run('link');
SELECT is(count(*), 1999::bigint, 'and each row names its own parent') FROM winnow.rejects WHERE target = 'link' AND strpos(reasons, original ->> 'previous') > 0;

-- Each row is changed twice in a run, and stamped as it goes back.
CREATE TABLE stock (id integer PRIMARY KEY, qty integer, stamp integer DEFAULT 0);
CREATE TABLE stock_in AS SELECT n AS id, n AS qty FROM generate_series(1, 12000) AS n;
CALL t.trigger('BEFORE UPDATE', 'stock', 'NEW.stamp := OLD.stamp + 1; RETURN NEW;');
SELECT winnow.add_target('stock', 'stock', mode => 'merge'), winnow.add_source('stock', 'src', origin => 'stock_in'),
       winnow.add_rule('stock', 10, 'twice', assign => 'qty = qty * 2'), winnow.try_run('stock') \g /dev/null
UPDATE stock_in SET qty = -qty;
CALL winnow.run('stock');
SELECT is((undo_last()).rows_updated, 12000::bigint, 'an undo takes both changes back');
SELECT is(count(*), 12000::bigint, 'to the values before the first') FROM stock WHERE qty = id * 2;
SELECT is((undo_last()).rows_removed, 12000::bigint, 'and the next finds the stamped rows');

SELECT * FROM finish();
