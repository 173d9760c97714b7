# A run with workers that is cancelled, times out or loses them, and the pages that such runs write.
use strict;
use warnings;
use Test::More;
use PostgreSQL::Test::Cluster;
use Sessions qw(use_server sql eventually held_pid session timed_out);

my $node = PostgreSQL::Test::Cluster->new('pool');
$node->init(extra => [ '--encoding=UTF8', '--data-checksums' ], allows_streaming => 1);
$node->append_conf('postgresql.conf', "min_parallel_table_scan_size = 0\nmax_parallel_workers_per_gather = 1\nparallel_leader_participation = off");
$node->start;
use_server($node);

# The run waits at its first row while the worker does the tasks that follow. Some values need TOAST.
sql(<<'END');
CREATE EXTENSION amcheck;
CREATE TABLE item_in AS
SELECT (n % 29990)::text AS id,
       CASE WHEN n % 500 = 0 THEN (SELECT string_agg(md5((n + i)::text), '') FROM generate_series(1, 400) AS i)
            ELSE repeat(md5(n::text), 8) END AS note
FROM generate_series(1, 30000) AS n;
CREATE TABLE item (id integer PRIMARY KEY, note text, CONSTRAINT held CHECK (id <> 1 OR hold('item')));
SELECT winnow.add_target('item', 'item', 'replace', max_rejects => '10'), winnow.add_source('item', 'src', 'item_in'),
       winnow.add_rule('item.src', 10, 'loud', assign => 'note = upper(note)');
END
$node->backup('start');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'start', has_streaming => 1);
$standby->start;

my $workers = "FROM pg_stat_activity WHERE backend_type = 'pg_winnow transform'";
my $outcome = 'SELECT status, rows_loaded, rows_rejected FROM winnow.runs ORDER BY run_id DESC LIMIT 1';

# Deals a blow to a held run or its worker. Returns what its session says, and how many workers it then sees.
sub disturbed
{
	my ($blow) = @_;
	sql("INSERT INTO held VALUES ('item')");
	my $finish = session("CALL winnow.run('item');");
	my $pid = held_pid('item');
	eventually("SELECT wait_event $workers", 'Extension', 'the worker waits for a task');
	$blow->($pid);
	sql('DELETE FROM held');
	return $finish->("SELECT 'workers: ' || count(*) $workers;");
}

for my $signal (qw(cancel terminate))
{
	like(
		disturbed(sub { sql("SELECT pg_${signal}_backend(pid) $workers"); eventually("SELECT count(*) $workers", 0, 'it goes') }),
		qr/workers: 0/, "after a worker's $signal, none outlasts the run");
	is(sql($outcome), 'partial|29990|10', 'which goes on alone');
}
like(
	disturbed(sub { sql("SELECT pg_cancel_backend($_[0])") }),
	qr/canceling statement.*workers: 0/s,
	'a cancelled run takes its worker with it');
sql("INSERT INTO held VALUES ('item')");
like(
	timed_out("CALL winnow.run('item')", "SELECT 'workers: ' || count(*) $workers;"),
	qr/statement timeout.*workers: 0/s,
	'and so does one that times out');

my $run = sql("SELECT winnow.submit('item')");
my $leader = held_pid('item');
eventually("SELECT count(*) $workers", 1, 'a background run has a worker too');
my $worker = sql("SELECT pid $workers");
sql("SELECT pg_terminate_backend($leader)");
eventually("SELECT count(*) FROM pg_stat_activity WHERE pid IN ($leader, $worker)", 0, 'and both go when it is terminated');
sql('DELETE FROM held');
is(sql("SELECT concat(status, error) FROM winnow.wait($run, '1 min')"), 'partial', 'its next try sees its worker off, and ends');

# With the constraint gone, the worker forms the target's tuples too.
sql("ALTER TABLE item DROP CONSTRAINT held; CALL winnow.run('item');");
my $contents = "SELECT count(*), sum(hashtext(note)) FROM";
my $staged = sql("$contents (SELECT upper(note) AS note FROM item_in) AS expected");
my $loaded = sql("$contents (SELECT upper(note) AS note FROM item_in LIMIT 29990) AS expected");
my $damage = <<'END';
SELECT count(*) FROM unnest('{item,st_item_src,winnow._reject}'::regclass[]) AS r, verify_heapam(r, check_toast => true);
SELECT count(*) FROM bt_index_parent_check('item_pkey', heapallindexed => true);
END
is(sql($damage), "0\n1", 'amcheck finds nothing in the stage, the target or the rejects');
$node->wait_for_catchup($standby);
is($standby->safe_psql('postgres', "$contents item"), $loaded, 'a standby has the rows');

$node->stop;
ok(PostgreSQL::Test::Utils::run_log([ 'pg_checksums', '--check', '-D', $node->data_dir ]), 'every page has its checksum');
$node->start;
is(sql("$contents st_item_src"), $staged, 'the stage outlasts a restart');

sql("SET default_transaction_isolation = serializable;\nCALL winnow.run('item');");
is(sql("$contents st_item_src"), $staged, 'a serializable run fills it too');
sql("CALL winnow.run('item')");
$node->stop('immediate');
$node->start;
is(sql("$contents item"), $loaded, 'the target outlasts a crash');
is(sql("SELECT count(*) FROM st_item_src;\n$damage"), "0\n0\n1", 'which empties the stage and damages nothing');

done_testing();
