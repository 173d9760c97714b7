ALTER TABLE winnow._reject ADD shares_key boolean NOT NULL DEFAULT false;
DROP INDEX winnow._reject_target_idx;
UPDATE winnow._reject SET shares_key = true
WHERE (input_id, key_digest) IN (SELECT input_id, key_digest FROM winnow._reject WHERE NOT provisional GROUP BY 1, 2 HAVING count(*) > 1);
CREATE INDEX _reject_open_key ON winnow._reject (target text_pattern_ops, key_digest) WHERE state IN ('open', 'provisional', 'fixed');
CREATE INDEX _reject_open_row ON winnow._reject (row_digest) WHERE state IN ('open', 'provisional', 'fixed');

DROP INDEX winnow._reject_target_source_idx;
CREATE INDEX _reject_provisional ON winnow._reject (input_id) WHERE provisional AND state <> 'superseded';
CREATE INDEX _input_unsaved ON winnow._input (target, source, coalesce(batch_id, 0)) WHERE NOT saved;
CREATE INDEX _batch_discarded ON winnow._batch (target, source) WHERE state = 'discarded';
