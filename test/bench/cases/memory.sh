# shellcheck shell=bash
# The backend's memory during the job, in megabytes. It should not grow with ROWS.

setup() {
    sql -c 'CALL add_job()'
}

round() {
    sql -c 'TRUNCATE customer'
    peak_memory job_winnow_megabytes "CALL winnow.run('customer')"
}
