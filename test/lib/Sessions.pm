# For TAP tests of runs that overlap: sessions that stay open, and loads that can be held mid-run.
package Sessions;

use strict;
use warnings;
use Carp;
use Exporter 'import';
use IPC::Run;
use Test::More;
use Time::HiRes 'sleep';

our @EXPORT_OK = qw(ask use_server sql refusal eventually held_pid session timed_out add_feed);

my $node;

# Installs the extension, and hold(), which waits for as long as the table "held" names its argument.
sub use_server
{
	($node) = @_;
	sql(<<'END');
CREATE EXTENSION pg_winnow;
GRANT USAGE ON SCHEMA winnow TO PUBLIC;
GRANT CREATE ON SCHEMA public TO PUBLIC;
CREATE TABLE held (name text);
GRANT SELECT ON held TO PUBLIC;
CREATE SEQUENCE naps;
GRANT USAGE ON naps TO PUBLIC;
CREATE FUNCTION hold(what text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    WHILE EXISTS (SELECT FROM held WHERE name = what) LOOP PERFORM nextval('naps'), pg_sleep(0.01); END LOOP;
    RETURN true;
END $$;
END
	return;
}

sub sql
{
	my ($query, $role) = @_;
	return $node->safe_psql('postgres', $query, $role ? (extra_params => [ '-U', $role ]) : ());
}

# What a statement that is to fail writes to standard error.
sub refusal
{
	my ($query) = @_;
	my ($status, undef, $error) = $node->psql('postgres', $query);
	return $status ? $error : 'no error';
}

# A query's result, which is empty while the server refuses. A psql that is refused may be gone before its input is written.
sub ask
{
	my ($server, $query) = @_;
	IPC::Run::run([ 'psql', '-XAtq', '-d', $server->connstr('postgres'), '-c', $query ], '>', \my $result, '2>', \my $error);
	chomp $result;
	return $result;
}

# Repeats a query until its result will do, or for a minute, and returns the last result.
sub poll
{
	my ($query, $will_do) = @_;
	my ($deadline, $result) = (time + 60);
	while (time < $deadline)
	{
		$result = ask($node, $query);
		last if $will_do->($result);
		sleep 0.02;
	}
	return $result;
}

# A test that a query comes to give this result.
sub eventually
{
	my ($query, $expected, $claim) = @_;
	return is(poll($query, sub { $_[0] eq $expected }), $expected, $claim);
}

# The process whose run of a target is waiting in hold(), once there is one other than $before.
sub held_pid
{
	my ($target, $before) = (@_, 0);
	my $query = "SELECT pid FROM winnow.monitor JOIN pg_stat_activity USING (pid) "
	  . "WHERE scope = '$target' AND wait_event = 'PgSleep' AND pid <> $before";
	return poll($query, sub { $_[0] ne '' }) || croak "$target is not held";
}

# Starts a psql on some statements. Returns a function that sends its last ones, and gives its output.
sub session
{
	my ($input) = @_;
	my $output = '';
	$input .= "\n";
	my $psql = IPC::Run::start([ 'psql', '-XAtq', '-d', $node->connstr('postgres') ],
		'<', \$input, '>&', \$output, IPC::Run::timeout(120));
	$psql->pump while length $input;
	return sub {
		$input .= (shift // '') . "\n\\q\n";
		$psql->finish;
		return $output;
	};
}

# The output of a statement that statement_timeout ends in hold(), and of those after it. A limit that comes sooner is doubled.
sub timed_out
{
	my ($statement, $after) = (@_, '');
	my $naps = sql("SELECT nextval('naps')");
	for (my $limit = 300; $limit < 60_000; $limit *= 2)
	{
		my $output = session("SET statement_timeout = $limit;\n$statement;")->("RESET statement_timeout;\n$after");
		return $output if sql('SELECT last_value FROM naps') > $naps;
	}
	croak "$statement is never held";
}

# A target in append mode, whose two rows record who loaded them, behind a rule that can be held.
sub add_feed
{
	my ($name, %option) = @_;
	my $area = $option{area} ? "'$option{area}'" : 'NULL';
	my $become = $option{role} ? "SET ROLE $option{role};" : '';
	return sql(<<"END");
$become
CREATE TABLE $name (id integer, who text);
CREATE TABLE ${name}_in AS SELECT id::text, '' AS who FROM generate_series(1, 2) AS id;
SELECT winnow.add_target('$name', '$name', 'append', $area), winnow.add_source('$name', 'src', '${name}_in'),
       winnow.add_rule('$name.src', 10, 'sign', assign => 'who = current_user', filter => \$\$hold('$name')\$\$);
END
}

1;
