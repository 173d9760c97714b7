-- Index entries that are sorted before they go in make the same indexes, whatever the index's kind and the rows' order.
SELECT no_plan();
SET client_min_messages = error;
CREATE EXTENSION amcheck;

CALL t.feed('visit', 'id integer PRIMARY KEY, email text, day date, n integer', mode => 'merge');
ALTER TABLE visit ADD token uuid NOT NULL UNIQUE DEFAULT gen_random_uuid();
CREATE UNIQUE INDEX ON visit (lower(email));
CREATE INDEX ON visit (day DESC NULLS LAST, (n + 1)) INCLUDE (email);
CREATE INDEX ON visit ((100 / n)) WHERE n <> 0;
CREATE INDEX ON visit (email) WHERE n < 0;
CREATE INDEX ON visit ((ARRAY[email]));
CREATE INDEX ON visit USING hash (email);
CREATE VIEW sound_indexes AS
SELECT count(bt_index_check(indexrelid, heapallindexed => true)::text) FROM pg_index JOIN pg_class ON oid = indexrelid
WHERE indrelid = 'visit'::regclass AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree');

INSERT INTO visit_in SELECT i, 'User' || i, CASE WHEN i % 97 > 0 THEN date '2020-01-01' + i % 2500 END, i % 7 FROM generate_series(1, 6000) AS i;
SELECT is(t.run('visit'), 'succeeded: read 6000, loaded 6000', 'a load with expression and partial indexes');
SELECT is((TABLE sound_indexes), 7::bigint, 'leaves each of them whole');
SELECT is(count(DISTINCT token), 6000::bigint, 'and gives each row its own default') FROM visit;

INSERT INTO visit_in SELECT i, CASE i WHEN 8000 THEN 'USER17' ELSE md5(i::text) END, NULL, -i FROM generate_series(6001, 9000) AS i;
SELECT is(t.run('visit'), 'partial: read 9000, rejected 1, unchanged 6000, loaded 2999', 'a second delivery repeats one address in capitals');
SELECT is((SELECT row_number FROM winnow.rejects), 8000::bigint, 'and that row is the reject');
SELECT is((TABLE sound_indexes), 7::bigint, 'the indexes are whole again');

-- A default that reads the table sees every earlier row.
CALL t.feed('ticket', 'name text');
CREATE FUNCTION tickets() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM ticket); END';
ALTER TABLE ticket ADD place bigint DEFAULT tickets();
INSERT INTO ticket_in SELECT generate_series(1, 300);
SELECT is(t.run('ticket'), 'succeeded: read 300, loaded 300', 'a load with such a default');
SELECT is(count(DISTINCT place), 300::bigint, 'is written row by row') FROM ticket;

SELECT * FROM finish();
