CREATE VIEW winnow._current_key_map AS
SELECT map_id, target, m.kind, source, s.owner
FROM winnow._key_map AS m JOIN winnow._scope AS s ON s.name = m.target JOIN winnow._target AS t USING (name)
WHERE m.lock_id = s.lock_id OR (m.relation, m.owner) = (t.relation, s.owner::text);

CREATE VIEW winnow.key_map WITH (security_barrier) AS
SELECT target, source, source_key, target_key, run_id
FROM winnow._current_key_map JOIN winnow._key USING (map_id)
WHERE kind = 'source' AND target_key IS NOT NULL AND winnow._sees(owner);
COMMENT ON VIEW winnow.key_map IS 'For each source with a key: the key that each loaded row has there, and the one that it has in the table.';
