-- However twins, parents and groups are tangled, a row is rejected only for a reason that holds in the end.
SELECT no_plan();
SET client_min_messages = error;
SELECT setseed(0.47) \gset

-- Loads 60 random families of so many rows and values. The model is the table itself: each reject, with its
-- group, is offered to it afterwards. Returns those that it takes.
CREATE FUNCTION needless(name text, size integer, spread integer, parents integer, grouped boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    unit record;
    taken text := '';
BEGIN
    CALL t.feed(name, format('id integer PRIMARY KEY, mother integer REFERENCES %1$I, father integer REFERENCES %1$I,
                              email integer UNIQUE, sale integer', name));
    EXECUTE format('INSERT INTO %I SELECT f + floor(random() * $2),
                           CASE WHEN $3 > 0 AND random() < 0.85 THEN f + floor(random() * $2) END,
                           CASE WHEN $3 > 1 AND random() < 0.4 THEN f + floor(random() * $2) END,
                           f + floor(random() * $2), CASE WHEN $4 AND random() < 0.8 THEN f + floor(random() * $1 / 2) END
                    FROM generate_series(1000, 60000, 1000) AS f, generate_series(1, $1)', name || '_in') USING size, spread, parents, grouped;
    IF grouped THEN
        PERFORM winnow.alter_target(name, reject_together => '{sale}');
    END IF;
    ASSERT t.run(name) LIKE 'partial%loaded%';
    FOR unit IN SELECT jsonb_agg(original) AS rows, min(row_number) AS first FROM winnow.rejects WHERE target = name
                GROUP BY coalesce((original ->> 'sale')::bigint, -row_number) LOOP
        IF t.error(format('INSERT INTO %1$I SELECT * FROM jsonb_populate_recordset(NULL::%1$I, %2$L)', name, unit.rows)) = 'no error' THEN
            taken := taken || ' ' || unit.first;
        END IF;
    END LOOP;
    RETURN taken;
END $$;

SELECT is(needless(name, size, spread, parents, grouped), '', 'no reject could have loaded: ' || name) FROM (VALUES
    ('dense', 16, 8, 1, false), ('wide', 30, 16, 1, false), ('two_parents', 24, 8, 2, false),
    ('groups', 20, 14, 0, true), ('groups_and_parents', 24, 12, 1, true)
) AS cases (name, size, spread, parents, grouped);

SELECT is(t.rows($$SELECT f.row_number FROM winnow.findings AS f JOIN winnow.rejects AS r USING (reject_id)
                   WHERE f.target = 'dense' AND kind = 'references' AND (original ->> 'mother')::integer IN (SELECT id FROM dense)$$),
          '', 'no row is blamed on a parent that loads');
SELECT is(t.rows($$SELECT sale FROM groups INTERSECT SELECT (original ->> 'sale')::integer FROM winnow.rejects
                   WHERE target = 'groups' AND original ->> 'sale' IS NOT NULL$$), '', 'and no group is split');

CALL t.feed('clan', 'id integer PRIMARY KEY, head integer REFERENCES clan, email text UNIQUE');
INSERT INTO clan_in SELECT n, nullif(100, n), 'shared' FROM generate_series(1, 100) AS n;
INSERT INTO clan_in SELECT n, n - 1, n FROM generate_series(101, 200) AS n;
SELECT is(t.run('clan'), 'partial: read 200, rejected 99, loaded 101', 'any number of children yield to their parent, whose line then loads');

CALL t.feed('queue', 'sale integer, code text UNIQUE', $$(0, 'taken')$$);
INSERT INTO queue_in SELECT n, code FROM unnest('{wanted,taken}'::text[]) AS code, generate_series(1, 50) AS n ORDER BY code DESC, n;
INSERT INTO queue_in VALUES (51, 'wanted');
SELECT winnow.alter_target('queue', reject_together => '{sale}'), t.run('queue') \gset
SELECT is(t.rows('queue'), '(0,taken) (51,wanted)', 'any number of groups that fall leave a value to the next');

SELECT * FROM finish();
