CREATE FUNCTION winnow.reassign_owned(old_role regrole, new_role regrole)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_reassign_owned';
COMMENT ON FUNCTION winnow.reassign_owned IS
    'Gives all that a role has registered, and its history, to another role. Use it beside REASSIGN OWNED.';

-- What pg_dump adds to its SELECT of one of our tables. It writes a dropped role as its number, which may be another
-- role's where the dump is restored. So grants to such a role are left out, and its other rows get a number that the
-- server never gives to a role.
CREATE FUNCTION winnow._dump_filter(relation regclass) RETURNS text LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT CASE WHEN bool_or(is_role) THEN format(
               'WHERE %1$s UNION ALL SELECT %2$s FROM %3$s WHERE NOT (%1$s)%4$s',
               string_agg(present, ' AND ') FILTER (WHERE is_role),
               string_agg(CASE WHEN is_role THEN format('CASE WHEN %s OR %2$I::pg_catalog.int8 < 16384 THEN %2$I ELSE '
                                                        '(10000 + %2$I::pg_catalog.int8 %% 6384)::pg_catalog.regrole END', present, attname)
                               ELSE quote_ident(attname) END, ', ' ORDER BY attnum),
               (pg_identify_object('pg_class'::regclass, relation, 0)).identity,
               ' AND ' || min(present) FILTER (WHERE attname = 'grantee')) ELSE '' END
    FROM pg_attribute, LATERAL (SELECT atttypid = 'regrole'::regtype,
                                       format('%I IN (SELECT oid FROM pg_catalog.pg_roles)', attname)) AS role (is_role, present)
    WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped;
END;
