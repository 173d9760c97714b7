# Eight sessions send, run, fix, reprocess, purge and undo at once, for CROWD_SECONDS, while an application
# writes to the targets. No row is lost or doubled, and no session keeps a lock or grows.
use strict;
use warnings;
use IPC::Run;
use List::Util 'max';
use PostgreSQL::Test::Utils;
use Test::More;
use LiveFeeds qw(add_live_feeds start_application);
use Winnow 'start_server';

my $seconds = $ENV{CROWD_SECONDS} // 4;
srand($ENV{SEED} // 1);

my $node = start_server('crowd', 'max_connections = 30', 'shared_buffers = 64MB', 'log_statement = none', 'jit = off',
	'client_min_messages = error', 'log_min_messages = warning');
sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }
sql(slurp_file('test/t/data/feeds.sql'));
add_live_feeds($node, 40);
sql('CREATE TABLE undone (run_id bigint)');

my @steps = (
	'CALL send(30)', 'CALL send(30)', 'CALL deliver(3)',
	"CALL winnow.run('line')", "CALL winnow.run('item')", "CALL winnow.run('shop')",
	"CALL winnow.run('shop', dry_run => true)",
	"BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT winnow.try_run('line'); COMMIT",
	"BEGIN; SELECT winnow.try_run('shop'); ROLLBACK",
	"SELECT winnow.submit('line')",
	"CALL mend('line')", "CALL mend('item')", "SELECT winnow.reprocess('line')", "SELECT winnow.reprocess('shop')",
	"SELECT winnow.purge('0')", "SELECT winnow.purge('1 second')",
	'SELECT count(*) FROM winnow.monitor, winnow.targets, winnow.findings',
	'CALL next_day()', "CALL next_day(); CALL winnow.run('live')", 'CALL app_writes(contends => true)',
	"CALL winnow.run('live', dry_run => true)", "BEGIN; SELECT winnow.try_run('live'); ROLLBACK",
	"SELECT winnow.submit('live')", "SELECT winnow.reprocess('live')",
	map { ("CALL winnow.run('$_')", "INSERT INTO undone SELECT (winnow.undo(id)).run_id FROM last_change('$_') AS id WHERE id > 0") }
	  qw(live stock rate account click party sale sale_line));

my @sessions = map { { in => "\\o /dev/null\n\\set VERBOSITY terse\n", out => '', err => '', sizes => [] } } 1 .. 8;
$_->{psql} = IPC::Run::start([ 'psql', '-XAtq', '-d', $node->connstr('postgres') ], \$_->{in}, \$_->{out}, \$_->{err})
  for @sessions;

# Has all the sessions take their steps at once, and notes the memory of each afterwards.
sub round
{
	my ($choose) = @_;

	for my $session (@sessions)
	{
		$session->{out} = '';
		$session->{in} .= join('', map { "$_;\n" } $choose->())
		  . "SELECT sum(used_bytes) AS size FROM pg_backend_memory_contexts \\gset\n\\echo :size\n";
		$session->{psql}->pump while length $session->{in};
	}
	for my $session (@sessions)
	{
		$session->{psql}->pump until $session->{out} =~ /\n/;
		push @{ $session->{sizes} }, 0 + $session->{out};
	}
	return;
}

my ($rounds, $locks) = (0, 0);
my $stop_application = start_application($node, 'false');
round(sub { @steps });
for (my $end = time + $seconds; time < $end || $rounds < 2; $rounds++)
{
	round(sub { map { $steps[ rand @steps ] } 1 .. 10 });
	$locks += sql("SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE backend_type = 'client backend' AND state = 'idle'");
}
$_->{psql}->finish for @sessions;
my $application_errors = $stop_application->();
$node->poll_query_until('postgres', "SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type ~ 'winnow'");

# A session fills its caches as it first meets each path, so the later half is held to the earlier.
my $growth = max map { $_->{sizes}[-1] - $_->{sizes}[ $rounds / 2 ] } @sessions;
my $expected = qr/is already being run or changed|has been run since this transaction began|has just loaded other rows|cannot be undone/;
my %errors = map { s/\d+/N/gr => 1 } grep { !/$expected/ } map { split /\n/, $_->{err} } @sessions;

diag(sprintf '%d steps, %d rows, %d undos; a session grew by at most %d kB in the later half',
	80 * $rounds, sql('SELECT last_value FROM ids'), sql('SELECT count(*) FROM undone'), $growth / 1024)
  if $ENV{CROWD_SECONDS};
is(join("\n", sort keys %errors), '', 'the only errors are that another session has the target or its parent, and that an undo is refused');
is($application_errors, '', 'the application meets no error');
is(sql('TABLE problems'), '', 'every row has one fate');
is(sql('TABLE live_problems'), '', 'each changing feed is at one of its deliveries, and the application has lost no write');
is($locks, 0, 'an idle session holds no lock');
cmp_ok($growth, '<', ($rounds < 50 ? 4096 : 512) * 1024, 'no session grows');
sql("CALL winnow.run('shop'); CALL mend('shop'); SELECT winnow.reprocess('shop')");
is(sql('TABLE problems; TABLE unfinished'), '', 'in the end every row is in its table once');
sql("CALL winnow.run('live')");
is(sql('TABLE live_problems; TABLE live_unfinished'), '', 'one more run brings the changing feeds up to date');
sql('CALL next_day()');
my $before = sql('TABLE loaded_state');
sql("CALL winnow.run('live'); SELECT winnow.undo(last_change('live'))");
is(sql('TABLE loaded_state'), $before, 'and the next can be taken back');
unlike(slurp_file($node->logfile), qr/terminated by signal|leak|deadlock detected/, 'nothing crashed, leaked or deadlocked');

done_testing();
