
-- A value map's entries are in an ordinary table of its owner's.
CREATE TABLE winnow._value_map (
    name        text PRIMARY KEY,
    owner       regrole NOT NULL,
    relation    text NOT NULL,
    description text
);

CREATE FUNCTION winnow.add_value_map(name text, pairs jsonb = NULL, description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_value_map';
COMMENT ON FUNCTION winnow.add_value_map IS
    'Registers a value map and makes its table, vm_<name> (legacy, target). Given pairs, they replace its entries.';

CREATE FUNCTION winnow.alter_value_map(name text, pairs jsonb = NULL, description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_value_map';
COMMENT ON FUNCTION winnow.alter_value_map IS 'Adds or changes the given entries of a value map, and keeps the others.';

CREATE FUNCTION winnow.drop_value_map(name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_value_map';
COMMENT ON FUNCTION winnow.drop_value_map IS 'Removes a value map that no field uses, and its table.';

CREATE FUNCTION winnow.look_up(value_map regclass, legacy text) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'winnow_look_up';
COMMENT ON FUNCTION winnow.look_up IS 'The target value that a value map''s table has for a legacy value, or NULL.';

CREATE VIEW winnow.value_maps WITH (security_barrier) AS
SELECT name, winnow._relation(relation) AS relation, description, owner
FROM winnow._value_map WHERE winnow._sees(owner);
COMMENT ON VIEW winnow.value_maps IS 'Your value maps, each with the table that holds its entries.';

-- A rehearsal's rejects stand beside the open ones of the same rows, so the two are not added.
-- They count only until a real run has read their input again.
CREATE VIEW winnow.unmapped_values WITH (security_barrier) AS
SELECT m.value_map, m.target, m.source, m.field, f.value,
       greatest(count(*) FILTER (WHERE i.saved), count(*) FILTER (WHERE NOT i.saved)) AS count,
       min(j.reject_id) AS example_reject_id
FROM winnow._mapping AS m
JOIN winnow._reject AS j USING (target, source) JOIN winnow._input AS i USING (input_id), unnest(j.findings) AS f
WHERE m.value_map IS NOT NULL AND j.state IN ('open', 'provisional', 'fixed') AND winnow._sees(j.owner)
  AND f.kind = 'unmapped' AND f."check" = m.field || '.unmapped'
  AND i.input_id >= CASE WHEN i.saved THEN 0 ELSE (
      SELECT coalesce(max(n.input_id), 0) FROM winnow._input AS n
      WHERE (n.target, n.source) = (i.target, i.source) AND n.saved AND n.batch_id IS NOT DISTINCT FROM i.batch_id) END
GROUP BY 1, 2, 3, 4, 5;
COMMENT ON VIEW winnow.unmapped_values IS 'The values that a value map lacked, each with the number of rejects that wait for it.';
