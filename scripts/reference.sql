-- Prints docs/reference.md from the comments in a database that has the extension. Run it with psql -XqAt.
LOAD 'pg_winnow';
SET search_path = pg_catalog;

\echo '# Reference'
\echo
\echo 'Every public name is here, in the schema `winnow`. A name that starts with an underscore is internal. In psql, `\\df+ winnow.*` and'
\echo '`\\dv+ winnow.*` show the same. `make reference` writes this page.'
\echo
\echo '## Functions and procedures'

SELECT format(E'\n### %s\n\n```\n%s\n```\n\n%s', proname,
              string_agg(rtrim(regexp_replace(format('%swinnow.%s(%s)%s', CASE prokind WHEN 'p' THEN 'CALL ' END, proname, arguments, ' → ' || result),
                                              '(.{90,}?,) ', E'\\1\n    ', 'g')), E'\n' ORDER BY pronargs, arguments COLLATE "C"),
              string_agg(DISTINCT description COLLATE "C", ' '))
FROM (SELECT proname, prokind, pronargs, obj_description(oid, 'pg_proc') AS description,
             replace(regexp_replace(regexp_replace(pg_get_function_arguments(oid), '\mIN |::[a-z ]+(\[\])?', '', 'g'), ' DEFAULT ', ' = ', 'g'),
                     'timestamp with time zone', 'timestamptz') AS arguments,
             replace(nullif(pg_get_function_result(oid), 'void'), 'timestamp with time zone', 'timestamptz') AS result
      FROM pg_proc WHERE pronamespace = 'winnow'::regnamespace AND NOT starts_with(proname, '_')) AS routine
GROUP BY proname ORDER BY proname;

\echo
\echo '## Views'
\echo
\echo '| View | What it shows | Columns |'
\echo '|---|---|---|'
SELECT format('| `%s` | %s | %s |', relname, obj_description(c.oid, 'pg_class'), string_agg(attname, ', ' ORDER BY attnum))
FROM pg_class AS c JOIN pg_attribute ON attrelid = c.oid
WHERE relnamespace = 'winnow'::regnamespace AND relkind = 'v' AND NOT starts_with(relname, '_') GROUP BY c.oid, relname ORDER BY relname;

\echo
\echo '## Options of a source or a batch'
\echo
\echo '[files.md](files.md) and [values.md](values.md) have their defaults and examples.'
\echo
\echo '| Option | Meaning |'
\echo '|---|---|'
SELECT format('| `%s` | %s |', name, description) FROM winnow.source_options ORDER BY name COLLATE "C";

\echo
\echo '## Settings'
\echo
\echo '| Setting | Default | Meaning |'
\echo '|---|---|---|'
SELECT format('| `%s` | `%s` | %s |', name, replace(boot_val, '|', '\|'), concat_ws(' ', short_desc, extra_desc))
FROM pg_settings WHERE starts_with(name, 'winnow.') ORDER BY name COLLATE "C";
