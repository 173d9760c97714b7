-- :rows / 5 earthquakes of the USGS feed in :feed, ten constraints on them, and the same in plain SQL.
\set content `cat :'feed'`
CREATE TABLE quake AS
SELECT doc FROM generate_series(0, :rows / 5 / 1000) AS copy, jsonb_array_elements(:'content'::jsonb -> 'features') AS doc
LIMIT :rows / 5;
VACUUM ANALYZE quake;

CREATE TABLE quake_check (path text, kind text, value jsonb, fails_sql text, fails_jsonpath text);
COPY quake_check FROM STDIN (FORMAT csv, DELIMITER ';', QUOTE '`');
$.id;pattern;"^[a-z]{2}[0-9a-z]{8}$";jsonb_typeof(doc -> 'id') <> 'string' OR doc ->> 'id' !~ '^[a-z]{2}[0-9a-z]{8}$';@.type() != "string" || !(@ like_regex "^[a-z]{2}[0-9a-z]{8}$")
$.properties.mag;minimum;0;jsonb_typeof(doc -> 'properties' -> 'mag') <> 'number' OR doc -> 'properties' -> 'mag' < '0';@.type() != "number" || @ < 0
$.properties.mag;maximum;6;jsonb_typeof(doc -> 'properties' -> 'mag') <> 'number' OR doc -> 'properties' -> 'mag' > '6';@.type() != "number" || @ > 6
$.properties.place;max_length;60;jsonb_typeof(doc -> 'properties' -> 'place') <> 'string' OR length(doc -> 'properties' ->> 'place') > 60;
$.properties.url;pattern;"^https://earthquake[.]usgs[.]gov/";jsonb_typeof(doc -> 'properties' -> 'url') <> 'string' OR doc -> 'properties' ->> 'url' !~ '^https://earthquake[.]usgs[.]gov/';@.type() != "string" || !(@ like_regex "^https://earthquake[.]usgs[.]gov/")
$.properties.status;enum;["automatic", "reviewed"];doc -> 'properties' -> 'status' NOT IN ('"automatic"', '"reviewed"');@.type() != "string" || (@ != "automatic" && @ != "reviewed")
$.properties.time;type;"integer";CASE jsonb_typeof(doc -> 'properties' -> 'time') WHEN 'number' THEN (doc -> 'properties' -> 'time')::numeric % 1 <> 0 ELSE doc -> 'properties' ? 'time' END;@.type() != "number" || @ != @.floor()
$.properties.net;required;;NOT doc -> 'properties' ? 'net';
$.geometry.type;enum;["Point"];doc -> 'geometry' -> 'type' <> '"Point"';@.type() != "string" || @ != "Point"
$.geometry.coordinates[*];minimum;-180;doc @? '$.geometry.coordinates[*] ? (@.type() != "number" || @ < -180)';
\.

CREATE TABLE quake_list AS
SELECT jsonb_agg(jsonb_build_object('path', 'doc' || path, 'kind', kind, 'value', value)) AS for_table,
       jsonb_agg(jsonb_build_object('path', path, 'kind', kind, 'value', value)) AS for_document
FROM quake_check;

-- Each way gives a count for each constraint, and then the number of documents that fail any.
SELECT format('CREATE VIEW counts_%s AS SELECT ARRAY[%s] AS counts FROM quake', way, string_agg(format('count(*) FILTER (WHERE %s)', fails), ', ')),
       format('CREATE VIEW invalid_%s AS SELECT count(*) FROM quake WHERE %s', way, string_agg(fails, ' OR '))
FROM quake_check,
     LATERAL (VALUES ('sql', fails_sql),
                     ('jsonpath', CASE WHEN fails_jsonpath IS NULL THEN fails_sql
                                       ELSE format('doc @? %L', format('strict %s ? (%s)', path, fails_jsonpath)) END)) AS ways (way, fails)
GROUP BY way \gexec

CREATE VIEW counts_winnow AS SELECT ARRAY(SELECT failed FROM winnow.check_table('quake', for_table)) FROM quake_list;
SELECT format('CREATE VIEW invalid_winnow AS SELECT count(winnow.check_document(doc, %L)) FROM quake', for_document)
FROM quake_list \gexec
