-- The JSON Schema Test Suite's cases, each put into our checks or else counted under its reason.
SELECT no_plan();
\if :has_shared

-- jsonb cannot hold U+0000, so it stands here as U+2400, and those cases are set aside.
\set files `cd ../shared/data/json-schema-test-suite && for file in *.json optional/*.json optional/format/*.json; do printf ',"%s":' "$file"; cat "$file"; done`
CREATE TABLE suite AS
SELECT file, (item -> 'schema') - '$schema' AS schema, test -> 'data' AS data, (test -> 'valid')::boolean AS valid,
       concat(item ->> 'description', ': ', test ->> 'description') AS description
FROM jsonb_each(('{' || replace(substr(:'files', 2), '\u0000', '\u2400') || '}')::jsonb) AS files (file, items),
     jsonb_array_elements(items) AS item, jsonb_array_elements(item -> 'tests') AS test;

CREATE FUNCTION checks_of(schema jsonb, path text DEFAULT '$') RETURNS SETOF jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    SELECT jsonb_build_object('path', path, 'value', CASE key WHEN 'type' THEN value -> 0 ELSE value END,
                              'kind', CASE key WHEN 'format' THEN 'type' ELSE lower(replace(key, 'Length', '_length')) END)
    FROM jsonb_each(schema) WHERE key NOT IN ('properties', 'required')
    UNION ALL
    SELECT jsonb_build_object('path', path || '.' || name::text, 'kind', 'required') FROM jsonb_array_elements(schema -> 'required') AS name
    UNION ALL
    SELECT checks_of(value, path || '.' || to_jsonb(key)::text) FROM jsonb_each(schema -> 'properties');
END $$;

CREATE VIEW sorted AS
SELECT *, CASE
    WHEN concat(schema, data) LIKE e'%\u2400%' THEN 'U+0000'
    WHEN schema ?| '{exclusiveMinimum, exclusiveMaximum}' THEN 'exclusive bound'
    WHEN schema -> 'type' = '"null"' OR schema -> 'type' -> 1 IS NOT NULL THEN 'null or several types'
    WHEN valid AND jsonb_typeof(data) <> CASE WHEN schema ?| '{minimum, maximum}' THEN 'number'
                                              WHEN schema ?| '{minLength, maxLength, pattern, format}' THEN 'string'
                                              WHEN schema ? 'required' THEN 'object' END THEN 'wrong JSON type'
    WHEN schema ->> 'format' = 'time' AND data #>> '{}' ~ '^12:00:00[.0-9]*$' THEN 'time with no offset'
    END AS reason,
    (SELECT coalesce(jsonb_agg(checks), '[]') FROM checks_of(schema) AS checks) AS checks
FROM suite;

SELECT is(winnow.check_document(data, checks) IS NULL, valid, file || ': ' || description) FROM sorted WHERE reason IS NULL;
SELECT is_empty($$SELECT description FROM sorted WHERE CASE WHEN reason IN ('wrong JSON type', 'time with no offset')
                                                            THEN (winnow.check_document(data, checks) IS NULL) = valid END$$,
                'where the manual says that we differ, we do');
SELECT is((SELECT jsonb_object_agg(reason, n) FROM (SELECT coalesce(reason, 'agreed'), count(*) FROM sorted GROUP BY 1) AS c (reason, n)),
          '{"agreed": 294, "wrong JSON type": 36, "null or several types": 27, "U+0000": 3, "exclusive bound": 2, "time with no offset": 2}',
          'the cases set aside are those that the manual lists');

\else
SELECT skip('the JSON Schema Test Suite is not in ../shared/data');
\endif
SELECT finish();
