ALTER TABLE winnow._reject ADD shares_key boolean NOT NULL DEFAULT false;
DROP INDEX winnow._reject_target_idx;
UPDATE winnow._reject SET shares_key = true
WHERE (input_id, key_digest) IN (SELECT input_id, key_digest FROM winnow._reject WHERE NOT provisional GROUP BY 1, 2 HAVING count(*) > 1);

DROP INDEX winnow._reject_target_source_idx;
