-- The job's next snapshot: 1% of the rows are changed, 0.5% are new and 0.5% are missing. The table "yesterday" has what loaded before.
-- A reject with no valid key would keep every row in the table, so there is none.
DELETE FROM legacy_customer WHERE id !~ '^C[0-9]{8}$';
CALL add_job();
CALL winnow.run('customer');
CREATE TABLE yesterday AS TABLE customer;
DELETE FROM legacy_customer WHERE abs(hashtext(id)) % 200 = 0;
UPDATE legacy_customer SET street = 'New Road 1' WHERE abs(hashtext(id)) % 200 IN (1, 2);
CREATE TABLE newcomer AS SELECT * FROM legacy_customer WHERE abs(hashtext(id)) % 200 = 3;
UPDATE newcomer SET id = 'C9' || substr(id, 3);
INSERT INTO legacy_customer TABLE newcomer;
VACUUM FULL ANALYZE;

-- The rules and checks as load_fused has them, which leaves the table "judged".
CREATE PROCEDURE judge_fused() LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'CREATE UNLOGGED TABLE repaired AS ' || rules_query('legacy_customer');
    EXECUTE format($q$CREATE UNLOGGED TABLE judged AS SELECT *, concat_ws(' ', %s) AS reasons FROM repaired$q$,
                   (SELECT string_agg(format('CASE WHEN %s THEN %L END', fails, name), ', ') FROM sql_check));
    INSERT INTO sql_reject SELECT * FROM judged WHERE reasons <> '';
    DROP TABLE repaired;
END $$;

CREATE PROCEDURE sync_in_sql() LANGUAGE plpgsql AS $$
BEGIN
    CALL judge_fused();
    EXECUTE merge_customers($q$judged WHERE reasons = ''$q$);
    DELETE FROM customer AS c WHERE NOT EXISTS (SELECT FROM judged WHERE id = c.id);
    DROP TABLE judged;
END $$;

-- As a snapshot tool does it: a table of the differences, then the closings, then the new versions.
CREATE PROCEDURE history_in_sql() LANGUAGE plpgsql AS $$
BEGIN
    CALL judge_fused();
    CREATE UNLOGGED TABLE fresh AS
    SELECT n.* FROM (SELECT id, name, email, phone, street, city, zip, country, credit::numeric, created::date, terms::integer, status
                     FROM judged WHERE reasons = '') AS n
    LEFT JOIN customer AS c ON c.id = n.id AND valid_to IS NULL
    WHERE (c.id, c.name, c.email, c.phone, c.street, c.city, c.zip, c.country, c.credit, c.created, c.terms, c.status) IS DISTINCT FROM
          (n.id, n.name, n.email, n.phone, n.street, n.city, n.zip, n.country, n.credit, n.created, n.terms, n.status);
    UPDATE customer SET valid_to = now() WHERE valid_to IS NULL AND id IN (SELECT id FROM fresh);
    UPDATE customer AS c SET valid_to = now() WHERE valid_to IS NULL AND NOT EXISTS (SELECT FROM judged WHERE id = c.id);
    INSERT INTO customer SELECT *, now() FROM fresh;
    DROP TABLE judged, fresh;
END $$;
