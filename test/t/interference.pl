# Another session takes locks, changes definitions or writes while a run is in the middle of its rows.
# The run gives the right result, or fails clearly and saves nothing.
use strict;
use warnings;
use IPC::Run;
use Test::More;
use Winnow 'start_server';

my $node = start_server('interference', 'deadlock_timeout = 50ms', 'min_parallel_table_scan_size = 0',
	'client_min_messages = error', 'autovacuum = off', 'jit = off');
sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql); }
sql('CREATE EXTENSION pg_winnow');

# The rule "gate" waits for an advisory lock, which lets the test hold a run still.
my $set_up = <<'SQL';
SELECT winnow.drop_target('item', if_exists => true);
DROP SCHEMA public CASCADE;
CREATE SCHEMA public;
CREATE TABLE kind AS SELECT 1 AS id;
ALTER TABLE kind ADD PRIMARY KEY (id);
CREATE TABLE item (id integer PRIMARY KEY, cents integer NOT NULL, kind integer REFERENCES kind);
CREATE TABLE item_in AS SELECT n::text AS id, CASE WHEN n % 100 = 0 THEN 'x' ELSE '7' END AS cents, 1 AS kind FROM generate_series(1, 1000) AS n;
SELECT winnow.add_target('item', 'item'), winnow.add_source('item', 'old', origin => 'item_in');
SELECT winnow.add_rule('item.old', 10, 'tens', assign => $$cents = cents || '0'$$);
CREATE PROCEDURE sr_item_old_020_gate_man() LANGUAGE sql AS 'SELECT pg_advisory_xact_lock_shared(1)';
SELECT winnow.add_rule('item.old', 20, 'gate', type => 'manual', procedure => 'sr_item_old_020_gate_man');
CREATE VIEW sr_item_old_030_first_del_sel AS SELECT _row FROM st_item_old WHERE id = '1';
SELECT winnow.add_rule('item.old', 30, 'first', type => 'delete');
CREATE VIEW tr_item_010_fee_upd_sel AS SELECT id, cents + 1 AS cents_new FROM item;
SELECT winnow.add_rule('item', 10, 'fee');
SQL
my $outcome = <<'SQL';
SELECT concat_ws(' ', status, rows_loaded, rows_rejected, nullif(unexplained, 0), error) FROM winnow.runs ORDER BY run_id DESC LIMIT 1;
SQL

my $sessions = 0;

# Starts a session, and waits until it has done all of some SQL, or waits for a lock. It ends when finish is called.
sub session
{
	my ($sql) = @_;
	my $name = 'session_' . ++$sessions;
	my $session = { in => "SET application_name = $name;\n$sql;\nSET application_name = ${name}_done;\n", out => '', err => '' };

	$session->{psql} = IPC::Run::start([ 'psql', '-XAtq', '-d', $node->connstr('postgres') ],
		\$session->{in}, \$session->{out}, \$session->{err});
	$session->{psql}->pump while length $session->{in};
	$node->poll_query_until('postgres', "SELECT count(*) = 1 FROM pg_stat_activity "
		  . "WHERE application_name = '${name}_done' OR application_name = '$name' AND wait_event_type = 'Lock'")
	  or die "$sql does not settle";
	return $session;
}

# Makes a change during a run. Returns the outcome, and the other session's error.
sub during_run
{
	my ($change) = @_;

	sql($set_up);
	my $gate = session('SELECT pg_advisory_lock(1)');
	my $run = session("CALL winnow.run('item')");
	my $other = session($change);
	$_->{psql}->finish for $gate, $run, $other;
	return (sql($outcome), $other->{err});
}

my $right = qr/^partial 989 10$/;
for my $case (
	[ 'DROP TABLE item_in', $right ],
	[ 'TRUNCATE item_in', $right ],
	[ 'ALTER TABLE item_in ALTER id TYPE integer USING id::integer', $right ],
	[ "UPDATE item_in SET id = id || '000', cents = '9'", $right ],
	[ 'DELETE FROM item_in', $right ],
	[ 'ALTER TABLE item ADD note text, ADD CHECK (cents > 0)', $right ],
	[ 'CREATE UNIQUE INDEX CONCURRENTLY ON item (id, cents)', $right ],
	[ 'VACUUM FULL item', $right ],
	[ 'INSERT INTO item VALUES (5000, 71, 1)', $right ],
	[ 'INSERT INTO item VALUES (5, 71, NULL)', qr/^partial 988 11$/ ],
	[ 'DELETE FROM kind', qr/^partial 0 999$/ ],
	[ 'DELETE FROM st_item_old', $right ],
	[ 'DROP VIEW sr_item_old_030_first_del_sel', $right ],
	[ 'CREATE OR REPLACE VIEW sr_item_old_030_first_del_sel AS SELECT _row FROM st_item_old', $right ],
	[ 'DROP VIEW tr_item_010_fee_upd_sel', qr/$right|^failed 0 .*tr_item_010_fee_upd_sel/ ],
	[ 'DROP PROCEDURE sr_item_old_030_first_del', qr/$right|^failed 0 .*sr_item_old_030_first_del/ ],
	[ "SELECT winnow.drop_rule('item.old', 'first')", $right ],
	[ "SELECT winnow.drop_target('item')", $right ],
	[ "SELECT winnow.purge('0')", $right ])
{
	my ($change, $expected) = @$case;
	my ($result, $error) = during_run($change);

	like($result, $expected, "$change: the run is right, or fails and says why");
	is(join('', $error =~ /ERROR.*/g) . sql('SELECT count(*) FROM item WHERE cents <> 71'), '0', "$change: so is the table, and the other session");
}

is(sql("SELECT string_agg(DISTINCT original ->> 'cents', ' ') FROM winnow.rejects WHERE (original ->> 'id')::integer <> row_number"),
	'', 'every reject has the row as it was read, whatever was written since');

# Whichever of the two the server ends, the run tries again.
my ($result, $error) = during_run(
	"SET deadlock_timeout = '1min'; BEGIN; INSERT INTO item VALUES (5, 71, 1); LOCK item_in; ROLLBACK");
like($result, $right, 'a run that meets a deadlock tries again');
is(sql("SELECT count(*) FROM winnow.log WHERE sqlstate = '40P01'"), 1, 'and logs it');

for my $table ('item', 'item_in', 'kind', 'st_item_old', 'winnow._reject')
{
	sql($set_up);
	my $other = session("BEGIN; LOCK $table");
	(undef, undef, $error) = $node->psql('postgres', "SET lock_timeout = 10; CALL winnow.run('item')");
	$other->{psql}->finish;
	like($error, qr/lock timeout/, "with $table locked, lock_timeout ends the run");
	is(sql("SELECT count(*) FROM item; SELECT rows_loaded FROM winnow.try_run('item')"), "0\n989", 'it saves nothing, and the next loads');
}

done_testing();
