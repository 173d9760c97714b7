ALTER TABLE winnow._target
    ADD exclusive boolean NOT NULL DEFAULT false, ADD prefer text, ADD keep_undo integer NOT NULL DEFAULT 3,
    ADD max_missing text, ADD on_remove text, ADD history text[];
ALTER TABLE winnow._source
    ADD key text[], ADD from_source text, ADD latest_by text, ADD delete_when text, ADD watermark text, ADD overlap text,
    ADD known_unused text[], ADD layout text[];
ALTER TABLE winnow._rule ADD on_error text NOT NULL DEFAULT 'fail';
ALTER TABLE winnow._mapping ADD key_of text, ADD on_error text NOT NULL DEFAULT 'fail';

DROP FUNCTION winnow.add_target, winnow.alter_target, winnow.add_source, winnow.alter_source,
              winnow.add_rule, winnow.alter_rule, winnow.map;

-- The view winnow.mappings reads this function until the view is replaced, so it is put aside until then.
ALTER FUNCTION winnow._mappings RENAME TO _replaced_mappings;
