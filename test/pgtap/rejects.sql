-- A reject keeps everything, until the same key is read again.
SELECT no_plan();

CREATE FUNCTION rejects(name text) RETURNS text
RETURN t.rows(format($$SELECT original ->> 'id', original ->> 'qty', state::text FROM winnow.rejects WHERE target = %L$$, name));

CREATE TABLE product (id integer PRIMARY KEY);
INSERT INTO product VALUES (1);
CALL t.feed('line', 'id integer PRIMARY KEY, code varchar(3), qty integer NOT NULL, product integer REFERENCES product',
            $$(1, 'drop', 1, 1), (2, 'a', 1, 1), (3, ' abcd ', NULL, 7), (4, 'b', 'few', 1)$$);
SELECT winnow.add_rule('line.src', 10, 'drop', type => 'delete', filter => $$code = 'drop'$$),
       winnow.add_rule('line.src', 20, 'trim', assign => 'code = btrim(code)'),
       winnow.add_rule('line.src', 30, 'barrier', assign => 'code = upper(code)', filter => 'id IN (SELECT id FROM st_line_src)'),
       winnow.add_check('line', 'code', 'pattern', '^[AB]$') \gset
CALL winnow.run('line');
SELECT is(t.findings('line'), '3 max_length, 3 pattern, 3 references, 3 required, 4 type', 'a reject keeps all its findings');
SELECT is(original, '{"id": "3", "code": " abcd ", "qty": null, "product": "7"}', 'the row as read')
FROM winnow.rejects WHERE row_number = 3;
SELECT is(transformed, '{"id": "3", "code": "ABCD", "qty": null, "product": "7"}', 'the row as the rules left it')
FROM winnow.rejects WHERE row_number = 3;
SELECT matches(reasons::text, 'qty.*few', 'and reasons that name the column and the value') FROM winnow.rejects WHERE row_number = 4;

CALL t.refill('line', $$(5, 'a', 1, 1)$$);
CALL winnow.run('line');
SELECT is(rejects('line'), '(3,,open) (4,few,open)', 'refilling the landing table loses no reject');
CALL t.refill('line', $$(4, 'b', 'some', 1)$$);
CALL winnow.run('line');
SELECT is(rejects('line'), '(3,,open) (4,few,superseded) (4,some,open)', 'a later read of the key supersedes its reject');
CALL t.refill('line', $$('04', 'b', 2, 1)$$);
CALL winnow.run('line');
SELECT is(rejects('line'), '(3,,open) (4,few,superseded) (4,some,superseded)', 'also when that row loads, and however the key is spelt');

CALL t.feed('unreadable', 'id integer PRIMARY KEY, qty integer', $$('x', 1), ('y', 1), (NULL, 1), (NULL, 2)$$);
CALL winnow.run('unreadable');
CALL t.refill('unreadable', $$('x', 1), (NULL, 2)$$);
CALL winnow.run('unreadable');
SELECT is(rejects('unreadable'), '(x,1,open) (x,1,superseded) (y,1,open) (,1,open) (,2,open) (,2,superseded)',
          'a row with a bad or missing key is superseded only by the same row');

CALL t.feed('keyless', 'id integer, qty integer', $$(1, 'x'), (2, 'y')$$, 'append');
CALL winnow.run('keyless');
CALL t.refill('keyless', $$(1, 'z'), (2, 'y')$$);
CALL winnow.run('keyless');
SELECT is(rejects('keyless'), '(1,x,open) (1,z,open) (2,y,open) (2,y,superseded)', 'with no key, only the same row supersedes');

CALL t.feed('repeat', 'id integer PRIMARY KEY, qty integer', $$(1, 'x'), (1, 5), (1, 6)$$);
CALL winnow.run('repeat');
SELECT is(rejects('repeat'), '(1,6,open) (1,x,open)', 'rows of one input do not supersede each other');
SELECT winnow.add_rule('repeat.src', 10, 'broken', assign => 'qty = qty::integer') \gset
SELECT matches(t.failure('repeat'), '^failed', 'a run that fails');
SELECT is(rejects('repeat'), '(1,6,open) (1,x,open)', 'supersedes nothing');

CALL t.feed('echo', 'id integer PRIMARY KEY, qty integer');
INSERT INTO echo_in SELECT 'n/a', 1 FROM generate_series(1, 500);
CALL winnow.run('echo');
CALL winnow.run('echo');
SELECT is(t.rows($$SELECT state::text, count(*) FROM winnow.rejects WHERE target = 'echo' GROUP BY 1$$), '(open,500) (superseded,500)',
          'many equal rejects are all superseded, and all kept again');

CREATE TABLE typed (id integer PRIMARY KEY, qty smallint);
CREATE TABLE typed_in AS SELECT 1 AS id, 12345678901234567890.10 AS qty;
CALL t.register('typed');
CALL winnow.run('typed');
SELECT is(rejects('typed'), '(1,12345678901234567890.10,open)', 'a typed origin''s value is kept exactly');

CALL t.feed('flood', 'a integer, b date');
INSERT INTO flood_in SELECT 'a' || n, 'b' || n FROM generate_series(1, 12000) AS n;
SELECT is(t.run('flood'), 'partial: read 12000, rejected 12000', 'there is no cap');
SELECT is(t.rows($$SELECT count(*), count(DISTINCT reject_id) FROM winnow.findings JOIN winnow.rejects AS r USING (reject_id)
                   WHERE r.target = 'flood' AND value = path || r.row_number AND original ->> path = value$$),
          '(24000,12000)', 'and each finding is with its own row');

SELECT * FROM finish();
