-- No one gains a right.
SELECT no_plan();

CREATE ROLE ownership_owner;
CREATE ROLE ownership_member IN ROLE ownership_owner;
CREATE ROLE ownership_stranger;
GRANT USAGE ON SCHEMA winnow TO ownership_owner, ownership_stranger;
GRANT CREATE ON SCHEMA public TO ownership_owner, ownership_stranger;
ALTER DEFAULT PRIVILEGES FOR ROLE ownership_owner GRANT SELECT ON TABLES TO ownership_stranger;

SET ROLE ownership_owner;
CALL t.feed('pay', 'id integer PRIMARY KEY, by_rule text, by_manual text', $$(1, '', ''), ('secret', '', '')$$, 'replace');
SELECT winnow.alter_target('pay', max_rejects => '1') \gset
CREATE PROCEDURE sr_pay_src_020_sign_man() LANGUAGE sql AS 'UPDATE st_pay_src SET by_manual = current_user';
CREATE VIEW tv_pay_010_role_val AS SELECT WHERE current_user <> 'ownership_owner';
SELECT winnow.add_rule('pay.src', 10, 'who', assign => 'by_rule = current_user'),
       winnow.add_rule('pay.src', 20, 'sign', type => 'manual', procedure => 'sr_pay_src_020_sign_man'),
       winnow.add_check('pay', 'id', 'expression', $$current_user = 'ownership_owner'$$, name => 'role'),
       winnow.add_validation('pay', 10, 'tv_pay_010_role_val') \gset
SELECT is(t.run('pay'), 'partial: read 2, rejected 1, loaded 1', 'a plain role sets up and loads');

RESET ROLE;
SELECT is(t.run('pay'), 'partial: read 2, rejected 1, loaded 1', 'started by a superuser, checks and validations run as the owner');
SELECT is(t.rows('pay'), '(1,ownership_owner,ownership_owner)', 'and so do rules');
SELECT is(current_user, session_user, 'the caller is itself again afterwards');
SELECT winnow.add_rule('pay.src', 30, 'by_superuser', assign => 'id = id') \gset
SELECT is(relowner::regrole::text, 'ownership_owner', 'what a superuser adds belongs to the registration''s owner')
FROM pg_class WHERE relname = 'sr_pay_src_030_by_superuser_upd_sel';

SET ROLE ownership_member;
CALL winnow.run('pay');
SELECT is(t.rows('pay'), '(1,ownership_owner,ownership_owner)', 'a member may run it, as the owner');
SELECT is(t.rows($$SELECT count(*) FROM winnow.runs$$), '(3)', 'and sees all its runs');
SELECT t.last_run('pay') AS run \gset

SET ROLE ownership_stranger;
CREATE TABLE mine (id integer);
SELECT matches(t.error(statement), 'permission|member|owne[rd]|belongs', 'a stranger is refused: ' || statement) FROM unnest(ARRAY[
    $$CALL winnow.run('pay')$$, $$SELECT winnow.try_run('pay.src')$$, $$SELECT winnow.explain('pay')$$,
    $$SELECT winnow.add_target('pay', 'mine')$$, $$SELECT winnow.add_source('pay', 'mine', origin => 'mine')$$,
    $$SELECT winnow.add_rule('pay.src', 40, 'x', assign => 'id = 1')$$, $$SELECT winnow.map('pay.src', 'id', '1')$$,
    $$SELECT winnow.add_check('pay', 'id', 'required')$$, $$SELECT winnow.set_status('pay.src', 'inactive')$$,
    $$SELECT winnow.add_validation('pay', 20, 'tv_pay_010_role_val')$$, $$SELECT winnow.drop_target('pay')$$,
    'TABLE st_pay_src', 'TABLE sr_pay_src_010_who_upd_sel', 'CALL sr_pay_src_010_who_upd()']) AS statement;
SELECT is_empty(format('TABLE winnow.%I', relname), format('a stranger sees nothing in winnow.%s', relname))
FROM pg_class WHERE relnamespace = 'winnow'::regnamespace AND relkind = 'v' AND relname !~ '^_|^(candidates|error_codes|source_options)$' ORDER BY relname;
SELECT is_empty($$SELECT * FROM winnow.candidates AS c WHERE c::text ~ 'sr_pay'$$, 'nor its rules in winnow.candidates');
SELECT matches(t.error(format($$DO 'BEGIN ASSERT NOT EXISTS (SELECT FROM winnow.reconciliation(%s)); END'$$, :run)),
               '^no error|permission|you have no run', 'nor in the reconciliation');
SELECT is_empty($$SELECT relname FROM pg_class WHERE relnamespace = 'winnow'::regnamespace AND relkind IN ('r', 'p', 'v')
                  AND has_table_privilege(oid, 'INSERT, UPDATE, DELETE, TRUNCATE')$$, 'no catalog table can be written directly');
SELECT matches(t.error($$SELECT winnow.add_target('theirs', 'pay'), winnow.add_source('theirs', 'src', origin => 'mine');
                         INSERT INTO mine VALUES (5); CALL winnow.run('theirs')$$), 'permission', 'registering a table gives no right to write it');

-- Objects that another role controls
RESET ROLE;
CREATE TABLE vault (id text);
INSERT INTO vault VALUES ('2');
SET ROLE ownership_stranger;
CREATE VIEW sr_pay_src_050_planted_del_sel AS SELECT 1::bigint AS _row;
GRANT SELECT ON sr_pay_src_050_planted_del_sel TO PUBLIC;
SET ROLE ownership_owner;
SELECT matches(t.error($$SELECT winnow.add_rule('pay.src', 50, 'planted', type => 'delete', view => 'sr_pay_src_050_planted_del_sel')$$),
               'planted', 'another role''s view cannot be registered');
SELECT is_empty($$SELECT * FROM winnow.discover() WHERE object::text ~ 'planted' AND action <> 'ignored'$$, 'nor discovered');
SELECT matches(t.error($$SELECT winnow.add_source('pay', 'vault', origin => 'vault'); CALL winnow.run('pay')$$), 'permission',
               'an origin needs the right to read it');
RESET ROLE;
SELECT matches(t.error($$SELECT winnow.add_rule('pay.src', 60, 'peek', assign => 'id = (SELECT id FROM vault)'); CALL winnow.run('pay')$$),
               'permission', 'a rule has only the owner''s rights, whoever added or runs it');
ALTER VIEW sr_pay_src_010_who_upd_sel OWNER TO ownership_stranger;
SELECT matches(t.failure('pay'), '^failed: .*sr_pay_src_010_who_upd_sel', 'ownership is checked again at each run');
ALTER VIEW sr_pay_src_010_who_upd_sel OWNER TO ownership_owner;
ALTER PROCEDURE sr_pay_src_020_sign_man OWNER TO ownership_stranger;
SELECT matches(t.failure('pay'), '^failed: .*sr_pay_src_020_sign_man', 'that of procedures too');

-- Tables that the owner may use only in part
CREATE TABLE region (id integer PRIMARY KEY);
INSERT INTO region VALUES (1);
CREATE TABLE shop (id integer PRIMARY KEY, region integer REFERENCES region, open boolean);
INSERT INTO shop VALUES (3, 1, false);
CREATE TABLE shop_in (id, region, open, visible) AS
VALUES (1, 1, true, true), (2, 9, true, true), (3, 1, true, true), (4, 1, true, false);
ALTER TABLE shop ENABLE ROW LEVEL SECURITY;
ALTER TABLE shop_in ENABLE ROW LEVEL SECURITY;
CREATE POLICY open ON shop USING (open);
CREATE POLICY visible ON shop_in USING (visible);
GRANT SELECT, INSERT ON shop, shop_in TO ownership_owner;
SET ROLE ownership_owner;
CALL t.register('shop');
RESET ROLE;
SELECT is(t.run('shop'), 'partial: read 3, rejected 2, loaded 1', 'row security on the origin holds');
SELECT is(t.findings('shop'), '2 references, 3 unique', 'where the owner cannot read the parent or all keys, the insert decides');
INSERT INTO shop_in VALUES (5, 1, false, true);
SELECT winnow.try_run('shop') \gset
SELECT is(t.rows('SELECT id FROM shop'), '(1) (3)', 'row security on the target holds');

-- A role that leaves
CREATE ROLE ownership_leaver;
GRANT USAGE ON SCHEMA winnow TO ownership_leaver;
GRANT CREATE ON SCHEMA public TO ownership_leaver;
SET ROLE ownership_leaver;
CALL t.feed('legacy', 'id integer PRIMARY KEY', $$(1), ('x')$$);
CALL winnow.run('legacy');
SELECT winnow.add_error_code('late', 'Came late'), winnow.grant_duty('reviewer', 'ownership_stranger') \gset
SET ROLE ownership_owner;
SELECT winnow.add_error_code('late', 'Came late') \gset
SET ROLE ownership_stranger;
SELECT matches(t.error($$SELECT winnow.reassign_owned('ownership_leaver', current_user::regrole)$$), 'permission', 'no one can take another''s registrations');
SELECT matches(t.error($$SELECT winnow.reassign_owned(current_user::regrole, 'ownership_leaver')$$), 'permission', 'nor push their own on another');
RESET ROLE;
SELECT 'ownership_leaver'::regrole::oid AS leaver \gset
REASSIGN OWNED BY ownership_leaver TO ownership_owner;
DROP OWNED BY ownership_leaver;
DROP ROLE ownership_leaver;
SELECT matches(t.error($$CALL winnow.run('legacy')$$), 'reassign_owned', 'a dropped role''s target does not run, and the error has the cure');
SELECT winnow.reassign_owned(:'leaver', 'ownership_owner') \gset
SET ROLE ownership_owner;
SELECT is(t.run('legacy'), 'partial: read 2, rejected 1, unchanged 1', 'reassigned, it runs for its new owner');
SELECT is(t.rows($$SELECT state::text FROM winnow.rejects WHERE target = 'legacy'$$), '(open) (superseded)', 'who has its history too');
SELECT is_empty('TABLE winnow.duties', 'but not its reviewers, who would see all that the new owner has');
RESET ROLE;

SELECT * FROM finish();
