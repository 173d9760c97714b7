# Runs on Citus's workers, held to the results of the same definitions on local tables.
use strict;
use warnings;
use Test::More;
use Citus 'start_cluster';

my ($coordinator, @workers) = start_cluster();

sub query { my ($sql) = @_; return $coordinator->safe_psql('postgres', "SET client_min_messages = error; $sql"); }

# Runs some SQL in the schemas "here" and "there". Each % in it becomes the schema's name.
sub in_each
{
	my ($sql) = @_;
	return map { query("SET ROLE loader; SET search_path = $_; SET TimeZone = 'Asia/Tokyo';" . $sql =~ s/%/$_/gr) } qw(here there);
}

sub call
{
	my ($scope, $options) = @_;
	$coordinator->psql('postgres', "CALL winnow.run('$scope'" . ($options // '') . ')', stderr => \my $messages);
	return query(<<"SQL");
SELECT concat_ws(' ', status, rows_read, rows_deleted, rows_rejected, rows_unchanged, rows_loaded, error)
FROM winnow.runs WHERE scope = '$scope' ORDER BY run_id DESC LIMIT 1
SQL
}

# All that a user can see of a target's last run, but for the numbers of rows.
my $outcome = <<'SQL';
SELECT string_agg(t::text, ' ' ORDER BY id) FROM (SELECT * FROM sale OFFSET 0) AS t;
SELECT name, status, rows FROM winnow.steps WHERE run_id = (SELECT max(run_id) FROM winnow.runs WHERE scope = '%') ORDER BY name;
SELECT state, original, transformed FROM winnow.rejects WHERE target = '%' ORDER BY 1, 2, 3;
SELECT severity, path, kind, value, regexp_replace(message, 'row \d+', 'row') FROM winnow.findings WHERE target = '%' ORDER BY 1, 2, 3, 4, 5;
SQL

sub runs_alike
{
	my ($counts, $name, $options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	is(call('here', $options) . ', ' . call('there', $options), "$counts, $counts", $name);
	my ($here, $there) = in_each($outcome);
	return is($there, $here, 'with the same target, steps, rejects and findings as on one server');
}

sub placement { return query("SELECT concat_ws(': ', runs_as, reason) FROM winnow.explain('there') WHERE type = 'placement' AND source = 'old'"); }
sub stage_is_spread { return query("SELECT count(*) FROM pg_dist_partition WHERE logicalrelid = 'there.st_there_old'::regclass"); }

query(<<'SQL');
CREATE ROLE loader LOGIN;
CREATE ROLE reader;
GRANT USAGE ON SCHEMA winnow TO loader;
CREATE SCHEMA here AUTHORIZATION loader;
CREATE SCHEMA there AUTHORIZATION loader;
SQL
in_each(<<'SQL');
CREATE TABLE land (code text PRIMARY KEY);
CREATE TABLE shop (id integer PRIMARY KEY);
CREATE TABLE sale (id serial PRIMARY KEY, land text, note varchar(8), price numeric(6, 2) CHECK (price > 0),
                   at timestamptz, kind text DEFAULT 'new');
CREATE TABLE input (id integer, land text, note text, price text, at text, seen date);
SQL
query("SET ROLE loader; SELECT $_") for "create_reference_table('there.land')", map { "create_distributed_table('there.$_', 'id')" } qw(shop sale input);
in_each(<<'SQL');
ALTER TABLE sale ADD FOREIGN KEY (id) REFERENCES shop;
ALTER TABLE sale ADD FOREIGN KEY (land) REFERENCES land;
INSERT INTO land VALUES ('FI'), ('PT');
INSERT INTO shop SELECT generate_series(1, 2000);
INSERT INTO input SELECT n, 'fi', 'n' || n, '1.50', '2024-03-01 23:30', '2024-03-02' FROM generate_series(1, 1000) AS n;
INSERT INTO input VALUES (7, 'PT', 'twin', '1'), (1001, 'SE', 'a', '1'), (9999, 'PT', 'b', '1'), (1002, 'PT', 'much "too" long', '-1'),
    (1003, 'PT', 'test', '1'), (1004, 'PT', 'c', 'free'), (1005, 'PT', NULL, '1');
SELECT winnow.add_target('%', 'sale'), winnow.add_source('%', 'old', origin => 'input');
SELECT winnow.add_rule('%.old', 10, 'capitals', assign => 'land = upper(land)');
SELECT winnow.add_rule('%.old', 20, 'tests', type => 'delete', filter => $$note = 'test'$$);
SELECT winnow.add_check('%', 'note', 'required', severity => 'warning');
SELECT winnow.add_check('%', 'at', 'expression', 'extract(hour FROM at) = 23 AND seen > date $$2024-01-01$$', name => 'late');
GRANT SELECT ON sr_%_old_010_capitals_upd_sel TO reader;
SQL

is(placement(), 'workers', 'explain says that co-located tables run on the workers');
runs_alike('partial 1007 1 5 0 1001', 'a dry run', ', dry_run => true');
runs_alike('partial 1007 1 5 0 1001', 'a run of an owner who is no superuser');
is(stage_is_spread(), 1, 'the stage table is distributed');
is(query("SELECT count(*), count(DISTINCT _row), max(_row) <= 1007, count(*) FILTER (WHERE land = 'FI') FROM there.st_there_old"),
	'1006|1006|t|1000', 'and holds the rows as the rules left them, each with a number of its own');
is(query(<<'SQL'), 5, "a reject's number is that of its row in the stage");
SELECT count(*) FROM winnow.rejects JOIN (SELECT * FROM there.st_there_old OFFSET 0) AS s ON _row = row_number AND s.id::text = original ->> 'id'
WHERE target = 'there' AND state = 'open'
SQL
is(query("SELECT nextval('there.sale_id_seq')"), 1006, 'the sequence is past the loaded values');

in_each("UPDATE input SET price = '2' WHERE id IN (1004, 20)");
runs_alike('partial 1007 1 5 1000 1', 'a second run, which supersedes rejects');
my $trace = "SELECT string_agg(name, ' ') FROM winnow.trace((SELECT max(run_id) FROM winnow.runs), 'there', %d) WHERE step IN ('rule', 'fate')";
is(query(sprintf $trace, query('SELECT _row FROM there.st_there_old WHERE id = 20')), 'capitals rejected', 'a reject can be traced');
is(stage_is_spread(), 1, 'which leaves the stage as it was');
in_each("SELECT winnow.add_target('%', 'sale', mode => 'merge'); DELETE FROM input WHERE note = 'twin'");
runs_alike('partial 1006 1 3 1001 1', 'a merge');
in_each("SELECT winnow.add_target('%', 'sale', mode => 'replace', reject_together => '{id}'); INSERT INTO input VALUES (1001, 'PT', 'd', '1')");
runs_alike('partial 1007 0 4 0 1003', 'a replace, with groups and a skipped rule', ", skip_rules => '{tests}'");
is(placement(), 'workers', 'all on the workers');

my $rows = 'SELECT count(*), sum(price) FROM there.sale';
my $saved = query($rows);
in_each("UPDATE input SET price = '3' WHERE id <= 1000; SELECT winnow.add_target('%', 'sale', mode => 'replace', max_rejects => '2')");
call('here');
like(call('there'), qr/^stopped 1007 0 3 0 0 .*max_rejects/, 'max_rejects counts the rejects of all shards');
in_each("SELECT winnow.add_target('%', 'sale', mode => 'replace', max_rejects => '10'), winnow.add_rule('%.old', 30, 'broken', assign => 'price = price::numeric / (id - 500)')");
like(call('there'), qr/^failed .*rule "broken" of source "there.old" failed at row \d+: division by zero/, 'a rule that fails on one shard is named');
is(query($rows), $saved, 'and neither run changed any shard');
in_each("SELECT winnow.drop_rule('%.old', 'broken')");

my %reason = (
	"add_rule('there.old', 30, 'x', assign => 'id = id + 0')" => ['rule "x" sets the distribution column', "drop_rule('there.old', 'x')"],
	"add_rule('there.old', 30, 'x', assign => 'note = (SELECT min(id) FROM shop)')" => ['rule "x" is a barrier', "drop_rule('there.old', 'x')"],
	"add_check('there', 'note', 'unique', name => 'x')" => ['check "x" leaves out the distribution column', "drop_check('there', 'x')"],
	"add_rule('there', 30, 'x', assign => 'price = 1')" => ['the target has rules, which need the keys of the loaded rows', "drop_rule('there', 'x')"]);
for my $add (sort keys %reason)
{
	query("SET ROLE loader; SET search_path = there; SELECT winnow.$add");
	is(placement(), "coordinator: $reason{$add}[0]", "explain says: $reason{$add}[0]");
	query("SET ROLE loader; SELECT winnow.$reason{$add}[1]");
}

query(<<'SQL');
WITH map AS (INSERT INTO winnow._key_map (target, kind, source, lock_id, relation, owner)
             SELECT name, 'rekeyed', '', lock_id, '', '' FROM winnow._scope WHERE name = 'there' RETURNING map_id)
INSERT INTO winnow._key SELECT map_id, '1', NULL, gen_random_uuid(), '1', NULL, gen_random_uuid() FROM map
SQL
is(placement(), 'coordinator: a target rule or a trigger has changed rows that were loaded', 'rows under keys that a trigger made keep a target off the workers');
query('TRUNCATE winnow._key, winnow._key_map');

# Calls that no coordinator made: a copy of the caller's own definitions, under another name.
query(<<'SQL');
CREATE ROLE stranger LOGIN;
CREATE SCHEMA mine AUTHORIZATION stranger;
GRANT USAGE ON SCHEMA winnow TO stranger;
SELECT citus_set_node_property(nodename, nodeport, 'shouldhaveshards', groupid = 0) FROM pg_dist_node;
SET ROLE stranger;
SET search_path = mine;
CREATE TABLE item (id integer PRIMARY KEY);
CREATE TABLE input (id integer);
CREATE TABLE bin (id integer);
SELECT create_distributed_table('item', 'id', shard_count => 1);
SELECT create_distributed_table('input', 'id', colocate_with => 'item');
INSERT INTO input VALUES (1);
SELECT winnow.add_target('mine', 'item'), winnow.add_source('mine', 'old', origin => 'input');
SQL
is(call('mine'), 'succeeded 1 0 0 0 1', 'a shard may lie on the coordinator');
query(<<'SQL');
SELECT citus_set_node_property(nodename, nodeport, 'shouldhaveshards', groupid <> 0) FROM pg_dist_node;
SET ROLE stranger;
SET search_path = mine;
SELECT winnow.add_rule('mine.old', 10, 'out', type => 'move', move_to => 'bin', filter => 'true');
CREATE VIEW sr_there_old_push_sel AS TABLE sr_mine_old_push_sel;
SQL
my $loan = query(<<'SQL');
SELECT jsonb_build_object('scope', 'mine.old', '_scope', ARRAY(SELECT t FROM winnow._scope AS t WHERE name = 'mine'),
    '_target', ARRAY(SELECT t FROM winnow._target AS t WHERE name = 'mine'), '_source', ARRAY(SELECT t FROM winnow._source AS t WHERE target = 'mine'),
    '_rule', ARRAY(SELECT t FROM winnow._rule AS t WHERE target = 'mine'))
SQL
my $stage = query("SELECT shard_name::regclass::oid FROM citus_shards WHERE table_name = 'mine.st_mine_old'::regclass");

sub by_hand
{
	my ($name) = @_;
	my $lent = $loan =~ s/"(scope|name|target)": "mine/"$1": "$name/gr;
	$coordinator->psql('postgres', "SET ROLE stranger; SET citus.enable_manual_changes_to_shards = on; SELECT winnow._run_shard(\$loan\$$lent\$loan\$, NULL, NULL, $stage, 0)",
		stdout => \my $reply, stderr => \my $error);
	return $reply . $error;
}
like(by_hand('there'), qr/only a run calls this/, "a hand-made call cannot take the name of another role's target");
like(by_hand('mine'), qr/read-only transaction/, 'and under any name it cannot write the ledger');
is(query('SELECT count(*) FROM winnow._moved'), 0, 'which is as it was');

in_each("SELECT winnow.add_rule('%.old', 30, 'shift', assign => 'id = id + 1000', filter => 'id = 999')");
runs_alike('partial 1007 1 3 0 1003', 'a rule that sends a row to another shard');
is(stage_is_spread(), 0, 'makes the stage table local again');
is(query("SELECT has_table_privilege('reader', v, 'SELECT'), obj_description(v, 'pg_class') FROM to_regclass('there.sr_there_old_010_capitals_upd_sel') AS v"),
	't|Generated by pg_winnow', 'whose views keep their grants and comments');
in_each("SELECT winnow.drop_rule('%.old', 'shift'); ALTER TABLE input ADD COLUMN kind text");
is(query("SET ROLE loader; BEGIN; SELECT status, rows_loaded FROM winnow.try_run('there'); SELECT count(kind), count(*) FROM there.sale; ROLLBACK; $rows"),
	"partial|1003\n0|1003\n" . query($rows), "a caller's transaction sees the shards' rows, and can take them back");

query(<<'SQL');
SET ROLE loader;
SET search_path = there;
CREATE TABLE fresh_land (code) AS VALUES ('FI'), ('PT');
CREATE TABLE fresh_shop (id integer);
SELECT create_distributed_table('fresh_shop', 'id');
INSERT INTO fresh_shop TABLE shop;
SELECT winnow.add_target(name, name::regclass, mode => 'replace', area => 'world'), winnow.add_source(name, 'new', origin => ('fresh_' || name)::regclass)
FROM unnest('{land,shop}'::text[]) AS name;
SELECT winnow.add_target('there', 'sale', max_rejects => '10', mode => 'replace', area => 'world');
SQL
is(call('world'), 'partial 3009 1 3 0 3005', 'a reference table, a distributed parent and their child are replaced as one');
query(<<'SQL');
SET ROLE loader;
SET search_path = there;
SELECT winnow.map('there.old', 'land', '(SELECT code FROM fresh_land WHERE code = land)');
SQL
is(placement(), 'coordinator: there.fresh_land is looked up, but is not a reference table', 'a view on the distributed stage can come to read a local table');
query("SET ROLE loader; SET search_path = there; SELECT winnow.map('there.old', 'land', 'land')");

# A worker dies while it holds some of the run's rows: its shards wait for a lock until then.
is(call('there'), 'partial 1007 1 3 0 1003', 'and can go back to the workers');
query("UPDATE there.input SET price = '4' WHERE id <= 1000");
$saved = query($rows);
my $shard = $workers[1]->safe_psql('postgres', "SELECT min(shard_name) FROM citus_shards WHERE table_name = 'there.shop'::regclass AND nodeport = " . $workers[1]->port);
$workers[1]->safe_psql('postgres', "SET citus.enable_manual_changes_to_shards = on; BEGIN; SELECT FROM $shard FOR UPDATE; PREPARE TRANSACTION 'hold'");
my $client = IPC::Run::start(['psql', '-X', '-d', $coordinator->connstr('postgres'), '-c', "CALL winnow.run('there')"], '>', \my $out, '2>', \my $messages);
ok($workers[1]->poll_query_until('postgres', "SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%_run_shard%'"),
	'a worker is in the middle of its shard');
$workers[1]->stop('immediate');
ok(!$client->finish, 'its death fails the CALL');
$workers[1]->start;
$workers[1]->safe_psql('postgres', "ROLLBACK PREPARED 'hold'");
is(query("SELECT status, rows_loaded FROM winnow.runs ORDER BY run_id DESC LIMIT 1"), 'failed|0', 'which is in the log');
is(query($rows), $saved, 'and no node has kept anything');
is(join('', map { $_->safe_psql('postgres', 'SELECT count(*) FROM pg_prepared_xacts') } @workers), '00', 'not even a prepared transaction');
query('TRUNCATE there.input');
query("INSERT INTO there.input (id, price) VALUES (1, '5')");
is(call('there'), 'succeeded 1 0 0 0 1', 'the next run works, also where most shards are empty');

done_testing();
