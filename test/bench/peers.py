"""Times the 23 checks in a peer, with its data already in memory, and prints the best of three runs.

Usage: peers.py pandera|duckdb CSV CHECKS_JSON EXPECTED_JSON
Exits 1 unless the peer counts the failures that are expected.
"""
import json
import sys
import time


def pandera_counter(path, checks):
    """Validates lazily, as pandera's manual has it, and counts the failure cases."""
    import pandera.polars as pa
    import polars as pl

    frame = pl.read_csv(path, infer_schema=False)
    casts = {
        "number": lambda v: v.cast(pl.Float64, strict=False),
        "integer": lambda v: v.cast(pl.Int64, strict=False),
        "date": lambda v: v.str.to_date("%Y-%m-%d", strict=False),
    }
    tests = {
        "pattern": lambda v, value: v.str.contains(value),
        "min_length": lambda v, value: v.str.len_chars() >= value,
        "max_length": lambda v, value: v.str.len_chars() <= value,
        "minimum": lambda v, value: (casts["number"](v) >= value).fill_null(False),
        "maximum": lambda v, value: (casts["number"](v) <= value).fill_null(False),
        "enum": lambda v, value: v.is_in(value),
        "type": lambda v, value: casts[value](v).is_not_null(),
    }

    def as_check(check):
        column = pl.col(check["path"])
        passes = column.is_null() | tests[check["kind"]](column, check["value"])
        return pa.Check(lambda data: data.lazyframe.select(passes), name=check["kind"])

    schema = pa.DataFrameSchema({
        name: pa.Column(str, [as_check(c) for c in checks if c["path"] == name and c["kind"] != "required"],
                        nullable={"path": name, "kind": "required"} not in checks)
        for name in frame.columns
    })

    def count():
        try:
            schema.validate(frame, lazy=True)
        except pa.errors.SchemaErrors as errors:
            cases = errors.failure_cases.group_by("column", "check").len().rows()
            return {f"{name}.{kind.replace('not_nullable', 'required')}": n for name, kind, n in cases}
        return {}

    return count


def duckdb_fails(check):
    """A check as a condition that is true of a failing row."""
    types = {"number": "DOUBLE", "integer": "BIGINT", "date": "DATE"}
    tests = {
        "required": lambda v, value: f"{v} IS NULL",
        "pattern": lambda v, value: f"NOT regexp_matches({v}, $re${value}$re$)",
        "min_length": lambda v, value: f"length({v}) < {value}",
        "max_length": lambda v, value: f"length({v}) > {value}",
        "minimum": lambda v, value: f"coalesce(try_cast({v} AS DOUBLE) < {value}, {v} IS NOT NULL)",
        "maximum": lambda v, value: f"coalesce(try_cast({v} AS DOUBLE) > {value}, {v} IS NOT NULL)",
        "enum": lambda v, value: f"{v} NOT IN {tuple(value)}",
        "type": lambda v, value: f"{v} IS NOT NULL AND try_cast({v} AS {types[value]}) IS NULL",
    }
    return tests[check["kind"]](check["path"], check.get("value"))


def duckdb_counter(path, checks):
    """Counts all failures in one query."""
    import duckdb

    connection = duckdb.connect()
    connection.execute("CREATE TABLE input AS FROM read_csv(?, all_varchar = true)", [path])
    query = "SELECT " + ", ".join(f"count_if({duckdb_fails(c)})" for c in checks) + " FROM input"
    names = [f"{c['path']}.{c['kind']}" for c in checks]
    return lambda: {name: n for name, n in zip(names, connection.execute(query).fetchone()) if n}


def main():
    peer, path, checks, expected = sys.argv[1:]
    count = {"pandera": pandera_counter, "duckdb": duckdb_counter}[peer](path, json.loads(checks))
    times = []
    for _ in range(3):
        start = time.perf_counter()
        counts = count()
        times.append(time.perf_counter() - start)
    if counts != json.loads(expected):
        sys.exit(f"{peer} counts differently: {counts}")
    print(f"{min(times):.4f}")


if __name__ == "__main__":
    main()
