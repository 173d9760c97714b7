CREATE FUNCTION winnow.rename_schema(old_name text, new_name text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_rename_schema';
COMMENT ON FUNCTION winnow.rename_schema IS 'After ALTER SCHEMA ... RENAME, puts the new name into all your definitions.';

-- The schemas of a stored search path.
CREATE FUNCTION winnow._path_schemas(search_path text) RETURNS text[] LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY(SELECT (parse_ident(found[1]))[1] FROM regexp_matches(search_path, '"(?:[^"]|"")+"|[^", ]+', 'g') AS found)
$$;

CREATE FUNCTION winnow._path_renamed(search_path text, old_name text, new_name text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT string_agg(quote_ident(name), ', ' ORDER BY place)
    FROM unnest(array_replace(winnow._path_schemas(search_path), old_name, new_name)) WITH ORDINALITY AS path (name, place)
$$;

CREATE FUNCTION winnow._name_renamed(qualified text, old_name text, new_name text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN starts_with(qualified, quote_ident(old_name) || '.')
                THEN quote_ident(new_name) || substr(qualified, length(quote_ident(old_name)) + 1) ELSE qualified END
$$;

-- Every column that holds a search path or a qualified name is here. A value map changes only if its table has moved.
CREATE FUNCTION winnow._rename_schema(scopes text[], value_maps text[], old_name text, new_name text) RETURNS void LANGUAGE sql AS $$
    UPDATE winnow._target
    SET search_path = winnow._path_renamed(search_path, old_name, new_name),
        relation = winnow._name_renamed(relation, old_name, new_name),
        schema_name = CASE schema_name WHEN old_name THEN new_name ELSE schema_name END
    WHERE name = ANY (scopes);
    UPDATE winnow._source
    SET search_path = winnow._path_renamed(search_path, old_name, new_name),
        origin = winnow._name_renamed(origin, old_name, new_name),
        stage = winnow._name_renamed(stage, old_name, new_name)
    WHERE target = ANY (scopes);
    UPDATE winnow._rule
    SET search_path = winnow._path_renamed(search_path, old_name, new_name),
        view = winnow._name_renamed(view, old_name, new_name),
        procedure = winnow._name_renamed(procedure, old_name, new_name),
        move_to = winnow._name_renamed(move_to, old_name, new_name)
    WHERE target = ANY (scopes);
    UPDATE winnow._audit
    SET search_path = winnow._path_renamed(search_path, old_name, new_name),
        view = winnow._name_renamed(view, old_name, new_name)
    WHERE target = ANY (scopes);
    UPDATE winnow._validation
    SET search_path = winnow._path_renamed(search_path, old_name, new_name),
        object = winnow._name_renamed(object, old_name, new_name)
    WHERE scope = ANY (scopes);
    UPDATE winnow._check
    SET search_path = winnow._path_renamed(search_path, old_name, new_name),
        value = CASE kind WHEN 'references' THEN winnow._name_renamed(value, old_name, new_name) ELSE value END
    WHERE target = ANY (scopes);
    UPDATE winnow._mapping
    SET search_path = winnow._path_renamed(search_path, old_name, new_name)
    WHERE target = ANY (scopes);
    UPDATE winnow._match
    SET search_path = winnow._path_renamed(search_path, old_name, new_name)
    WHERE target = ANY (scopes);
    UPDATE winnow._interface
    SET search_path = winnow._path_renamed(search_path, old_name, new_name)
    WHERE name = ANY (scopes);
    UPDATE winnow._event
    SET search_path = winnow._path_renamed(search_path, old_name, new_name)
    WHERE interface = ANY (scopes);
    UPDATE winnow._value_map
    SET relation = winnow._name_renamed(relation, old_name, new_name)
    WHERE name = ANY (value_maps) AND winnow._relation(winnow._name_renamed(relation, old_name, new_name)) IS NOT NULL;
$$;
