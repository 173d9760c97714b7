-- The target's own definition is the first list of checks.
SELECT no_plan();

CREATE DOMAIN percent AS integer NOT NULL CHECK (VALUE BETWEEN 0 AND 100);
CREATE TYPE size AS ENUM ('S', 'L');
CALL t.feed('shirt', 'name varchar(3) NOT NULL, price numeric(5, 2), cotton percent, size size, lo integer, hi integer, CHECK (lo < hi)',
            $$('ok', 1, 1, 'S', 1, NULL), (NULL, 1, 1, 'S', 1, 2), ('long', 1, 1, 'S', 1, 2), ('ok', 1.005, 1, 'S', 1, 2),
              ('ok', 1, 101, 'S', 1, 2), ('ok', 1, NULL, 'S', 1, 2), ('ok', 1, 1, 'XL', 1, 2), ('ok', 1, 1, 'S', 10, 9),
              ('ok', 1, 1, 'S', 'one', 2)$$, 'replace');
SELECT is(t.run('shirt'), 'partial: read 9, rejected 8, loaded 1', 'each column constraint rejects its row');
SELECT matches(t.findings('shirt'), '^2 required, 3 max_length, 4 precision, 5 expression, 6 required, 7 (enum|type), 8 expression, 9 type$',
               'with one finding of its kind');
TRUNCATE shirt;
ALTER TABLE shirt ALTER name DROP NOT NULL, ALTER name TYPE text, DROP CONSTRAINT shirt_check;
SELECT is(t.run('shirt'), 'partial: read 9, rejected 5, loaded 4', 'ALTER TABLE changes the next run');

CALL t.feed('ratio', 'n integer CHECK (10 / n > 0), code text CHECK (code::integer > 0)', $$(1, 1), (0, 1), (1, 'x')$$);
SELECT is(t.run('ratio'), 'partial: read 3, rejected 2, loaded 1', 'a value that makes a constraint throw rejects its row');

CREATE TABLE unfilled (id integer, must text NOT NULL, low integer DEFAULT 5, CHECK (id > low));
CREATE TABLE unfilled_in AS SELECT generate_series(5, 6) AS id;
CALL t.register('unfilled');
SELECT matches(t.error($$CALL winnow.run('unfilled', continue_on_error => false)$$) || t.rows('unfilled'), '^(?!no error)',
               'a required column that nothing fills loads no row');
ALTER TABLE unfilled ALTER must SET DEFAULT 'x';
SELECT is(t.run('unfilled'), 'partial: read 2, rejected 1, loaded 1', 'a CHECK sees the defaults');

-- Unique and exclusion constraints
CALL t.feed('pairs', 'a text, b text, PRIMARY KEY (a, b)', $$('p-', 'q'), ('p', '-q'), ('p-q', ''), ('p', '-q')$$);
CALL winnow.run('pairs');
SELECT is(t.findings('pairs'), '4 unique', 'a composite key is compared by column');
CALL t.feed('decimals', 'n numeric PRIMARY KEY', $$('1.0'), ('1.00'), ('1.01')$$);
CALL winnow.run('decimals');
SELECT is(t.findings('decimals'), '2 unique', '1.0 and 1.00 are one key');
CALL t.feed('integers', 'n integer PRIMARY KEY, v text UNIQUE', $$('7', '7'), ('07', 'x'), ('8', '07'), (9, NULL), (10, NULL)$$);
CALL winnow.run('integers');
SELECT is(t.findings('integers'), '2 unique', '7 and 07 are one integer and two texts, and NULLs do not collide');

CALL t.feed('two_keys', 'id integer PRIMARY KEY, code text UNIQUE', $$(1, 'a'), (2, 'a'), (2, 'b'), (3, 'b'), (4, 'old')$$);
INSERT INTO two_keys VALUES (9, 'old');
CALL winnow.run('two_keys');
SELECT is(t.rows('two_keys'), '(1,a) (2,b) (9,old)', 'a row rejected on one key does not claim its other key');

CALL t.feed('member', 'id integer PRIMARY KEY, email text, live boolean, seat integer UNIQUE NULLS NOT DISTINCT',
            $$(1, 'A@x', true, 1), (2, 'a@X', true, 2), (3, 'a@x', false, NULL), (4, 'b@x', true, NULL)$$);
CREATE UNIQUE INDEX ON member (lower(email)) WHERE live;
CALL winnow.run('member');
SELECT is(t.findings('member'), '2 unique, 4 unique', 'expression, partial and NULLS NOT DISTINCT indexes are judged');

CALL t.feed('seat', 'id integer PRIMARY KEY, place integer UNIQUE DEFERRABLE INITIALLY DEFERRED', '(1, 1), (2, 1)');
SELECT is(t.run('seat'), 'partial: read 2, rejected 1, loaded 1', 'so is a deferred unique constraint');

CALL t.feed('booking', 'id integer PRIMARY KEY, days int4range, EXCLUDE USING gist (days WITH &&)',
            $$(1, '[1,5)'), (2, '[4,8)'), (3, '[7,9)'), (4, '[19,21)'), (5, NULL)$$);
INSERT INTO booking VALUES (9, '[20,30)');
SELECT is(t.run('booking'), 'partial: read 5, rejected 2, loaded 3', 'an exclusion constraint rejects overlaps, with the input and the target');
SELECT is(t.rows('SELECT id FROM booking'), '(1) (3) (5) (9)', 'a rejected row excludes no other');
SELECT is(t.run('booking'), 'partial: read 5, rejected 2, unchanged 3', 'and a row does not exclude itself on the next run');

-- Foreign keys
CALL t.feed('maker', 'id integer PRIMARY KEY, name text NOT NULL', $$(1, 'fine'), (2, NULL)$$);
CALL t.feed('model', 'id integer PRIMARY KEY, maker bigint REFERENCES maker', $$(1, '01'), (2, 2), (3, NULL), (4, 'x')$$);
CALL winnow.run('maker');
CALL winnow.run('model');
SELECT is(t.findings('model'), '2 references, 4 type', 'a child of a rejected parent is rejected; a NULL key is no orphan');

CREATE TABLE shelf (room text, n integer, PRIMARY KEY (room, n));
INSERT INTO shelf VALUES ('a', 1), ('b', 2);
CALL t.feed('book', 'n integer, room text, FOREIGN KEY (room, n) REFERENCES shelf', $$(1, 'a'), (2, 'a'), (NULL, 'z')$$);
CALL t.feed('map', 'n integer, room text, FOREIGN KEY (room, n) REFERENCES shelf MATCH FULL DEFERRABLE INITIALLY DEFERRED',
            $$(1, 'a'), (2, 'a'), (NULL, 'a'), (NULL, NULL)$$);
CALL winnow.run('book');
CALL winnow.run('map');
SELECT is(t.findings('book'), '2 references', 'a composite foreign key is judged as a whole');
SELECT is(t.findings('map'), '2 references, 3 references', 'MATCH FULL rejects a key that is partly NULL');

CALL t.feed('staff', 'id integer PRIMARY KEY, boss integer REFERENCES staff, name text NOT NULL',
            $$(1, 2, 'before its boss'), (2, 90, 'under an old row'), (3, 3, 'own boss'), (4, 5, 'ring'), (5, 4, 'ring'),
              (6, 7, 'chain'), (7, 8, 'chain'), (8, NULL, NULL), (9, 6, 'chain'), (10, 99, 'orphan')$$);
INSERT INTO staff VALUES (90, NULL, 'old');
SELECT is(t.run('staff'), 'partial: read 10, rejected 5, loaded 5', 'a self-reference may point to a later row, itself or a ring');
SELECT is(t.findings('staff'), '6 references, 7 references, 8 required, 9 references, 10 references',
          'the whole chain under a rejected row is rejected');

CALL t.feed('link', 'id integer PRIMARY KEY, next integer REFERENCES link');
INSERT INTO link_in SELECT n, nullif(n + 1, 5001) FROM generate_series(1, 5000) AS n;
INSERT INTO link_in SELECT n, n + 1 FROM generate_series(6001, 9000) AS n;
SELECT is(t.run('link'), 'partial: read 8000, rejected 3000, loaded 5000', 'long chains of forward references load, or fall, whole');

CALL t.feed('node', 'id integer PRIMARY KEY, up integer REFERENCES node, tag text UNIQUE', $$(1, NULL, 'a'), (2, NULL, 'a'), (3, 2, 'c')$$);
CALL winnow.run('node');
SELECT is(t.findings('node'), '2 unique, 3 references', 'a row under a duplicate is rejected too');
CALL t.feed('twig', 'id integer PRIMARY KEY, up integer REFERENCES twig', '(1, 99), (1, NULL), (2, 1)');
CALL winnow.run('twig');
SELECT is(t.rows('twig'), '(1,) (2,1)', 'an orphan does not take the key of a valid row after it');

-- Partitions
CREATE TABLE sale (day date, n integer, PRIMARY KEY (day, n)) PARTITION BY RANGE (day);
CREATE TABLE sale_2030 PARTITION OF sale (CHECK (n < 10)) FOR VALUES FROM ('2030-01-01') TO ('2031-01-01');
CREATE TABLE sale_2031 PARTITION OF sale FOR VALUES FROM ('2031-01-01') TO ('2032-01-01') PARTITION BY LIST (n);
CREATE TABLE sale_2031_1 PARTITION OF sale_2031 FOR VALUES IN (1);
CREATE TABLE sale_in (day, n) AS VALUES ('2030-05-01', 1), ('2029-05-01', 1), ('2031-05-01', 1), ('2031-05-01', 2), ('2030-05-01', 10);
CALL t.register('sale');
SELECT is(t.run('sale'), 'partial: read 5, rejected 3, loaded 2', 'a row that no partition takes, or that fails its partition''s CHECK, is rejected');
TRUNCATE sale;
CREATE VIEW sale_2030_in AS TABLE sale_in;
CALL t.register('sale_2030');
SELECT is(t.run('sale_2030'), 'partial: read 5, rejected 4, loaded 1', 'a partition as the target keeps to its bounds');

-- Where only the insert can decide
CALL t.feed('filled', 'id integer PRIMARY KEY, slug text NOT NULL UNIQUE CHECK (slug = lower(slug)), title text',
            $$(1, NULL, 'One'), (2, 'TWO', 'x'), (3, NULL, NULL), (4, NULL, 'ONE'), (5, NULL, 'Five')$$);
CALL t.trigger('BEFORE INSERT', 'filled', 'NEW.slug := lower(coalesce(NEW.slug, NEW.title)); RETURN NEW;');
SELECT is(t.run('filled'), 'partial: read 5, rejected 2, loaded 3', 'a BEFORE trigger may fill or mend a row');
SELECT is(t.findings('filled'), '3 required, 4 unique', 'what the insert then refuses is a finding');
SELECT is(t.run('filled'), 'partial: read 5, rejected 2, unchanged 3', 'and rows that it changed are unchanged on the next run');

SELECT * FROM finish();
