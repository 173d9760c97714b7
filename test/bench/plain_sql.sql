-- The job in plain SQL, generated from the same lists of rules and checks.
CREATE TABLE sql_reject (LIKE legacy_customer, reasons text);

-- Each check as a condition that is true of a failing row. A cast is guarded, so that it cannot throw.
CREATE VIEW sql_check AS
SELECT path || '.' || kind AS name, format(
       CASE WHEN kind = 'required' THEN '%1$s IS NULL'
            WHEN kind = 'pattern' THEN '%1$s !~ %2$L'
            WHEN kind = 'max_length' THEN 'length(%1$s) > %2$s'
            WHEN kind = 'min_length' THEN 'length(%1$s) < %2$s'
            WHEN kind = 'minimum' THEN 'CASE WHEN %1$s ~ %3$L THEN %1$s::numeric < %2$s ELSE %1$s IS NOT NULL END'
            WHEN kind = 'maximum' THEN 'CASE WHEN %1$s ~ %3$L THEN %1$s::numeric > %2$s ELSE %1$s IS NOT NULL END'
            WHEN kind = 'enum' THEN '%1$s <> ALL (%4$L::text[])'
            WHEN path = 'created' THEN $$CASE WHEN %1$s !~ %3$L THEN true
                ELSE extract(day FROM (left(%1$s, 8) || '01')::date + (right(%1$s, 2)::integer - 1))
                     <> right(%1$s, 2)::integer END$$
            ELSE '%1$s !~ %3$L' END,
       path, value #>> '{}',
       CASE path WHEN 'credit' THEN '^-?[0-9]+(\.[0-9]+)?$' WHEN 'terms' THEN '^-?[0-9]+$'
                 ELSE '^[0-9]{4}-(0[1-9]|1[0-2])-[0-9]{2}$' END,
       translate(value::text, '[]', '{}')) AS fails
FROM job_check;

CREATE FUNCTION insert_customers(rows_from text) RETURNS text
RETURN 'INSERT INTO customer SELECT id, name, email, phone, street, city, zip, country, credit::numeric,
                                    created::date, terms::integer, status FROM ' || rows_from;

-- A statement for each rule and each check, on the table working_copy. A case may add more.
CREATE TABLE sql_extra_step (statement text);
CREATE VIEW sql_step (name, statement) AS
(SELECT name, format('UPDATE working_copy SET %s = %s WHERE %s', field, new_value, filter)
 FROM job_rule ORDER BY priority)
UNION ALL
SELECT name, format('WITH gone AS (DELETE FROM working_copy WHERE %s RETURNING *, %L::text)
                     INSERT INTO sql_reject TABLE gone', fails, name) FROM sql_check
UNION ALL
SELECT 'extra', statement FROM sql_extra_step;

-- The usual migration script: a working copy, then those statements.
CREATE PROCEDURE load_stepwise() LANGUAGE plpgsql AS $$
DECLARE
    step record;
BEGIN
    CREATE UNLOGGED TABLE working_copy AS SELECT * FROM legacy_customer;
    FOR step IN SELECT * FROM sql_step LOOP
        EXECUTE step.statement;
    END LOOP;
    EXECUTE insert_customers('working_copy');
    DROP TABLE working_copy;
END $$;

-- Adds the new rows of a relation and updates the changed ones, leaving the others untouched.
CREATE FUNCTION merge_customers(rows_from text) RETURNS text
RETURN (SELECT format($$MERGE INTO customer AS c
                USING (SELECT id, name, email, phone, street, city, zip, country, credit::numeric, created::date,
                              terms::integer, status FROM %s) AS n ON n.id = c.id
                WHEN MATCHED AND (%2$s) IS DISTINCT FROM (%3$s) THEN UPDATE SET (%4$s) = (%3$s)
                WHEN NOT MATCHED THEN INSERT VALUES (n.id, %3$s)$$, rows_from,
                      string_agg('c.' || name, ', '), string_agg('n.' || name, ', '), string_agg(name, ', '))
        FROM unnest('{name,email,phone,street,city,zip,country,credit,created,terms,status}'::text[]) AS name);

-- The rules as one nested query over a relation.
CREATE FUNCTION rules_query(relation text) RETURNS text LANGUAGE sql AS $$
WITH RECURSIVE nested (priority, query) AS (
    SELECT 0, 'SELECT * FROM ' || relation COLLATE "default"
    UNION ALL
    SELECT next.priority, format('SELECT %s FROM (%s) AS earlier', next.fields, nested.query)
    FROM nested, LATERAL (
        SELECT r.priority,
               string_agg(CASE attname WHEN field
                          THEN format('CASE WHEN %s THEN %s ELSE %s END AS %3$s', filter, new_value, field)
                          ELSE attname::text COLLATE "default" END, ', ' ORDER BY attnum) AS fields
        FROM job_rule AS r JOIN pg_attribute ON attrelid = relation::regclass AND attnum > 0
        WHERE r.priority > nested.priority GROUP BY 1 ORDER BY 1 LIMIT 1) AS next)
SELECT query FROM nested ORDER BY priority DESC LIMIT 1
$$;

-- The fastest plain SQL that we know: one parallel query for the rules, and one for the checks.
CREATE PROCEDURE load_fused(merge boolean DEFAULT false) LANGUAGE plpgsql AS $$
DECLARE
    reasons text := (SELECT string_agg(format('CASE WHEN %s THEN %L END', fails, name), ', ') FROM sql_check);
BEGIN
    EXECUTE 'CREATE UNLOGGED TABLE repaired AS ' || rules_query('legacy_customer');
    EXECUTE format($q$CREATE UNLOGGED TABLE judged AS SELECT *, concat_ws(' ', %s) AS reasons FROM repaired$q$,
                   reasons);
    EXECUTE CASE WHEN merge THEN merge_customers($q$judged WHERE reasons = ''$q$)
                 ELSE insert_customers($q$judged WHERE reasons = ''$q$) END;
    INSERT INTO sql_reject SELECT * FROM judged WHERE judged.reasons <> '';
    DROP TABLE repaired, judged;
END $$;

-- How many rows of the raw input fail each check, in one parallel scan.
SELECT 'CREATE VIEW sql_counts AS SELECT '
       || string_agg(format('count(*) FILTER (WHERE %s) AS %I', fails, name), ', ') || ' FROM legacy_customer'
FROM sql_check \gexec
