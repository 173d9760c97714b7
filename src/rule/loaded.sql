CREATE FUNCTION winnow._written_since(xmin xid, since xid) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_written_since';
