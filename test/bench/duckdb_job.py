"""Cleans the benchmark's CSV file in DuckDB, and prints the seconds that this took.

Usage: duckdb_job.py INPUT_CSV OUTPUT_CSV RULES_JSON CHECKS_JSON
"""

import json
import sys
import time

import duckdb

from peers import duckdb_fails


def main(source, destination, rules, checks):
    """Writes the rows that pass every check, as the rules leave them."""
    started = time.perf_counter()
    connection = duckdb.connect()
    connection.execute(
        "CREATE MACRO initcap(v) AS "
        "array_to_string(list_transform(string_split(v, ' '), w -> upper(w[1]) || lower(w[2:])), ' ')"
    )
    connection.execute("CREATE MACRO btrim(v) AS trim(v)")
    connection.read_csv(source, all_varchar=True).create_view("input")
    rows = "input"
    for rule in json.loads(rules):
        value = "CASE WHEN {filter} THEN {new_value} ELSE {field} END AS {field}".format(**rule)
        rows = f"(SELECT * REPLACE ({value}) FROM {rows})"
    fails = " OR ".join(f"coalesce({duckdb_fails(check)}, false)" for check in json.loads(checks))
    cleaned = connection.sql(f"FROM {rows} WHERE NOT ({fails})")
    cleaned.write_csv(destination, header=False)
    print(f"{time.perf_counter() - started:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
