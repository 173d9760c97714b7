-- Whatever the key, the trigger and the target's rules, reading an origin again leaves the table as it was.
SELECT no_plan();
SELECT setseed(0.31) \gset
CREATE SEQUENCE numbers START 1000;

CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql
RETURN choices[1 + floor(random() * cardinality(choices))];

CREATE FUNCTION rerun(name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    key text := pick('PRIMARY KEY (a)', 'UNIQUE (a)', 'UNIQUE (a, b)', 'UNIQUE NULLS NOT DISTINCT (a, b)');
    trigger text := pick(NULL, 'NEW.a := NEW.a + 100', $t$NEW.a := nextval('numbers')$t$, $t$NEW.a := coalesce(NEW.a, nextval('numbers'))$t$,
                         'NEW.b := nullif(NEW.b, 1)', 'NEW.v := NEW.v + 10');
    rule text := pick(NULL, 'v = v * 2', 'v = 0');
    mode text := pick('insert', 'merge');
    first text;
    before text;
    second text;
BEGIN
    CALL t.feed(name, 'a integer, b integer, v integer, ' || key, NULL, mode);
    -- Only keys with a null repeat, as a trigger may let both of two equal ones in.
    EXECUTE format($q$INSERT INTO %I SELECT CASE WHEN random() < 0.7 THEN n END, pick(NULL, '1', '2'), pick('1', '2', '3')
                      FROM generate_series(1, 12) AS n$q$, name || '_in');
    IF key ~ 'NOT DISTINCT' THEN
        EXECUTE format('DELETE FROM %1$I AS d USING %1$I AS o WHERE d.ctid > o.ctid AND (d.a, d.b) IS NOT DISTINCT FROM (o.a, o.b)', name || '_in');
    END IF;
    IF trigger IS NOT NULL THEN
        CALL t.trigger('BEFORE INSERT', name::regclass, trigger || '; RETURN NEW;');
    END IF;
    IF rule IS NOT NULL THEN
        PERFORM winnow.add_rule(name, 10, 'set', assign => rule, filter => 'v <> 3'),
                winnow.add_rule(name, 20, 'drop', type => 'delete', filter => 'v = 3 AND b = 2');
    END IF;
    IF random() < 0.3 THEN
        PERFORM winnow.add_rule(name, 5, 'more', type => 'insert',
                                assign => 'b = 9, v = 5, a = ' || CASE WHEN key ~ 'PRIMARY' THEN '50' ELSE pick('50', 'NULL') END);
    END IF;
    first := t.run(name);
    before := t.rows(name);
    second := t.run(name);
    RETURN CASE WHEN first ~ '^failed' OR second ~ '^failed|loaded' OR t.rows(name) <> before
                  OR substring(first FROM 'rejected \d+') IS DISTINCT FROM substring(second FROM 'rejected \d+')
                THEN concat_ws(' | ', key, trigger, rule, mode, first, second) END;
END $$;

SELECT is(rerun('case_' || n), NULL, 'case ' || n) FROM generate_series(1, 120) AS n;

SELECT * FROM finish();
