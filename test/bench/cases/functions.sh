# shellcheck shell=bash disable=SC2154 # run sets $scratch
# The other functions and commands, after a run of the job, each beside plain SQL where there is any.

setup() {
    prepare_customer_job
    sql -c 'CALL add_job()'
}

round() {
    local run
    customer_job timed run "CALL winnow.run('customer')"
    run=$(sql -c 'SELECT max(run_id) FROM winnow.runs')
    timed reconciliation "SELECT * FROM winnow.reconciliation($run)"
    timed validation_results "SELECT winnow.validation_results($run)"
    timed report "SELECT winnow.report($run)"
    timed trace "SELECT * FROM winnow.trace($run, 'customer.legacy', $((ROWS / 2)))"
    timed read_rejects "SELECT * FROM winnow.rejects WHERE run_id = $run"
    timed read_findings "SELECT * FROM winnow.findings WHERE run_id = $run"
    timed explain "SELECT * FROM winnow.explain('customer')"
    timed export "SELECT winnow.export('customer')"
    timed discover 'SELECT * FROM winnow.discover()'
    timed set_up_again 'CALL add_job()'
    timed_command command_status winnow status
    timed_command command_rejects winnow rejects customer
    timed_command command_report winnow report "$run" -o "$scratch/report.html"

    timed one_rule "CALL winnow.run('customer.legacy', rule => 'email_case')"
    timed one_rule_sql 'UPDATE st_customer_legacy SET email = lower(email) WHERE email <> lower(email)'
    customer_job timed try_run "SELECT winnow.try_run('customer')"
    timed compare "SELECT count(*) FROM winnow.compare($run, (SELECT max(run_id) FROM winnow.runs))"
    customer_job timed_command submit_and_wait sql -c "SELECT winnow.submit('customer')" \
        -c 'SELECT winnow.wait(max(run_id)) FROM winnow.runs'
    customer_job timed_command unfused sql -c 'SET winnow.fuse = off' -c "CALL winnow.run('customer')"
    sql -c 'TRUNCATE customer' -c CHECKPOINT
    timed dry_run "CALL winnow.run('customer', dry_run => true)"

    timed try_cast 'SELECT count(winnow.try_cast(credit, NULL::numeric(12, 2))) FROM legacy_customer'
    timed try_cast_sql "SELECT count(CASE WHEN credit ~ '^-?[0-9]+(\.[0-9]{1,2})?$' THEN credit::numeric(12, 2) END)
                        FROM legacy_customer"
    timed profile "SELECT * FROM winnow.profile('legacy_customer')"
    timed profile_sql "$(sql -c "SELECT 'SELECT ' || string_agg(format('count(%1\$I), count(DISTINCT %1\$I), min(length(%1\$I)),
                                        max(length(%1\$I))', attname), ', ') || ' FROM legacy_customer'
                                 FROM pg_attribute WHERE attrelid = 'legacy_customer'::regclass AND attnum > 0")"
    timed purge "SELECT winnow.purge('0 s')"
}

summary() {
    ratio one_rule one_rule_sql
    ratio try_cast try_cast_sql
    ratio profile profile_sql
    ratio dry_run run
    ratio submit_and_wait run
}
