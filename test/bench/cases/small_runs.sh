# shellcheck shell=bash
# 1,000 runs of 100 rows, beside a PL/pgSQL loop that runs the same rules and checks, and logs each.

setup() {
    sql -f - <<'SQL'
DELETE FROM legacy_customer WHERE ctid NOT IN (SELECT ctid FROM legacy_customer LIMIT 100);
VACUUM FULL ANALYZE legacy_customer;
ALTER TABLE customer DROP CONSTRAINT customer_pkey;
CALL add_job('append');

CREATE TABLE sql_log (logged_at timestamptz, step text, rows bigint, duration interval);
CREATE PROCEDURE load_logged() LANGUAGE plpgsql AS $$
DECLARE
    step record;
    started timestamptz;
    rows bigint;
BEGIN
    IF to_regclass('working_copy') IS NULL THEN
        CREATE TEMPORARY TABLE working_copy (LIKE legacy_customer) ON COMMIT DELETE ROWS;
    END IF;
    INSERT INTO working_copy TABLE legacy_customer;
    FOR step IN SELECT * FROM sql_step UNION ALL SELECT 'push', insert_customers('working_copy') LOOP
        started := clock_timestamp();
        EXECUTE step.statement;
        GET DIAGNOSTICS rows = ROW_COUNT;
        INSERT INTO sql_log VALUES (started, step.name, rows, clock_timestamp() - started);
    END LOOP;
END $$;
SQL
}

thousand() {
    sql -c 'TRUNCATE customer' -c CHECKPOINT
    timed "$1" "DO \$\$ BEGIN FOR i IN 1 .. 1000 LOOP $2; COMMIT; END LOOP; END \$\$"
}

round() {
    thousand small_runs_plpgsql 'CALL load_logged()'
    thousand small_runs_winnow "CALL winnow.run('customer')"
}

summary() {
    ratio small_runs_plpgsql small_runs_winnow
}
