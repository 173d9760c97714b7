# Stops the server hard, or kills a process, at seeded moments of every kind of work. Each time, every
# row has one fate, and the next run needs no repair. An application writes to the changing feeds'
# tables meanwhile, and loses nothing. CRASH_POINTS and SEED choose the moments.
use strict;
use warnings;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);
use LiveFeeds qw(add_live_feeds start_application);
use Sessions 'ask';
use Winnow 'start_server';

my $points = $ENV{CRASH_POINTS} // 18;
srand($ENV{SEED} // 1);

my $node = start_server('crashes', 'restart_after_crash = on', 'min_parallel_table_scan_size = 0',
	'log_statement = none', 'client_min_messages = error', 'jit = off');
sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }

sql(slurp_file('test/t/data/feeds.sql') . <<'SQL');
CREATE TABLE trail (event text);
CREATE TABLE mark AS SELECT 0::bigint AS run_id;
SELECT winnow.add_interface('night');
SELECT winnow.add_event('night', 10, 'open', 'call', $$INSERT INTO trail VALUES ('open')$$);
SELECT winnow.add_event('night', 20, 'check', 'validate', 'item');
SELECT winnow.add_event('night', 30, 'items', 'run', 'item');
SELECT winnow.add_event('night', 40, 'lines', 'run', 'line');
SELECT winnow.add_event('night', 50, 'close', 'call', $$INSERT INTO trail VALUES ('close')$$);

CREATE VIEW miscounts AS
SELECT format('the record has %s rows loaded', coalesce(sum(rows_loaded), 0)) FROM winnow.inputs WHERE saved AND run_id > (TABLE mark)
HAVING coalesce(sum(rows_loaded), 0) <> (SELECT count(*) FROM line) + (SELECT count(*) FROM item)
UNION ALL SELECT 'the origin is loaded in part' FROM fates WHERE target = 'item'
HAVING count(*) NOT IN (0, (SELECT count(*) FROM item_in))
UNION ALL SELECT format('event %s ran twice', event) FROM trail GROUP BY event HAVING count(*) > 1;

CREATE PROCEDURE await_aim() LANGUAGE plpgsql AS $$
BEGIN
    WHILE NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory') LOOP
        PERFORM pg_sleep(0.001);
    END LOOP;
END $$;

-- Waits for a kind of process while a client works, then for its end or the delay. Gives the wait, and its pid if it is still there.
CREATE FUNCTION aim(kind text, client integer, delay float8, OUT seconds float8, OUT victim integer) LANGUAGE plpgsql AS $$
DECLARE
    met timestamptz;
BEGIN
    PERFORM pg_advisory_xact_lock(1);
    LOOP
        PERFORM pg_sleep(0.0005), pg_stat_clear_snapshot();
        victim := (SELECT max(pid) FROM pg_stat_activity WHERE backend_type = kind);
        met := coalesce(met, CASE WHEN victim IS NOT NULL OR NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = client AND query !~ 'ended')
                                  THEN clock_timestamp() END);
        seconds := extract(epoch FROM clock_timestamp() - met);
        EXIT WHEN seconds >= delay OR met IS NOT NULL AND victim IS NULL;
    END LOOP;
END $$;
SQL
add_live_feeds($node, 600);
sql('CREATE TABLE undoing (run_id bigint, before text, after text)');

my $fix_all = "CALL winnow.run('shop'); CALL mend('shop');";
# A source with standing corrections is read by the run itself.
my $no_fixes = "SELECT winnow.withdraw(correction_id, 'stale') FROM winnow.corrections WHERE state = 'standing'; CALL deliver(8000);";
my $submit = "SELECT winnow.submit('shop') AS id \\gset\nSELECT winnow.wait(:id);";
my $resume = "SELECT winnow.resume(run_id) FROM winnow.runs WHERE scope = 'night' AND run_id > (TABLE mark);";
my $run_to_undo = <<'SQL';
INSERT INTO undoing (before) TABLE loaded_state;
CALL winnow.run('live');
UPDATE undoing SET run_id = last_change('live'), after = (TABLE loaded_state);
SQL
my @works = (
	{ name => 'a run', sql => "CALL winnow.run('item');" },
	{ name => 'batches', sql => "CALL send(1500); CALL winnow.run('line');" },
	{ name => 'reprocessing', before => $fix_all, sql => "SELECT winnow.reprocess('shop');" },
	{ name => 'an interface', sql => "CALL winnow.run('night');", after => $resume },
	{ name => 'a worker', sql => $submit, victim => 'winnow worker' },
	{ name => 'a worker of the pool', before => $no_fixes, sql => "CALL winnow.run('shop');", victim => 'pg_winnow transform' },
	{ name => 'a dry run and a purge', sql => "CALL winnow.run('shop', dry_run => true); SELECT winnow.purge('0');" },
	{ name => 'a run of changing feeds', sql => "CALL winnow.run('live');", contends => 'true' },
	{ name => 'an undo', before => $run_to_undo, sql => 'SELECT FROM winnow.undo((SELECT run_id FROM undoing));', contends => 'false' });
my @blows = qw(stop KILL TERM INT);

# Gives a work its input. A work that says whether the application contends is on the changing feeds, which go on from day to day.
sub prepare
{
	my ($work) = @_;
	my $input = $work->{contends} ? 'TRUNCATE undoing; CALL next_day();' : <<'SQL';
TRUNCATE line, sent, item, item_in, scrap, trail; UPDATE mark SET run_id = (SELECT coalesce(max(run_id), 0) FROM winnow.runs);
CALL deliver(4000); CALL send(1500); CALL send(1500);
SQL

	sql($input . ($work->{before} // ''));
	$work->{stop_application} = start_application($node, $work->{contends}) if $work->{contends};
	return;
}

# Does some work, and times it or its victim. Or, after the delay, deals a blow if it has not ended, and says so.
sub work
{
	my ($work, $blow, $delay) = @_;
	my $when_aimed = $work->{victim} ? 'CALL await_aim();' : '';
	my ($in, $out, $err) = ("SELECT pg_backend_pid();\n$when_aimed $work->{sql}\nSELECT 'ended';\n", '', '');

	prepare($work);
	my $log_size = -s $node->logfile;
	my $psql = IPC::Run::start([ 'psql', '-XAtq', '-d', $node->connstr('postgres') ], \$in, \$out, \$err);

	$psql->pump until $out =~ /\n/;
	my ($pid) = $out =~ /^(\d+)/;
	my ($start, $lifetime) = (time);
	if ($work->{victim}) { ($lifetime, $pid) = split /\|/, sql("SELECT * FROM aim('$work->{victim}', $pid, $delay)"); }
	elsif ($blow) { sleep($delay); }
	if (!$blow)
	{
		$psql->finish;
		$work->{seconds} = $lifetime // time - $start;
		return is($err, '', "left alone, $work->{name} meets no error");
	}
	$psql->pump_nb;
	my $dealt = $pid && $out !~ /ended/ && ($blow eq 'stop' ? $node->stop('immediate') : kill($blow, $pid));
	$psql->finish;
	$node->start if $dealt && $blow eq 'stop';
	$node->wait_for_log(qr/ready to accept connections/, $log_size) if $dealt && $blow eq 'KILL' && crashed($pid, $log_size);
	return $dealt;
}

# A process that was already leaving may be gone before the signal comes. The server logs a death before it answers again.
sub crashed
{
	my ($pid, $log_size) = @_;

	sleep(0.01) while kill 0, $pid;
	ask($node, 'SELECT');
	return slurp_file($node->logfile, $log_size) =~ /terminated by signal 9/;
}

# What is wrong now, and what is wrong after the ordinary next steps.
sub problems
{
	my ($work) = @_;
	my $application_errors = $work->{contends} ? $work->{stop_application}->() : '';

	return $application_errors if $application_errors =~ /ERROR:/;
	sql('SELECT winnow.start_queued()');
	$node->poll_query_until('postgres',
		"SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type ~ 'winnow|client'")
	  or return 'a process stays behind';
	return sql(<<'SQL') if $work->{contends};
TABLE problems; TABLE live_problems;
SELECT 'the undo is neither whole nor absent' FROM undoing LEFT JOIN winnow.runs USING (run_id)
WHERE (TABLE loaded_state) IS DISTINCT FROM CASE WHEN undone_by IS NULL THEN after ELSE before END OR before = after;
SELECT winnow.undo(run_id) FROM undoing JOIN winnow.runs USING (run_id) WHERE undone_by IS NULL \g /dev/null
SELECT 'the undo cannot be repeated' FROM undoing WHERE before <> (TABLE loaded_state);
CALL winnow.run('live');
TABLE problems; TABLE live_problems; TABLE live_unfinished;
SQL
	return sql(<<"SQL");
TABLE problems; TABLE miscounts;
\\o /dev/null
@{[ $work->{after} // '' ]} $fix_all SELECT winnow.reprocess('shop');
\\o
TABLE problems; TABLE miscounts; TABLE unfinished;
SELECT 'an event was left out' FROM trail HAVING count(*) = 1;
SQL
}

for my $work (@works)
{
	work($work, undef, 600);
	is(problems($work), '', 'and every row reaches its table once');
}

# The lengths of the two lists have no common factor, so each blow meets each work.
for my $point (0 .. $points - 1)
{
	my ($work, $blow, $share) = ($works[ $point % @works ], $blows[ $point % @blows ], rand());
	my ($problems, $misses) = ('', 0);

	until (work($work, $blow, $share * $work->{seconds}))
	{
		$problems .= problems($work);
		$share *= 0.6;
		die "$work->{name} is never met at work" if ++$misses > 15;
	}
	is($problems . problems($work), '', sprintf('%s, %d%% through %s', $blow, 100 * $share, $work->{name}));
}
unlike(slurp_file($node->logfile), qr/terminated by signal (?!9\b)|leak|PANIC/, 'nothing else crashed or leaked');

done_testing();
