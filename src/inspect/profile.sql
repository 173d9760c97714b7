CREATE FUNCTION winnow.profile(relation regclass, target text = NULL)
RETURNS TABLE (column_name text, type text, rows bigint, nulls bigint, blanks bigint, distinct_values bigint,
               min_length integer, max_length integer, shapes jsonb, narrowest_type text, suggested_checks text[],
               would_reject jsonb, common_values jsonb, null_words text[], likely_key boolean, plain_name text,
               safe_type text, likely_type text, suggested_options jsonb, advice text)
LANGUAGE c ROWS 20 AS 'MODULE_PATHNAME', 'winnow_profile';
COMMENT ON FUNCTION winnow.profile IS
    'Describes the values in each column of a table or view, and suggests add_check calls that the great majority pass.';

CREATE FUNCTION winnow.profile_batches(batch_ids bigint[], target text = NULL)
RETURNS TABLE (column_name text, type text, rows bigint, nulls bigint, blanks bigint, distinct_values bigint,
               min_length integer, max_length integer, shapes jsonb, narrowest_type text, suggested_checks text[],
               would_reject jsonb, common_values jsonb, null_words text[], likely_key boolean, plain_name text,
               safe_type text, likely_type text, suggested_options jsonb, advice text)
LANGUAGE c ROWS 20 AS 'MODULE_PATHNAME', 'winnow_profile_batches';
COMMENT ON FUNCTION winnow.profile_batches IS 'The same as winnow.profile for the rows of some batches, as a run would read them.';
