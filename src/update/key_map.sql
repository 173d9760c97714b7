CREATE TEMPORARY VIEW winnow_old_entry AS
SELECT target, kind, digest, pushed, stored,
       CASE WHEN cardinality(key) = 1 THEN key[1]
            ELSE (SELECT '(' || string_agg(coalesce('"' || regexp_replace(value, '["\\]', '\&\&', 'g') || '"', ''), ',' ORDER BY n) || ')'
                  FROM unnest(key) WITH ORDINALITY AS part (value, n)) END AS target_key
FROM (SELECT target, CASE WHEN stored_key IS NOT NULL THEN 'rekeyed' WHEN stored IS NOT NULL THEN 'unkeyed' ELSE 'lost' END,
             digest, stored_key, NULL::uuid, stored FROM winnow._stray
      UNION ALL SELECT target COLLATE "default", 'altered', key_digest, NULL, pushed, stored FROM winnow._altered
      UNION ALL SELECT target, 'added', digest, stored_key, NULL, NULL FROM winnow._added) AS entry (target, kind, digest, key, pushed, stored);
INSERT INTO winnow._key_map (target, kind, source, lock_id, relation, owner)
SELECT target, e.kind, '', lock_id, relation, owner::text
FROM (SELECT DISTINCT target, kind FROM winnow_old_entry) AS e JOIN winnow._scope ON name = target JOIN winnow._target USING (name)
ORDER BY 1, 2;
INSERT INTO winnow._key
SELECT map_id, '1', NULL, digest::text, target_key, pushed, stored FROM winnow_old_entry JOIN winnow._key_map USING (target, kind);
DROP VIEW winnow_old_entry;

ALTER EXTENSION pg_winnow DROP TABLE winnow._stray;
ALTER EXTENSION pg_winnow DROP TABLE winnow._altered;
ALTER EXTENSION pg_winnow DROP TABLE winnow._added;
DROP TABLE winnow._stray, winnow._altered, winnow._added;
