-- Seeded properties of the readers. Files are sent in tiny parts, so that everything falls on an edge.
SELECT plan(5);
SELECT setseed(0.4) \g /dev/null

CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text RETURN choices[1 + floor(random() * cardinality(choices))];
CREATE FUNCTION noise(most integer, VARIADIC pieces text[]) RETURNS text LANGUAGE sql AS
$$SELECT coalesce(string_agg(pick(VARIADIC pieces), ''), '') FROM generate_series(1, floor(random() * (most + 1))::integer)$$;

-- Loads bytes in parts of 1 to most bytes, and gives the rows and the rejects.
CREATE FUNCTION load_in_parts(content bytea, most integer, options jsonb = NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    id bigint := winnow.begin_batch('cell', 'data', options => options);
    size integer;
    run record;
BEGIN
    WHILE content <> '' LOOP
        size := 1 + floor(random() * most);
        PERFORM winnow.append_batch(id, substr(content, 1, size));
        content := substr(content, size + 1);
    END LOOP;
    PERFORM winnow.end_batch(id, 'allow');
    DELETE FROM cell;
    run := winnow.try_run('cell');
    RETURN concat_ws(' | ', nullif(t.rows('cell'), ''), run.error, (SELECT message FROM winnow.batches WHERE batch_id = id),
                     (SELECT string_agg(reasons || raw, ' | ' ORDER BY row_number) FROM winnow.rejects WHERE batch_id = id));
END $$;
CALL t.inbox('cell', 'n text, a text, b text', '{n,a,b}');

-- Whatever values are written, in any dialect, are read back.
CREATE TABLE dialect AS SELECT file, pick(',', ';', E'\t', '|') AS separator FROM generate_series(1, 40) AS file;
CREATE TABLE written AS
SELECT file, n::text, nullif(noise(4, 'x', 'é', '語', '"', ',', ';', E'\t', '|', E'\n', E'\r', ' ', '\'), 'x') AS a,
       nullif(noise(2, 'x', '"', E'\r\n', repeat('long', 40)), 'x') AS b
FROM dialect, generate_series(1, 12) AS n;
CREATE FUNCTION field(value text, separator text) RETURNS text
RETURN CASE WHEN value IS NULL THEN ''
            WHEN value ~ E'^"|^$|[\r\n]' OR strpos(value, separator) > 0 OR random() < 0.2 THEN '"' || replace(value, '"', '""') || '"'
            ELSE value END;
CREATE TABLE made AS
SELECT file, t.rows(format('SELECT n, a, b FROM written WHERE file = %s', file)) AS expected,
       convert_to(pick('', U&'\FEFF') || concat_ws(separator, 'n', 'a', 'b') ||
                  string_agg(pick(E'\n', E'\r\n', E'\r') || concat_ws(separator, n, field(a, separator), field(b, separator)), '') ||
                  pick('', E'\n', E'\r\n'), 'UTF8') AS csv,
       convert_to(CASE file % 2 WHEN 0 THEN json_agg(json_build_object('n', n, 'b', b, 'a', a))::text
                  ELSE string_agg(json_build_object('n', n, 'b', b, 'a', a)::text, E'\r\n') END, 'UTF8') AS json
FROM written JOIN dialect USING (file) GROUP BY file, separator;
SELECT is_empty($$SELECT csv FROM made WHERE load_in_parts(csv, 5, '{"quote": "\""}') <> expected$$, 'CSV reads back as it was written');
SELECT is_empty($$SELECT json FROM made WHERE load_in_parts(json, 9) <> expected$$, 'and so does JSON');

-- Random bytes: the result does not depend on where the parts end, and no line is lost.
CREATE TABLE junk AS
SELECT t.bytes(E'n,a,b\n' || noise(50, 'x', 'x', ',', ',', ',', '"', '""', E'\n', E'\n', E'\r', ' ', 'é', '<e9>', '<00>')) AS content
FROM generate_series(1, 60)
UNION ALL
SELECT t.bytes(pick('[{"n":1},', E'{"n":1}\n', '{"records":[') ||
               noise(20, '{', '}', '[', ']', '"', '\', ':', ',', E'\n', E'\r', '"a"', '1', '{"a":"é"}', '{"b":[]},', '<e9>', '<00>'))
FROM generate_series(1, 60);
SELECT is_empty($$SELECT content FROM junk WHERE load_in_parts(content, 3) <> load_in_parts(content, 1000000)$$,
                'junk reads the same in parts as whole');
SELECT is_empty($$SELECT error FROM winnow.runs WHERE status NOT IN ('succeeded', 'partial') OR rows_read <> rows_loaded + rows_rejected$$,
                'no junk fails a run, or its balance');
SELECT is_empty($$
    SELECT body FROM (SELECT noise(60, 'x', 'x', ',', ',', '"', '""', E'\n', E'\r', ' ') AS body FROM generate_series(1, 3000)) AS bodies
    WHERE length(regexp_replace(body, '[^x]', '', 'g')) <>
          (SELECT coalesce(sum(length(regexp_replace(coalesce(raw, record::text), '[^x]', '', 'g'))), 0)
           FROM winnow.read_file(convert_to(E'n,a,b\n' || body, 'UTF8'), '{"delimiter": ",", "header": 1}'))$$,
    'every letter of a file is in exactly one row or reject');
SELECT * FROM finish();
