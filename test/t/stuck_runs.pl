# A run that is cancelled or killed says so, and leaves nothing in the next one's way.
use strict;
use warnings;
use IPC::Run;
use POSIX ();
use Test::More;
use Sessions qw(use_server sql refusal eventually held_pid session timed_out add_feed);
use Winnow qw(start_server);

my $node = start_server('stuck', 'shared_buffers = 16MB');
use_server($node);
add_feed('item');
my $last_status = 'SELECT status FROM winnow.runs ORDER BY run_id DESC LIMIT 1';

# Lets the target go, and checks that it loads from another session.
sub next_run_works
{
	my ($after) = @_;
	return is(sql("DELETE FROM held; CALL winnow.run('item'); SELECT count(*) FROM item; TRUNCATE item"),
		2, "after $after, the next run loads each row once");
}

for my $way (
	[ 'winnow.cancel(run_id)', 'cancelled' ],
	[ 'pg_cancel_backend(pid)', 'cancelled' ],
	[ 'pg_terminate_backend(pid)', 'interrupted' ])
{
	my ($call, $status) = @$way;
	sql("INSERT INTO held VALUES ('item')");
	my $runner = session("CALL winnow.run('item');");
	held_pid('item');
	like(refusal("CALL winnow.run('item')"), qr/already being run/, 'a second caller is told');
	my $run = sql("SELECT run_id FROM winnow.monitor WHERE $call");
	eventually("SELECT status FROM winnow.runs WHERE run_id = $run", $status, "$call leaves the run $status");
	eventually('SELECT count(*) FROM winnow.monitor', 0, 'and out of the monitor');
	next_run_works("$call, with that session still open");
	$runner->() if $status eq 'cancelled';
}

sql("INSERT INTO held VALUES ('item')");
like(timed_out("CALL winnow.run('item')"), qr/statement timeout/, 'statement_timeout is an error');
is(sql($last_status), 'cancelled', 'and cancels the run');
next_run_works('statement_timeout');

sql("INSERT INTO held VALUES ('item')");
my $uncommitted = session("SELECT status FROM winnow.try_run('item');");
held_pid('item');
is(sql('SELECT step, winnow.cancel(run_id) FROM winnow.monitor'), 'rule sign|t', 'a run inside a transaction shows, and can be cancelled');
like($uncommitted->(), qr/canceling statement/, 'its caller is told');

# An interface in the background, and the server stopped under it.
sql(<<'END');
CREATE TABLE trail (step text);
SELECT winnow.add_interface('night'), winnow.add_event('night', 1, 'first', 'call', $$INSERT INTO trail VALUES ('first')$$),
       winnow.add_event('night', 2, 'load', 'run', 'item');
END
my $night = sql("SELECT winnow.submit('night')");
held_pid('item');
my $screen = '';
my $watch = IPC::Run::start([ qw(winnow status --watch night -d), $node->connstr('postgres') ], '>', \$screen, IPC::Run::timeout(60));
$watch->pump until $screen =~ /rule sign/;
$watch->signal('INT');
ok($watch->finish, 'winnow status --watch ends well on Ctrl-C');
like($screen, qr/night +running +event load.*\n.* item +running +rule sign/, 'having drawn each run and its step');
is(sql('TABLE trail'), 'first', 'each event commits on its own');
$node->stop('immediate');
$node->start;
is(sql("SELECT status FROM winnow.wait($night)"), 'interrupted', 'an immediate stop leaves the run interrupted');
next_run_works('an immediate stop');
is(sql("SELECT status FROM winnow.resume($night); SELECT count(*) FROM trail; TRUNCATE item"),
	"succeeded\n1", 'and resume goes on from the event that it was in');

# Waiting for a retry.
sql(<<'END');
CREATE VIEW never_val AS SELECT 1;
SELECT winnow.add_validation('night.load', 1, 'never_val', timing => 'pre', disposition => 'retry', retry_interval => '1 hour');
END
my $waiter = session("CALL winnow.run('night');");
eventually(
	"SELECT xact_start, backend_xid, backend_xmin, time_left > '59 min' FROM winnow.monitor JOIN pg_stat_activity USING (pid)",
	'|||t', 'a run that waits for a retry has no transaction open, and shows how long it will wait');
sql('SELECT winnow.cancel(run_id) FROM winnow.monitor');
like($waiter->(), qr/canceling statement/, 'it can be cancelled');
is(sql("$last_status; SELECT status FROM winnow.interfaces"), "cancelled\nactive", 'which is no abort');
sql("SELECT winnow.alter_validation('night.load', 'never_val', retry_interval => '1 ms', max_retries => 2)");
like(refusal("DO \$\$ BEGIN CALL winnow.run('night'); END \$\$"), qr/retries \(2\) have run out/, 'retries work under a procedure too');
is(sql('SELECT status FROM winnow.interfaces'), 'inactive', 'and the abort is committed before the error');

# A plugin, and a program that it has started, do not outlive their run.
my $fifo = $node->basedir . '/alive';
POSIX::mkfifo($fifo, oct 600) or BAIL_OUT("mkfifo: $!");
sql(<<"END");
SELECT winnow.add_plugin('parent', ARRAY['sh', '-c', 'sleep 1000 >"\$0" & wait', '$fifo'], time_limit => '1 hour'),
       winnow.add_interface('outside'), winnow.add_event('outside', 1, 'hang', 'external', 'parent');
END
my $outside = sql("SELECT winnow.submit('outside')");
open my $alive, '<', $fifo or BAIL_OUT("$fifo: $!");
sql("SELECT winnow.cancel($outside)");
ok(eof $alive, 'a cancel kills a plugin\'s children');
close $alive;
is(sql("SELECT status FROM winnow.wait($outside)"), 'cancelled', 'and cancels its run');

# Large inputs, which are held part of the way through.
sql(<<'END');
INSERT INTO held VALUES ('large');
CREATE TABLE strict (a integer, b date, c varchar(1));
CREATE VIEW strict_in AS
SELECT CASE WHEN n <> 1100000 OR hold('large') THEN 'x' || n END AS a, text 'y' AS b, text 'zz' AS c FROM (SELECT generate_series(1, 2000000)) AS s (n);
CREATE TABLE wide (id integer, body varchar(10));
CREATE VIEW wide_in AS
SELECT CASE WHEN n <> 800 OR hold('large') THEN n::text END AS id, repeat(md5(n::text), 32768) AS body FROM generate_series(1, 2000) AS n;
SELECT winnow.add_target(name, name::regclass, 'append'), winnow.add_source(name, 'src', (name || '_in')::regclass)
FROM unnest('{strict,wide}'::text[]) AS name;
END
for my $large ([ 'strict', 1_000_000 ], [ 'wide', 500 ])
{
	my ($target, $rows) = @$large;
	my $runner = session("CALL winnow.run('$target');");
	eventually("SELECT rows >= $rows AND rate > 0 AND time_left >= '0' FROM winnow.monitor",
		't', "the monitor shows the rows, rate and time left of $target");
	my ($peak) = sql("SELECT pg_read_file(format('/proc/%s/status', pid), 0, 10000, true) FROM winnow.monitor") =~ /VmHWM:\s*(\d+)/;
  SKIP:
	{
		skip 'there is no /proc', 1 unless $peak;
		skip 'AddressSanitizer keeps freed memory', 1 if $ENV{ASAN_OPTIONS};
		cmp_ok($peak, '<', 200 * 1024, 'its memory holds neither its rows nor their findings');
	}
	sql('SELECT winnow.cancel(run_id) FROM winnow.monitor');
	like($runner->(), qr/canceling statement/, 'and it can be cancelled');
}

done_testing();
