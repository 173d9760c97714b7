SELECT no_plan();

CREATE FUNCTION one(path text, kind text, value jsonb DEFAULT NULL) RETURNS jsonb
RETURN jsonb_build_array(jsonb_build_object('path', path, 'kind', kind, 'value', value));

SELECT is((winnow.check_document(document::jsonb, one('$.a.b', 'required'), false) IS NULL) || ' '
          || (winnow.check_document(document::jsonb, one('$.a.b', 'required'), true) IS NULL), valid,
          '$.a.b required in ' || document || ', without and with full_path')
FROM (VALUES ('{}', 'true false'), ('{"a": null}', 'true false'), ('{"a": 7}', 'false false'), ('{"a": {}}', 'false false'),
             ('{"a": {"b": null}}', 'true true'), ('[]', 'false false'), ('null', 'false false')) AS cases (document, valid);

SELECT is(winnow.check_document(document::jsonb, one(path, kind, value::jsonb)) ->> 'error', error,
          format('%s %s %s on %s', path, kind, value, document))
FROM (VALUES
    ('{"q": [1, -1, -2]}', '$.q[*]', 'minimum', '0', '$.q[1]: -1 is below the minimum, 0; $.q[2]: -2 is below the minimum, 0'),
    ('{"q": [1, -1]}', '$.q[0]', 'minimum', '0', NULL),
    ('{"q": -1}', '$.q[*]', 'minimum', '0', '$.q: a number is not an array, as $.q[*] needs'),
    ('{"items": [{"qty": 1}, {}]}', '$.items[*].qty', 'required', '""',
     'Path not found: $.items[1].qty, Source path: $.items[*].qty, Constraint: Required=true'),
    ('{"items": []}', '$.items[*].qty', 'required', 'false', NULL),
    ('{"numberCol": "5"}', '$numberCol', 'minimum', '0', '$.numberCol: "5" is not a number, as minimum needs'),
    ('{"a": null}', '$a', 'pattern', '"x"', '$.a: null is not a string, as pattern needs'),
    ('{"a": "abcd"}', '$a', 'pattern', '"^abc"', NULL),
    ('{}', '$a', 'pattern', '"^abc"', NULL),
    ('{"a": 9007199254740993}', '$a', 'maximum', '9007199254740992', '$.a: 9007199254740993 is above the maximum, 9007199254740992'),
    ('{"a": "日本語"}', '$a', 'max_length', '2', '$.a: 3 characters, but the most allowed is 2'),
    ('{"a.b": {"c\"d": 1}}', '$."a.b"[''c"d'']', 'type', '"string"', '$."a.b"."c\"d": 1 is not a string'),
    ('{"é": 1}', '$["\u00e9"]', 'type', NULL, '$.é: 1 is not an object'),
    ('{"a": 1.0}', '$a', 'type', '"integer"', NULL),
    ('{"a": null}', '$a', 'type', '"any"', NULL),
    ('{"a": "12:00:00"}', '$a', 'type', '"time"', NULL),
    ('{"a": "2031-03-25T12:00:00"}', '$a', 'type', '"local-date-time"', NULL),
    ('"2031-03-25T12:00:00"', '$', 'type', '"date-time"', '$: "2031-03-25T12:00:00" is not a date and time, like 2031-03-25T14:30:00Z'),
    ('"2031-03-25T12:00:00Z"', '$', 'type', '"local-date-time"',
     '$: "2031-03-25T12:00:00Z" is not a date and time with no offset, like 2031-03-25T14:30:00'),
    ('{"a": "1"}', '$a', 'enum', '[1]', '$.a: "1" is not one of [1]')
) AS cases (document, path, kind, value, error);

\set document '{"a": {"b": {"c": "xyz"}}}'
SELECT is(winnow.check_document(:'document', one('$a.c.b', 'required')), NULL, 'a missing parent is no error');
SELECT is(winnow.check_document(:'document', one('$a.c.b', 'required') || one('$a.c', 'required'), standard_errors => true) ->> 'reason',
          'Path not found: $.a.c, Source path: $.a.c, Constraint: Required=true', 'unless it is required too');
SELECT is(winnow.check_document(:'document', '[{"path": "$a.c.b", "kind": "required", "label": "Order"}]', true, true),
          jsonb_build_object('error', 'Order: Path not found: $.a.c, Source path: $.a.c.b, Constraint: Required=true',
                             'reason', 'Path not found: $.a.c, Source path: $.a.c.b, Constraint: Required=true',
                             'stacktrace', 'Label: Order, Check: $a.c.b.required, Path: $.a.c', 'original', :'document'::jsonb),
          'full_path tells the first step that is missing');
SELECT is(winnow.check_document('7', one('$', 'type', '"string"')), '{"error": "$: 7 is not a string", "original": 7}',
          'without standard_errors there are only error and original');
SELECT is(winnow.check_document('{"a": 1, "b": 1}', one('$a', 'type', '"string"') || one('$b', 'minimum', '2') || one('$a', 'maximum', '0')) ->> 'error',
          '$.b: 1 is below the minimum, 2; $.a: 1 is above the maximum, 0; $.a: 1 is not a string',
          'every failure is told, in the list''s order, with types last');
SELECT is(winnow.check_document('{"a": 1}', one('$a', 'minimum', '0') || one('$.a', 'minimum', '5')), NULL,
          'of two checks of one kind on a path, however spelt, the first counts');
SELECT is(winnow.check_document('{"a": 1}', '[{"path": "$a", "kind": "minimum", "value": 5, "message": "{value} at {path} {{low}}"}]') ->> 'error',
          '1 at $.a {low}', 'a message quotes the value and path');
SELECT is(winnow.check_document('{"a": 1}', '[{"path": "$a", "kind": "minimum", "value": 5, "severity": "warning"}]'), NULL,
          'a warning leaves the document valid');
SELECT is(winnow.check_document(NULL, one('$a', 'required')), NULL, 'no document, no error');
SELECT ok(convert_from(convert_to(winnow.check_document(to_jsonb('x' || repeat('日', 100)), one('$', 'pattern', '"y"')) ->> 'error', 'UTF8'), 'UTF8')
          LIKE '%日..." does not match%', 'a shortened value ends at a character''s edge');
SELECT is((SELECT count(winnow.check_document('50', one('$', 'minimum', to_jsonb(n % 100)))) FROM generate_series(1, 300) AS n), 147::bigint,
          'each of many lists gives its own verdict');

SELECT throws_like(format('SELECT winnow.check_document(''{}'', %L)', checks), problem, 'refused: ' || problem)
FROM (VALUES (NULL, 'checks must not be null'), ('{}', 'checks must be a JSON array'), (one('a', 'required'), '%bad path at position 1 %'),
             (one('$.a[', 'required'), '%bad path at position 5 %'), (one('$."a', 'required'), '%quote is not closed'),
             (one('$.*', 'required'), '%bad path at position 3 %'), (one('$' || repeat('.a', 101), 'required'), '%at most 100 steps'),
             (one('$a', 'unique'), '%only a table can have'), (one('$a', 'minimum', '"2031-01-01"'), '%a bad bound%')) AS bad (checks, problem);
SELECT is(winnow.check_document((repeat('[', 5000) || repeat(']', 5000))::jsonb, one('$[*][*]', 'type', '"array"')), NULL,
          'a deep document is read only as deep as the paths go');

CREATE TABLE event (doc jsonb CHECK (winnow.check_document(doc, '[{"path": "$.id", "kind": "required"}]') IS NULL));
SELECT lives_ok($$INSERT INTO event VALUES ('{"id": 1}')$$, 'a CHECK constraint passes a valid document');
SELECT throws_ok($$INSERT INTO event VALUES ('{}')$$, '23514', NULL, 'and stops another');

SELECT finish();
