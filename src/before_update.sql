\echo Use "ALTER EXTENSION pg_winnow UPDATE" to load this file. \quit

-- The end of the script tells by these which relations are new, and which rights each function had.
SELECT set_config('pg_winnow.older_relations', array_agg(oid)::text, true)
FROM pg_class WHERE relnamespace = 'winnow'::regnamespace;

SELECT set_config('pg_winnow.older_functions', jsonb_agg(jsonb_build_object('oid', oid, 'name', proname, 'acl', proacl::text))::text, true)
FROM pg_proc WHERE pronamespace = 'winnow'::regnamespace;

