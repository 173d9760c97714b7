-- Functions that were put aside because a view read them. No view does now.
DO $$
DECLARE
    routine regprocedure;
BEGIN
    FOR routine IN SELECT oid FROM pg_proc WHERE pronamespace = 'winnow'::regnamespace AND starts_with(proname, '_replaced_') LOOP
        EXECUTE format('DROP FUNCTION %s', routine);
    END LOOP;
END $$;

-- A function that was dropped to change its arguments gets back the rights that users had set on it.
DO $$
DECLARE
    routine record;
    given record;
BEGIN
    FOR routine IN SELECT p.oid::regprocedure AS name, p.proacl, older.acl::aclitem[] AS acl
                   FROM jsonb_to_recordset(current_setting('pg_winnow.older_functions')::jsonb) AS older (oid oid, name name, acl text)
                   JOIN pg_proc AS p ON p.proname = older.name AND p.pronamespace = 'winnow'::regnamespace
                   WHERE older.acl IS NOT NULL AND older.oid NOT IN (SELECT oid FROM pg_proc) LOOP
        EXECUTE format('REVOKE ALL ON ROUTINE %s FROM PUBLIC', routine.name);
        FOR given IN SELECT * FROM aclexplode(routine.acl) LOOP
            EXECUTE format('GRANT EXECUTE ON ROUTINE %s TO %s %s', routine.name,
                           CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END,
                           CASE WHEN given.is_grantable THEN 'WITH GRANT OPTION' END);
        END LOOP;
        -- The server takes what a script grants for the extension's own rights, which pg_dump leaves out.
        DELETE FROM pg_init_privs WHERE classoid = 'pg_proc'::regclass AND objoid = routine.name;
    END LOOP;
END $$;

