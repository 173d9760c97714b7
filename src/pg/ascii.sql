
-- A pass calls these in place of the server's functions, where they give the same.
CREATE FUNCTION winnow._ascii_lower(text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_lower';
CREATE FUNCTION winnow._ascii_upper(text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_upper';
CREATE FUNCTION winnow._ascii_initcap(text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_initcap';
CREATE FUNCTION winnow._ascii_btrim(text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_btrim';
CREATE FUNCTION winnow._ascii_btrim(text, text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_btrim';
CREATE FUNCTION winnow._ascii_ltrim(text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_ltrim';
CREATE FUNCTION winnow._ascii_ltrim(text, text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_ltrim';
CREATE FUNCTION winnow._ascii_rtrim(text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_rtrim';
CREATE FUNCTION winnow._ascii_rtrim(text, text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_rtrim';
CREATE FUNCTION winnow._ascii_translate(text, text, text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_translate';
CREATE FUNCTION winnow._ascii_regexp_replace(text, text, text, text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_regexp_replace';
CREATE FUNCTION winnow._ascii_length(text) RETURNS integer
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_length';
CREATE FUNCTION winnow._ascii_equal(text, text) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_equal';
CREATE FUNCTION winnow._ascii_unequal(text, text) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_unequal';
CREATE FUNCTION winnow._ascii_like(text, text) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_ascii_like';
