# shellcheck shell=bash
# The 23 checks beside pandera on Polars and DuckDB, each where PEERS_PYTHON (python3) can import it.

counts="SELECT c.* FROM check_list, winnow.check_table('legacy_customer', checks) AS c"
python=${PEERS_PYTHON:-python3}
peers=()
! "$python" -c 'import pandera.polars' 2>/dev/null || peers+=(pandera)
! "$python" -c 'import duckdb' 2>/dev/null || peers+=(duckdb)

setup() {
    sql -c "\\copy legacy_customer TO '${scratch:?}/input.csv' CSV HEADER"
    checks=$(sql -c 'TABLE check_list')
    expected=$(sql -c "SELECT jsonb_object_agg(path || '.' || kind, failed) FROM ($counts) AS counts WHERE failed > 0")
}

round() {
    local peer seconds
    timed checks_winnow "$counts"
    for peer in "${peers[@]}"; do
        seconds=$("$python" peers.py "$peer" "$scratch/input.csv" "$checks" "$expected")
        record "checks_$peer" "$seconds"
    done
}

summary() {
    local peer
    [ ${#peers[@]} -gt 0 ] || echo 'skipped: neither pandera nor duckdb is installed'
    for peer in "${peers[@]}"; do
        ratio "checks_$peer" checks_winnow
    done
}
