# shellcheck shell=bash disable=SC2154 # run sets $scratch
# Seconds from submit to a run's first step, and for an idle poll; then an area of two independent
# targets, each with half of the job's rows, in turn (also with no second process to read
# ahead) and side by side in the background.

setup() {
    sql <<'SQL'
CREATE TABLE started (at timestamptz);
SELECT winnow.add_interface('stamp'),
       winnow.add_event('stamp', 1, 'now', 'call', 'INSERT INTO started VALUES (clock_timestamp())');

CREATE TABLE quiet (id integer);
SELECT winnow.add_target('quiet', 'quiet'), winnow.add_source('quiet', 'files', columns => '{id}'),
       winnow.add_interface('poll'), winnow.add_event('poll', 1, 'load', 'run', 'quiet');
CALL winnow.run('quiet');
CALL winnow.run('poll');

DO $$
DECLARE
    name text;
BEGIN
    FOR half IN 0..1 LOOP
        name := 'half' || half;
        EXECUTE format('CREATE TABLE %s (LIKE customer INCLUDING ALL)', name);
        EXECUTE format('CREATE TABLE %s_in AS SELECT * FROM legacy_customer WHERE right(id, 1)::integer %% 2 = %s', name, half);
        PERFORM winnow.add_target(name, name::regclass, area => 'halves'), winnow.add_source(name, 'legacy', (name || '_in')::regclass);
        CALL add_job_rules(name || '.legacy');
        CALL add_job_checks(name);
    END LOOP;
END $$;
VACUUM ANALYZE half0_in, half1_in;
SQL
}

# The mean of 1,000 polls in one session, as psql times them.
idle_poll() {
    yes "CALL winnow.run('$1');" | head -n 1000 >"$scratch/polls.sql" || true
    record "idle_poll_of_$2" "$(sql -c '\timing on' -f "$scratch/polls.sql" |
        awk '$1 == "Time:" { sum += $2 } END { printf "%.6f", sum / 1e6 }')"
}

# Empties the area's targets and their rejects.
empty_halves() {
    sql -c 'TRUNCATE half0, half1, winnow._reject CASCADE' -c CHECKPOINT
}

# The most that this machine gains from two processes.
two_sessions() {
    sql -c "CALL winnow.run('half0')" &
    sql -c "CALL winnow.run('half1')"
    wait $!
}

round() {
    record submit_to_first_step "$(sql <<'SQL'
TRUNCATE started;
SELECT statement_timestamp() AS submitted, winnow.submit('stamp') AS run \gset
SELECT FROM winnow.wait(:run) \gset
SELECT round(extract(epoch FROM at - :'submitted'), 4) FROM started;
SQL
    )"
    idle_poll quiet target
    idle_poll poll interface

    local loaded
    empty_halves
    timed area_in_turn "CALL winnow.run('halves')"
    empty_halves
    PGOPTIONS='-c max_parallel_workers_per_gather=0' timed area_on_one_core "CALL winnow.run('halves')"
    loaded=$(digest '(TABLE half0 UNION ALL TABLE half1)')
    empty_halves
    PGOPTIONS='-c max_parallel_workers_per_gather=0' timed_command area_in_two_sessions two_sessions
    empty_halves
    timed_command area_side_by_side sql <<<"SELECT winnow.submit('halves') AS run \\gset
                                            SELECT winnow.wait(:run);"
    [ "$(digest '(TABLE half0 UNION ALL TABLE half1)')" = "$loaded" ] || die 'the background loaded other rows'
}

summary() {
    ratio area_on_one_core area_side_by_side
    ratio area_on_one_core area_in_two_sessions
    ratio area_in_turn area_side_by_side
}
