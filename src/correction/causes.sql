-- Root causes: which rejects only wait for another. causes.c follows these to the root.

CREATE FUNCTION winnow._column_names(relation oid, numbers smallint[]) RETURNS text[] LANGUAGE sql STABLE STRICT AS $$
    SELECT array_agg(attname::text ORDER BY array_position(numbers, attnum)) FROM pg_attribute
    WHERE attrelid = relation AND attnum = ANY (numbers)
$$;

CREATE FUNCTION winnow._split_names(list text) RETURNS text[] LANGUAGE sql IMMUTABLE STRICT
RETURN ARRAY(SELECT btrim(name, ' "') FROM string_to_table(list, ',') AS name);

-- A key's values as a finding has them, in one spelling; null if any is.
CREATE FUNCTION winnow._key_text(parts text[], as_row boolean, is_exact boolean) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_key_text';

-- The fields from which a source fills some columns. Other names stay as they are.
CREATE FUNCTION winnow._fields_of(of_target text, of_source text, names text[]) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY(SELECT coalesce(fed_fields[array_position(fed_columns, n)], n) FROM unnest(names) AS n)
    FROM winnow._source WHERE (target, name) = (of_target, of_source)
$$;

-- The ways in which a source's rows depend on other rows, each with the check that reports it.
-- Those others are rejects of "parent" whose parent_columns have the values of the row's columns.
CREATE FUNCTION winnow._dependencies(child text, child_source text)
RETURNS TABLE ("check" text, columns text[], parent text, parent_source text, parent_columns text[], is_exact boolean)
LANGUAGE sql STABLE STRICT AS $$
    WITH target AS MATERIALIZED (
        SELECT t.name, t.reject_together, to_regclass(t.relation) AS relid
        FROM winnow._target AS t JOIN winnow._scope AS s USING (name)
        WHERE s.owner = (SELECT owner FROM winnow._scope WHERE name = child)
    ), link AS (
        SELECT conname::text AS "check", winnow._column_names(conrelid, conkey) AS columns, p.name, p.relid,
               winnow._column_names(confrelid, confkey) AS parent_columns
        FROM target AS t JOIN pg_constraint ON conrelid = t.relid AND contype = 'f' JOIN target AS p ON p.relid = confrelid
        WHERE t.name = child
        UNION ALL
        SELECT c.name, winnow._split_names(c.path), p.name, p.relid,
               coalesce(winnow._split_names(written[2]),
                        (SELECT winnow._column_names(conrelid, conkey) FROM pg_constraint WHERE conrelid = p.relid AND contype = 'p'))
        FROM winnow._check AS c, regexp_match(c.value, '^((?:"[^"]*"|[^("])+)(?:\((.*)\))?') AS written,
             parse_ident(written[1], false) AS parts, target AS p JOIN pg_class AS r ON r.oid = p.relid
        WHERE c.target = child AND c.kind = 'references' AND r.relname = parts[cardinality(parts)]
          AND (cardinality(parts) = 1 OR r.relnamespace = to_regnamespace(quote_ident(parts[cardinality(parts) - 1])))
        UNION ALL
        SELECT 'reject_together', reject_together, name, relid, reject_together FROM target
        WHERE name = child AND reject_together IS NOT NULL)
    SELECT "check", columns, name, NULL, parent_columns,
           NOT EXISTS (SELECT FROM pg_attribute JOIN pg_type AS y ON y.oid = atttypid
                       WHERE attrelid = relid AND attname = ANY (parent_columns) AND typcategory <> 'S')
    FROM link
    UNION ALL
    SELECT m.field || '.key_of', NULL, s.target, s.name, s.key, true
    FROM winnow._mapping AS m JOIN winnow._source AS s ON s.target || '.' || s.name = m.key_of
    WHERE (m.target, m.source) = (child, child_source)
$$;
