CREATE FUNCTION winnow._relation(name text) RETURNS regclass
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'winnow_relation';
