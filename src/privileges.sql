-- Users read the views, which show them their own rows; only the C code touches the tables.
-- pg_dump keeps every table and sequence.
DO $$
DECLARE
    member record;
    older regclass[] := coalesce(nullif(current_setting('pg_winnow.older_relations', true), ''), '{}')::oid[];
    grantee text;
BEGIN
    IF NOT (SELECT rolsuper FROM pg_roles, pg_namespace WHERE nspname = 'winnow' AND nspowner = pg_roles.oid) THEN
        RAISE 'schema "winnow" must belong to a superuser' USING HINT = 'Drop or rename the schema first.';
    END IF;
    FOR member IN SELECT oid::regclass AS name, relkind, relname, relacl, relowner FROM pg_class
                  WHERE relnamespace = 'winnow'::regnamespace AND relkind IN ('r', 'S', 'v')
                    AND oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e'
                                AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_winnow')) LOOP
        IF member.relkind <> 'v' THEN
            PERFORM pg_extension_config_dump(member.name, winnow._dump_filter(member.name));
        END IF;

        -- Under a publication FOR ALL TABLES, a table with no replica identity refuses updates and deletes.
        IF member.relkind = 'r' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = member.name AND indisprimary) THEN
            EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', member.name);
        END IF;

        -- An update leaves alone what users have granted and revoked.
        CONTINUE WHEN member.name = ANY (older);

        -- ALTER DEFAULT PRIVILEGES may have granted something.
        FOR grantee IN SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
                       FROM aclexplode(member.relacl) AS a WHERE a.grantee <> member.relowner LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', member.name, grantee);
        END LOOP;
        IF member.relkind = 'v' AND NOT starts_with(member.relname, '_') THEN
            EXECUTE format('GRANT SELECT ON %s TO PUBLIC', member.name);
        END IF;
    END LOOP;

    -- A parallel restore fills the tables in any order, so their foreign keys only cascade; they check no insert.
    FOR member IN SELECT tgrelid::regclass AS name, tgname FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid
                  WHERE relnamespace = 'winnow'::regnamespace AND tgfoid = '"RI_FKey_check_ins"'::regproc LOOP
        EXECUTE format('ALTER TABLE %s DISABLE TRIGGER %I', member.name, member.tgname);
    END LOOP;
END $$;
