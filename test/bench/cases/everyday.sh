# shellcheck shell=bash disable=SC2154 # run sets $scratch
# The job as it is more often met: into a table that has as many rows already, with a foreign key, with
# max_rejects, with a target rule that changes one row in 400, and from two sources.

setup() {
    sql -c 'CALL add_job()' -c "CALL winnow.run('customer')" -c 'CREATE TABLE older AS TABLE customer' \
        -c "UPDATE older SET id = 'B' || substr(id, 2)" -c "\\copy customer TO '$scratch/clean.csv' CSV" \
        -c 'CREATE TABLE country AS SELECT DISTINCT country FROM customer' -c 'ALTER TABLE country ADD PRIMARY KEY (country)' \
        -c 'CREATE TABLE second AS TABLE legacy_customer' -c "UPDATE second SET id = 'C9' || substr(id, 3)" -c 'VACUUM FULL ANALYZE'
}

# changed NAME COMMAND CHANGE [UNDO]: times a command after a change to the emptied table or its definitions.
changed() {
    sql -c 'TRUNCATE customer, winnow._reject' -c "$3" -c 'ANALYZE customer' -c CHECKPOINT >/dev/null
    timed "$1" "$2"
    sql -c "${4:-SELECT}" >/dev/null
}

round() {
    local run="CALL winnow.run('customer')" copy="\\copy customer FROM '$scratch/clean.csv' CSV"
    local key='ALTER TABLE customer ADD CONSTRAINT known FOREIGN KEY (country) REFERENCES country'

    changed filled "$run" 'INSERT INTO customer TABLE older'
    changed filled_copy "$copy" 'INSERT INTO customer TABLE older'
    changed foreign_key "$run" "$key" 'ALTER TABLE customer DROP CONSTRAINT known'
    changed foreign_key_copy "$copy" "$key" 'ALTER TABLE customer DROP CONSTRAINT known'
    changed max_rejects "$run" "SELECT winnow.alter_target('customer', max_rejects => '5%')" \
        "SELECT winnow.alter_target('customer', reset => '{max_rejects}')"
    changed target_rule "$run" "SELECT winnow.add_rule('customer', 10, 'cap', assign => 'terms = 395', filter => 'terms > 395')" \
        "SELECT winnow.drop_rule('customer', 'cap')"
    changed two_sources "$run" "SELECT winnow.add_source('customer', 'second', origin => 'second'); CALL add_job_rules('customer.second')" \
        "SELECT winnow.drop_source('customer', 'second')"
    changed empty_copy "$copy" SELECT
}
