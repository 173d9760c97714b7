
CREATE FUNCTION winnow.check_document(document jsonb, checks jsonb, full_path boolean = false,
                                      standard_errors boolean = false)
RETURNS jsonb LANGUAGE c IMMUTABLE PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'winnow_check_document';
COMMENT ON FUNCTION winnow.check_document IS
    'NULL if a document passes a list of checks; else an error document that tells every failure.';

CREATE FUNCTION winnow._tally_row(internal, jsonb, text[], text[], VARIADIC "any") RETURNS internal
LANGUAGE c STABLE PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'winnow_tally_row';
CREATE FUNCTION winnow._tally_serialize(internal) RETURNS bytea
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_tally_serialize';
CREATE FUNCTION winnow._tally_deserialize(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_tally_deserialize';
CREATE FUNCTION winnow._tally_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_tally_combine';
CREATE FUNCTION winnow._tally_final(internal) RETURNS bigint[]
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_tally_final';

CREATE AGGREGATE winnow._tally(checks jsonb, indexes text[], columns text[], VARIADIC "any") (
    STYPE = internal, SFUNC = winnow._tally_row, SERIALFUNC = winnow._tally_serialize,
    DESERIALFUNC = winnow._tally_deserialize, COMBINEFUNC = winnow._tally_combine,
    FINALFUNC = winnow._tally_final, PARALLEL = SAFE);

CREATE FUNCTION winnow.check_table(relation regclass, checks jsonb)
RETURNS TABLE (path text, kind text, failed bigint)
LANGUAGE c ROWS 20 AS 'MODULE_PATHNAME', 'winnow_check_table';
COMMENT ON FUNCTION winnow.check_table IS
    'Counts the rows of a table or view that fail each of a list of checks. It writes nothing.';
