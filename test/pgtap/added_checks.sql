-- Checks from add_check in a run: those that compare rows, their filters, NULL, and severities.
SELECT no_plan();

CREATE TABLE country (code text);
INSERT INTO country VALUES ('NO'), (NULL), ('NO');
CALL t.feed('port', 'id integer PRIMARY KEY, country text', $$(1, 'NO'), (2, 'XX'), (3, NULL)$$);
SELECT winnow.add_check('port', 'country', 'references', 'country(code)') \gset
SELECT is(t.run('port'), 'partial: read 3, rejected 1, loaded 2', 'a referenced value that repeats does not repeat the row');
SELECT is(t.findings('port'), '2 references', 'an orphan fails though the referenced column holds a NULL');

CALL t.feed('blank', 'id integer PRIMARY KEY, v text', '(1, NULL), (2, NULL)');
SELECT winnow.add_check('blank', 'v', kind, value, name => kind)
FROM (VALUES ('type', 'integer'), ('pattern', '^x'), ('minimum', '1'), ('maximum', '0'), ('min_length', '1'), ('max_length', '0'),
             ('enum', '["x"]'), ('unique', NULL), ('references', 'country(code)'), ('expression', $$v = 'x'$$), ('required', NULL))
     AS kinds (kind, value) \g /dev/null
CALL winnow.run('blank');
SELECT is(t.findings('blank'), '1 required, 2 required', 'NULL fails only required');
SELECT matches(t.error(format($$SELECT winnow.add_check('blank', 'v', %L, NULL)$$, kind)), kind, format('a NULL value for %s is refused', kind))
FROM unnest('{minimum,maximum,min_length,max_length,pattern,enum,references}'::text[]) AS kind;

CALL t.feed('login', 'id integer PRIMARY KEY, email text, live boolean',
            $$(1, 'a', false), (2, 'a', true), (3, 'a', true), (4, 'a', false), (5, 'a', NULL), (6, 'old', true), (7, 'gone', true)$$);
INSERT INTO login VALUES (91, 'old', true), (92, 'gone', false);
SELECT winnow.add_check('login', 'email', 'unique', filter => 'live') \gset
CALL winnow.run('login');
SELECT is(t.findings('login'), '3 unique, 6 unique', 'unique judges and compares only the rows in its filter');
SELECT is(t.run('login'), 'partial: read 7, rejected 2, unchanged 5', 'a row is no duplicate of itself on the next run');

CALL t.feed('parcel', 'id integer PRIMARY KEY, country text, abroad boolean', $$(1, 'XX', true), (2, 'XX', false), (3, 'XX', NULL), (4, 'NO', true)$$);
SELECT winnow.add_check('parcel', 'country', 'references', 'country(code)', filter => 'abroad') \gset
CALL winnow.run('parcel');
SELECT is(t.findings('parcel'), '1 references', 'references judges only the rows in its filter');

CREATE TABLE bay (room text, n integer);
INSERT INTO bay VALUES ('p-', 7), ('p', 8);
CALL t.feed('crate', 'id integer PRIMARY KEY, room text, n integer, tag text',
            $$(1, 'p-', '07', 'q'), (2, 'p', 8, '-q'), (3, 'p', 7, 'r'), (4, 'p-', 7, 'q')$$);
SELECT winnow.add_check('crate', 'room, n', 'references', 'bay(room, n)'), winnow.add_check('crate', 'room, tag', 'unique') \gset
CALL winnow.run('crate');
SELECT is(t.findings('crate'), '3 references, 4 unique', 'both take several columns, compared as typed values');

CALL t.feed('ticket', 'id integer PRIMARY KEY, soft text, hard text', $$(1, NULL, 'x'), (2, 'x', NULL), (3, NULL, NULL), (4, 'x', 'x')$$);
SELECT winnow.add_check('ticket', 'soft', 'required', severity => 'warning'), winnow.add_check('ticket', 'hard', 'required') \gset
SELECT is(t.run('ticket'), 'partial: read 4, rejected 2, loaded 2', 'a warning loads; an error rejects');
SELECT is(t.rows($$SELECT row_number, severity::text, path, reject_id IS NOT NULL FROM winnow.findings WHERE target = 'ticket'$$),
          '(1,warning,soft,f) (2,error,hard,t) (3,error,hard,t) (3,warning,soft,t)', 'all findings are kept, each with its reject if it has one');

CALL t.feed('guest', 'id integer PRIMARY KEY, name text, country text', $$(1, 'Al', 'NO'), (2, 'Al', 'XX')$$);
SELECT winnow.add_check('guest', 'name', 'unique', severity => 'warning'),
       winnow.add_check('guest', 'country', 'references', 'country(code)', severity => 'warning') \gset
SELECT is(t.run('guest'), 'succeeded: read 2, loaded 2', 'a run with only warnings succeeds');
SELECT is(t.findings('guest'), '2 references, 2 unique', 'unique and references can be warnings');

SELECT matches(t.error(format($$SELECT winnow.add_check('guest', %s)$$, arguments)), cause, claim) FROM (VALUES
    ($$'nmae', 'unique'$$, 'nmae', 'an unknown column is refused'),
    ($$'name', 'references', 'nowhere(code)'$$, 'nowhere', 'so is an unknown table'),
    ($$'name', 'references', 'country(kode)'$$, 'kode', 'and an unknown referenced column'),
    ($$'name, country', 'references', 'country(code)'$$, 'column', 'and column lists of different lengths'),
    ($$'name', 'unique', filter => 'lvie'$$, 'lvie', 'and a filter that does not parse')
) AS cases (arguments, cause, claim);

CREATE TABLE member (id integer PRIMARY KEY, email text, is_live boolean, club integer DEFAULT 1, badge text);
CREATE TABLE member_in AS SELECT * FROM (VALUES ('2', 'a', 'y', 'p'), ('3', 'b', 'y', 'q'), ('4', 'c', 'y', 'x'), ('5', 'd', 'y', 'y'))
    AS v (id, email, "Is Live", badge);
INSERT INTO member VALUES (0, 'a', true, 1, 'x'), (1, 'b', false, 2, 'y');
CALL t.register('member');
SELECT winnow.add_check('member', 'email', 'unique', filter => 'member.is_live', name => 'by_row'),
       winnow.add_check('member', 'email', 'unique', filter => '"Is Live"', name => 'by_field'),
       winnow.add_check('member', 'club, badge', 'unique'), t.run('member') \gset
SELECT is(t.findings('member'), '1 unique, 1 unique, 3 unique',
          'unique meets the table''s rows where its filter names the row or a field, and where its key has a default');

CALL t.feed('shape', 'id integer PRIMARY KEY, doc json');
SELECT matches(t.error($$SELECT winnow.add_check('shape', 'doc', 'unique')$$), 'json, which has no equality', 'a key without equality is refused at once');
SELECT matches(t.error($$SELECT winnow.add_check('shape', 'id', 'references', 'shape(doc)')$$), 'no equality', 'so is such a parent');
SELECT matches(t.error($$SELECT winnow.add_check('shape', 'id', 'references', 'shape_pkey(id)')$$), 'index|shape_pkey', 'and one that is no table');

SELECT * FROM finish();
