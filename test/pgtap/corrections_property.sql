-- A seeded mix of deliveries, fixes, write-offs, reprocessing, rehearsals and purges, held to a model in plain SQL.
SELECT no_plan();

CALL t.feed('stock', 'id int PRIMARY KEY, qty int, stamp text', NULL, 'merge');

-- For each key: what the table holds, the open reject's value as delivered and as fixed, and the standing correction.
CREATE TABLE model (id int PRIMARY KEY, qty int, delivered text, fixed int, known_as text, becomes int);
INSERT INTO model SELECT generate_series(1, 40);

CREATE PROCEDURE deliver(step int, rehearsal boolean) LANGUAGE plpgsql AS $$
DECLARE
    run winnow.runs;
BEGIN
    TRUNCATE stock_in;
    INSERT INTO stock_in SELECT id, (ARRAY['x', 'x', 'x', 'y', step::text])[1 + floor(random() * 5)], step
    FROM generate_series(1, 40) AS id WHERE random() < 0.5 ORDER BY random();
    run := winnow.try_run('stock', dry_run => rehearsal);
    ASSERT run.rows_deleted = (SELECT count(*) FROM stock_in AS s JOIN model AS m ON m.id = s.id::int
                               WHERE known_as = s.qty AND becomes IS NULL) AND run.error IS NULL, 'deleted rows';
    IF rehearsal THEN
        RETURN;
    END IF;
    UPDATE model AS m SET known_as = NULL, becomes = NULL FROM stock_in AS s WHERE m.id = s.id::int AND known_as <> s.qty;
    UPDATE model AS m SET qty = CASE WHEN s.qty ~ '^\d' THEN s.qty::int ELSE coalesce(becomes, m.qty) END, fixed = NULL,
                          delivered = CASE WHEN s.qty !~ '^\d' AND known_as IS NULL THEN s.qty END
    FROM stock_in AS s WHERE m.id = s.id::int;
END $$;

CREATE PROCEDURE correct(value int) LANGUAGE plpgsql AS $$
DECLARE
    chosen int := floor(random() * 4);
    condition text := format($c$NOT provisional AND (original ->> 'id')::int %% 4 = %s$c$, chosen);
BEGIN
    IF value IS NULL THEN
        PERFORM winnow.write_off('stock', 'why', condition);
    ELSE
        PERFORM winnow.fix('stock', jsonb_build_object('qty', value), 'why', condition);
    END IF;
    UPDATE model SET known_as = delivered, becomes = value, fixed = value, delivered = CASE WHEN value IS NOT NULL THEN delivered END
    WHERE id % 4 = chosen AND delivered IS NOT NULL;
END $$;

-- The first step after which the extension and the model differ, or NULL.
CREATE FUNCTION first_difference(seed float8, steps int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    draw float8;
BEGIN
    PERFORM setseed(seed);
    FOR step IN 1..steps LOOP
        draw := random();
        IF draw < 0.35 THEN
            CALL deliver(step, draw < 0.08);
        ELSIF draw < 0.75 THEN
            CALL correct(CASE WHEN draw < 0.62 THEN -step END);
        ELSIF draw < 0.93 THEN
            ASSERT (winnow.reprocess('stock')).error IS NULL;
            UPDATE model SET qty = fixed, fixed = NULL, delivered = NULL WHERE fixed IS NOT NULL;
        ELSE
            PERFORM winnow.purge('0');
        END IF;
        IF t.rows('SELECT id, qty FROM stock') <> t.rows('SELECT id, qty FROM model WHERE qty IS NOT NULL')
           OR t.rows($q$SELECT (original ->> 'id')::int, delivered ->> 'qty', original ->> 'qty' FROM winnow.rejects
                        WHERE state IN ('open', 'fixed') AND NOT provisional$q$)
              <> t.rows('SELECT id, delivered, coalesce(fixed::text, delivered) FROM model WHERE delivered IS NOT NULL') THEN
            RETURN format('step %s, draw %s', step, draw);
        END IF;
    END LOOP;
    RETURN NULL;
END $$;

SELECT is(first_difference(0.25, 200), NULL, 'the table and the open rejects follow the model');
SET winnow.fuse = off;
SELECT is(first_difference(0.5, 100), NULL, 'also without fusing');
SELECT ok((SELECT count(*) > 5 FROM model WHERE qty < 0), 'and fixed values are among them');

SELECT * FROM finish();
