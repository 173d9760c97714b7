-- A row is rejected as a twin only for one that loads, and a bad row takes no valid cycle with it.
SELECT * FROM no_plan();
SET client_min_messages = error;

\set family 'id integer PRIMARY KEY, parent integer REFERENCES %s, email text UNIQUE'

CALL t.feed('child_first', format(:'family', 'child_first'), $$('1', '2', 'a'), ('2', NULL, 'a'), ('3', '2', 'b')$$);
SELECT is(t.run('child_first'), 'partial: read 3, rejected 1, loaded 2', 'a child does not take the value that its parent needs');
SELECT is(t.rows('child_first'), '(2,,a) (3,2,b)', 'the parent and its other child load');
SELECT is((SELECT reasons FROM winnow.rejects WHERE target = 'child_first'), 'email: "a" is also in another row', 'the child is the twin');

CALL t.feed('ring', format(:'family', 'ring'), $$('1', '2', 'a'), ('2', '3', 'a'), ('3', '2', 'b'), ('4', '5', 'c'), ('5', '4', 'c'), ('6', NULL, 'c')$$);
SELECT t.run('ring') \gset
SELECT is(t.rows('ring'), '(2,3,a) (3,2,b) (6,,c)', 'a cycle loads without its twin, and one that cannot load leaves its value to another');

CALL t.feed('lines', 'sale integer, line integer PRIMARY KEY, code text UNIQUE',
            $$('1', '1', 'a'), ('2', '2', 'b'), ('2', '3', 'a'), ('3', '4', 'b'), ('4', '5', 'c'), ('5', '6', 'c'), ('4', '1', 'd')$$);
SELECT winnow.alter_target('lines', reject_together => '{sale}'), t.run('lines') \gset
SELECT is(t.rows('lines'), '(1,1,a) (3,4,b) (5,6,c)', 'a group that falls, sooner or later, leaves its values to the next rows');

CALL t.feed('crossed', 'sale integer, code text UNIQUE', $$('1', 'a'), ('2', 'a'), ('2', 'b'), ('1', 'b')$$);
SELECT winnow.alter_target('crossed', reject_together => '{sale}'), t.run('crossed') \gset
SELECT is(t.rows('crossed'), '(1,a) (1,b)', 'of two groups that repeat each other, the first loads');

CALL t.feed('joined', 'a text COLLATE "C", b text COLLATE "POSIX"', $$('a', 'b'), ('ab', '')$$);
CREATE UNIQUE INDEX ON joined ((a || b) COLLATE "C");
SELECT is(t.run('joined'), 'partial: read 2, rejected 1, loaded 1', 'an index judges an expression that has no collation of its own');

CALL t.feed('tangle', format(:'family', 'tangle'), $$('5', '7', '0'), ('1', '7', '4'), ('7', '4', '5'), ('2', '6', '0'),
            ('5', '7', '7'), ('4', '6', '7'), ('5', '2', '4'), ('6', '6', '0')$$);
SELECT t.run('tangle') \gset
SELECT is(t.rows('SELECT id FROM tangle'), '(1) (4) (6) (7)', 'a tangle rejects no row too many');

-- Under a trigger only the table can judge the rows.
CALL t.feed('couples', 'id integer PRIMARY KEY, spouse integer REFERENCES couples, boss integer REFERENCES couples, email text UNIQUE',
            $$('1', '2', '7', 'a'), ('2', '1', NULL, 'b'), ('3', '1', NULL, 'a'), ('4', '99', NULL, 'c'), ('1', '2', NULL, 'd'),
              ('5', '6', NULL, 'e'), ('6', '5', NULL, 'f'), ('7', NULL, '5', 'g'), ('8', '9', NULL, 'h'), ('9', '8', NULL, 'e')$$);
CALL t.trigger('BEFORE INSERT', 'couples', 'RETURN NEW;');
SELECT is(t.run('couples'), 'partial: read 10, rejected 5, loaded 5', 'twins and orphans among cycles are rejected alone');
SELECT is(t.rows('SELECT id FROM couples'), '(1) (2) (5) (6) (7)', 'each valid cycle loads, after those that it needs');
SELECT is(t.findings('couples'), '3 unique, 4 references, 5 unique, 9 references, 10 unique', 'each reject has its own cause');

CALL t.feed('sales', 'sale integer, code text UNIQUE, qty integer CHECK (qty > 0)', $$('1', 'a', '1'), ('2', 'a', '1'), ('1', 'b', '0'), ('3', 'a', '1')$$);
CALL t.trigger('BEFORE INSERT', 'sales', 'RETURN NEW;');
SELECT winnow.alter_target('sales', reject_together => '{sale}'), t.run('sales') \gset
SELECT is(t.rows('sales'), '(2,a,1)', 'a group that the table refuses leaves its values to the next rows');
SELECT is(t.findings('sales'), '1 reject_together, 3 expression, 4 unique', 'whose own twins are then found');

CALL t.feed('long_ring', 'id integer PRIMARY KEY, next integer REFERENCES long_ring, during int4range, EXCLUDE USING gist (during WITH &&)');
INSERT INTO long_ring_in SELECT n, n % 700 + 1, int4range(n, n + 1) FROM generate_series(1, 700) AS n;
INSERT INTO long_ring_in VALUES ('350', '1', '[900,901)'), ('701', '1', '[5,6)');
SELECT is(t.run('long_ring'), 'partial: read 702, rejected 2, loaded 700', 'so does a cycle that is longer than a chunk');

-- The rejects of 40 random families that the table would still take, one by one.
CREATE FUNCTION needless_rejects(name text, with_trigger boolean) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    reject jsonb;
    taken bigint := 0;
BEGIN
    CALL t.feed(name, format('id integer PRIMARY KEY, parent integer REFERENCES %I, email integer UNIQUE', name));
    IF with_trigger THEN
        CALL t.trigger('BEFORE INSERT', name, 'RETURN NEW;');
    END IF;
    PERFORM setseed(0.25);
    EXECUTE format('INSERT INTO %I SELECT f + floor(random() * 8), f + nullif(floor(random() * 9), 0) - 1, f + floor(random() * 8)
                    FROM generate_series(10, 400, 10) AS f, generate_series(1, 8)', name || '_in');
    ASSERT t.run(name) LIKE 'partial%loaded%';
    FOR reject IN SELECT original FROM winnow.rejects WHERE target = name LOOP
        taken := taken + (t.error(format('INSERT INTO %1$I SELECT * FROM jsonb_populate_record(NULL::%1$I, %2$L)', name, reject)) = 'no error')::integer;
    END LOOP;
    RETURN taken;
END $$;
SELECT is(needless_rejects('foreseen', false), 0::bigint, 'no reject of a random family could have loaded');
SELECT is(needless_rejects('unforeseen', true), 0::bigint, 'nor where only the table can judge');

SELECT * FROM finish();
