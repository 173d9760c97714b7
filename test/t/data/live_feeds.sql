-- The area "live": feeds that change each day, into tables that an application writes too. Their right state is known at any moment.
-- "stock" is synced, "rate" keeps history, "account" takes changes and "click" has a watermark. "party" matches two sources and makes
-- its own keys, "sale" finds its party in the key map, and "sale_line" reads the rows of "sale". The variable "size" is the rows of a delivery.
CREATE TABLE calendar AS SELECT 1 AS day, :size AS size;

-- The application owns the column "touched", and the rows that it adds, which have no stock id, seq, email or total.
CREATE TABLE stock (id integer UNIQUE, amount integer NOT NULL, touched integer NOT NULL DEFAULT 0);
CREATE TABLE rate (LIKE stock INCLUDING DEFAULTS, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from));
CREATE TABLE account (LIKE stock INCLUDING ALL);
CREATE TABLE click (seq bigint, page text NOT NULL);
CREATE TABLE party (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, email text UNIQUE, name text, phone text);
CREATE TABLE sale (id serial PRIMARY KEY, total integer, party_id integer NOT NULL REFERENCES party);
CREATE TABLE sale_line (sale_id integer REFERENCES sale, sku text, qty integer NOT NULL, PRIMARY KEY (sale_id, sku));

-- Even rows change each day, a quarter of the rows come and go, and every 50th is bad.
CREATE FUNCTION snapshot(day integer) RETURNS TABLE (id integer, amount text) LANGUAGE sql STABLE AS $$
SELECT id, CASE WHEN id % 50 = 25 THEN 'x' WHEN id % 2 = 0 THEN $1::text ELSE '0' END
FROM calendar, generate_series(1, size) AS n, LATERAL (SELECT CASE WHEN n > size * 3 / 4 THEN n + $1 * size / 10 ELSE n END) AS moved (id) $$;
CREATE VIEW stock_in AS SELECT s.* FROM calendar, snapshot(day) AS s;
CREATE TABLE click_in (seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, page text GENERATED ALWAYS AS (nullif(seq % 50, 0)::text) STORED);

-- Each account has today's change and then yesterday's. A seventh of them are deletes.
CREATE VIEW account_in AS
SELECT day - age AS seq, CASE (id + day - age) % 7 WHEN 0 THEN 'D' ELSE 'U' END AS op, id, day - age AS amount
FROM calendar, generate_series(1, size) AS id, generate_series(0, 1) AS age;

-- Half of a day's people are new. The shop knows the even ones, and a sale's total is its buyer's number.
CREATE VIEW people AS SELECT day * size / 2 + n AS no FROM calendar, generate_series(1, size) AS n;
CREATE VIEW crm_in AS SELECT no, no || '@example.org' AS email, 'name ' || no AS name FROM people;
CREATE VIEW shop_in AS SELECT no, no || '@EXAMPLE.org' AS email, 'phone ' || no AS phone FROM people WHERE no % 2 = 0;
CREATE VIEW sale_in AS
SELECT no, no AS total, format('[{"sku": "a", "qty": %1$s}, {"sku": "b", "qty": %1$s}]', no) AS lines FROM shop_in;

SELECT winnow.add_target('stock', 'stock', mode => 'sync', key => '{id}', area => 'live'), winnow.add_source('stock', 'src', 'stock_in');
SELECT winnow.add_target('rate', 'rate', mode => 'sync', key => '{id}', history => '{valid_from,valid_to}', area => 'live'),
       winnow.add_source('rate', 'src', 'stock_in');
SELECT winnow.add_target('account', 'account', mode => 'merge', area => 'live'),
       winnow.add_source('account', 'src', 'account_in', latest_by => 'seq::integer', delete_when => $$op = 'D'$$);
SELECT winnow.add_target('click', 'click', mode => 'append', area => 'live'), winnow.add_source('click', 'src', 'click_in', watermark => 'seq');
SELECT winnow.add_target('party', 'party', mode => 'merge', area => 'live'),
       winnow.add_source('party', 'crm', 'crm_in', key => '{no}'), winnow.add_source('party', 'shop', 'shop_in', key => '{no}'),
       winnow.add_match('party', 'same_mail', same => '{lower(email)}');
SELECT winnow.add_target('sale', 'sale', area => 'live'), winnow.add_source('sale', 'shop', 'sale_in', key => '{no}'),
       winnow.map('sale.shop', 'party_id', 'no', key_of => 'party.shop');
SELECT winnow.add_target('sale_line', 'sale_line', area => 'live'),
       winnow.add_source('sale_line', 'shop', from_source => 'sale.shop', columns => '{no,sku,qty}', options => '{"records": "lines"}'),
       winnow.map('sale_line.shop', 'sale_id', 'no', key_of => 'sale.shop');

CREATE PROCEDURE next_day() LANGUAGE sql AS $$
UPDATE calendar SET day = day + 1;
INSERT INTO click_in SELECT FROM calendar, generate_series(1, size) $$;

-- The application notes each write in the transaction that makes it.
CREATE TABLE app_log (kind text);
CREATE TABLE app_is_on ();
CREATE SEQUENCE turns;

-- One write to each table. If it contends, it changes rows that the runs change too, after which those cannot be undone.
CREATE PROCEDURE app_writes(contends boolean) LANGUAGE plpgsql AS $$
DECLARE
    chosen integer := nextval('turns') % 10 * 2 + CASE WHEN contends THEN 2 ELSE 1 END;
    kind text;
    statement text;
BEGIN
    FOR kind, statement IN VALUES
        ('stock touched', 'UPDATE stock SET touched = touched + 1 WHERE id = $1'),
        ('rate touched', 'UPDATE rate SET touched = touched + 1 WHERE id = $1 AND valid_to IS NULL'),
        ('stock', 'INSERT INTO stock (amount) VALUES (0)'),
        ('account', 'INSERT INTO account (amount) VALUES (0)'),
        ('click', $s$INSERT INTO click (page) VALUES ('own')$s$),
        ('party', 'INSERT INTO party DEFAULT VALUES'),
        ('sale', 'INSERT INTO sale (party_id) SELECT max(id) FROM party WHERE email IS NULL')
    LOOP
        EXECUTE format('WITH written AS (%s RETURNING 1) INSERT INTO app_log SELECT $2 FROM written', statement) USING chosen, kind;
        COMMIT;
    END LOOP;
    -- This row commits late, after others with higher numbers.
    INSERT INTO click_in DEFAULT VALUES;
    PERFORM pg_sleep(0.005);
END $$;

CREATE PROCEDURE application(contends boolean) LANGUAGE plpgsql AS $$
BEGIN
    WHILE EXISTS (TABLE app_is_on) LOOP
        CALL app_writes(contends);
        COMMIT;
    END LOOP;
END $$;

CREATE FUNCTION last_change(of_scope text) RETURNS bigint LANGUAGE sql AS $$
SELECT max(run_id) FROM winnow.runs
WHERE scope = of_scope AND kind <> 'undo' AND undone_by IS NULL AND NOT dry_run
  AND rows_inserted + rows_updated + rows_removed + rows_rejected > 0 $$;

-- All that an undo must put back.
CREATE VIEW loaded_state AS
SELECT md5(string_agg(line, ' ' ORDER BY line)) FROM (
    SELECT ('stock', id, amount)::text FROM stock WHERE id IS NOT NULL
    UNION ALL SELECT (id, amount, valid_from, valid_to)::text FROM rate
    UNION ALL SELECT account::text FROM account WHERE id IS NOT NULL
    UNION ALL SELECT click::text FROM click WHERE seq IS NOT NULL
    UNION ALL SELECT party::text FROM party WHERE email IS NOT NULL
    UNION ALL SELECT sale::text FROM sale WHERE total IS NOT NULL
    UNION ALL SELECT sale_line::text FROM sale_line
    UNION ALL SELECT key_map::text FROM winnow.key_map WHERE target IN ('party', 'sale')
    UNION ALL SELECT (target, value)::text FROM winnow.watermarks
    UNION ALL SELECT (target, reject_id)::text FROM winnow.rejects
              WHERE target IN (SELECT name FROM winnow.targets WHERE area = 'live') AND state = 'open' AND NOT provisional) AS lines (line);

CREATE VIEW current_rows AS
SELECT 'stock' AS target, id, amount FROM stock WHERE id IS NOT NULL UNION ALL SELECT 'rate', id, amount FROM rate WHERE valid_to IS NULL;

CREATE VIEW old_keys AS
SELECT source, source_key::integer AS no, target_key::integer AS id, target FROM winnow.key_map WHERE target IN ('party', 'sale');

-- What must be empty whenever no one is at work.
CREATE VIEW live_problems (problem) AS
SELECT format('%s is not the snapshot of any one day', target)
FROM (SELECT target, max(amount) AS day, array_agg((id, amount)::text ORDER BY id) AS rows FROM current_rows GROUP BY target) AS held
WHERE rows <> ARRAY(SELECT (id, amount)::text FROM snapshot(day) WHERE amount <> 'x' ORDER BY id)
UNION ALL
SELECT 'the accounts are not those of any one day'
FROM (SELECT max(amount) AS day, array_agg((id, amount)::text ORDER BY id) AS rows FROM account WHERE id IS NOT NULL) AS held, calendar
WHERE rows <> ARRAY(SELECT (id, held.day)::text FROM generate_series(1, size) AS id WHERE (id + held.day) % 7 <> 0 ORDER BY id)
UNION ALL
SELECT format('rate %s has a version that is empty, overlaps the next or is the same as it', id)
FROM (SELECT *, lead(valid_from) OVER later AS next_from, lead(amount) OVER later AS next_amount
      FROM rate WINDOW later AS (PARTITION BY id ORDER BY valid_from)) AS versions
WHERE valid_to <= valid_from OR coalesce(valid_to, 'infinity') > next_from OR (valid_to, amount) = (next_from, next_amount)
UNION ALL
SELECT 'the clicks up to the watermark do not have one fate each'
WHERE ARRAY(SELECT seq FROM click_in WHERE seq <= (SELECT value::bigint FROM winnow.watermarks WHERE target = 'click') ORDER BY 1)
   <> ARRAY(SELECT seq FROM click WHERE seq IS NOT NULL UNION ALL
            SELECT (original ->> 'seq')::bigint FROM winnow.rejects WHERE target = 'click' AND state = 'open' AND NOT provisional ORDER BY 1)
UNION ALL
SELECT format('%s people are there twice', count(email) - count(DISTINCT lower(email))) FROM party HAVING count(email) > count(DISTINCT lower(email))
UNION ALL
SELECT format('%s entries of the key map lead to no row or the wrong one, or are missing', count(*))
FROM (SELECT 'party' AS target, id, split_part(email, '@', 1)::integer AS no FROM party WHERE email IS NOT NULL
      UNION ALL SELECT 'sale', id, total FROM sale WHERE total IS NOT NULL) AS loaded FULL JOIN old_keys USING (target, id, no)
WHERE loaded.id IS NULL OR old_keys.id IS NULL HAVING count(*) > 0
UNION ALL
SELECT format('%s sales have the wrong buyer', count(*)) FROM sale JOIN party ON party.id = party_id
WHERE lower(email) IS DISTINCT FROM total || '@example.org' HAVING count(*) > 0
UNION ALL
SELECT format('%s lines have the wrong sale', count(*)) FROM sale_line JOIN sale ON id = sale_id WHERE qty IS DISTINCT FROM total HAVING count(*) > 0
UNION ALL
SELECT format('the application wrote %s (%s), and %s are there', written, kind, present)
FROM (VALUES ('stock touched', (SELECT sum(touched) FROM stock)), ('rate touched', (SELECT sum(touched) FROM rate WHERE valid_to IS NULL)),
             ('stock', (SELECT count(*) FROM stock WHERE id IS NULL)), ('click', (SELECT count(*) FROM click WHERE seq IS NULL)),
             ('account', (SELECT count(*) FROM account WHERE id IS NULL)),
             ('party', (SELECT count(*) FROM party WHERE email IS NULL)), ('sale', (SELECT count(*) FROM sale WHERE total IS NULL)))
     AS own (kind, present), LATERAL (SELECT count(*) AS written FROM app_log WHERE app_log.kind = own.kind) AS noted
WHERE present <> written;

-- What must be empty too once the area has been run.
CREATE VIEW live_unfinished (problem) AS
SELECT format('%s is not at today''s snapshot', name) FROM unnest('{stock,rate}'::text[]) AS name, calendar
WHERE day IS DISTINCT FROM (SELECT max(amount) FROM current_rows WHERE target = name)
UNION ALL
SELECT 'the accounts are behind' FROM calendar WHERE day IS DISTINCT FROM (SELECT max(amount) FROM account)
UNION ALL
SELECT 'the watermark is behind'
WHERE (SELECT max(seq) FROM click_in) IS DISTINCT FROM (SELECT value::bigint FROM winnow.watermarks WHERE target = 'click')
UNION ALL
SELECT format('%s people are missing, or lack what one source knows', count(*))
FROM (SELECT lower(crm_in.email), name, phone FROM crm_in LEFT JOIN shop_in USING (no) EXCEPT SELECT lower(email), name, phone FROM party) AS missing
HAVING count(*) > 0
UNION ALL
SELECT format('%s lines are missing', count(*))
FROM (SELECT total, sku FROM sale_in, unnest('{a,b}'::text[]) AS sku EXCEPT SELECT qty, sku FROM sale_line) AS missing HAVING count(*) > 0;

CALL next_day();
CALL winnow.run('live');
