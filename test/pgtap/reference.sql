-- docs/reference.md is what the extension's comments give, and they cover every public name.
SELECT no_plan();

\set generated `psql -XqAt -v ON_ERROR_STOP=1 -f scripts/reference.sql`
\set kept `cat docs/reference.md`
SELECT results_eq(format('SELECT string_to_table(%L, chr(10))', :'kept'), format('SELECT string_to_table(%L, chr(10))', :'generated'),
                  'docs/reference.md is current; "make reference" writes it');

SELECT is_empty($$
    SELECT proname FROM pg_proc WHERE pronamespace = 'winnow'::regnamespace AND proname !~ '^_' AND obj_description(oid, 'pg_proc') IS NULL
    UNION ALL
    SELECT relname FROM pg_class WHERE relnamespace = 'winnow'::regnamespace AND relname !~ '^_'
      AND (relkind <> 'v' OR obj_description(oid, 'pg_class') IS NULL)$$,
    'whatever is not a function or a view with a comment starts with an underscore');

CREATE FUNCTION known_options() RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    PERFORM winnow.read_file('a', '{"no such option": 1}');
EXCEPTION WHEN invalid_parameter_value THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN string_to_array(substring(hint FROM ': (.*)\.'), ', ');
END $$;
SELECT set_eq('SELECT name FROM winnow.source_options', known_options(), 'winnow.source_options has the options that a source takes');

SELECT * FROM finish();
