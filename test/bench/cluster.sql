-- The job's tables, distributed side by side, and the stepwise script for them.
TRUNCATE customer;
CREATE UNLOGGED TABLE working_copy (LIKE legacy_customer);
SELECT create_distributed_table('legacy_customer', 'id');
SELECT truncate_local_data_after_distributing_table('legacy_customer');
SELECT create_distributed_table('customer', 'id');
SELECT create_distributed_table('working_copy', 'id');
SELECT create_distributed_table('sql_reject', 'id');
VACUUM ANALYZE legacy_customer;

-- Citus runs each statement on the workers. It refuses a cast of text to date in a DELETE.
CREATE PROCEDURE load_stepwise_on_shards() LANGUAGE plpgsql AS $$
DECLARE
    step record;
BEGIN
    SET LOCAL citus.force_max_query_parallelization = on;
    INSERT INTO working_copy SELECT * FROM legacy_customer;
    FOR step IN SELECT * FROM sql_step LOOP
        EXECUTE replace(step.statement, $c$(left(created, 8) || '01')::date$c$,
                        'make_date(left(created, 4)::integer, substr(created, 6, 2)::integer, 1)');
    END LOOP;
    EXECUTE insert_customers('working_copy');
END $$;

-- The first run distributes the stage table.
CALL winnow.run('customer');
