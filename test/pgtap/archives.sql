-- Compressed files and zip archives.
SELECT no_plan();
CALL t.inbox('part', 'id integer, name text', '{id,name}');

-- Each is "id,name", a line feed, "1,a" and a line feed.
CREATE TABLE packed (ending text, content bytea);
INSERT INTO packed VALUES
    ('gz', '\x1f8b0800000000000003cb4cd1c94bcc4de532d449e40200d454b9ee0c000000'),
    ('bz2', '\x425a6839314159265359c8bbe2eb000004d9000010000420002623200031064c4101e9342042e7c35e2ee48a70a1219177c5d6'),
    ('xz', '\xfd377a585a000004e6d6b4460200210116000000742fe5a301000b69642c6e616d650a312c610a00655d41227226f1ba0001240ca618d8d81fb6f37d010000000004595a'),
    ('zst', '\x28b52ffd045861000069642c6e616d650a312c610adec99c24'),
    ('zip', t.zip('data', E'id,name\n1,a\n'));
SELECT is(t.load_bytes('part', content), '(1,a)', ending || ' loads') FROM packed;
SELECT is(count(DISTINCT checksum), 1::bigint, 'the checksum is that of the file inside') FROM winnow.batches;
SELECT is(record, '{"id": "1", "name": "a"}', 'read_file reads ' || ending) FROM packed, winnow.read_file(content);
SELECT is(t.load_bytes('part', content || content), '(1,a) (1,a)', 'one piece of ' || ending || ' data may follow another') FROM packed WHERE ending <> 'zip';

CREATE FUNCTION refusal(content bytea) RETURNS text RETURN t.error(format('SELECT winnow.add_batch(''part'', ''f'', %L, duplicates => ''allow'')', content));
SELECT alike(refusal(substr(content, 1, length(content) - 3)), '%cannot be unpacked%', ending || ' that is cut short is refused') FROM packed;
SELECT alike(refusal(content || E'2,b\n'::bytea), '%cannot be unpacked%', 'and with anything after it') FROM packed WHERE ending <> 'zip';
SELECT alike(refusal(set_byte(content, place, get_byte(content, place) # 1)), '%cannot be unpacked%', 'and with a wrong bit')
FROM packed, LATERAL (SELECT coalesce(nullif(position('1,a' IN content), 0), 20) + 1) AS damage (place);
SELECT alike(refusal(t.zip('folder/', '')), '%no file in it', 'an empty zip is no delivery');

SELECT winnow.add_batch('part', 'parts.csv.gz', content, duplicates => 'allow') AS id FROM packed WHERE ending = 'gz' \gset
SELECT is(name || ' ' || size, 'parts.csv 12', 'a compressed file''s batch has the name and size of what was in it') FROM winnow.batches WHERE batch_id = :id;
SELECT winnow.requeue_batch(:id, t.zip('new.csv', E'id,name\n7,g\n')) \g /dev/null
SELECT is(winnow.batch_content(:id), E'id,name\n7,g\n'::bytea, 'corrected bytes are unpacked too');

CALL t.inbox('many', 'id integer, name text');
SELECT t.zip('may/a.csv', E'id,name\n1,a\n', '__MACOSX/may/._a.csv', 'x', 'b.json', '{"id": 2}',
             'c.xlsx', t.workbook(ARRAY['S', t.sheet_row('id', 'name') || t.sheet_row('3', 'c')])) AS zip \gset
SELECT winnow.begin_batch('many', 'month.zip', metadata => '{"region": "north"}') AS id \gset
SELECT winnow.append_batch(:id, substr(:'zip'::bytea, n, 100)) FROM generate_series(1, length(:'zip'::bytea), 100) AS n \g /dev/null
SELECT is(string_agg(name, ' ' ORDER BY batch_id), 'may/a.csv b.json c.xlsx', 'each file of a zip is a batch') FROM winnow.end_batches(:id);
SELECT is(t.rows($$SELECT DISTINCT metadata ->> 'archive', metadata ->> 'region', state FROM winnow.batches WHERE target = 'many'$$),
          '(month.zip,north,pending)', 'with the metadata, and the archive''s name');
SELECT is(t.run('many'), 'succeeded: read 3, loaded 3', 'they load');
SELECT alike(t.error(format('SELECT winnow.add_batch(''many'', ''again.zip'', %L)', :'zip')), '"may/a.csv" has been sent%', 'each is known when it comes again');
SELECT isnt(winnow.add_batch('many', 'more.zip', t.zip('a.csv', E'id,name\n1,a\n', 'd.csv', E'id,name\n4,d\n'), duplicates => 'skip'), NULL, 'or skipped');
SELECT is(t.run('many'), 'succeeded: read 1, loaded 1', 'while the new ones load');
SELECT alike(t.error(format('SELECT winnow.read_file(%L)', :'zip')), '%several files%', 'read_file takes one file');
SELECT * FROM finish();
