-- Loads of other shapes than the customer job's. Each has a table <name>, an origin <name>_in and a
-- target, and a plain INSERT of the same rows that neither checks nor keeps anything.
CREATE TABLE shape (name text PRIMARY KEY, plain_sql text);

CREATE PROCEDURE add_shape(name text, definition text, origin text, condition text DEFAULT '')
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %I %s', name, definition);
    EXECUTE format('CREATE TABLE %I AS %s', name || '_in', origin);
    PERFORM winnow.add_target(name, name::regclass);
    PERFORM winnow.add_source(name, 'src', origin => (name || '_in')::regclass);
    INSERT INTO shape
    SELECT name, format('INSERT INTO %I SELECT %s FROM %I %s', name,
                        string_agg(format('%I::%s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum),
                        name || '_in', condition)
    FROM pg_attribute WHERE attrelid = name::regclass AND attnum > 0;
END $$;

-- So many columns of four types, in so many rows.
CREATE PROCEDURE add_wide_shape(name text, columns integer, rows integer) LANGUAGE plpgsql AS $$
DECLARE
    definition text;
    origin text;
BEGIN
    SELECT string_agg(format('c%s %s', c, one_of(c, 'integer', 'varchar(20)', 'numeric(9, 2)', 'date')), ', '),
           string_agg(format('%s::text AS c%s', one_of(c, 'n', 'left(md5(n::text), 12)', '(n / 4.0)::numeric(9, 2)',
                                                       $q$(date '2001-01-01' + n % 9000)$q$), c), ', ')
    INTO definition, origin FROM generate_series(1, columns) AS c;
    CALL add_shape(name, '(' || definition || ')', format('SELECT %s FROM generate_series(1, %s) AS n', origin, rows));
END $$;
