# shellcheck shell=bash
# Ten times the rules, the columns, the targets and the history. The case "tenfold" has ten times the rows.

setup() {
    sql -v rows="$ROWS" -f shapes.sql -f - <<'END'
SELECT :rows / 10 AS some, :rows / 50 AS few \gset
CALL add_wide_shape('columns_30', 30, :few);
CALL add_wide_shape('columns_300', 300, :few);
CALL add_wide_shape('rules_12', 8, :some);
CALL add_wide_shape('rules_120', 8, :some);
SELECT winnow.add_rule(format('rules_%s.src', size), n, 'r' || n, assign => 'c1 = upper(c1)', filter => format('c4 = %L', n))
FROM unnest('{12,120}'::integer[]) AS size, generate_series(1, size) AS n;
SELECT format($$CALL add_wide_shape('part_%s_%s', 8, 1000)$$, size, n),
       format($$SELECT winnow.alter_target('part_%1$s_%2$s', area => 'targets_%1$s', mode => 'append')$$, size, n)
FROM unnest('{20,200}'::integer[]) AS size, generate_series(1, size) AS n \gexec
CALL add_wide_shape('history', 8, 100);
UPDATE history_in SET c4 = 'bad' WHERE c4 = '7';
SELECT winnow.alter_target('history', mode => 'append');
VACUUM ANALYZE;
END
}

# runs COUNT: a block that runs the small target so many times.
runs() {
    echo "DO \$\$ BEGIN FOR i IN 1 .. $1 LOOP CALL winnow.run('history'); END LOOP; END \$\$"
}

round() {
    local name
    sql -c 'TRUNCATE columns_30, columns_300, rules_12, rules_120' -c CHECKPOINT
    for name in columns_30 columns_300 rules_12 rules_120 targets_20 targets_200; do
        timed "$name" "CALL winnow.run('$name')"
    done
    timed runs_200 "$(runs 200)"
    timed runs_2000 "$(runs 2000)"
}

summary() {
    ratio columns_300 columns_30
    ratio rules_120 rules_12
    ratio targets_200 targets_20
    ratio runs_2000 runs_200
}
