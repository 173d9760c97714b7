# Runs in background workers: the queue, rights, deaths, and an area's targets side by side.
use strict;
use warnings;
use PostgreSQL::Test::Utils 'slurp_file';
use Test::More;
use Time::HiRes 'sleep';
use Sessions qw(use_server sql refusal eventually held_pid session add_feed);
use Winnow qw(start_server);

my $node = start_server('workers', 'max_worker_processes = 2', 'max_logical_replication_workers = 0',
	'restart_after_crash = on', 'log_min_messages = debug1');
use_server($node);
sql('CREATE ROLE ann LOGIN; CREATE ROLE team');
add_feed($_) for qw(one two three);
add_feed('anns', role => 'ann');
add_feed('teams', role => 'team');
my $workers = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'winnow worker'";

sub outcome
{
	my ($run) = @_;
	return sql("SELECT concat_ws(' ', status, rows_loaded, error) FROM winnow.wait($run, '60 s')");
}

sub submit
{
	my ($scope, $role) = @_;
	return sql("SELECT winnow.submit('$scope')", $role);
}

# The slots of the pool that are taken. One comes free some time after its worker has left, which only the log shows.
sub slots_taken
{
	my $taken = 0;
	$taken += $_ ? -1 : 1 for slurp_file($node->logfile) =~ /DEBUG: +(un|)registering background worker/g;
	return $taken;
}

# A test that all slots come free.
sub pool_empties
{
	my ($claim) = @_;
	my $deadline = time + 60;
	sleep 0.02 while slots_taken() > 0 && time < $deadline;
	return is(slots_taken(), 0, $claim);
}

# Gives both workers of an empty pool a run that is held.
sub fill_pool
{
	my @runs = map { submit($_) } qw(one two);
	held_pid($_) for qw(one two);
	return @runs;
}

is(outcome(submit('one')), 'succeeded 2', 'a submitted run loads');
is(outcome(sql("SELECT winnow.submit('one', dry_run => true)")) . ' ' . sql('SELECT count(*) FROM one'),
	'succeeded 2 2', 'a dry run saves nothing');
is(sql('SELECT kind, status FROM winnow.wait(' . sql("SELECT winnow.submit('one.src', rule => 'sign')") . ')'),
	'rule|succeeded', 'one rule runs alone');
like(refusal("SELECT winnow.submit('one', rule => 'typo')"), qr/"typo"/, 'a bad request is refused at once');

# The submitter's transaction.
sql("TRUNCATE one; BEGIN; SELECT winnow.submit('one'); ROLLBACK");
eventually($workers, 0, 'the worker of a submit that is rolled back leaves');
is(sql('SELECT count(*) FROM one'), 0, 'having run nothing');
my $late = session("BEGIN; SELECT winnow.submit('one'); SELECT pg_sleep(0.3); INSERT INTO one_in VALUES ('3', '');");
eventually($workers, 1, 'a worker waits for the commit');
$late->('COMMIT;');
eventually('SELECT count(*) FROM one', 3, 'and then sees all that was committed');
like(refusal("SELECT winnow.wait(winnow.submit('one'))"), qr/transaction that submitted it/, 'waiting in the same transaction is refused');
sql("DELETE FROM one_in WHERE id = '3'");
sql("SELECT winnow.add_interface('locker'), winnow.add_event('locker', 1, 'lock', 'call', 'SELECT pg_advisory_xact_lock(1)')");
like(refusal("SELECT pg_advisory_lock(1), winnow.submit('locker') AS run \\gset\nSELECT winnow.wait(:run)"),
	qr/lock that this transaction holds/, 'so is a wait that blocks its own run');

# Rights.
sql("CALL winnow.run('anns')");
outcome($_) for sql("SET ROLE team; SELECT winnow.submit('teams')"), submit('anns');
outcome(submit('anns', 'ann'));
is(sql('SELECT who, count(*) FROM (TABLE anns UNION ALL TABLE teams) AS t GROUP BY 1 ORDER BY 1'),
	"ann|6\nteam|2", 'rules run as their owner, whoever starts them and wherever, even one who cannot log in');
is(sql("SELECT started_by FROM winnow.runs WHERE scope = 'teams'"), 'team', 'the run is the submitter\'s');
like(refusal("SET ROLE ann; SELECT winnow.submit('one')"), qr/permission denied/, 'no one submits another\'s scope');

# A full pool.
pool_empties('workers leave when the queue is empty');
sql("TRUNCATE anns, three; INSERT INTO held VALUES ('one'), ('two')");
my @running = fill_pool();
my @queued = (submit('three'), submit('anns', 'ann'), submit('teams'));
is(sql("SELECT string_agg(status, ' ' ORDER BY run_id) FROM winnow.monitor"), 'running running queued queued queued', 'runs queue when no worker is free');
is(sql('SELECT scope FROM winnow.monitor', 'ann'), 'anns', 'each role sees its own');
like(refusal("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT winnow.wait($queued[0])"),
	qr/isolation level/, 'a wait that could not see the end is refused');
refusal(<<'END');
SELECT winnow.set_mail_command('{true}'), winnow.add_contact('ops', 'ops@example.com'),
       winnow.add_interface('broken', 'ops'), winnow.add_event('broken', 1, 'divide', 'call', 'SELECT 1 / 0');
CALL winnow.run('broken');
END
is(sql('SELECT state FROM winnow.notifications'), 'sent', 'with no worker free, a CALL sends its own mail');
is(sql("SELECT status FROM winnow.wait($queued[0], '50 ms')"), 'queued', 'wait gives up at its timeout');
is(sql("SELECT winnow.cancel($queued[2]); SELECT winnow.cancel($queued[2]); SELECT status FROM winnow.wait($queued[2])"),
	"t\nf\ncancelled", 'a queued run can be cancelled');
sql("SELECT winnow.cancel($running[0])");
like(outcome($running[0]), qr/^cancelled 0/, 'so can a running one');
eventually('SELECT (SELECT count(*) FROM three), (SELECT count(*) FROM anns)', '2|2', 'its worker goes on to the queue, another role\'s runs too');
sql('DELETE FROM held');
is(outcome($running[1]), 'succeeded 2', 'the other run was not disturbed');

# A pool that other work has filled.
sql('CREATE DATABASE other');
$node->safe_psql('other', "CREATE EXTENSION pg_winnow; SELECT winnow.add_interface('idle')");

# Holds a slot of the pool, with a worker that waits for a commit in another database.
sub hold_slot
{
	my $before = sql("$workers AND datname = 'other'");
	my $holder = session("\\c other\nBEGIN; SELECT winnow.submit('idle');");
	eventually("$workers AND datname = 'other'", $before + 1, 'another database takes a worker');
	return $holder;
}
pool_empties('the pool empties');
my @holders = (hold_slot(), hold_slot());
like(refusal("SELECT winnow.submit('two')"), qr/other work has all of the server's workers/, 'a run that nothing would start is refused');
is(sql('SELECT count(*) FROM winnow.monitor'), 0, 'and is not queued');
$_->('ROLLBACK;') for @holders;

# A worker that sleeps between two transactions.
sql(<<'END');
CREATE VIEW never_val AS SELECT 1;
SELECT winnow.add_interface('patient'), winnow.add_validation('patient', 1, 'never_val', timing => 'pre', disposition => 'retry', retry_interval => '1 hour');
END
my $patient = submit('patient');
eventually("SELECT count(*) FROM winnow.gates WHERE run_id = $patient", 1, 'a run waits for its retry');
eventually("$workers AND xact_start IS NULL", 1, 'with no transaction open');
is(sql('SELECT winnow.start_queued()'), 0, 'and is known to have its worker');
sql("SELECT winnow.cancel($patient)");

# What one job leaves in its session.
sql(<<'END');
CREATE PROCEDURE litter() LANGUAGE plpgsql AS $$ BEGIN CREATE TEMP TABLE scratch (); PREPARE again AS SELECT 1; END $$;
SELECT winnow.add_interface('messy'), winnow.add_event('messy', 1, 'litter', 'call', 'CALL litter()');
SELECT winnow.add_interface('messy2'), winnow.add_event('messy2', 1, 'litter', 'call', 'CALL litter()');
END
pool_empties('and empties again');
my $holder = hold_slot();
is(join(', ', map { outcome($_) } split /\n/, sql("SELECT winnow.submit(name) FROM unnest('{messy,messy2}'::text[]) AS name")),
	'succeeded 0, succeeded 0', 'a worker\'s next job finds nothing of the last');
$holder->('ROLLBACK;');

sql('ALTER ROLE ann SET default_transaction_read_only = on');
is(outcome(sql("SET default_transaction_read_only = off; SELECT winnow.submit('anns')", 'ann')), 'succeeded 2',
	'a login that is read-only by default has its run made');

# Deaths.
pool_empties('no worker is left');
sql('TRUNCATE three');
$late = session("BEGIN; SELECT winnow.submit('three');");
eventually("$workers AND wait_event = 'Extension'", 1, 'a worker waits for its submitter');
sql("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE backend_type = 'winnow worker'");
$late->('COMMIT;');
eventually('SELECT count(*) FROM three', 2, 'terminated there, it comes back for the run');

sql("TRUNCATE one; INSERT INTO held VALUES ('one')");
my $run = submit('one');
my $pid = held_pid('one');
kill 'KILL', $pid;
eventually("SELECT count(*) FROM winnow.log WHERE run_id = $run AND message LIKE '%worker died%'", 1, 'a worker that crashes is started again');
sql('DELETE FROM held');
is(outcome($run) . ' ' . sql('SELECT count(*) FROM one'), 'succeeded 2 2', 'and its run loads once');

sql("INSERT INTO held VALUES ('one')");
$run = submit('one');
for (1 .. 3)
{
	$pid = held_pid('one', $pid);
	sql("SELECT pg_terminate_backend($pid)");
}
is(outcome($run), 'failed 0 its worker died 3 times', 'after three deaths the run fails');

# A run that fails outside its own record, here as its worker has used up its tries.
sql("SELECT winnow.add_interface('told', 'ops'), winnow.add_event('told', 1, 'one', 'call', 'SELECT 1')");
for my $case ([ true => 0, 'a dry run that fails so tells no one' ], [ false => 1, 'though a real one does' ])
{
	$run = sql("BEGIN; SELECT winnow.submit('told', dry_run => $case->[0]); UPDATE winnow._job SET tries = 3; COMMIT");
	is(outcome($run) . ' ' . sql("SELECT count(*) FROM winnow.notifications WHERE run_id = $run"),
		"failed 0 its worker died 3 times $case->[1]", $case->[2]);
}

# Workers that cannot connect. Nothing here calls wait, which would find the run a worker.
sql("DELETE FROM held; ALTER ROLE ann RESET ALL; INSERT INTO held VALUES ('anns')");
$run = submit('anns', 'ann');
$pid = held_pid('anns');
sql("ALTER ROLE ann NOLOGIN; SELECT pg_terminate_backend($pid)");
eventually("SELECT status, error FROM winnow.runs WHERE run_id = $run", 'failed|the role that submitted it can no longer connect',
	'a run whose worker cannot come back says so');

pool_empties('and no worker stays');
sql('ALTER ROLE ann LOGIN');
my $closed = session(<<"END");
\\! psql -Xq -d "host=@{[ $node->host ]} port=@{[ $node->port ]} dbname=other" -c 'ALTER DATABASE postgres ALLOW_CONNECTIONS false'
SELECT winnow.submit('two') AS run \\gset
\\! psql -Xq -d "host=@{[ $node->host ]} port=@{[ $node->port ]} dbname=other" -c 'CREATE TABLE submitted ()'
END
$node->poll_query_until('other', "SELECT to_regclass('submitted') IS NOT NULL") or die 'not submitted';
$node->wait_for_log(qr/not currently accepting connections.*not currently accepting connections/s);
is($closed->('SELECT status, step FROM winnow.monitor WHERE run_id = :run;'), "queued|no worker; winnow.start_queued() starts one\n",
	'where no worker can connect, the monitor says what to do');
$node->safe_psql('other', 'ALTER DATABASE postgres ALLOW_CONNECTIONS true');
sql('SELECT winnow.start_queued()');
eventually("SELECT status FROM winnow.runs WHERE scope = 'two' ORDER BY run_id DESC LIMIT 1", 'succeeded', 'and that runs it');

# An area.
sql('DELETE FROM held');
add_feed($_, area => 'sales') for qw(east west);
sql(<<'END');
CREATE TABLE totals (n bigint);
CREATE FUNCTION sold() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT count(*) FROM east); END $$;
CREATE VIEW totals_in AS SELECT sold() AS n;
SELECT winnow.add_target('totals', 'totals', 'append', 'sales'), winnow.add_source('totals', 'src', 'totals_in');
INSERT INTO held VALUES ('east'), ('west');
END
pool_empties('the pool is free');
$run = submit('sales');
isnt(held_pid('east'), held_pid('west'), 'independent targets run side by side');
sql('DELETE FROM held');
is(outcome($run) . ' ' . sql('TABLE totals'), 'succeeded 5 2', 'one that reads another\'s table waits for it, and the area sums them');

sql(<<'END');
CREATE TABLE rate (n integer);
CREATE TABLE a_rates (n integer);
CREATE TABLE b_prices (n integer);
CREATE FUNCTION copy_rate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.3); INSERT INTO public.rate VALUES (NEW.n); RETURN NULL; END $$;
CREATE TRIGGER copy_rate AFTER INSERT ON a_rates FOR EACH ROW EXECUTE FUNCTION copy_rate();
CREATE VIEW a_rates_in AS SELECT 7 AS n;
SELECT winnow.add_target('a_rates', 'a_rates', 'append', 'money'), winnow.add_source('a_rates', 'src', 'a_rates_in'),
       winnow.add_target('b_prices', 'b_prices', 'append', 'money'), winnow.add_source('b_prices', 'src', 'rate');
CREATE TABLE a_whole (n integer) PARTITION BY LIST (n);
CREATE TABLE part PARTITION OF a_whole DEFAULT;
CREATE TABLE b_copy (n integer);
CREATE VIEW a_whole_in AS SELECT 8 AS n FROM pg_sleep(0.3);
SELECT winnow.add_target('a_whole', 'a_whole', 'append', 'parts'), winnow.add_source('a_whole', 'src', 'a_whole_in'),
       winnow.add_target('b_copy', 'b_copy', 'append', 'parts'), winnow.add_source('b_copy', 'src', 'part');
END
is(outcome(submit('money')) . ' ' . sql('TABLE b_prices'), 'succeeded 2 7', 'so does one that reads what another\'s trigger writes');
is(outcome(submit('parts')) . ' ' . sql('TABLE b_copy'), 'succeeded 2 8', 'or a partition of another\'s table');

pool_empties('its workers leave');
sql("TRUNCATE east, west, totals; INSERT INTO held VALUES ('east')");
$run = submit('sales');
$pid = held_pid('east');
eventually("SELECT count(*), (SELECT count(*) FROM winnow.monitor WHERE scope = 'west') FROM west", '2|0', 'a target commits on its own');
sql("SELECT pg_terminate_backend(pid) FROM winnow.monitor WHERE scope = 'sales'; DELETE FROM held");
is(outcome($run) . ' ' . sql('SELECT count(*) FROM west'), 'succeeded 5 2', 'and is not repeated when the area\'s worker dies');

pool_empties('the pool is free again');
sql("INSERT INTO held VALUES ('east'), ('west')");
$run = submit('sales');
held_pid($_) for qw(east west);
sql("SELECT winnow.cancel($run)");
eventually("SELECT string_agg(status, ' ') FROM winnow.runs WHERE $run IN (run_id, parent_run_id)",
	'cancelled cancelled cancelled', 'cancelling an area cancels its targets');

sql("DELETE FROM held; TRUNCATE totals; SELECT winnow.add_rule('east.src', 20, 'bad', assign => \$\$id = (1 / (id::int - 1))::text\$\$)");
like(outcome(submit('sales')), qr/^failed \d rule "bad" of source "east.src" failed/, 'a target that fails fails the area');
is(sql('SELECT count(*) FROM totals'), 0, 'and what depends on it does not run');

# A review, accepted in the background.
sql("SELECT winnow.add_interface('night'), winnow.add_event('night', 1, 'look', 'review'), winnow.add_event('night', 2, 'load', 'run', 'two')");
$run = submit('night');
is(outcome($run), 'waiting 0', 'wait returns when a run pauses');
is(sql("SELECT status FROM winnow.accept($run, 'fine', background => true)") . ' ' . outcome($run), 'queued succeeded 2', 'and a worker goes on with it');

# A stop of the server.
pool_empties('the last worker leaves');
sql("INSERT INTO held VALUES ('one'), ('two')");
fill_pool();
$run = submit('night');
$node->restart;
is(sql("SELECT status FROM winnow.runs WHERE run_id = $run; SELECT count(*) FROM winnow.monitor"), "interrupted\n0",
	'a run that was queued is interrupted, like those that were running');
is(sql("SELECT status FROM winnow.resume($run, background => true)") . ' ' . outcome($run), 'queued waiting 0', 'and can be queued again');

done_testing();
