CREATE FUNCTION winnow._spool(n integer) RETURNS SETOF record
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'winnow_spool';
