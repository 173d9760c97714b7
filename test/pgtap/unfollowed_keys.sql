-- A row whose key a trigger rewrites is never loaded twice, even where it cannot be followed.
SELECT no_plan();
CREATE ROLE unfollowed_keys_loader;
GRANT USAGE ON SCHEMA winnow TO unfollowed_keys_loader;
GRANT CREATE ON SCHEMA public TO unfollowed_keys_loader;
CREATE SEQUENCE numbers START 101;
GRANT USAGE ON numbers TO unfollowed_keys_loader;

-- A table whose trigger numbers the rows from 10 up, and which shows the loader the rows that meet a condition.
CREATE PROCEDURE secured(name text, shown text) LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL ROLE unfollowed_keys_loader;
    CALL t.feed(name, 'id integer PRIMARY KEY, v text', $v$(1, 'a'), (10, 'b')$v$);
    CALL t.trigger('BEFORE INSERT', name, $b$IF NEW.id >= 10 THEN NEW.id := nextval('numbers'); END IF; RETURN NEW;$b$);
    EXECUTE format('ALTER TABLE %1$I ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
                    CREATE POLICY adds ON %1$I FOR INSERT WITH CHECK (true); CREATE POLICY sees ON %1$I FOR SELECT USING (%2$s)', name, shown);
END $$;

CALL secured('shown', $$v <> 'z'$$);
CALL winnow.run('shown');
SELECT is(t.run('shown') || t.rows('SELECT v FROM shown'), 'succeeded: read 2, unchanged 2(a) (b)', 'a rewritten key is followed under row security');

CALL secured('hidden', $$v <> 'b'$$);
SELECT is(t.run('hidden'), 'succeeded: read 2, loaded 2', 'a row loads though a policy hides it');
SELECT is(t.run('hidden') || t.rows('SELECT v FROM hidden'), 'partial: read 2, rejected 1, unchanged 1(a) (b)', 'but not twice');
SELECT matches(reasons, 'was loaded before', 'the reject says why') FROM winnow.rejects WHERE target = 'hidden';
DELETE FROM hidden;
SELECT is(t.run('hidden'), 'succeeded: read 2, loaded 2', 'an emptied table is filled again');

CALL t.feed('routed', 'code text UNIQUE, v text', $$(NULL, 'a'), ('k', 'b')$$);
CREATE TABLE routed_child () INHERITS (routed);
CALL t.trigger('BEFORE INSERT', 'routed', $$INSERT INTO routed_child VALUES (coalesce(NEW.code, nextval('numbers')::text), NEW.v); RETURN NULL;$$);
CALL winnow.run('routed');
INSERT INTO routed_in VALUES (NULL, 'c');
SELECT is(t.run('routed') || t.rows('SELECT v FROM routed'), 'partial: read 3, rejected 1, unchanged 1, loaded 1(a) (b) (c)',
          'a row that got its key on the way to a child is refused, and holds no new one back');

CALL t.feed('audited', 'id integer PRIMARY KEY, v text', $$(1, 'a')$$);
CREATE RULE tell AS ON INSERT TO audited DO ALSO NOTIFY audited;
CALL t.trigger('BEFORE INSERT', 'audited', $$NEW.id := nextval('numbers'); RETURN NEW;$$);
CALL winnow.run('audited');
SELECT is(t.run('audited') || t.rows('SELECT v FROM audited'), 'partial: read 1, rejected 1(a)', 'so is one in a table that has a rule');

SELECT * FROM finish();
