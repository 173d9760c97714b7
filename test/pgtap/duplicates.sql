-- Of rows with the same key, the first that passes its own checks owns it. A rejection then spreads to children and groups, once.
SELECT no_plan();
SELECT setseed(0.47) \gset
SET client_min_messages = error;

CALL t.feed('family', 'id integer PRIMARY KEY, parent integer REFERENCES family, email text UNIQUE',
            $$('1', '2', 'a'), ('2', NULL, 'a'), ('3', '2', 'b'), ('x', NULL, 'c'), ('5', NULL, 'c')$$);
SELECT is(t.run('family'), 'partial: read 5, rejected 4, loaded 1', 'a child owns the value that its parent repeats, and falls with it');
SELECT is(t.findings('family'), '1 references, 2 unique, 3 references, 4 type', 'an invalid row owns nothing');

CALL t.feed('lines', 'sale integer, qty integer, code text UNIQUE', $$('1', '1', 'a'), ('1', 'x', 'b'), ('2', '1', 'a'), ('3', '1', 'b')$$);
SELECT winnow.alter_target('lines', reject_together => '{sale}'), t.run('lines') \gset
SELECT is(t.rows('lines'), '(3,1,b)', 'a row that falls with its group keeps its values');

CALL t.feed('joined', 'a text COLLATE "C", b text COLLATE "POSIX"', $$('a', 'b'), ('ab', '')$$);
CREATE UNIQUE INDEX ON joined ((a || b) COLLATE "C");
SELECT is(t.run('joined'), 'partial: read 2, rejected 1, loaded 1', 'an index judges an expression that has no collation of its own');

-- Under a trigger only the table can judge the rows.
CALL t.feed('couples', 'id integer PRIMARY KEY, spouse integer REFERENCES couples, boss integer REFERENCES couples, email text UNIQUE',
            $$('1', '2', '7', 'a'), ('2', '1', NULL, 'b'), ('3', '1', NULL, 'a'), ('4', '99', NULL, 'c'), ('1', '2', NULL, 'd'),
              ('5', '6', NULL, 'e'), ('6', '5', NULL, 'f'), ('7', NULL, '5', 'g'), ('8', '9', NULL, 'h'), ('9', '8', NULL, 'e')$$);
CALL t.trigger('BEFORE INSERT', 'couples', 'RETURN NEW;');
SELECT is(t.run('couples'), 'partial: read 10, rejected 5, loaded 5', 'twins and orphans among cycles are rejected alone');
SELECT is(t.rows('SELECT id FROM couples'), '(1) (2) (5) (6) (7)', 'each valid cycle loads, after those that it needs');
SELECT is(t.findings('couples'), '3 unique, 4 references, 5 unique, 9 references, 10 unique', 'each reject has its own cause');

CALL t.feed('long_ring', 'id integer PRIMARY KEY, next integer REFERENCES long_ring, during int4range, EXCLUDE USING gist (during WITH &&)');
INSERT INTO long_ring_in SELECT n, n % 700 + 1, int4range(n, n + 1) FROM generate_series(1, 700) AS n;
INSERT INTO long_ring_in VALUES ('350', '1', '[900,901)'), ('701', '1', '[5,6)');
SELECT is(t.run('long_ring'), 'partial: read 702, rejected 2, loaded 700', 'a cycle that is longer than a chunk loads');

-- The numbers of the rows that load, by plain SQL: one row after another, and then the rejections spread until none does.
CREATE FUNCTION model(name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    r record;
    numbers text;
BEGIN
    EXECUTE format('CREATE TEMP TABLE given AS SELECT n::integer, id::integer, parent::integer, email, sale FROM %I', name || '_in');
    CREATE TEMP TABLE standing (LIKE given, UNIQUE (id), UNIQUE (email));
    FOR r IN SELECT * FROM given WHERE parent IS NULL OR parent IN (SELECT id FROM given) ORDER BY n LOOP
        INSERT INTO standing VALUES (r.n, r.id, r.parent, r.email, r.sale) ON CONFLICT DO NOTHING;
    END LOOP;
    LOOP
        DELETE FROM standing WHERE parent NOT IN (SELECT id FROM standing)
                                OR sale IN (SELECT sale FROM given WHERE n NOT IN (SELECT n FROM standing));
        EXIT WHEN NOT FOUND;
    END LOOP;
    numbers := t.rows('SELECT n FROM standing');
    DROP TABLE given, standing;
    RETURN numbers;
END $$;

CREATE FUNCTION compare(name text, reference text, parents float, grouped float) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL t.feed(name, format('n integer, id integer PRIMARY KEY, parent integer %s, email integer UNIQUE, sale integer', reference));
    EXECUTE format('INSERT INTO %I SELECT row_number() OVER (), f + floor(random() * 16), CASE WHEN random() < $1 THEN f + floor(random() * 16) END,
                           f + floor(random() * 30), CASE WHEN random() < $2 THEN f + floor(random() * 8) END
                    FROM generate_series(100, 6000, 100) AS f, generate_series(1, 16)', name || '_in') USING parents, grouped;
    PERFORM winnow.alter_target(name, reject_together => '{sale}') WHERE grouped > 0;
    ASSERT t.run(name) LIKE 'partial%loaded%';
    RETURN is(t.rows(format('SELECT n FROM %I', name)), model(name), 'random rows fare as in the model: ' || name);
END $$;
SELECT compare('two_keys', '', 0, 0);
SELECT compare('parents', 'REFERENCES parents', 0.5, 0);
SELECT compare('groups', '', 0, 0.5);
SELECT compare('tangled', 'REFERENCES tangled', 0.3, 0.3);

SELECT * FROM finish();
