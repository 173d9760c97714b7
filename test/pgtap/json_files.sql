-- JSON and JSON Lines.
SELECT no_plan();
CALL t.inbox('part', 'id integer, name text', '{id,name}');

SELECT is(t.load('part', content, options::jsonb), '(1,a) (2,)', claim) FROM (VALUES
    ('[{"id": 1, "name": "a"}, {"name": null, "id": "2"}]', NULL, 'an array fills columns by key'),
    (E'<ef><bb><bf> [\r\n {\r\n  "ID": 1,\r\n  "Name": "\\u0061"\r\n },\r\n {"id": 2},\r\n]\r\n', NULL, 'whatever its layout, byte order mark or case'),
    (E'{"id": 1, "name": "a"}\n\n{"id": 2}', NULL, 'so do lines'),
    (E'{\n "id": 1, "name": "a"\n}\n{\n "id": 2\n}\n', NULL, 'and objects one after another'),
    ('{"n": {"records": "]"}, "records": [{"id": 1, "name": "a"}, {"id": 2}], "z": [1]}', NULL, 'an array under "records" is found'),
    (E'{"records": [{"id": 1, "name": "a"},\n{"id": 2}]}', NULL, 'though each of its records starts a line'),
    (E'{"records": [ \n{"id": 1, "name": "a"},\n{"id": 2}]}', NULL, 'or a space ends the first'),
    ('{"a": {"x": "\\", "b": [{"id": 1, "name": "a"}, {"id": 2}]}}', '{"records": "$.a.b[*]"}', 'or at a path'),
    ('[{"id": 1, "name": "a"}, {"id": 2, "name": "-"}]', '{"nulls": ["-"]}', 'nulls applies')) AS files (content, options, claim);

SELECT is(t.load('part', '[{"id": 1, "name": 1.50e3}, {"id": 2, "name": {"a": [1, "]"]}}, {"id": 3, "name": ""}]'),
          '(1,1.50e3) (2,"{""a"": [1, ""]""]}") (3,"")', 'a value that is no string is kept as it is written');
SELECT is(t.load('part', E'{"id": 1,\n{"id": 2}\n[3]\n{"id": 4, "id": 5}\n{"id": 6, "name": "a\\u0000"}\n{"id": 7, "name": "x\n{"id": 8}\n') ~
          '^\(2,\) \(8,\) \| line 1: invalid JSON.* \| line 3: the record is not a JSON object \| line 4: the key "id" is repeated'
          ' \| line 5: .u0000 .*UTF-8.* \| line 6: invalid JSON', true, 'each bad line is a reject, and the rest load');
SELECT matches(t.load('part', E'[{"id": 1, "name": "<e9>"},\n{"id": 2},\n{"id": é}]'), '^\(2,\) \| line 1: byte 0xe9 .* \| line 3: invalid JSON',
               'as is each bad element of an array');
SELECT alike(t.load('part', '[{"id": 1, "name": ' || repeat('[', 5000) || repeat(']', 5000) || '}, {"id": 2}]'),
             '(2,) | line 1: the JSON is nested more than 1000 deep', 'and one that is nested past the limit');
SELECT alike(t.load('part', content, options::jsonb), fault, claim) FROM (VALUES
    ('[{"id": 1}, {"id": 2}', NULL, 'unreadable: %the file ends too early', 'an array that is cut short cancels the batch'),
    ('{"records": [{"id": 1}], "more": ', NULL, 'unreadable: %the file ends too early', 'as does the object round it'),
    (E'\n', '{"format": "jsonl"}', 'unreadable: the file is empty', 'and an empty file, as a failed export leaves'),
    ('[{"id": 1} {"id": 2}]', NULL, 'unreadable: %"," is missing', 'and a missing comma'),
    ('[{"id": 1}] {"id": 2}', NULL, 'unreadable: %more follows its end%', 'nothing after the array is lost unsaid'),
    ('{"a": []}', '{"records": "b"}', 'unreadable: the JSON has no array at "b"', 'a wrong path is named'),
    (E'[{"id": 1},\n{"id": 2, "nmae": "b"}]', NULL, 'bad_header: %line 2 has the key "nmae"%', 'a value with no column cancels the batch'))
    AS files (content, options, fault, claim);

CALL t.inbox('mixed', 'id integer, extra jsonb, late text');
SELECT is(t.load('mixed', '[]'), '', 'an empty array loads into a placeholder');
SELECT is(t.load('mixed', '[{"id": 1, "extra": "12"}, {"id": 2, "extra": {"a": 1}, "late": "x"}]'),
          '(1,"""12""",) (2,"{""a"": 1}",x)', 'a placeholder takes the keys of all records; a JSON column keeps a string a string');

CALL t.inbox('whole', 'doc jsonb');
SELECT is(t.load('whole', '[{"a": 1}, {"doc": 2}, 3]'), '(3) ("{""a"": 1}") ("{""doc"": 2}")', 'records go whole into the one JSON column');
CALL t.inbox('both_ways', 'id integer, doc jsonb', options => '{"document": "doc"}');
SELECT is(t.load('both_ways', '[{"id": 1, "a": 2}]'), '(1,"{""a"": 2, ""id"": 1}")', 'with the option document, keys fill the other columns too');

CALL t.inbox('marked', 'amount numeric, version text', options => '{"group_mark": "."}');
SELECT is(t.load('marked', '[{"amount": 1.125, "version": 1.5}, {"amount": "1.125", "version": null}]'), '(1.125,1.5) (1125,)',
          'the source''s marks are for strings; a JSON number keeps its value');

CALL t.inbox('kanji', 'a text, b text', '{a,b}');
SELECT is(t.load('kanji', content, '{"encoding": "SJIS"}'), '(表,"ｱ""")', claim) FROM (VALUES
    ('[{"a": "<95>\", "b": "<b1>\""}]', 'the second byte of a character is no backslash'),
    (E'{"title": "<83>]", "records": [\n{"a": "<95>\\", "b": "<b1>\\""}]}', 'nor a bracket')) AS files (content, claim);
SELECT is(t.load('kanji', E'{"title": "]", "records": [\n{"a": "x"}]}'), '(x,)', 'a bracket in a string does not make JSON Lines');
SELECT * FROM finish();
