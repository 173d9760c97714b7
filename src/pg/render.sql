CREATE FUNCTION winnow._row_json(names text[], forms text, "values" text[]) RETURNS jsonb
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 50 AS 'MODULE_PATHNAME', 'winnow_row_json';

CREATE FUNCTION winnow._digest(record) RETURNS uuid
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_digest';

CREATE FUNCTION winnow._same(anycompatible, anycompatible) RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_same';
