# Citus's tables in every role, where the rows pass through the coordinator.
use strict;
use warnings;
use Test::More;
use Citus 'start_cluster';

my ($coordinator, @workers) = start_cluster();

sub query { my ($sql) = @_; return $coordinator->safe_psql('postgres', $sql); }

# Calls a run, and returns its status, its counts (read, rejected, unchanged, loaded) and its error.
sub call
{
	my ($scope, $options) = @_;
	$coordinator->psql('postgres', "CALL winnow.run('$scope'" . ($options // '') . ')', stderr => \my $messages);
	return query(<<"SQL");
SELECT concat_ws(' ', status, rows_read, rows_rejected, rows_unchanged, rows_loaded, error)
FROM winnow.runs WHERE scope = '$scope' ORDER BY run_id DESC LIMIT 1
SQL
}

sub findings
{
	return query(<<'SQL');
SELECT string_agg((original ->> 'id') || ' ' || kind, ', ' ORDER BY original ->> 'id', kind)
FROM winnow.findings AS f JOIN winnow.rejects USING (reject_id) WHERE f.run_id = (SELECT max(run_id) FROM winnow.runs)
SQL
}

query(<<'SQL');
CREATE DOMAIN label AS text NOT NULL CHECK (VALUE <> '?');
CREATE TABLE land (code text PRIMARY KEY);
CREATE TABLE shop (id integer PRIMARY KEY);
CREATE TABLE owner (name text PRIMARY KEY);
CREATE TABLE sale (id integer PRIMARY KEY, land text, email label, owner text, at timestamptz);
CREATE TABLE aside (id text, email text);
CREATE TABLE input (id text, land text, email text, owner text, at text);
SQL
query("SELECT create_reference_table('land')");
query("SELECT create_distributed_table('$_->[0]', '$_->[1]')") for [qw(shop id)], [qw(owner name)], [qw(sale id)], [qw(aside id)], [qw(input email)];
query(<<'SQL');
ALTER TABLE sale ADD FOREIGN KEY (id) REFERENCES shop;
ALTER TABLE sale ADD FOREIGN KEY (land) REFERENCES land;
INSERT INTO land VALUES ('FI'), ('PT');
INSERT INTO shop SELECT generate_series(1, 400);
INSERT INTO owner VALUES ('ann'), ('bo');
INSERT INTO input SELECT n, 'FI', n || '@x', 'ann', '2024-03-01 23:30' FROM generate_series(1, 300) AS n;
INSERT INTO input VALUES ('x', 'FI', 'x@x', 'bo'), ('301', 'SE', '301@x', 'bo'), ('302', 'PT', '302@x', 'cy'),
    ('999', 'PT', '999@x', 'bo'), ('303', 'PT', '5@x', 'bo'), ('304', 'PT', '?', 'bo'), ('305', 'PT', 'test', 'bo');
SET TimeZone = 'Asia/Tokyo';
SELECT winnow.add_target('sale', 'sale'), winnow.add_source('sale', 'old', origin => 'input');
SELECT winnow.add_rule('sale.old', 10, 'tests', type => 'move', filter => $$email = 'test'$$, move_to => 'aside');
SELECT winnow.add_check('sale', 'email', 'unique'), winnow.add_check('sale', 'owner', 'references', 'owner(name)');
SQL

my $faults = '301 references, 302 references, 303 unique, 304 expression, 999 references, x type';
is(call('sale', ', dry_run => true'), 'partial 307 6 0 300', 'a dry run reads a distributed origin');
is(query('SELECT (SELECT count(*) FROM sale) + (SELECT count(*) FROM aside)'), '0', 'and leaves nothing on the workers');
is(call('sale'), 'partial 307 6 0 300', 'a run loads a distributed target');
is(findings(), $faults, 'keys and references hold across shards, reference tables and distributed parents');
is(query('SELECT count(*), sum(id) FROM sale; SELECT id FROM aside'), "300|45150\n305", 'the rows are in the shards');
is(query("SELECT pg_relation_size('sale') + pg_relation_size('aside')"), '0', "and none is in the coordinator's empty heap");

query("INSERT INTO input VALUES ('306', 'PT', '7\@x', 'bo'); UPDATE input SET land = 'PT' WHERE id = '9'");
is(call('sale'), 'partial 308 8 299 0', 'a second run matches the rows that are there');
is(findings(), $faults =~ s/ 999/ 306 unique, 9 unique, 999/r, 'and sees values that another shard has');
is(query('SELECT count(*) FROM aside'), '1', 'a move is not repeated');

query("SET TimeZone = 'Asia/Tokyo'; SELECT winnow.add_target('sale', 'sale', mode => 'merge')");
is(call('sale'), 'partial 308 7 299 1', 'a merge updates a changed row');
is(query('SELECT land FROM sale WHERE id = 9'), 'PT', 'in its shard');
query(q{SELECT winnow.fix(reject_id, '{"land": "PT"}', 'typo') FROM winnow.rejects WHERE state = 'open' AND original ->> 'id' = '301'});
is(query("SELECT rows_loaded FROM winnow.reprocess('sale')"), '1', 'a fixed reject is reprocessed');

query(<<'SQL');
SET TimeZone = 'Asia/Tokyo';
SELECT winnow.add_target('sale', 'sale', mode => 'replace');
SELECT winnow.add_rule('sale.old', 20, 'lookup', assign => $$owner = 'bo'$$, filter => $$owner NOT IN (SELECT name FROM owner)$$);
SELECT winnow.add_rule('sale', 10, 'late', assign => $$owner = 'late'$$, filter => 'id <= 10 AND extract(hour FROM at) = 23');
SELECT winnow.add_rule('sale', 20, 'drop', type => 'delete', filter => 'id = 11');
SELECT winnow.add_rule('sale', 30, 'shift', type => 'move', filter => 'id = 12', move_to => 'aside');
SELECT winnow.add_rule('sale', 40, 'copy', type => 'insert', assign => $$id = 400, email = 'copy'$$, filter => 'id = 13');
SELECT winnow.alter_target('sale', max_rejects => '5');
CREATE PROCEDURE tr_sale_050_prune_man() LANGUAGE plpgsql AS 'BEGIN DELETE FROM sale WHERE id = 14; END';
SELECT winnow.add_rule('sale', 50, 'prune', type => 'manual', recon => 'deletes');
SQL
is(call('sale'), 'partial 308 5 0 300', 'a replace runs a barrier, and target rules of every type');
is(query("SELECT count(*), count(*) FILTER (WHERE owner = 'late'), count(*) FILTER (WHERE id IN (11, 12, 14)), max(id) FROM sale"),
	'300|10|0|400', "which work on the shards, in the registration's time zone");

query(<<'SQL');
CREATE VIEW sale_again AS SELECT * FROM sale;
SELECT winnow.add_source('sale', 'again', origin => 'sale_again');
SQL
like(call('sale'), qr/^failed .*whose origin reads it/, 'a target is not replaced from itself');
query("SELECT winnow.drop_source('sale', 'again')");

query(<<'SQL');
CREATE TABLE lands (code) AS VALUES ('FI'), ('IS'), ('IS'), (NULL);
SELECT winnow.add_target('land', 'land'), winnow.add_source('land', 'list', origin => 'lands');
CREATE TABLE copied (code text);
SELECT winnow.add_target('copied', 'copied'), winnow.add_source('copied', 'list', origin => 'land');
SQL
is(call('land'), 'partial 4 2 1 1', 'a reference table is a target');
is($workers[1]->safe_psql('postgres', 'SELECT count(*) FROM land'), '3', 'on every node');
is(call('copied'), 'succeeded 3 0 0 3', 'and an origin');

query(<<'SQL');
SELECT winnow.add_source('land', 'file');
SELECT winnow.add_batch('land.file', 'lands.csv', convert_to(E'code\nNO\nFI\n', 'UTF8'));
SQL
is(call('land.file'), 'succeeded 2 0 1 1', 'a file loads into one too');

query(<<'SQL');
CREATE TABLE slot (id integer, during integer, EXCLUDE (id WITH =, during WITH =));
SELECT create_distributed_table('slot', 'id');
CREATE TABLE slots (id, during) AS SELECT n, 1 FROM generate_series(1, 600) AS n UNION ALL VALUES (77, 1), (NULL, 2);
SELECT winnow.add_target('slot', 'slot', mode => 'append'), winnow.add_source('slot', 'list', origin => 'slots');
SQL
is(call('slot'), 'partial 602 2 0 600', 'rows that only the shards can refuse are found by halving');
is(query('SELECT count(*) FROM slot'), '600', 'and the others are there once');

is( query(<<'SQL'), 'email pattern 2, email unique 2, land references 1, owner references 1', 'check_table counts the rows of the shards');
SELECT string_agg(concat_ws(' ', path, kind, failed), ', ') FROM winnow.check_table('input', '[
    {"path": "email", "kind": "pattern", "value": "@"}, {"path": "email", "kind": "unique"},
    {"path": "land", "kind": "references", "value": "land(code)"}, {"path": "owner", "kind": "references", "value": "owner(name)"}]')
SQL
is(query("SELECT count(*) FROM winnow.profile('input')"), '5', 'a distributed table has a profile');

$coordinator->psql('postgres', "SELECT winnow.add_check('slot', 'id', 'expression', 'id IN (TABLE shop)', name => 'known')", stderr => \my $refusal);
like($refusal, qr/cannot read a table of Citus's/, 'an expression check that reads a distributed table is refused');

query(<<'SQL');
TRUNCATE slot;
CREATE VIEW slot_val AS SELECT id FROM slot WHERE id = 600;
SELECT winnow.add_validation('slot', 10, 'slot_val');
SQL
like(call('slot'), qr/^stopped/, "a validation sees the run's rows");
is(query('SELECT count(*) FROM slot'), '0', 'and a stopped run leaves none on any node');

# A worker dies after the rows were sent to it, while the validation waits for a lock.
query(<<'SQL');
CREATE TABLE latch (id integer);
CREATE FUNCTION wait_val() RETURNS SETOF latch LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE latch; END';
SELECT winnow.add_target('late', 'slot', mode => 'append'), winnow.add_source('late', 'list', origin => 'slots');
SELECT winnow.add_validation('late', 10, 'wait_val', type => 'procedure');
SQL
query("BEGIN; LOCK latch; PREPARE TRANSACTION 'hold'");
my $client = IPC::Run::start(['psql', '-X', '-d', $coordinator->connstr('postgres'), '-c', "CALL winnow.run('late')"], '>', \my $out, '2>', \my $messages);
$coordinator->poll_query_until('postgres', "SELECT count(*) > 0 FROM pg_locks WHERE relation = 'latch'::regclass AND NOT granted");
$workers[0]->stop('immediate');
query("ROLLBACK PREPARED 'hold'");
ok(!$client->finish, "a worker's death just before the commit fails the CALL");
$workers[0]->start;
is(query('SELECT status, rows_loaded FROM winnow.runs ORDER BY run_id DESC LIMIT 1'), 'failed|0', 'which is in the log');
is(query('SELECT count(*) FROM slot'), '0', 'and the other worker keeps nothing either');

query(<<'SQL');
SET citus.enable_schema_based_sharding = on;
CREATE SCHEMA tenant;
SET search_path = tenant, public;
CREATE TABLE tenant.code (code text PRIMARY KEY);
SELECT winnow.add_target('code', 'tenant.code'), winnow.add_source('code', 'list', origin => 'lands');
SELECT winnow.add_rule('code.list', 10, 'rank', assign => 'code = lower(code)', filter => 'code = (SELECT min(code) FROM lands)');
SQL
is(call('code') . ', ' . call('code'), 'partial 4 2 0 2, partial 4 2 2 0', 'a stage table in a distributed schema is refilled');
is(query('SELECT string_agg(code, $$ $$ ORDER BY code COLLATE "C") FROM tenant.code'), 'IS fi', 'and its barriers run');

query(<<'SQL');
SET citus.enable_unsafe_triggers = on;
CREATE TABLE public.shouted (id integer, code text);
SELECT create_distributed_table('shouted', 'id');
CREATE FUNCTION public.shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.code := upper(NEW.code); RETURN NEW; END';
CREATE TRIGGER shout BEFORE INSERT ON shouted FOR EACH ROW EXECUTE FUNCTION shout();
CREATE TABLE public.spoken (id, code) AS VALUES (1, 'a'), (2, 'B');
SELECT winnow.add_target('shouted', 'shouted', key => '{id,code}'), winnow.add_source('shouted', 'old', origin => 'spoken');
SQL
is(call('shouted') . ', ' . call('shouted'), 'succeeded 2 0 0 2, partial 2 1 1 0', 'a row whose key a trigger rewrote is not loaded twice');

done_testing();
