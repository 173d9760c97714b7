-- The extension as a whole.
SELECT no_plan();

SELECT is((SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pg_winnow'), 'winnow',
          'the extension lives in the schema winnow');
SELECT is(current_setting('shared_preload_libraries'), '', 'the suite runs with nothing preloaded');

SELECT is_empty($$SELECT oid::regprocedure FROM pg_proc
                  WHERE pronamespace = 'winnow'::regnamespace AND proname !~ '^_'
                    AND obj_description(oid, 'pg_proc') IS NULL$$,
                'every public function has a comment');
SELECT is_empty($$SELECT oid::regclass FROM pg_class
                  WHERE relnamespace = 'winnow'::regnamespace AND relkind = 'v' AND relname !~ '^_'
                    AND obj_description(oid, 'pg_class') IS NULL$$,
                'every public view has a comment');
SELECT is_empty($$SELECT attrelid::regclass, attname FROM pg_attribute JOIN pg_class AS c ON c.oid = attrelid
                  WHERE relnamespace = 'winnow'::regnamespace AND relkind = 'r'
                    AND atttypid::regtype::text ~ '^reg(proc|oper|namespace|config|dictionary|collation)'$$,
                'no table has a column type that blocks pg_upgrade');

SELECT * FROM finish();
