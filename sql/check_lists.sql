-- What lists of checks say: their warnings, refusals and error documents.
CREATE EXTENSION pg_winnow;
\pset format unaligned
\pset tuples_only on

-- One warning for the statement, not one for each row.
SELECT winnow.check_document(to_jsonb(n), '[{"path": "$", "kind": "minimum", "value": 2}, {"path": "$", "kind": "minimum", "value": 9}]')
FROM generate_series(1, 2) AS n;

SELECT jsonb_pretty(winnow.check_document('{"qty": -1.5}', '[
    {"path": "$qty", "kind": "type", "value": "integer"},
    {"path": "$qty", "kind": "minimum", "value": 0, "label": "Quantity", "code": "Q1"},
    {"path": "$sku", "kind": "required", "severity": "warning"}]', standard_errors => true));

CREATE TABLE part (sku text);
SELECT * FROM winnow.check_table('part', '[{"path": "sku", "kind": "required"}, {"path": "sku", "kind": "required"}]');
SELECT * FROM winnow.check_table('part', '[{"path": "sku", "kind": "pattern", "value": "^[A-Z"}]');
SELECT * FROM winnow.check_table('part', '[{"path": "sku$.a[1.b", "kind": "required"}]');
SELECT * FROM winnow.check_table('part', '[{"path": "sku", "kind": "length", "value": 3}]');

DROP TABLE part;
DROP EXTENSION pg_winnow;
