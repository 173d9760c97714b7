-- Every function and view, as each kind of role. The calls are made from the catalog, so a new function
-- is tried at once, and fails here until the table "arguments" lets its owner call it.
SELECT no_plan();

CREATE ROLE roles_owner;
CREATE ROLE roles_member IN ROLE roles_owner;
CREATE ROLE roles_superuser SUPERUSER;
CREATE ROLE roles_operators;
CREATE ROLE roles_operator LOGIN IN ROLE roles_operators;
CREATE ROLE roles_reviewer LOGIN;
CREATE ROLE roles_stranger;
GRANT USAGE ON SCHEMA winnow TO PUBLIC;
GRANT CREATE ON SCHEMA public TO PUBLIC;
CREATE SCHEMA private AUTHORIZATION roles_owner;
SELECT winnow.add_plugin('item', '{/bin/true}') \gset

-- All that the owner has says "secret" somewhere.
SET ROLE roles_owner;
SET search_path = private, public;
CALL t.feed('item', 'id integer PRIMARY KEY, note text, cents integer', $$(1, 'secret', 5), ('x', 'secret', 6), ('y', 'secret', 7)$$);
CREATE VIEW tv_item_010_never_val AS SELECT WHERE false;
SELECT winnow.alter_target('item', area => 'shop', totals => '{cents}', description => 'secret'),
       winnow.add_source('item', 'file', columns => '{id,note,cents}', description => 'secret'),
       winnow.add_rule('item.src', 10, 'item', assign => $$note = 'secret of ' || current_user$$),
       winnow.add_value_map('item', '{"secret": "secret"}'), winnow.map('item.src', 'cents', 'cents /* secret */'),
       winnow.add_check('item', 'note', 'pattern', 'secret', name => 'item'), winnow.add_audit('item.src', 'item', rule => 'item'),
       winnow.add_match('item', 'item', '{note || id || ''secret''}'),
       winnow.add_validation('item', 10, 'tv_item_010_never_val'), winnow.add_error_code('item', 'secret'),
       winnow.add_error_profile('item', description => 'secret'), winnow.add_contact('roles_stranger', 'secret@example.com'),
       winnow.add_interface('night', business_role => 'sales', description => 'secret'),
       winnow.add_event('night', 10, 'item', 'review', settings => '{"pause": "always"}', description => 'secret'),
       winnow.add_event('night', 20, 'load', 'run', 'item'), winnow.add_event('night', 5, 'check', 'validate', 'item'),
       winnow.add_event('night', 30, 'count', 'call', 'SELECT count(*) FROM item', condition => 'EXISTS (TABLE item)'),
       winnow.add_validation('night', 10, 'tv_item_010_never_val'), winnow.add_validation('night.load', 10, 'tv_item_010_never_val'),
       winnow.add_interface('frail'), winnow.add_event('frail', 10, 'secret', 'call', 'SELECT 1 / 0'),
       winnow.grant_duty('operator', 'roles_operators'), winnow.grant_duty('reviewer', 'roles_reviewer') \gset
SELECT run_id AS run FROM winnow.try_run('item') \gset
SELECT run_id AS waiting FROM winnow.try_run('night') \gset
SELECT run_id AS failed FROM winnow.try_run('frail') \gset
SELECT winnow.fix(2, '{"id": "z"}', 'secret'), winnow.add_batch('item.file', 'secret.csv', E'id,note,cents\n9,secret,1') AS pending,
       winnow.begin_batch('item.file', 'secret.csv') AS receiving \gset
SELECT max(input_id) AS input FROM winnow.inputs WHERE source = 'src' \gset

-- An area with a snapshot, history, a watermark, a match, new keys and a source that reads another.
CREATE TABLE visit (no integer, name text, lines text);
INSERT INTO visit VALUES (1, 'secret a', '[{"sku": "secret"}]'), (2, 'secret A', '[]'), (3, 'secret b', '[]');
CREATE TABLE stock (no integer PRIMARY KEY, name text);
CREATE TABLE rate (no integer, name text, valid_from timestamptz, valid_to timestamptz);
CREATE TABLE click (no integer, name text);
CREATE TABLE party (id serial PRIMARY KEY, name text, added_by text DEFAULT current_user);
CREATE TABLE basket (party_id integer REFERENCES party, sku text, PRIMARY KEY (party_id, sku));
SELECT winnow.add_target('stock', 'stock', 'sync', 'live'), winnow.add_source('stock', 'src', 'visit'),
       winnow.add_target('rate', 'rate', 'sync', 'live', key => '{no}', history => '{valid_from,valid_to}'), winnow.add_source('rate', 'src', 'visit'),
       winnow.add_target('click', 'click', 'append', 'live'), winnow.add_source('click', 'secret', 'visit', watermark => 'no'),
       winnow.add_target('party', 'party', 'merge', 'live'), winnow.add_source('party', 'src', 'visit', key => '{name}'),
       winnow.add_match('party', 'same_name', '{lower(name)}'), winnow.add_target('basket', 'basket', 'merge', 'live'),
       winnow.add_source('basket', 'src', from_source => 'party.src', columns => '{name,sku}', options => '{"records": "lines"}'),
       winnow.map('basket.src', 'party_id', 'name', key_of => 'party.src') \gset
SELECT run_id AS live FROM winnow.try_run('live') \gset
RESET ROLE;

-- Values by the argument's name, for the functions that match. The longest pattern wins.
CREATE TABLE public.arguments (function, name, value) AS VALUES
    ('', 'scope', 'item.src'), ('', 'target', 'item'), ('', 'name', 'item'), ('', 'of', 'item'), ('', 'names', '{item}'),
    ('', 'interface', 'night'), ('', 'run_id', :'run'), ('', 'run', :'run'), ('', 'earlier', :'run'), ('', 'later', :'run'),
    ('', 'runs', '{' || :run || '}'), ('', 'counted', '{' || :run || '}'), ('', 'inputs', '{' || :input || '}'),
    ('', 'input', :'input'), ('', 'number', '2'), ('', 'row_number', '2'), ('', 'of_severity', 'error'),
    ('', 'reject_id', '1'), ('', 'correction_id', '1'), ('', 'sample_id', '1'), ('', 'batch_id', :'pending'),
    ('', 'why', 'because'), ('', 'source_key', '1'), ('', 'changes', '{"id": "8"}'), ('', 'condition', 'true'), ('', 'priority', '50'),
    ('', 'relation', 'private.item'), ('', 'value_map', 'private.vm_item'), ('', 'legacy', 'a'), ('', 'field', 'cents'),
    ('', 'path', 'note'), ('', 'kind', 'required'), ('', 'content', E'id,note,cents\n10,a,1'), ('', 'status', 'inactive'),
    ('', 'object', 'private.tv_item_010_never_val'), ('', 'code', 'item'), ('', 'role', 'roles_stranger'),
    ('', 'email', 'secret@example.com'), ('', 'new_email', 'a@example.com'), ('', 'command', '{/bin/false}'),
    ('', 'older_than', '0'), ('', 'old_role', 'roles_owner'), ('', 'new_role', 'roles_owner'), ('', 'verdict', 'right'),
    ('', 'checks', '[]'), ('', 'corrections', '[[{"row": 9, "why": "a", "record": "b"}]]'),
    ('', 'document', '{}'), ('', 'duty', 'reviewer'), ('', 'action', 'review'), ('', 'cron', '0 2 * * *'),
    ('expect_total', 'name', 'cents'), ('', 'amount', '1'), ('', 'of_target', 'item'), ('', 'of_owner', 'roles_owner'), ('', 'up_to', '99'), ('', 'last', '5'),
    ('', 'fields', '{"cents": "1"}'), ('_match', 'same', '{note}'), ('', 'old_name', 'gone'), ('', 'new_name', 'private'), ('', 'arrived', 'all'),
    ('', 'batch_ids', '{' || :pending || '}'), ('', 'folder', '.'), ('', 'message', 'no'), ('^(add|alter)_', 'description', 'other'), ('^alter_check', 'label', 'other'),
    ('_duty', 'owner', 'roles_owner'), ('revoke_duty', 'role', 'roles_reviewer'), ('_area', 'name', 'shop'),
    ('_interface', 'name', 'night'), ('_source', 'name', 'src'), ('add_source', 'origin', 'private.item_in'),
    ('_validation', 'scope', 'item'), ('alter_validation', 'priority', '60'),
    ('_batch|collect', 'scope', 'item.file'), ('collect', 'pattern', 'none'), ('(append|end)_batch', 'batch_id', :'receiving'),
    ('^(accept|decline|cancel)$', 'run_id', :'waiting'), ('resume', 'run_id', :'failed'), ('add_rule', 'assign', 'id = id'),
    ('add_audit', 'rule', 'item'), ('^map', 'expression', '1'), ('discover', 'schema', 'private'),
    ('_compare', 'earlier', '{' || :input || '}'), ('_compare', 'later', '{' || :input || '}'), ('add_event', 'name', 'item'),
    ('set_status', 'scope', 'item'), ('add_contact', 'email', 'a@example.com'), ('_exported', 'only_source', 'item.src'),
    ('^undo', 'run_id', :'live'), ('set_watermark', 'scope', 'click.secret'), ('keep_apart', 'scope', 'party.src'), ('keep_apart', 'source_key', 'secret A');

CREATE TABLE public.calls AS
SELECT p.oid, proname::text AS name,
       format(CASE prokind WHEN 'p' THEN 'CALL winnow.%I(%s)' ELSE 'SELECT winnow.%I(%s)::text' END, proname,
              string_agg(format('%I => %L::%s', arg, value, replace(type::regtype::text, 'anyelement', 'text')), ', ')
              FILTER (WHERE n <= pronargs - pronargdefaults OR function <> '')) AS sql
FROM pg_proc AS p LEFT JOIN LATERAL unnest(proargtypes::oid[], proargnames[1:pronargs]) WITH ORDINALITY AS a (type, arg, n) ON true
LEFT JOIN LATERAL (SELECT * FROM arguments WHERE name = arg AND proname ~ function ORDER BY length(function) DESC LIMIT 1) AS v ON true
WHERE pronamespace = 'winnow'::regnamespace AND prokind IN ('f', 'p') AND '' <> ALL (coalesce(proargnames, '{}'))
  AND (pronargs = 0 OR proargnames IS NOT NULL)
GROUP BY p.oid, proname, prokind
UNION ALL
SELECT oid, relname, format('SELECT v::text FROM winnow.%I AS v', relname) FROM pg_class
WHERE relnamespace = 'winnow'::regnamespace AND relkind IN ('r', 'v');
GRANT SELECT ON calls TO PUBLIC;

-- All the rows of the extension and of the owner, but for those that are another role's own.
SELECT format($$CREATE FUNCTION public.state() RETURNS text LANGUAGE plpgsql SECURITY DEFINER AS %L$$,
              format('BEGIN RETURN ARRAY(%s ORDER BY 1)::text; END', string_agg(format('SELECT t::text FROM %s AS t %s', oid::regclass,
                     (SELECT $$WHERE owner = 'roles_owner'::regrole$$ FROM pg_attribute WHERE attrelid = pg_class.oid AND attname = 'owner' AND atttypid = 'regrole'::regtype)),
                     ' UNION ALL ')))
FROM pg_class WHERE relkind = 'r' AND (relnamespace = 'winnow'::regnamespace OR relname IN ('item', 'item_in', 'visit', 'stock', 'rate', 'click', 'party', 'basket')) \gexec

-- What a call does for the current user. It is then taken back.
CREATE FUNCTION public.outcome(sql text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    before text := state();
    shown text := '';
    line text;
BEGIN
    IF sql ^@ 'CALL' THEN
        EXECUTE sql;
    ELSE
        FOR line IN EXECUTE sql LOOP
            shown := concat(shown, line);
        END LOOP;
    END IF;
    RAISE SQLSTATE 'UNDO0' USING MESSAGE = CASE WHEN state() <> before THEN 'changes' WHEN shown ~ 'secret|736563726574' THEN 'reads' ELSE 'nothing' END;
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN SQLERRM;
WHEN OTHERS THEN
    RETURN CASE WHEN SQLSTATE = '42501' OR SQLERRM ^@ 'you have no' THEN 'refused' ELSE 'error: ' || SQLERRM END;
END $$;

CREATE TABLE public.matrix (role text, name text, sql text, outcome text);
GRANT INSERT ON matrix TO PUBLIC;
SELECT format('SET ROLE roles_%s', role), format('INSERT INTO matrix SELECT %L, name, sql, outcome(sql) FROM calls', role)
FROM unnest('{owner,member,superuser,operator,reviewer,stranger}'::text[]) AS role \gexec
RESET ROLE;
CREATE FUNCTION public.those(of_role text, like_this text) RETURNS text
RETURN (SELECT string_agg(DISTINCT name COLLATE "C", ' ') FROM matrix WHERE role = of_role AND outcome ~ like_this AND name !~ '^_');

SELECT cmp_ok((SELECT count(*) FROM calls), '>', 200::bigint, 'the matrix has all the functions, views and tables');
SELECT is_empty($$SELECT role, sql, outcome FROM matrix WHERE role IN ('owner', 'superuser') AND outcome ^@ 'error' AND name !~ '^_'
                  AND outcome !~ 'pg_cron is not installed|no mail command|is in doubt' AND name NOT IN ('cancel_batch', 'batch_metadata')
                  AND (role, name) NOT IN (SELECT 'superuser', name FROM calls WHERE name ~ 'error_|contact')$$,
                'the arguments make sense, so a refusal is for the role alone');
SELECT is(those('owner', 'refused'), 'add_plugin alter_plugin collect drop_plugin grant_plugin revoke_plugin set_mail_command',
          'an owner may use all but the server''s programs and files');
SELECT is(t.rows($$SELECT name, outcome FROM matrix WHERE role = 'owner' AND name IN ('key_map', 'matches', 'watermarks', 'set_watermark', 'undo')$$),
          '(key_map,reads) (matches,reads) (set_watermark,changes) (undo,changes) (watermarks,reads)',
          'there are keys, matches and watermarks to hide, and a run to undo');
SELECT is(those('superuser', 'refused'), NULL, 'a superuser may use all');
SELECT is_empty($$SELECT sql, m.outcome FROM matrix AS m JOIN matrix AS o USING (name, sql)
                  WHERE (m.role, o.role) = ('member', 'owner') AND m.outcome <> o.outcome AND name !~ 'error_|contact'$$,
                'a member may do as the owner does; codes, profiles and contacts are each role''s own');
SELECT is_empty($$SELECT sql, outcome FROM matrix WHERE role = 'stranger' AND outcome ~ 'changes|reads|secret' AND name !~ 'contact'$$,
                'a stranger reads nothing and changes nothing, through internal functions either');
SELECT is(those('operator', 'changes'),
          'add_batch append_batch begin_batch cancel discard_batch end_batch end_batches reprocess requeue_batch resume run submit try_run',
          'an operator runs, and sends files');
SELECT is(those('reviewer', 'changes'), 'accept decline expect_total fix keep_apart mark_sample reprocess withdraw write_off', 'a reviewer corrects and decides');
SELECT is_empty($$SELECT role, sql FROM matrix WHERE role <> 'superuser' AND name ~ '^_' AND outcome = 'changes'$$,
                'internal functions change nothing');
SELECT is((SELECT string_agg(DISTINCT name COLLATE "C", ' ') FROM matrix AS d JOIN matrix AS o USING (name, sql)
           WHERE d.role = duty AND o.role = 'owner' AND o.outcome = 'reads' AND d.outcome <> 'reads' AND name !~ '^_'),
          unread, 'the ' || duty || ' reads the rest of the record')
FROM (VALUES ('operator', 'contacts export profile profile_batches'),
             ('reviewer', 'batch_content contacts export profile profile_batches')) AS expected (duty, unread);

-- The duties at work, by roles that may not even use the owner's schema.
RESET search_path;
SET ROLE roles_operator;
SELECT alike(t.error(statement), 'permission denied%', 'an operator is refused: ' || statement) FROM unnest(ARRAY[
    $$CALL winnow.run('item', skip_rules => '{item}')$$, $$SELECT winnow.submit('item.src', rule => 'item')$$,
    $$SELECT winnow.add_batch('item.file', 'a.csv', 'id', mode => 'replace')$$,
    $$SELECT winnow.add_target('mine', 'pg_class', area => 'shop')$$]) AS statement;
CALL winnow.run('shop');
SELECT is(t.outcome(r) || ' by ' || started_by, 'partial: read 4, rejected 2, unchanged 1, loaded 1 by roles_operator', 'an operator''s run is its own')
FROM winnow.runs AS r WHERE scope = 'shop';
SELECT winnow.submit('shop') AS job \gset
SELECT is((winnow.wait(:job)).status, 'partial', 'in the background too');
SELECT is((winnow.try_run('shop', dry_run => true)).status, 'partial', 'and as a rehearsal');

SET ROLE roles_owner;
SET search_path = private;
CALL t.feed('shelf', 'id integer PRIMARY KEY', '(1)', 'replace');
CALL t.feed('bin', 'id integer PRIMARY KEY REFERENCES shelf', '(1)', 'replace');
SELECT winnow.alter_target(name, area => 'store') FROM unnest('{shelf,bin}'::text[]) AS name \g /dev/null
RESET search_path;
SET ROLE roles_operator;
SELECT is(t.run('store') || ' ' || t.run('store'), 'succeeded: read 2, loaded 2 succeeded: read 2, loaded 2',
          'a duty covers later registrations, such as tables that are replaced together');
SELECT run_id AS waiting FROM winnow.try_run('night') \gset

SET ROLE roles_reviewer;
CREATE FUNCTION steal() RETURNS boolean LANGUAGE sql AS $$ SELECT winnow.drop_rule('item.src', 'item') IS NULL $$;
SELECT alike(t.error(format($$SELECT winnow.write_off('item', 'why', %L)$$, condition)), 'permission denied%',
             'a reviewer''s condition has only the reviewer''s rights: ' || condition)
FROM unnest('{steal(),"EXISTS (TABLE private.item)"}'::text[]) AS condition;
SELECT winnow.fix('item', '{"id": "2"}', 'a typo', $$original ->> 'id' = 'x'$$) \gset
SELECT is(status || ' ' || rows_loaded, 'partial 1', 'accepting a review loads what the reviewer fixed') FROM winnow.accept(:waiting, 'fine');
SELECT is((SELECT DISTINCT made_by FROM winnow.corrections WHERE why = 'a typo'), 'roles_reviewer', 'the record names the reviewer');
RESET ROLE;
SELECT is((SELECT note FROM private.item WHERE id = 2), 'secret of roles_owner', 'and the rules ran as the owner');

-- The next delivery to the area "live". The application, which is a stranger to pg_winnow, has added rows of its own.
CREATE VIEW live_rows AS
SELECT format('stock %s; rates %s, of which %s are current; clicks %s; parties %s; baskets %s; keys %s; watermark %s',
              t.rows('SELECT no FROM private.stock'), count(*), count(*) FILTER (WHERE valid_to IS NULL), t.rows('SELECT no FROM private.click'),
              t.rows('SELECT added_by FROM private.party'), t.rows('SELECT sku FROM private.basket'),
              (SELECT count(*) FROM winnow.key_map WHERE target = 'party'), (SELECT value FROM winnow.watermarks))
FROM private.rate;
GRANT USAGE ON SCHEMA private TO roles_stranger;
GRANT INSERT ON private.click, private.party TO roles_stranger;
GRANT USAGE ON private.party_id_seq TO roles_stranger;
SET ROLE roles_stranger;
INSERT INTO private.click VALUES (0);
INSERT INTO private.party (name) VALUES ('SECRET C');
RESET ROLE;
SELECT format AS first_day FROM live_rows \gset
DELETE FROM private.visit WHERE no = 3;
INSERT INTO private.visit VALUES (4, 'secret c', '[{"sku": "c"}]'), (5, 'secret d', '[]');

SET ROLE roles_operator;
SELECT run_id AS live FROM winnow.try_run('live') \gset
RESET ROLE;
SELECT is((TABLE live_rows),
          'stock (1) (2) (4) (5); rates 5, of which 4 are current; clicks (0) (1) (2) (3) (4) (5); '
          'parties (roles_owner) (roles_owner) (roles_owner) (roles_stranger); baskets (c) (secret); keys 5; watermark 5',
          'an operator''s run syncs, keeps history, matches and maps keys as the owner');
SET ROLE roles_operator;
SELECT alike(t.error(format('SELECT winnow.undo(%s)', :live)), '%permission denied to undo%', 'but the operator may not undo it');
SET ROLE roles_member;
SELECT is(status || ' by ' || started_by, 'succeeded by roles_member', 'a member of the owner may') FROM winnow.undo(:live);
RESET ROLE;
SELECT is((TABLE live_rows), :'first_day', 'which leaves the first delivery and the application''s rows');

SELECT winnow.revoke_duty('reviewer', 'roles_reviewer', 'roles_owner') \gset
SET ROLE roles_reviewer;
SELECT is_empty('TABLE winnow.rejects', 'a revoked duty shows nothing');
RESET ROLE;

SELECT * FROM finish();
