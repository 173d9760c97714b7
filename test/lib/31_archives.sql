-- Zip files and workbooks, put together here so that a test can show what is in them.

CREATE FUNCTION t.little_endian(value bigint, size integer) RETURNS bytea LANGUAGE sql AS $$
SELECT string_agg(substr(int8send(value), 9 - n, 1), '' ORDER BY n) FROM generate_series(1, size) AS n
$$;

CREATE FUNCTION t.crc32(content bytea) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    crc bigint := 4294967295;
BEGIN
    FOR i IN 0 .. length(content) - 1 LOOP
        crc := crc # get_byte(content, i);
        FOR step IN 1 .. 8 LOOP
            crc := (crc >> 1) # (3988292384 * (crc & 1));
        END LOOP;
    END LOOP;
    RETURN crc # 4294967295;
END $$;

-- A zip of uncompressed files: a name, its bytes, another name and so on.
CREATE FUNCTION t.zip(VARIADIC entries bytea[]) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE
    files bytea := '';
    directory bytea := '';
    facts bytea;
BEGIN
    FOR i IN 1 .. cardinality(entries) BY 2 LOOP
        facts := '\x14000000000000002100'::bytea || t.little_endian(t.crc32(entries[i + 1]), 4)
                 || t.little_endian(length(entries[i + 1]), 4) || t.little_endian(length(entries[i + 1]), 4)
                 || t.little_endian(length(entries[i]), 4);
        directory := directory || '\x504b01021400'::bytea || facts || '\x00000000000000000000'::bytea
                     || t.little_endian(length(files), 4) || entries[i];
        files := files || '\x504b0304'::bytea || facts || entries[i] || entries[i + 1];
    END LOOP;
    RETURN files || directory || '\x504b050600000000'::bytea || t.little_endian(cardinality(entries) / 2 * 65537, 4)
           || t.little_endian(length(directory), 4) || t.little_endian(length(files), 4) || '\x0000'::bytea;
END $$;

-- A row of cells. One that starts with <c is XML, a number is one, NULL is empty, and any other is a string.
CREATE FUNCTION t.sheet_row(VARIADIC cells text[]) RETURNS text LANGUAGE sql AS $$
SELECT '<row>' || string_agg(CASE WHEN cell LIKE '<c%' THEN cell WHEN cell IS NULL THEN '<c/>'
                                  WHEN cell ~ '^-?[0-9.]+(E[-+]?[0-9]+)?$' THEN '<c><v>' || cell || '</v></c>'
                                  ELSE '<c t="inlineStr"><is><t>' || cell || '</t></is></c>' END, '' ORDER BY n) || '</row>'
FROM unnest(cells) WITH ORDINALITY AS c (cell, n)
$$;

-- A workbook of sheets: a name, the XML of its rows, another name and so on. A name in brackets is a hidden sheet's.
-- Style 0 is General, and style n has the nth of the formats: a built-in one's number, or a code.
CREATE FUNCTION t.workbook(sheets text[], strings text = '', formats text[] = '{}', from_1904 boolean = false)
RETURNS bytea LANGUAGE sql AS $$
WITH sheet AS (SELECT n, sheets[2 * n - 1] AS name, sheets[2 * n] AS data FROM generate_series(1, cardinality(sheets) / 2) AS n),
style AS (SELECT n, code, CASE WHEN code ~ '^[1-9][0-9]$' THEN code::integer ELSE 200 + n END AS id
          FROM unnest(formats) WITH ORDINALITY AS f (code, n)),
part (path, xml) AS (
    VALUES ('[Content_Types].xml', '<Types/>'),
           ('_rels/.rels', '<Relationships><Relationship Id="w" Type="x/officeDocument" Target="xl/workbook.xml"/></Relationships>'),
           ('xl/sharedStrings.xml', '<sst>' || strings || '</sst>')
    UNION ALL
    SELECT 'xl/workbook.xml', format('<workbook xmlns:r="r"><workbookPr date1904="%s"/><sheets>%s</sheets></workbook>', from_1904::integer,
           string_agg(format('<sheet name="%s" state="%s" r:id="s%s"/>', btrim(name, '()'),
                             CASE WHEN name LIKE '(%' THEN 'hidden' ELSE 'visible' END, n), '' ORDER BY n)) FROM sheet
    UNION ALL
    SELECT 'xl/_rels/workbook.xml.rels',
           '<Relationships><Relationship Id="a" Type="x/sharedStrings" Target="sharedStrings.xml"/>'
           '<Relationship Id="b" Type="x/styles" Target="/xl/styles.xml"/>'
           || string_agg(format('<Relationship Id="s%s" Type="x/worksheet" Target="worksheets/%1$s.xml"/>', n), '') || '</Relationships>'
    FROM sheet
    UNION ALL
    SELECT 'xl/styles.xml', format('<styleSheet><numFmts>%s</numFmts><cellXfs><xf numFmtId="0"/>%s</cellXfs></styleSheet>',
           string_agg(format('<numFmt numFmtId="%s" formatCode="%s"/>', id, replace(code, '"', '&quot;')), '') FILTER (WHERE id > 200),
           string_agg(format('<xf numFmtId="%s"/>', id), '' ORDER BY n)) FROM style
    UNION ALL
    SELECT format('xl/worksheets/%s.xml', n),
           CASE WHEN data ~ '^<[?!]' THEN data ELSE '<worksheet><sheetData>' || data || '</sheetData></worksheet>' END FROM sheet)
SELECT t.zip(VARIADIC array_agg(convert_to(piece, 'UTF8') ORDER BY path, n))
FROM part, unnest(ARRAY[path, xml]) WITH ORDINALITY AS p (piece, n)
$$;
