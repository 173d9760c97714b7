# shellcheck shell=bash disable=SC2154 # run sets $scratch
# The whole job from a table, beside plain SQL and beside COPY of rows that are already clean.

setup() {
    prepare_customer_job
    sql -c 'CALL add_job()'
}

round() {
    customer_job timed job_stepwise_sql 'CALL load_stepwise()'
    customer_job timed job_fused_sql 'CALL load_fused()'
    customer_job timed copy_of_clean_rows "\\copy customer FROM '$scratch/clean.csv' CSV"
    customer_job timed job_winnow "CALL winnow.run('customer')"
}

summary() {
    ratio job_stepwise_sql job_winnow
    ratio job_fused_sql job_winnow
    ratio job_winnow copy_of_clean_rows
}
